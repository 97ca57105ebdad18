"""From a mask on the working grid to the labels that the user gets."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from .segmentation import PLACENTA, Segmentation
from .strokes import Strokes
from .volume import Labels, Mask, bounding_box
from .workspace import Workspace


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
    if segmentation.has_cavity and (old := segmentation.labels.array).any():
        box = bounding_box(old, 1)
        labels[box] += _cavity_around(old[box], placenta[box], segmentation.slice_axis)
    return replace(segmentation, labels=segmentation.labels.with_array(labels))


def _cavity_around(old: Labels, placenta: Mask, slice_axis: int) -> Labels:
    """The old labels outside the placenta. What is no longer placenta takes the nearest of them."""
    cavity, released = old * ((old != PLACENTA) & ~placenta), (old == PLACENTA) & ~placenta
    for labels, gaps, result in zip(
        *(np.moveaxis(each, slice_axis, 0) for each in (old, released, cavity)), strict=True
    ):
        if gaps.any() and (labels[box := bounding_box(gaps, 8)] != PLACENTA).any():
            nearest = ndimage.distance_transform_edt(
                labels[box] == PLACENTA, return_distances=False, return_indices=True
            )
            np.copyto(result[box], labels[box][tuple(nearest)], where=gaps[box])
    return cavity
