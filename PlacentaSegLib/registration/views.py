"""Registration of one stack to another: from the headers, then rigid, then B-spline, around the uterus."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..intensity import normalised
from ..measure.surface import depth_in_grid
from ..segmentation import CAVITY, PLACENTA
from ..volume import Array, Volume, bounding_box
from .fitting import Target, fit_bspline, fit_rigid
from .warp import Warp, values_at

_VOXEL_MM = 2.8
_SHADING_MM = 16  # slower changes of intensity differ between stacks, so they are taken out
_NEAR_MM, _AROUND_MM = 12, 40
_SAMPLES, _MOST_FITTED = 5000, 0.6
_WEIGHTS = {"placenta": 1.0, "around": 0.2, "fetus": 0.04}  # the fetus moves between stacks
_SEARCH_MM, _SEARCH_STEP_MM = 36, 9
_SEARCH_BELOW = 0.7  # a rigid match under this may be a local optimum
_COARSE_MM = 5
_RIGID_STEPS, _BSPLINE_STEPS = 20, 10
_LEAST_GAIN = 0.004
_FEWEST_POINTS = 300


@dataclass(frozen=True, eq=False)
class Registration:
    warp: Warp
    stages: tuple[str, ...]
    """Those that improved the match, and so were kept."""
    match: float
    """The correlation of the two stacks' detail around the placenta, at points that were not fitted to."""


def register_views(fixed: Volume, labels: Volume, moving: Volume) -> Registration | None:
    """Align `moving` with `fixed`, whose placenta and perhaps cavity are in `labels`. None if they hardly overlap."""
    if not (labels.array == PLACENTA).any():
        return None
    box = bounding_box(labels.array > 0, _AROUND_MM / labels.spacing)
    fixed_detail = _detail(fixed.cropped(box))
    corners = fixed_detail.to_world(np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(fixed_detail.shape) - 1))
    reach = moving.to_index(corners)
    low = np.maximum(reach.min(axis=0) - _SEARCH_MM / moving.spacing, 0).astype(int)
    high = np.minimum(reach.max(axis=0) + _SEARCH_MM / moving.spacing, moving.shape).astype(int)
    if (high - low < 2).any():
        return None
    moving_detail = _detail(moving.cropped(tuple(map(slice, low, high))))
    pair = _Pair(fixed_detail, moving_detail, labels.cropped(box).resampled_to(fixed_detail).array)
    if not pair.overlaps():
        return None

    best = Registration(Warp(), (), pair.match(Warp()))
    for name, stage in (("rigid", pair.rigid), ("search", pair.search), ("B-spline", pair.bspline)):
        if name == "search" and best.match > _SEARCH_BELOW:
            continue
        try:
            warp = stage(best.warp)
        except _SlidApartError:
            continue
        if (match := pair.match(warp)) > best.match + _LEAST_GAIN:
            best = Registration(warp, (*best.stages, name), match)
    return best


