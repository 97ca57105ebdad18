"""Keeping a segmentation between the user's bounding slices."""

from dataclasses import replace

import numpy as np

from .segmentation import Segmentation

PAST_BOUNDS_SHARE = 0.02  # less than this beyond the bounds is a tip overshot by a slice


def cut_to_bounds(segmentation: Segmentation) -> Segmentation:
    """Clear what lies past the segmentation's bounds, and note the structures that this cuts."""
    if segmentation.bounds is None:
        return segmentation
    numbers = np.arange(segmentation.labels.shape[segmentation.slice_axis])
    inside = (numbers >= segmentation.bounds[0]) & (numbers <= segmentation.bounds[1])
    in_plane = tuple(axis for axis in range(3) if axis != segmentation.slice_axis)
    keep, labels, probability = np.expand_dims(inside, in_plane), segmentation.labels, segmentation.probability
    areas = {each.label: np.count_nonzero(segmentation.mask(each), axis=in_plane) for each in segmentation.structures}
    cut = {value for value, area in areas.items() if area[~inside].sum() > PAST_BOUNDS_SHARE * area.sum()}
    return replace(
        segmentation,
        labels=labels.with_array(labels.array * keep),
        probability=probability and probability.with_array(probability.array * keep),
        cut_by_bounds=tuple(sorted(cut | set(segmentation.cut_by_bounds))),
    )
