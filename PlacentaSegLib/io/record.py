"""All of a segmentation but its voxels, as one line of text that travels inside its file."""

import json
from dataclasses import asdict

import numpy as np

from .. import __version__
from ..errors import InputError
from ..segmentation import CAVITY, PLACENTA, Notice, Segmentation
from ..stack import acquired_axis
from ..volume import Volume

FORMAT_VERSION = 1
FIELD = "PlacentaSeg_Record"


def to_record(segmentation: Segmentation) -> str:
    record = {
        "format_version": FORMAT_VERSION,
        "slice_axis": segmentation.slice_axis,
        "has_cavity": segmentation.has_cavity,
        "bounds": segmentation.bounds,
        "cut_by_bounds": segmentation.cut_by_bounds,
        "provenance": {"version": __version__, **segmentation.provenance},
        "warnings": [asdict(notice) for notice in segmentation.warnings],
        "review_slices": segmentation.review_slices,
        "voxels": _voxel_counts(segmentation.labels),
    }
    # Slicer ends a segment tag at a bar.
    return json.dumps(record, default=lambda value: value.tolist()).replace("|", r"\u007c")


def from_record(labels: Volume, text: str | None) -> Segmentation:
    """The segmentation that `labels` and their record describe. Other programs' labels have no record."""
    counts = _voxel_counts(labels)
    if not text:
        return Segmentation(labels, acquired_axis(labels), has_cavity=counts[1] > 0)
    try:
        record = json.loads(text)
        if record["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"The segmentation is in format {record['format_version']}, and this PlacentaSeg reads format "
                f"{FORMAT_VERSION}. Update PlacentaSeg."
            )
        bounds = record["bounds"]
        return Segmentation(
            labels,
            slice_axis=(0, 1, 2)[record["slice_axis"]],
            has_cavity=bool(record["has_cavity"]) or counts[1] > 0,
            bounds=None if bounds is None else (int(bounds[0]), int(bounds[1])),
            cut_by_bounds=tuple(map(int, record["cut_by_bounds"])),
            provenance=record["provenance"] | ({} if counts == record["voxels"] else {"edited": True}),
            warnings=tuple(Notice(**notice) for notice in record["warnings"]),
            review_slices=tuple(map(int, record["review_slices"])),
        )
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            "The segmentation's record of how it was made is damaged. Copy the file again, or segment again."
        ) from error


def _voxel_counts(labels: Volume) -> list[int]:
    return [int(np.count_nonzero(labels.array == value)) for value in (PLACENTA, CAVITY)]
