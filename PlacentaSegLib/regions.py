"""Small operations on masks. Spacings and distances are in millimetres."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from .volume import Floats, Mask, bounding_box

FAR_MM = 1e3


def box_within(mask: Mask, margin: ArrayLike, slices: range) -> tuple[slice, ...]:
    """The box around a stack's mask that keeps to some slices; one voxel where they hold none of it."""
    part = mask[slices.start : slices.stop]
    first, *in_plane = bounding_box(part, margin) if part.any() else (slice(0, 1),) * 3
    return slice(slices.start + first.start, slices.start + first.stop), *in_plane


def distance_to(mask: Mask, spacing: ArrayLike) -> Floats:
    return ndimage.distance_transform_edt(~mask, spacing) if mask.any() else np.full(mask.shape, FAR_MM)


def signed_distance(mask: Mask, spacing: ArrayLike) -> Floats:
    """The distance to the mask's outline, negative inside."""
    half_pixel = np.min(spacing) / 2
    distance = distance_to(mask, spacing) - half_pixel
    if mask.any():
        box = bounding_box(mask, 1)
        np.copyto(distance[box], half_pixel - distance_to(~mask[box], spacing), where=mask[box])
    return distance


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


def core(mask: Mask, spacing: ArrayLike) -> Mask:
    """A stroke along the middle of the mask's thicker parts."""
    depth = distance_to(~mask, spacing)
    return mask & ndimage.maximum_filter(skeleton(mask, spacing) & (depth > depth.max() / 2), 2)


class PixelGraph:
    """Each pixel of a zone joined to its eight neighbours."""

    def __init__(self, zone: Mask, spacing: Floats) -> None:
        self._zone = zone
        own = np.arange(np.count_nonzero(zone), dtype=np.int32)
        numbers = np.full(np.add(zone.shape, 2), -1, np.int32)
        numbers[1:-1, 1:-1][zone] = own
        steps = np.array([(0, 1), (1, -1), (1, 0), (1, 1)])
        ends = numbers.take(np.flatnonzero(numbers >= 0)[:, None] + steps @ [zone.shape[1] + 2, 1])
        self._ends = np.where(ends < 0, own[:, None], ends)  # a step out of the zone stays in place
        self._half_lengths = np.linalg.norm(steps * spacing, axis=1) / 2

    def geodesic_distance(self, price: Floats, seeds: Mask) -> Floats:
        """The cost of the cheapest path from a seed to each pixel, or `FAR_MM` if none. `price` is per millimetre."""
        price, starts = price[self._zone], np.arange(0, self._ends.size + 1, 4, dtype=np.int32)
        weights = (price[:, None] + price[self._ends]) * self._half_lengths
        graph = sparse.csr_array((weights.ravel(), self._ends.ravel(), starts), shape=(price.size, price.size))
        costs, sources = np.full(seeds.shape, FAR_MM, np.float32), np.flatnonzero(seeds[self._zone])
        costs[self._zone] = np.minimum(csgraph.dijkstra(graph, directed=False, indices=sources, min_only=True), FAR_MM)
        return costs
