"""Small operations on masks. Spacings and distances are in millimetres."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from ..volume import Floats, Mask

FAR_MM = 1e3


def distance_to(mask: Mask, spacing: ArrayLike) -> Floats:
    return ndimage.distance_transform_edt(~mask, spacing) if mask.any() else np.full(mask.shape, FAR_MM)


def signed_distance(mask: Mask, spacing: ArrayLike) -> Floats:
    """The distance to the mask's outline, negative inside."""
    half_pixel = np.min(spacing) / 2
    return np.where(mask, half_pixel - distance_to(~mask, spacing), distance_to(mask, spacing) - half_pixel)


def touching(mask: Mask, seeds: Mask) -> Mask:
    """The connected parts of a mask that hold a seed."""
    parts, count = ndimage.label(mask)
    kept = np.zeros(count + 1, bool)
    kept[parts[seeds & mask]] = True
    return kept[parts]


def largest_part(mask: Mask) -> Mask:
    parts, _ = ndimage.label(mask)
    return mask & (parts == np.bincount(parts[mask], minlength=1).argmax())


def without_holes(mask: Mask, largest: float) -> Mask:
    """The mask with its holes of up to `largest` pixels filled."""
    gaps, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    small = np.bincount(gaps.ravel()) <= largest
    small[gaps[0, 0]] = False
    return mask | small[gaps[1:-1, 1:-1]]


def skeleton(mask: Mask, spacing: ArrayLike) -> Mask:
    """The centres of the largest discs that fit: the ridge of the distance to the outline."""
    depth = distance_to(~mask, spacing)
    return mask & (depth >= ndimage.maximum_filter(depth, 3) - np.min(spacing) / 2)


def travel_cost(seeds: Mask, cost: Floats, spacing: Floats) -> Floats:
    """The cheapest path from any seed to each pixel, where `cost` is per millimetre."""
    if not seeds.any():
        return np.full(seeds.shape, FAR_MM)
    ids = np.arange(cost.size, dtype=np.int32).reshape(cost.shape)
    steps = [
        (ids[:-1], ids[1:], spacing[0]),
        (ids[:, :-1], ids[:, 1:], spacing[1]),
        (ids[:-1, :-1], ids[1:, 1:], np.hypot(*spacing)),
        (ids[:-1, 1:], ids[1:, :-1], np.hypot(*spacing)),
    ]
    first, second = (np.concatenate([step[end].ravel() for step in steps]) for end in (0, 1))
    lengths = np.repeat([step[2] for step in steps], [step[0].size for step in steps])
    weights = lengths * (cost.ravel()[first] + cost.ravel()[second]) / 2
    graph = sparse.csr_array((weights, (first, second)), shape=(cost.size, cost.size))
    return csgraph.dijkstra(graph, directed=False, indices=ids[seeds], min_only=True).reshape(cost.shape)
