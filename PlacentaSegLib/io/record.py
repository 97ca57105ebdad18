"""All of a segmentation but its voxels, as one line of text that travels inside its file."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from .. import __version__
from ..errors import InputError
from ..segmentation import CAVITY, PLACENTA, Estimate, Notice, Segmentation
from ..stack import acquired_axis
from ..structures import ALL_SEGMENTS, CAVITY_SEGMENT, PLACENTA_SEGMENT, RESULT_SEGMENTS, STRUCTURES, Structure
from ..volume import Volume, bounding_box

FORMAT_VERSION = 2
FIELD = "PlacentaSeg_Record"


def to_record(segmentation: Segmentation) -> str:
    record = {
        "format_version": FORMAT_VERSION,
        "slice_axis": segmentation.slice_axis,
        "structures": {structure.id: structure.label for structure in segmentation.structures},
        "bounds": segmentation.bounds,
        "cut_by_bounds": segmentation.cut_by_bounds,
        "scan_edge": segmentation.scan_edge,
        "estimate": segmentation.estimate and asdict(segmentation.estimate),
        "provenance": {"version": __version__, **segmentation.provenance},
        "warnings": [asdict(notice) for notice in segmentation.warnings],
        "review_slices": segmentation.review_slices,
        "outline": outline_checksum(segmentation.labels),
    }
    # Slicer ends a segment tag at a bar.
    return json.dumps(record, default=lambda value: value.tolist()).replace("|", r"\u007c")


def from_record(labels: Volume, text: str | None, named: Sequence[Structure] = ()) -> Segmentation:
    """The segmentation that `labels` and their record describe. Other programs' labels have no record.

    `named` are the structures that the file names itself. Only they and the record give a meaning to labels past 2.
    """
    present = {PLACENTA_SEGMENT, *named, *([CAVITY_SEGMENT] if (labels.array == CAVITY).any() else [])}
    if not text:
        return Segmentation(labels, acquired_axis(labels), _completed(present))
    try:
        record = _upgraded(json.loads(text), labels)
        bounds, estimate = record["bounds"], record["estimate"]
        segmentation = Segmentation(
            labels,
            slice_axis=(0, 1, 2)[record["slice_axis"]],
            structures=_completed(present | {STRUCTURES[name] for name in record["structures"]}),
            bounds=None if bounds is None else (int(bounds[0]), int(bounds[1])),
            cut_by_bounds=tuple(map(int, record["cut_by_bounds"])),
            scan_edge=tuple((float(r), float(a), float(s)) for r, a, s in record["scan_edge"]),
            estimate=estimate and Estimate(**{key: float(value) for key, value in estimate.items()}),
            provenance=dict(record["provenance"]),
            warnings=tuple(Notice(**notice) for notice in record["warnings"]),
            review_slices=tuple(map(int, record["review_slices"])),
        )
        return segmentation if record["outline"] == outline_checksum(labels) else as_edited(segmentation)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            "The segmentation's record of how it was made is damaged. Copy the file again, or segment again."
        ) from error


def as_edited(segmentation: Segmentation) -> Segmentation:
    """A hand-edited outline has no interval."""
    return replace(segmentation, estimate=None, provenance={**segmentation.provenance, "edited": True})


def outline_checksum(labels: Volume) -> str:
    """Of each label's profile along each axis, so that it outlives storing the axes in another order or direction."""
    box = bounding_box(labels.array) if labels.array.any() else (slice(0),) * 3
    part, digest = labels.array[box], hashlib.sha256()
    for value in np.flatnonzero(np.bincount(part.ravel("K")))[int((part == 0).any()) :]:
        mask, profiles = part == value, []
        for axis, size in enumerate(labels.shape):
            profile = np.zeros(size, "<i8")
            profile[box[axis]] = np.count_nonzero(mask, axis=tuple(other for other in range(3) if other != axis))
            profiles.append(min(profile.tobytes(), profile[::-1].tobytes()))
        digest.update(b"".join([bytes([value]), *sorted(profiles)]))
    return digest.hexdigest()[:16]


def _completed(structures: set[Structure]) -> tuple[Structure, ...]:
    """In their order, and with the whole of each part."""
    wholes = {structure.part_of for structure in structures}
    return tuple(each for each in ALL_SEGMENTS if each in structures or each.id in wholes)


def _upgraded(record: dict[str, Any], labels: Volume) -> dict[str, Any]:
    if record["format_version"] == 1:  # it knew its outline only by two voxel counts
        counts = [int(np.count_nonzero(labels.array == value)) for value in (PLACENTA, CAVITY)]
        structures = {each.id: each.label for each in RESULT_SEGMENTS[: 1 + bool(record["has_cavity"])]}
        outline = outline_checksum(labels) if counts == record["voxels"] else ""
        return record | {"structures": structures, "scan_edge": [], "estimate": None, "outline": outline}
    if record["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"The segmentation is in format {record['format_version']}, and this PlacentaSeg reads formats up to "
            f"{FORMAT_VERSION}. Update PlacentaSeg."
        )
    return record
