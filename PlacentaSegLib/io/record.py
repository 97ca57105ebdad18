"""All of a segmentation but its voxels, as one line of text that travels inside its file."""

import base64
import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from .. import __version__
from ..errors import InputError
from ..segmentation import CAVITY, PLACENTA, Estimate, Notice, OtherSegment, Segmentation
from ..stack import acquired_axis
from ..structures import ALL_SEGMENTS, CAVITY_SEGMENT, PLACENTA_SEGMENT, RESULT_SEGMENTS, STRUCTURES, Structure
from ..volume import Array, Volume, bounding_box

FORMAT_VERSION = 2
FIELD = "PlacentaSeg_Record"


def to_record(segmentation: Segmentation, values: Sequence[int] = ()) -> str:
    """`values` are the label values that the file gives to the other segments."""
    provenance, sample = segmentation.provenance, segmentation.scan_sample
    record = {
        "format_version": FORMAT_VERSION,
        "slice_axis": segmentation.slice_axis,
        "structures": {structure.id: structure.label for structure in segmentation.structures},
        "bounds": segmentation.bounds,
        "cut_by_bounds": segmentation.cut_by_bounds,
        "scan_edge": segmentation.scan_edge,
        "scan_sides": segmentation.scan_sides,
        "scan_sample": sample and _packed(sample),
        "estimate": segmentation.estimate and asdict(segmentation.estimate),
        "provenance": {"version": __version__, **provenance} if "method" in provenance else dict(provenance),
        "warnings": [asdict(notice) for notice in segmentation.warnings],
        "review_slices": segmentation.review_slices,
        "others": [
            {"name": other.name, "value": value, "colour": other.colour, "tags": dict(other.tags)}
            for other, value in zip(segmentation.others, values, strict=False)
        ],
        "outline": outline_checksum(segmentation.labels, segmentation.others),
    }
    # Slicer ends a segment tag at a bar.
    return json.dumps(record, default=lambda value: value.tolist()).replace("|", r"\u007c")


def from_record(
    labels: Volume, text: str | None, named: Sequence[Structure] = (), others: Sequence[OtherSegment] = ()
) -> Segmentation:
    """The segmentation that `labels` and their record describe. Other programs' labels have no record.

    `named` are the structures that the file names itself. Only they and the record give a meaning to labels past 2.
    """
    present = {PLACENTA_SEGMENT, *named, *([CAVITY_SEGMENT] if (labels.array == CAVITY).any() else [])}
    if not text:
        return Segmentation(labels, acquired_axis(labels), _completed(present), others=tuple(others))
    with _explained():
        record = _upgraded(json.loads(text), labels)
        bounds, estimate = record["bounds"], record["estimate"]
        segmentation = Segmentation(
            labels,
            slice_axis=(0, 1, 2)[record["slice_axis"]],
            structures=_completed(present | {STRUCTURES[name] for name in record["structures"]}),
            bounds=None if bounds is None else (int(bounds[0]), int(bounds[1])),
            cut_by_bounds=tuple(map(int, record["cut_by_bounds"])),
            scan_edge=tuple((float(r), float(a), float(s)) for r, a, s in record["scan_edge"]),
            scan_sides=tuple((float(r), float(a), float(s), float(d)) for r, a, s, d in record.get("scan_sides", ())),
            scan_sample=_unpacked(**record["scan_sample"]) if record.get("scan_sample") else None,
            others=tuple(others),
            estimate=estimate and Estimate(**{key: float(value) for key, value in estimate.items()}),
            provenance=dict(record["provenance"]),
            warnings=tuple(Notice(**notice) for notice in record["warnings"]),
            review_slices=tuple(map(int, record["review_slices"])),
        )
        unchanged = record["outline"] == outline_checksum(labels, others)
        return segmentation if unchanged else as_edited(segmentation)


def contents(text: str | None) -> tuple[list[Structure], list[dict[str, Any]]]:
    """What a record says that its file holds: our structures, and each other segment's name, value, colour and tags."""
    if not text:
        return [], []
    with _explained():
        record = json.loads(text)
        if record["format_version"] != FORMAT_VERSION:
            return [], []
        others = [
            {"name": str(one["name"]), "value": int(one["value"])}
            | {"colour": tuple(map(float, one["colour"])), "tags": dict(one["tags"])}
            for one in record.get("others", ())
        ]
        return [STRUCTURES[name] for name in record["structures"]], others


def as_edited(segmentation: Segmentation) -> Segmentation:
    """A hand-edited outline has no interval."""
    return replace(segmentation, estimate=None, provenance={**segmentation.provenance, "edited": True})


def outline_checksum(labels: Volume, others: Sequence[OtherSegment] = ()) -> str:
    """Of every voxel of every segment. It outlives storing the axes in another order or direction."""
    masks = (other.mask.resampled_to(labels).array for other in others)
    digests = [_digest(labels.array), *sorted(_digest(mask) for mask in masks)]
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def _digest(array: Array) -> bytes:
    """The array's own profiles choose the order and direction of its axes. Where they tie, every choice is tried."""
    if not array.any():
        return b"empty"
    box = bounding_box(array)
    part, profiles = array[box].astype(np.uint8), dict[tuple[int, int], bytes]()
    for axis, size in enumerate(array.shape):
        profile = np.zeros(size, "<i8")
        profile[box[axis]] = part.sum(axis=tuple(other for other in range(3) if other != axis))
        profiles |= {(axis, step): profile[::step].tobytes() for step in (1, -1)}
    choices = {
        (axes, steps): [profiles[axis, steps[axis]] for axis in axes]
        for axes in itertools.permutations(range(3))
        for steps in itertools.product((1, -1), repeat=3)
    }
    first = min(choices.values())
    return min(
        hashlib.sha256(
            b"".join([*first, part[:: steps[0], :: steps[1], :: steps[2]].transpose(axes).tobytes()])
        ).digest()
        for (axes, steps), order in choices.items()
        if order == first
    )


def _packed(sample: Volume) -> dict[str, Any]:
    values = base64.b64encode(sample.array.tobytes()).decode()
    return {"shape": sample.shape, "affine": sample.affine.round(3), "values": values}


def _unpacked(shape: list[int], affine: list[list[float]], values: str) -> Volume:
    return Volume(np.frombuffer(base64.b64decode(values), np.uint8).reshape(shape), np.array(affine))


def _completed(structures: set[Structure]) -> tuple[Structure, ...]:
    """In their order, and with each whole of which all the parts are there."""

    def has_all_parts(whole: Structure) -> bool:
        parts = {each for each in ALL_SEGMENTS if each.part_of == whole.id}
        return bool(parts) and parts <= structures

    return tuple(each for each in ALL_SEGMENTS if each in structures or has_all_parts(each))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            "The segmentation's record of how it was made is damaged. Copy the file again, or segment again."
        ) from error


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
