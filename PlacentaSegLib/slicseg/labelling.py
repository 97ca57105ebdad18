"""From a mask on the working grid to the labels that the user gets."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..segmentation import CAVITY, PLACENTA, Segmentation
from ..volume import Labels, Mask, bounding_box
from .strokes import Strokes
from .workspace import Workspace

PAST_BOUNDS_SHARE = 0.02  # less than this beyond the bounds is a tip overshot by a slice


def smooth_outline(workspace: Workspace, mask: Mask) -> Mask:
    """A mask on the working grid, on the image's grid without the steps of the coarser pixels."""
    smooth = np.zeros(mask.shape, np.float32)
    if mask.any():
        box = bounding_box(mask, [0, 3, 3])
        ndimage.gaussian_filter(mask[box], 0.8, output=smooth[box], truncate=2.5, axes=(1, 2))
    return workspace.restored(smooth, 0.5)


def with_placenta(segmentation: Segmentation, placenta: Mask, strokes: Strokes) -> Segmentation:
    """The segmentation with another placenta, made to obey the strokes. Takes `placenta` for its own."""
    placenta[tuple(strokes.indices.T)] = strokes.values == PLACENTA
    labels = placenta.view(np.uint8)
    if segmentation.has_cavity:
        cavity = _cavity_around(segmentation.labels.array, placenta, segmentation.slice_axis)
        labels = labels + cavity * np.uint8(CAVITY)
    return replace(segmentation, labels=segmentation.labels.with_array(labels))


def cut_to_bounds(segmentation: Segmentation) -> Segmentation:
    """Clear what lies past the segmentation's bounds, and note the structures that this cuts."""
    if segmentation.bounds is None:
        return segmentation
    numbers = np.arange(segmentation.labels.shape[segmentation.slice_axis])
    inside = (numbers >= segmentation.bounds[0]) & (numbers <= segmentation.bounds[1])
    in_plane = tuple(axis for axis in range(3) if axis != segmentation.slice_axis)
    keep, labels, probability = np.expand_dims(inside, in_plane), segmentation.labels, segmentation.probability
    areas = {value: np.count_nonzero(labels.array == value, axis=in_plane) for value in (PLACENTA, CAVITY)}
    cut = {value for value, area in areas.items() if area[~inside].sum() > PAST_BOUNDS_SHARE * area.sum()}
    return replace(
        segmentation,
        labels=labels.with_array(labels.array * keep),
        probability=probability and probability.with_array(probability.array * keep),
        cut_by_bounds=tuple(sorted(cut | set(segmentation.cut_by_bounds))),
    )


def _cavity_around(old: Labels, placenta: Mask, slice_axis: int) -> Mask:
    """The old cavity, and what is no longer placenta where that is nearer to the cavity than to the outside."""
    cavity, released = (old == CAVITY) & ~placenta, (old == PLACENTA) & ~placenta
    for labels, gaps, result in zip(
        *(np.moveaxis(each, slice_axis, 0) for each in (old, released, cavity)), strict=True
    ):
        if gaps.any():
            box = bounding_box(gaps, 8)
            nearest = ndimage.distance_transform_edt(
                labels[box] == PLACENTA, return_distances=False, return_indices=True
            )
            result[box] |= gaps[box] & (labels[box][tuple(nearest)] == CAVITY)
    return cavity
