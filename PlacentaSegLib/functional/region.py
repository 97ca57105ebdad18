"""An outline on the grid of a series, and which voxels there are placenta and nothing else."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from ..acquisition import WIDEST_GAP_MM
from ..errors import InputError
from ..measure.surface import depth_in_grid
from ..registration.warp import Warp, values_at
from ..segmentation import PLACENTA, UNLABELLED
from ..volume import Array, Floats, Mask, Volume, bounding_box

FEWEST_VOXELS = 20
_REACH_VOXELS = 0.8  # half a voxel, and the scanner's blur
_GRAZING_SHARE = 0.1
_SLAB_SLICES = 5  # a scan of so few is aimed at a sample of the placenta
_COVERAGE_POINTS = 50_000
_CORNERS = np.array(list(product((-1, 1), repeat=3)))


@dataclass(frozen=True, eq=False)
class Region:
    outline: Volume
    """True for the voxels whose centre is in the placenta."""
    indices: Array
    """Those voxels, shape (n, 3)."""
    pure: Mask
    """For each of them, whether it is wholly placenta."""
    covered: float
    """The share of the original outline that lies within the series."""

    def values(self, volume: Volume) -> Floats:
        return volume.array[tuple(self.indices.T)].astype(np.float32)

    def deeper(self) -> "Region":
        """With a voxel's more margin, also from the edge of the scan, unless that leaves too little."""
        pure = ndimage.binary_erosion(self.painted(self.pure).array)[tuple(self.indices.T)]
        return replace(self, pure=pure) if pure.sum() >= max(self.pure.sum() / 4, FEWEST_VOXELS) else self

    def without_leaks(self, foreign: Mask) -> "Region":
        """Patches of `foreign` voxels that reach the outline's edge are not placenta, nor their neighbours wholly."""
        box = bounding_box(self.outline.array, 1)
        outside, marked = ~self.outline.array[box], self.painted(foreign).array[box]
        leaks = ndimage.binary_propagation(outside, mask=outside | marked) & marked
        near = ndimage.binary_dilation(leaks)[tuple((self.indices - [side.start for side in box]).T)]
        return replace(self, pure=self.pure & ~near)

    def neighbourhood_means(self, values: Floats) -> tuple[Floats, Floats]:
        """For values (echo, voxel): their means over the pure voxels within one step, and how many those are."""
        at = tuple((self.indices - self.indices.min(axis=0)).T)
        known = self.pure & np.isfinite(values).all(axis=0)
        layers = np.zeros((len(values) + 1, *np.ptp(self.indices, axis=0) + 1))
        layers[:, *at] = np.where(known, np.vstack([values, known]), 0)
        sums = 27 * ndimage.uniform_filter(layers, (1, 3, 3, 3), mode="constant")[:, *at]
        counts = np.where(sums[-1] > 0.5, sums[-1], np.nan)
        return sums[:-1] / counts, np.nan_to_num(counts, nan=1)

    def painted(self, values: Array) -> Volume:
        array = np.zeros(self.outline.shape, values.dtype)
        array[tuple(self.indices.T)] = values
        return self.outline.with_array(array)


def carry(labels: Volume, grid: Volume, warp: Warp) -> Region:
    """`warp` leads from the world of the labels to that of the grid."""
    labels = labels.cropped(bounding_box(labels.array == PLACENTA, 2))
    placenta = labels.with_array(labels.array == PLACENTA)
    own = np.argwhere(placenta.array)
    landed = warp.forward(labels.to_world(own[:: len(own) // _COVERAGE_POINTS + 1]))
    seen = depth_in_grid(grid, landed) > 0
    if not seen.any() or (seen.mean() < _GRAZING_SHARE and min(grid.shape) > _SLAB_SLICES):
        raise InputError(
            f"The series misses the outline: it covers {seen.mean():.0%} of the placenta. Give a segmentation from the "
            "same examination, with the position in its header intact."
        )
    reached, margin = grid.to_index(landed), labels.spacing.max() / grid.spacing + 2
    low = np.maximum(reached.min(axis=0) - margin, 0).astype(int)
    high = np.minimum(reached.max(axis=0) + margin + 1, grid.shape).astype(int)
    indices = np.argwhere(np.ones(high - low, bool)) + low
    points = warp.backward(grid.to_world(indices))
    inside = (values_at(placenta, points) > 0.5) & (depth_in_grid(labels, points) > 0)
    indices, points = indices[inside], points[inside]

    steps = np.linalg.inv(warp.rigid[:3, :3]) @ grid.affine[:3, :3]
    pure = _pure(labels.with_array(placenta.array | (labels.array == UNLABELLED)), points, steps)
    if pure.sum() < FEWEST_VOXELS:
        raise InputError(
            f"Only {pure.sum()} voxels of the series lie wholly inside the outline. It is too thin for these voxels, "
            "drawn on too few slices, or nearly missed. Outline the placenta on neighbouring slices of the series."
        )
    outline = np.zeros(grid.shape, bool)
    outline[tuple(indices.T)] = True
    return Region(grid.with_array(outline), indices, pure, float(seen.mean()))


def _pure(mask: Volume, centres: Floats, steps: Floats) -> Mask:
    """Whether the mask holds each voxel's corners, and a little beyond its faces. On its own grid this erodes it."""
    spacing = np.linalg.norm(steps, axis=0)
    edges = (steps * np.minimum(1, 0.6 * WIDEST_GAP_MM / spacing)).T  # slices far apart are thinner than their spacing
    pure = np.ones(len(centres), bool)
    for offset in np.vstack([_REACH_VOXELS * edges, -_REACH_VOXELS * edges, 0.4 * _CORNERS @ edges]):
        pure[pure] = values_at(mask, centres[pure] + offset) > 0.5
    return pure
