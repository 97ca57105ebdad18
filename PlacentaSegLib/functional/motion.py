"""Following the placenta from a reference frame into the others."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..volume import Array, Floats, Mask, Volume, bounding_box
from .region import Region

_AROUND_MM = 9  # the placenta's edges count; the fetus beyond them moves by itself
_FARTHEST_MM = 30
_LEVELS = ((6.0, 1200), (2.0, 4000))  # the blur in mm, and the number of points
_STEPS, _SETTLED_MM = 10, 0.05
_LEAST_CONTRAST = 0.2  # of the signal
_STIFFNESS = 0.003  # against stretching and turning, relative to the evidence for a shift


@dataclass(frozen=True, eq=False)
class Pose:
    matrix: Floats
    """Shape (4, 3): the shift in mm of a point (1, x, y, z), in units of the placenta's radius from its middle."""
    mismatch: float
    """What is left between frame and reference, as a share of the reference's contrast."""

    @property
    def shift_mm(self) -> float:
        return float(np.linalg.norm(self.matrix[0]))


STILL = Pose(np.zeros((4, 3)), 0.0)


@dataclass(frozen=True, eq=False)
class _Level:
    blur: Floats
    points: Array
    values: Floats
    motion: Floats
    """How the values change with each of the twelve parameters."""
    brightness: Floats
    """How they may change without motion."""


class Tracker:
    """An affine fit by robust Gauss–Newton steps. The placenta's brightness is free, so a response is not motion."""

    def __init__(self, reference: Volume, region: Region) -> None:
        self._spacing, self._shape = reference.spacing, np.array(reference.shape)
        self._box = bounding_box(region.outline.array, (_AROUND_MM + _FARTHEST_MM / 2) / self._spacing)
        self._corner = np.array([side.start for side in self._box])
        self._middle = region.indices.mean(axis=0)
        self._radius = float(np.linalg.norm(((region.indices - self._middle) * self._spacing).std(axis=0)))
        mask = region.outline.array[self._box]
        near = np.argwhere(ndimage.distance_transform_edt(~mask, self._spacing) <= _AROUND_MM)
        near = np.random.default_rng(0).permutation(near)
        self._levels = [self._level(self._crop(reference), mask, near[:count], mm) for mm, count in _LEVELS]

    def follow(self, frame: Volume, start: Pose) -> Pose:
        """`start` is where the placenta was last seen."""
        crop, matrix = self._crop(frame), start.matrix
        for level in self._levels:
            matrix, mismatch = self._fitted(_blurred(crop, level.blur), level, matrix)
        lost = not np.abs(matrix).max() < _FARTHEST_MM
        return Pose(start.matrix, 1.0) if lost else Pose(matrix, mismatch)

    def moved(self, indices: Array, pose: Pose) -> tuple[Floats, Mask]:
        """Where voxels of the reference are in a frame, and which of them are still within it."""
        places = indices + self._basis(indices) @ pose.matrix / self._spacing
        return places, (np.abs(places - (self._shape - 1) / 2) < self._shape / 2).all(axis=1)

    def _fitted(self, image: Floats, level: _Level, matrix: Floats) -> tuple[Floats, float]:
        design, mismatch = np.hstack([level.motion, level.brightness]), 1.0
        weights = np.ones(len(design))
        contrast = max(level.values.std(), _LEAST_CONTRAST * np.abs(level.values).mean(), 1e-30)
        for _ in range(_STEPS):
            places, inside = self.moved(level.points, Pose(matrix, 0))
            seen = ndimage.map_coordinates(image, (places - self._corner).T, order=1, mode="nearest")
            if inside.mean() < 0.2 or not seen[inside].mean():
                return matrix, 1.0
            seen = seen * (level.values[inside].mean() / seen[inside].mean()) - level.values
            weighted = design.T * (weights * inside)
            normal, right = weighted @ design, weighted @ seen
            stiffness = _STIFFNESS * np.trace(normal[:3, :3]) / 3
            normal[:12, :12] += stiffness * np.eye(12)
            right[3:12] += stiffness * matrix[1:].ravel()
            solution = np.linalg.lstsq(normal, right)[0]
            left = seen - design @ solution
            weights = 1 / (1 + np.square(left / (3.5 * np.median(np.abs(left[inside])) + 1e-9)))  # Cauchy's
            step = solution[:12].reshape(4, 3)
            matrix, mismatch = matrix - step, float(left[inside].std() / contrast)
            if np.abs(step).max() < _SETTLED_MM * (1 + level.blur.max()):
                break
        return matrix, mismatch

    def _level(self, crop: Floats, mask: Mask, points: Array, blur_mm: float) -> _Level:
        blur, at = blur_mm / self._spacing, tuple(points.T)
        image = _blurred(crop, blur)
        slopes = [
            np.gradient(image, mm, axis=axis)[at] if image.shape[axis] > 1 else np.zeros(len(points))
            for axis, mm in enumerate(self._spacing)
        ]
        basis = self._basis(points + self._corner)
        motion = (basis[:, :, None] * np.column_stack(slopes)[:, None]).reshape(-1, 12)
        within = _blurred(crop * mask, blur)[at]
        return _Level(blur, points + self._corner, image[at], motion, np.column_stack([within, image[at] - within]))

    def _basis(self, indices: Array) -> Floats:
        return np.column_stack([np.ones(len(indices)), (indices - self._middle) * self._spacing / self._radius])

    def _crop(self, frame: Volume) -> Floats:
        crop = frame.array[self._box].astype(np.float32)
        crop[~np.isfinite(crop)] = 0
        return crop


def _blurred(array: Floats, blur: Floats) -> Floats:
    return ndimage.gaussian_filter(array, blur, truncate=2, mode="nearest")
