"""Random functions of position. Points have shape (3, ...), in millimetres."""

from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import fft, ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..volume import Floats

_TABLE_SIZE = 128
_TABLE_SIGMA = 3.0
_TABLE_WAVELENGTH = 16  # cells from one bright spot to the next at that smoothing


def apply(matrix: ArrayLike, points: Floats, offset: ArrayLike = 0.0) -> Floats:
    """matrix @ points + offset, in single precision."""
    rows = np.atleast_2d(np.asarray(matrix, np.float32))
    moved = rows @ points.reshape(len(points), -1)
    moved += np.asarray(offset, np.float32).reshape(-1, 1)
    return moved.reshape(len(rows), *points.shape[1:])


def length(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("i...,i...->...", vectors, vectors)) + np.float32(1e-6)


def unit(vector: ArrayLike) -> Floats:
    return np.asarray(vector) / np.linalg.norm(vector)


def smooth_max(a: Any, b: Any, rounding_mm: float) -> Floats:
    """The union of two depths, with the crease between them filled in."""
    overlap = np.maximum(rounding_mm - np.abs(a - b), 0)
    return np.maximum(a, b) + overlap * overlap / (4 * rounding_mm)


def smooth_min(a: Any, b: Any, rounding_mm: float) -> Floats:
    return -smooth_max(-a, -b, rounding_mm)


def random_turn(rng: Generator, degrees: float | None = None) -> Floats:
    """Any rotation, or one of about `degrees` around each axis."""
    if degrees is None:
        return Rotation.from_quat(rng.normal(size=4)).as_matrix()
    return Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True).as_matrix()


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class Waves:
    """A perfectly smooth field of unit variance, for shapes, deformations and shading."""

    def __init__(self, rng: Generator, wavelength_mm: float, channels: int = 1, count: int = 8) -> None:
        self._frequencies = rng.normal(0, 2 * np.pi / wavelength_mm / np.sqrt(3), (count, 3))
        self._phases = rng.uniform(0, 2 * np.pi, count)
        weights = rng.normal(size=(channels, count))
        self._weights = weights * np.sqrt(2) / np.linalg.norm(weights, axis=1, keepdims=True)

    def __call__(self, points: Floats) -> Floats:
        values = apply(self._weights, np.sin(apply(self._frequencies, points, self._phases)))
        return values[0] if len(values) == 1 else values


class Texture:
    """Fine noise of unit variance, read from a shared table at a random place and angle."""

    def __init__(self, rng: Generator, wavelength_mm: float, stretch: ArrayLike = (1, 1, 1)) -> None:
        self._to_cells = random_turn(rng) * (_TABLE_WAVELENGTH / wavelength_mm) / np.asarray(stretch)
        self._offset = rng.uniform(0, _TABLE_SIZE, 3) + 64 * _TABLE_SIZE  # keeps cells positive, so they round one way

    def __call__(self, points: Floats) -> Floats:
        i, j, k = apply(self._to_cells, points, self._offset).astype(np.int32) & (_TABLE_SIZE - 1)
        return self._table().take((i * _TABLE_SIZE + j) * _TABLE_SIZE + k)

    def _table(self) -> Floats:
        return _noise_table()


class Cells(Texture):
    """Packed cells, a wavelength wide: 0 in the middle of each, and 1 where two meet."""

    def _table(self) -> Floats:
        return _cell_table()


class Tubes:
    """Near zero along winding curves, where two textures both vanish: vessels and bowel."""

    def __init__(self, rng: Generator, wavelength_mm: float) -> None:
        self._textures = Texture(rng, wavelength_mm), Texture(rng, wavelength_mm)

    def __call__(self, points: Floats) -> Floats:
        first, second = (texture(points) for texture in self._textures)
        return np.sqrt(first * first + second * second)


@cache
def _noise_table() -> Floats:
    white = np.random.default_rng(0).standard_normal((_TABLE_SIZE,) * 3, dtype=np.float32)
    table = fft.irfftn(ndimage.fourier_gaussian(fft.rfftn(white), _TABLE_SIGMA, n=_TABLE_SIZE))
    return ((table - table.mean()) / table.std()).astype(np.float32).ravel()


@cache
def _cell_table() -> Floats:
    size, width = _TABLE_SIZE // 2, _TABLE_WAVELENGTH  # a smaller table, repeated, is quicker to make
    corners = np.indices((size // width,) * 3).reshape(3, -1).T
    centres = (corners + np.random.default_rng(0).uniform(0.1, 0.9, corners.shape)) * width
    nearest, second = KDTree(centres, boxsize=size).query(np.indices((size,) * 3).reshape(3, -1).T, k=2)[0].T
    table = 0.5 * nearest / second + 0.5 * np.minimum(nearest / (0.6 * width), 1.2)
    return np.tile(table.astype(np.float32).reshape((size,) * 3), (2, 2, 2)).ravel()
