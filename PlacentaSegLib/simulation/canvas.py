"""Tissues painted on sample points, with solids as brushes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..volume import Array, Floats
from .fields import apply, length
from .tissues import Tissue

Layers = Sequence[tuple[float, Tissue]]
"""Tissues from the outside in, each with the depth in mm at which it starts."""


class Ellipsoid:
    def __init__(self, centre: ArrayLike, radii: ArrayLike, turn: ArrayLike | None = None) -> None:
        self.centre = np.asarray(centre, float)
        self.radii = np.broadcast_to(np.asarray(radii, float), 3)
        self.turn = np.eye(3) if turn is None else np.asarray(turn)
        self.reach = float(self.radii.max())
        self._to_ball = (self.turn / self.radii).T
        self._inverse_squares = (self.radii**-2).astype(np.float32)

    def to_ball(self, points: Floats) -> Floats:
        """Coordinates in which this is the unit ball."""
        return apply(self._to_ball, points, -self._to_ball @ self.centre)

    def from_ball(self, ball: Floats) -> Floats:
        return apply(self.turn * self.radii, ball, self.centre)

    def depth(self, points: Floats) -> Floats:
        """About the distance to the surface in mm, positive inside."""
        squares = np.square(self.to_ball(points)) + np.float32(1e-9)
        radius = np.sqrt(squares.sum(axis=0))
        return (1 - radius) * radius / np.sqrt(apply(self._inverse_squares, squares)[0])


class Capsule:
    """A rounded rod that may taper."""

    def __init__(self, start: ArrayLike, end: ArrayLike, radius: float, end_radius: float | None = None) -> None:
        self._start, self._span = np.asarray(start, float), np.subtract(end, start)
        self._radius, self._taper = float(radius), 0.0 if end_radius is None else float(end_radius - radius)
        self.centre = self._start + self._span / 2
        self.reach = float(np.linalg.norm(self._span)) / 2 + max(radius, radius + self._taper)

    def depth(self, points: Floats) -> Floats:
        relative = apply(np.eye(3), points, -self._start)
        along = np.clip(apply(self._span / (self._span @ self._span), relative), 0, 1)
        return self._radius + self._taper * along[0] - length(relative - apply(self._span[:, None], along))


Solid = Ellipsoid | Capsule


@dataclass
class Canvas:
    """Points come in small compact tiles, shape (3, tiles, points), so a solid need only visit the tiles near it."""

    points: Floats
    tissue: Array
    shade: Floats
    """The logarithm of a factor on the tissue's signal."""

    @classmethod
    def blank(cls, points: Floats) -> "Canvas":
        return cls(points, np.zeros(points.shape[1:], np.uint8), np.zeros(points.shape[1:], np.float32))

    def __post_init__(self) -> None:
        first, last = self.points[:, :, 0], self.points[:, :, -1]
        self.tile_centres = (first + last) / 2
        self.tile_reach = 0.7 * float(length(last - first).max(initial=0)) + 1

    @contextmanager
    def tiles(self, chosen: Array) -> Iterator["Canvas"]:
        """A canvas of some tiles. What is painted on it comes back here."""
        chosen = np.flatnonzero(chosen)
        part = Canvas(self.points.take(chosen, axis=1), self.tissue[chosen], self.shade[chosen])
        yield part
        self.tissue[chosen], self.shade[chosen] = part.tissue, part.shade

    def near(self, solid: Solid, margin_mm: float = 0) -> Array:
        """Which tiles may touch a solid."""
        offsets = self.tile_centres - solid.centre.astype(np.float32)[:, None]
        return length(offsets) < solid.reach + margin_mm + self.tile_reach

    def fill(self, where: Array, tissue: Tissue) -> None:
        np.copyto(self.tissue, np.uint8(tissue), where=where)

    def fill_layers(self, depth: Floats, layers: Layers, within: Array | bool = True) -> None:
        for start, tissue in layers:
            self.fill((depth > start) & within, tissue)

    def paint(self, solid: Solid, layers: Layers | Tissue, within: Array | None = None) -> None:
        chosen = np.flatnonzero(self.near(solid))
        if len(chosen) == 0:
            return
        depth, tissues = solid.depth(self.points.take(chosen, axis=1)), self.tissue[chosen]
        if within is not None:
            depth[~within[chosen]] = -np.inf
        for start, tissue in [(0, layers)] if isinstance(layers, Tissue) else layers:
            tissues[depth > start] = tissue
        self.tissue[chosen] = tissues
