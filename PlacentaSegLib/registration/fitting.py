"""Gauss–Newton fits of a rigid move and of a B-spline, on a few thousand sample points."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import linalg, ndimage
from scipy.spatial.transform import Rotation

from ..volume import Array, Floats, Volume, transform_points
from .warp import Warp

_OVERSHOOT = 1.6  # noise in the gradients makes every plain step too short
_CONTROL_POINT_MM, _MOST_CELLS = 55, 2
_STIFFNESS = 1e-3  # the weight of a control point's displacement in mm², beside the squared residuals
_INCOMPRESSIBILITY = 1e5  # and that of the mean squared divergence: tissue keeps its volume as it moves
_FIELD_MM = 6


@dataclass(frozen=True, eq=False)
class Target:
    """The moving image."""

    image: Volume

    @cached_property
    def _gradient(self) -> Floats:
        return np.stack([*np.gradient(self.image.array)], axis=-1) @ np.linalg.inv(self.image.affine[:3, :3]).astype(
            np.float32
        )

    def residuals(self, points: Floats, wanted: Floats) -> tuple[Floats, Floats]:
        """The weighted misfit at RAS points, and its gradient. Points outside the image, and outliers, weigh little."""
        indices = self.image.to_index(points)
        inside = ((indices >= 0) & (indices <= np.array(self.image.shape) - 1)).all(axis=1)
        found = ndimage.map_coordinates(self.image.array, indices.T, np.float32, 1, "nearest")
        nearest = np.clip(np.rint(indices).astype(int), 0, np.array(self.image.shape) - 1)
        misfit = found - wanted
        weights = inside / np.sqrt(1 + np.square(misfit) / (2 * np.mean(np.square(misfit)) + 1e-9))
        return misfit * weights, self._gradient[tuple(nearest.T)] * weights[:, None]


def fit_rigid(target: Target, points: Floats, wanted: Floats, start: Floats, steps: int) -> Floats:
    """The matrix that takes `points` to where the target has the `wanted` values."""
    matrix = start
    for _ in range(steps):
        moved = transform_points(matrix, points)
        misfit, gradient = target.residuals(moved, wanted)
        centre = moved.mean(axis=0)
        jacobian = np.hstack([np.cross(moved - centre, gradient) / 70, gradient])  # a radian moves a point about 70 mm
        normal = jacobian.T @ jacobian
        step = -_OVERSHOOT * np.linalg.solve(normal + (1e-3 * normal.trace() + 1e-9) * np.eye(6), jacobian.T @ misfit)
        change = np.eye(4)
        change[:3, :3] = Rotation.from_rotvec(step[:3] / 70).as_matrix()
        change[:3, 3] = centre + step[3:] - change[:3, :3] @ centre
        matrix = change @ matrix
        if np.abs(step).max() < 0.03:
            break
    return matrix


def fit_bspline(target: Target, points: Floats, wanted: Floats, rigid: Floats, steps: int) -> Warp:
    low, size = points.min(axis=0), np.ptp(points, axis=0) + 1
    cells = np.clip(np.rint(size / _CONTROL_POINT_MM), 1, _MOST_CELLS).astype(int)
    along = [_basis(share, count) for share, count in zip(((points - low) / size).T, cells, strict=True)]
    basis = np.einsum("ni,nj,nk->nijk", *along).reshape(len(points), -1)
    controls, divergence = np.zeros((basis.shape[1], 3)), _divergence(cells, size)
    penalty = _STIFFNESS * np.eye(controls.size) + _INCOMPRESSIBILITY * divergence.T @ divergence / len(divergence)
    for step in range(steps):
        misfit, gradient = target.residuals(transform_points(rigid, points + basis @ controls), wanted)
        gradient = gradient @ rigid[:3, :3]
        if step == 0:  # the curvature hardly changes
            jacobian = (basis[:, :, None] * gradient[:, None].astype(np.float32)).reshape(len(points), -1)
            factor = linalg.cho_factor((jacobian.T @ jacobian).astype(float) + penalty)
        slope = (basis.T @ (gradient * misfit[:, None])).ravel() + penalty @ controls.ravel()
        controls -= 1.3 * linalg.cho_solve(factor, slope).reshape(-1, 3)
    counts = np.ceil(size / _FIELD_MM).astype(int) + 1
    on_grid = [_basis(np.linspace(0, 1, count), each) for count, each in zip(counts, cells, strict=True)]
    field = np.einsum("ai,bj,ck,ijkd->dabc", *on_grid, controls.reshape(*(cells + 3), 3), optimize=True)
    affine = np.diag([*(size / (counts - 1)), 1])
    affine[:3, 3] = low
    return Warp(rigid, tuple(Volume(part, affine) for part in field))


def _divergence(cells: Array, size: Floats) -> Floats:
    """The matrix from the control points' displacements to the field's divergence on a lattice over its box."""
    shares, step = np.linspace(0, 1, 7), 0.01
    values = [_basis(shares, count) for count in cells]
    parts = []
    for axis, count in enumerate(cells):
        slopes = (_basis(shares + step, count) - _basis(shares - step, count)) / (2 * step * size[axis])
        parts.append(reduce(np.kron, [*values[:axis], slopes, *values[axis + 1 :]]))
    return np.stack(parts, axis=-1).reshape(len(shares) ** 3, -1)


def _basis(shares: Floats, cells: int) -> Floats:
    """The cubic B-spline's weights on each control point, for places from 0 to 1."""
    away = np.abs(shares[:, None] * cells - np.arange(-1, cells + 2))
    return ((np.maximum(2 - away, 0) ** 3 - 4 * np.maximum(1 - away, 0) ** 3) / 6).astype(np.float32)
