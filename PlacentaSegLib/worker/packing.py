"""Between a segmentation and the small form in which it passes to the scene and back."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import RefusalError
from ..io.dicom.algorithm import algorithm_of
from ..io.layers import labels_from
from ..io.record import from_record, to_record
from ..io.segments import Segment
from ..segmentation import PLACENTA, Notice, OtherSegment, Segmentation
from ..structures import ALL_SEGMENTS
from ..volume import Array, Volume, bounding_box
from .values import CroppedLabelMap, Found

_OFF_GRID = Notice(
    "off_grid",
    "The outline no longer lies on its scan's voxels, so it was resampled to them before measuring. "
    "Check that both are under the same transform.",
)


def packed(segmentation: Segmentation) -> Found:
    labels = boxed(segmentation.labels) if segmentation.labels.array.any() else segmentation.labels
    if not (labels.array == PLACENTA).any():
        raise RefusalError("No placenta is left in the result. Add a placenta stroke, or erase a background one.")
    others = tuple(
        (Segment(other.value or 1, other.name, colour=other.colour, tags=other.tags), other.mask)
        for other in segmentation.others
    )
    outline = CroppedLabelMap(labels, to_record(segmentation, [segment.value for segment, _ in others]), others)
    return Found(outline, segmentation.structures, algorithm_tags(segmentation))


def unpacked(outline: CroppedLabelMap, grid: Volume) -> Segmentation:
    """On the whole grid. The user's own segments count as they would in a file: a second lobe, say, or the cord."""
    placed = _placed(outline.labels, grid)
    labels = outline.labels.resampled_to(grid) if placed is None else grid.with_array(placed)
    named = [each for each in ALL_SEGMENTS if (outline.labels.array == each.label).any()]
    others: list[OtherSegment] = []
    if outline.others:
        segments = [Segment.of(each) for each in named]
        segments += [replace(segment, layer=layer) for layer, (segment, _) in enumerate(outline.others, 1)]
        masks = [np.uint8(segment.value) * (_on(mask, grid) > 0) for segment, mask in outline.others]
        layers = np.stack([labels.array, *masks], axis=-1)
        array, found, others = labels_from(layers, grid, segments, outline.record, {}, Path("the outline"))
        labels, named = grid.with_array(array), list(found)
    segmentation = from_record(labels, outline.record, named, others)
    return segmentation if placed is not None else replace(segmentation, warnings=(*segmentation.warnings, _OFF_GRID))


def algorithm_tags(segmentation: Segmentation) -> dict[str, str]:
    """Without them, Slicer's DICOM export calls a segment manual."""
    algorithm = algorithm_of(segmentation)
    return {"DICOM.SegmentAlgorithmType": algorithm.type, "DICOM.SegmentAlgorithmName": algorithm.name or ""}


def boxed(labels: Volume) -> Volume:
    return labels.cropped(bounding_box(labels.array))


def _on(box: Volume, grid: Volume) -> Array:
    placed = _placed(box, grid)
    return box.resampled_to(grid).array if placed is None else placed


def _placed(box: Volume, grid: Volume) -> Array | None:
    """None unless the box is a part of the grid."""
    start = np.rint(grid.to_index(box.affine[:3, 3])).astype(int)
    where = tuple(map(slice, start, start + box.shape))
    if (start < 0).any() or (start + box.shape > grid.shape).any() or not grid.cropped(where).same_grid(box):
        return None
    whole = np.zeros(grid.shape, np.uint8, order="F")
    whole[where] = box.array
    return whole
