"""The other views' probability of placenta, carried onto one view's grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..registration.warp import values_at
from ..segmentation import PLACENTA, Segmentation
from ..volume import Floats, Volume, bounding_box
from .group import Group

_SAMPLE_MM = 2.4
_MARGIN_MM = 25
_FADE_MM = 6  # a view's say grows from nothing at its edge, so that no step shows where it ends
_OUTLINE_BLUR_MM = 1.5


@dataclass(frozen=True, eq=False)
class Testimony:
    """Arrays for `box` of the view's grid. Beyond it, no view has any placenta."""

    box: tuple[slice, ...]
    probability: Floats
    weight: Floats
    """About the number of views that have a say."""


def testimony_for(group: Group, view: int, beliefs: dict[int, Volume]) -> Testimony:
    image = group.images[view]
    places = [] if view not in group.results else [placenta_points(group.results[view], 3)]
    places += [
        group.bridges[other, view](placenta_points(group.results[other], 3)) for other, _ in group.neighbours(view)
    ]
    indices, margin = image.to_index(np.concatenate(places)), _MARGIN_MM / image.spacing
    low = np.clip(indices.min(axis=0) - margin, 0, np.array(image.shape) - 1).astype(int)
    high = np.clip(indices.max(axis=0) + margin, low + 1, image.shape).astype(int)
    box, steps = tuple(map(slice, low, high)), np.maximum(np.rint(_SAMPLE_MM / image.spacing), 1).astype(int)
    coarse = image.cropped(tuple(map(slice, low, high, steps)))
    points = coarse.to_world(np.indices(coarse.shape).reshape(3, -1).T)

    total, weight = np.zeros((2, len(points)), np.float32)
    for other, bridge in group.neighbours(view):
        there = bridge(points)
        say = np.clip(group.depth_in(other, there) / _FADE_MM, 0, 1)
        heard = np.flatnonzero(say)
        total[heard] += say[heard] * values_at(beliefs[other], there[heard])
        weight += say
    total, weight = (_enlarged(values.reshape(coarse.shape), steps, high - low) for values in (total, weight))
    return Testimony(box, total / np.maximum(weight, 1e-6), weight)


def belief_of(result: Segmentation) -> Volume:
    """A probability that follows the labels, which may have been refined or edited since the method gave its own."""
    labels = result.labels
    placenta, belief = labels.array == PLACENTA, np.zeros(labels.shape, np.float32)
    if placenta.any():
        sigma = _OUTLINE_BLUR_MM / labels.spacing
        box = bounding_box(placenta, 3 * sigma)
        belief[box] = ndimage.gaussian_filter(placenta[box].astype(np.float32), sigma, truncate=2.5)
    if result.probability is not None:
        belief += result.probability.array
        belief /= 2
    return labels.with_array(belief)


def placenta_points(result: Segmentation, step: int = 1) -> Floats:
    """The world positions of every `step`-th voxel of the placenta."""
    placenta = result.labels.array == PLACENTA
    if not placenta.any():
        return np.empty((0, 3))
    box = bounding_box(placenta)
    return result.labels.cropped(box).to_world(np.argwhere(placenta[box])[::step])


def _enlarged(values: Floats, steps: np.ndarray, shape: np.ndarray) -> Floats:
    """Linear interpolation of every `steps`-th voxel, one axis at a time."""
    for axis in np.flatnonzero(steps > 1):
        before, share = np.divmod(np.arange(shape[axis]) / steps[axis], 1)
        low, high = (values.take(before.astype(int) + side, axis, mode="clip") for side in (0, 1))
        values = low + (high - low) * share.astype(np.float32).reshape(-1, *(1,) * (2 - axis))
    return values