class _Pair:
    def __init__(self, fixed: Volume, moving: Volume, labels: np.ndarray) -> None:
        self._fixed, self._moving = fixed, moving
        near = ndimage.maximum_filter(labels == PLACENTA, 2 * np.rint(_NEAR_MM / fixed.spacing).astype(int) + 1)
        weights = np.where(labels == CAVITY, _WEIGHTS["fetus"], _WEIGHTS["around"])
        weights[near] = _WEIGHTS["placenta"]
        chance = np.random.default_rng(0).random(fixed.shape)
        # Low numbers are drawn for fitting, and high ones for judging the fit. No other voxel is ever used.
        usable = (chance < _MOST_FITTED * weights) | (chance > 1 - (1 - _MOST_FITTED) * weights)
        self._voxels, self._points = np.flatnonzero(usable), fixed.to_world(np.argwhere(usable))
        self._near, self._weights, self._chance = near[usable], weights[usable], chance[usable]
        self._coarse = _blurred(fixed, _COARSE_MM), _blurred(moving, _COARSE_MM)
        self._targets = Target(self._coarse[1]), Target(moving)

    def overlaps(self) -> bool:
        return int((depth_in_grid(self._moving, self._points[self._near]) > 0).sum()) >= _FEWEST_POINTS

    def match(self, warp: Warp) -> float:
        held_out = np.flatnonzero(
            self._chance > 1 - self._weights * min(1 - _MOST_FITTED, 2 * _SAMPLES / self._weights.sum())
        )
        points = warp.forward(self._points[held_out])
        inside = depth_in_grid(self._moving, points) > 0
        if np.count_nonzero(inside) < _FEWEST_POINTS / 3:
            return 0.0
        a, b = self._fixed.array.take(self._voxels[held_out[inside]]), values_at(self._moving, points[inside])
        return float(np.corrcoef(a, b)[0, 1]) if a.std() and b.std() else 0.0

    def search(self, start: Warp) -> Warp:
        """A rigid fit from the best of a lattice of shifts, for a mother who moved far between the stacks."""
        chosen = self._samples(Warp(), 600)
        steps = np.arange(-_SEARCH_MM, _SEARCH_MM + 1, _SEARCH_STEP_MM)
        shifts = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 1, 3)
        points = (self._points[chosen] + shifts).reshape(-1, 3)
        seen = values_at(self._coarse[1], points) * (depth_in_grid(self._moving, points) > 0)
        seen = seen.reshape(len(shifts), -1)
        scores = seen @ self._coarse[0].array.take(self._voxels[chosen]) / (np.linalg.norm(seen, axis=1) + 1e-6)
        shifted = np.eye(4)
        shifted[:3, 3] = shifts[scores.argmax(), 0]
        return self.rigid(Warp(shifted))

    def rigid(self, start: Warp) -> Warp:
        matrix = start.rigid
        for fixed, target, count in (
            (self._coarse[0], self._targets[0], _SAMPLES // 3),
            (self._fixed, self._targets[1], _SAMPLES),
        ):
            chosen = self._samples(Warp(matrix), count)
            matrix = fit_rigid(
                target, self._points[chosen], fixed.array.take(self._voxels[chosen]), matrix, _RIGID_STEPS
            )
        return Warp(matrix)

    def bspline(self, start: Warp) -> Warp:
        chosen = self._samples(start, _SAMPLES)
        return fit_bspline(
            self._targets[1],
            self._points[chosen],
            self._fixed.array.take(self._voxels[chosen]),
            start.rigid,
            _BSPLINE_STEPS,
        )

    def _samples(self, warp: Warp, count: int) -> Array:
        """Points of the overlap, drawn more densely where they weigh more."""
        weights = self._weights * (depth_in_grid(self._moving, warp.forward(self._points)) > 0)
        chosen = np.flatnonzero(self._chance < weights * min(_MOST_FITTED, count / max(weights.sum(), 1)))
        if len(chosen) < _FEWEST_POINTS / 3:
            raise _SlidApartError
        return chosen


class _SlidApartError(Exception):
    """The stacks no longer overlap."""


def _detail(image: Volume) -> Volume:
    """The image on a coarser grid with right angles, less its shading and at one contrast throughout."""
    smooth = _blurred(image.with_array(normalised(image.array, (0.5, 99.5))), 0.45 * _VOXEL_MM)
    left, _, right = np.linalg.svd(image.affine[:3, :3] / image.spacing)
    extent = (np.array(image.shape) - 1) * image.spacing
    shape = np.maximum(np.rint(extent / _VOXEL_MM), 3).astype(int) + 1
    affine = image.affine.copy()
    affine[:3, :3] = left @ right * np.maximum(extent, _VOXEL_MM) / (shape - 1)
    values = ndimage.affine_transform(
        smooth.array, np.linalg.inv(image.affine) @ affine, output_shape=tuple(shape), order=1, mode="nearest"
    )
    coarse = Volume(np.sqrt(values), affine)
    detail = coarse.array - _blurred(coarse, _SHADING_MM).array
    energy = _blurred(coarse.with_array(detail * detail), _SHADING_MM).array
    return coarse.with_array(detail / np.sqrt(energy + 0.1 * energy.mean() + 1e-9))


def _blurred(volume: Volume, sigma_mm: float) -> Volume:
    return volume.with_array(ndimage.gaussian_filter(volume.array, sigma_mm / volume.spacing, truncate=2.5))
