"""Between a file's layers of segments and a segmentation's one label map with its other segments."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..segmentation import BACKGROUND_SCRIBBLE, CAVITY, FETUS, FLUID, PLACENTA, UNLABELLED, OtherSegment, Segmentation
from ..structures import ALL_SEGMENTS, FETUS_SEGMENT, RECORD_TAG, SCRIBBLE_SEGMENTS, UNLABELLED_SEGMENT
from ..volume import Array, Labels, Mask, Volume, bounding_box
from . import record
from .recognition import Found, SegmentNames, has_default_names, recognise, whole_named
from .segments import Segment

_PAINTING_ORDER = (UNLABELLED, CAVITY, FLUID, FETUS, PLACENTA)  # a cavity may lie under all that it holds
_ENCLOSED = 0.9  # of a segment's surface
_MOST_VALUES = 64


def segments_by_value(array: Array, text: str | None, path: Path) -> list[Segment]:
    """The segments of a plain label map. Only its record can give them names."""
    values = np.flatnonzero(np.bincount(array[array > 0])).tolist()
    if len(values) > _MOST_VALUES:
        raise InputError(f"{path} holds many different values, as an image does. Give its segmentation instead.")
    structures, others = record.contents(text)
    if text:
        structures += [*ALL_SEGMENTS[:2], UNLABELLED_SEGMENT]
    known = {each.label: Segment.of(each) for each in structures} | {each["value"]: Segment(**each) for each in others}
    listed = {*values, *(each["value"] for each in others), *([PLACENTA] if text else [])}
    return [known.get(value) or Segment(value) for value in sorted(listed)]


def scribbles_from(layers: Array, segments: list[Segment], path: Path) -> Labels:
    found = recognise(SCRIBBLE_SEGMENTS, segments, layers, path, {})
    placenta, background = (_union(found.get(each, []), layers) for each in SCRIBBLE_SEGMENTS)
    # What is marked as both is neither.
    return (PLACENTA * (placenta & ~background) + BACKGROUND_SCRIBBLE * (background & ~placenta)).astype(np.uint8)


def labels_from(
    layers: Array, grid: Volume, segments: list[Segment], text: str | None, names: SegmentNames, path: Path
) -> tuple[Labels, Found, list[OtherSegment]]:
    """The label map, the segments that went into it, and all the others."""
    settled = {each["name"] for each in record.contents(text)[1]}
    found = recognise((*ALL_SEGMENTS, UNLABELLED_SEGMENT), segments, layers, path, names, settled)
    found = {structure: own for structure, own in found.items() if own}
    labels = np.zeros(grid.shape, np.uint8, order="F")
    for structure in sorted(found, key=lambda each: _PAINTING_ORDER.index(each.label)):
        labels[_union(found[structure], layers)] = structure.label
    unknown = [each for each in segments if not any(each in own for own in found.values())]
    masks = [each.mask_in(layers) for each in unknown]
    wholes = [_whole_of(each, mask, labels, found) for each, mask in zip(unknown, masks, strict=True)]
    others = []
    for segment, mask, whole in zip(unknown, masks, wholes, strict=True):
        cut_out = not labels[mask].any()
        if whole:
            labels[mask & (labels == 0)] = whole
        box = bounding_box(mask) if mask.any() else (slice(1),) * 3
        part = grid.cropped(box).with_array(mask[box].copy())
        tags = {key: value for key, value in segment.tags.items() if key != RECORD_TAG}
        others.append(
            OtherSegment(segment.title, part, segment.value, segment.colour, tags, whole if cut_out else None)
        )
    return labels, found, others


def goes_by_value(found: Found) -> bool:
    return has_default_names([segment for own in found.values() for segment in own])


def layers_of(segmentation: Segmentation) -> tuple[Array, list[Segment]]:
    """As few layers as the overlaps allow, and their segments. The segmentation's `others` come last."""
    labels = segmentation.labels
    layers = [labels.array.astype(np.uint8)]
    structures = [*segmentation.structures, *([UNLABELLED_SEGMENT] if (labels.array == UNLABELLED).any() else [])]
    segments = [Segment.of(each) for each in structures]
    taken = {0, PLACENTA, CAVITY, UNLABELLED, *(each.label for each in structures)}
    for other in segmentation.others:
        free = [value for value in range(FLUID + 1, UNLABELLED) if value not in taken]
        if not free:
            raise InputError(f"A file holds at most {UNLABELLED - FLUID - 1} other segments. Remove some.")
        value = other.value if other.value and other.value < UNLABELLED and other.value not in taken else free[0]
        taken.add(value)
        mask = other.mask.resampled_to(labels).array
        number = next((n for n, layer in enumerate(layers) if not layer[mask].any()), len(layers))
        if other.cut_from and (layers[0][mask] == other.cut_from).all():
            number = 0
        if number == len(layers):
            layers.append(np.zeros_like(layers[0]))
        layers[number][mask] = value
        segments.append(Segment(value, other.name, layer=number, colour=other.colour, tags=other.tags))
    return np.stack(layers, axis=-1), segments


def _union(segments: list[Segment], layers: Array) -> Mask:
    mask = np.zeros_like(layers[..., 0], bool)
    for segment in segments:
        mask |= segment.mask_in(layers)
    return mask


def _whole_of(segment: Segment, mask: Mask, labels: Labels, found: Found) -> int | None:
    """The label that an unknown segment counts towards: by its name, or because the cavity encloses it."""
    whole, known = whole_named(segment.name), {structure.label for structure in found}
    if whole == FETUS_SEGMENT and FETUS in known:
        return FETUS
    if not mask.any() or not (CAVITY in known or (FLUID in known and (FETUS in known or whole == FETUS_SEGMENT))):
        return None
    if whole:
        return CAVITY
    from scipy import ndimage

    box = bounding_box(mask, 1)
    around = labels[box][ndimage.binary_dilation(mask[box]) & ~mask[box]]
    cavity, placenta = np.isin(around, (CAVITY, FETUS, FLUID)).sum(), (around == PLACENTA).sum()
    return CAVITY if cavity > placenta and cavity + placenta >= _ENCLOSED * around.size else None
