"""How well an outline lies on an image, judged without the image that it was drawn on."""

from itertools import product

import numpy as np
from scipy import ndimage

from ..volume import Array, Floats, Volume, bounding_box
from .region import Region

_FARTHEST_MM, _STEP_MM = 15, 3
_POINTS = 1500
_LEAST_SHIFT_MM = 4.5
_MORE_EVEN, _LEAST_GAIN = 0.6, 0.05  # a factor on the coefficient of variation, and a difference in it
_STILL_ON_EDGES = 0.7  # the middle of the fluid is even too


class Alignment:
    def __init__(self, image: Volume, region: Region) -> None:
        self._spacing = image.spacing
        box = bounding_box(region.outline.array, _FARTHEST_MM / image.spacing + 1)
        values = np.nan_to_num(image.array[box].astype(np.float32), posinf=0, neginf=0)
        self._image = np.where(values == 0, 0, ndimage.gaussian_filter(values, 0.7))  # masked voxels stay so
        mask = region.outline.array[box]
        edge = _some(np.argwhere(mask & ~ndimage.binary_erosion(mask, border_value=1)))
        smooth = mask.astype(np.float32)
        normals = np.column_stack(
            [ndimage.gaussian_filter(smooth, 1, order)[*edge.T] for order in np.eye(3, dtype=int)]
        )
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
        self._sides = [np.rint(edge + depth * normals).astype(int) for depth in (0.6, -1.6)]
        self._inside = _some(region.indices[region.deeper().pure]) - [side.start for side in box]

    def edge_strength(self, shift: Array | int = 0) -> float:
        """The mean step across the outline, with the outline moved by whole voxels."""
        within, beyond = (self._at(side + shift) for side in self._sides)
        return float(np.abs(within - beyond).sum()) / max(len(within), 1)

    def clarity(self) -> float:
        """The same relative to the variation within, for comparing frames: a spoiled one has edges everywhere."""
        values = self._at(self._inside)
        return self.edge_strength() / float(values.std() + 0.05 * np.abs(values).mean() or np.inf)

    def misplaced_mm(self) -> float:
        """The length of a shift that puts the outline around far more even tissue, or 0 if there is none."""
        steps = np.arange(-_FARTHEST_MM, _FARTHEST_MM + 1, _STEP_MM)
        shifts = np.unique(np.rint(np.array(list(product(steps, repeat=3))) / self._spacing).astype(int), axis=0)
        best = min(shifts, key=self._variation)
        before, after, mm = self._variation(0), self._variation(best), float(np.linalg.norm(best * self._spacing))
        more_even = np.isfinite(before) and after < min(_MORE_EVEN * before, before - _LEAST_GAIN)
        on_edges = self.edge_strength(best) > _STILL_ON_EDGES * self.edge_strength()
        return mm if more_even and on_edges and mm > _LEAST_SHIFT_MM else 0.0

    def _variation(self, shift: Array | int) -> float:
        values = self._at(self._inside + shift)
        known = values[values > 0]
        return float(known.std() / known.mean()) if len(known) > 0.95 * len(values) else np.inf

    def _at(self, indices: Array) -> Floats:
        return self._image.take(np.ravel_multi_index(tuple(indices.T), self._image.shape, mode="clip"))


def _some(indices: Array) -> Array:
    return indices[:: len(indices) // _POINTS + 1]
