"""The placenta's thickness and the areas of its two sides."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..errors import InputError
from ..segmentation import CAVITY, PLACENTA
from ..volume import Array, Floats, Mask, Volume
from .surface import Surface, sample

_CHORDS = 4000
_WALL_POINTS = 20_000
_STEP_MM = 2.0
_LONGEST_CHORD_MM = 240.0
_ACROSS = 0.83  # a chord runs across the placenta, not along it, if the ball at its middle spans this share of it
_GAP_MM = 2.0  # outlines often leave the chorionic plate to neither the placenta nor the cavity


@dataclass(frozen=True, eq=False)
class ThicknessMap:
    """The diameter of the ball that fits between the two sides, at places spread over the surface."""

    places: KDTree
    millimetres: Floats

    @classmethod
    def of(cls, surface: Surface) -> "ThicknessMap | None":
        """None for a placenta too thin to have an inside."""
        chosen = spread(len(surface.points), _CHORDS)
        starts, inwards = surface.points[chosen], -surface.normals[chosen]
        chords = _chord_lengths(surface.blurred, starts, inwards)
        # Large leaves suit queries that lie about equally far from many points.
        wall = KDTree(surface.points[spread(len(surface.points), _WALL_POINTS)], leafsize=64)
        diameters = 2 * wall.query(starts + inwards * chords[:, None] / 2)[0]
        across = (chords > 0) & (diameters >= _ACROSS * chords)
        return cls(KDTree(starts[across]), diameters[across]) if across.any() else None

    def at(self, points: ArrayLike) -> Floats:
        return self.millimetres[self.places.query(points)[1]]

    def mean(self, surface: Surface) -> float:
        chosen = spread(len(surface.points), _WALL_POINTS)
        return float(np.average(self.at(surface.points[chosen]), weights=surface.areas[chosen]))


def thickness_at(labels: Volume, points: ArrayLike) -> Floats:
    """The placenta's thickness in mm at RAS points on or near its surface, such as a 3D model's vertices."""
    placenta = labels.with_array(labels.array == PLACENTA)
    thickness = ThicknessMap.of(Surface.of(placenta)) if placenta.array.any() else None
    if thickness is None:
        raise InputError("The placenta is empty or too thin for a thickness map. Segment it on more slices.")
    return thickness.at(points)


def fetal_side(labels: Volume, surface: Surface) -> Mask:
    """Which of the surface's points face the cavity."""
    beyond = surface.faces.just_outside
    return (sample(labels, beyond) == CAVITY) | (sample(labels, beyond + _GAP_MM * surface.normals) == CAVITY)


def spread(count: int, most: int) -> Array:
    """Up to `most` of `count` indices, the same on every run."""
    return np.random.default_rng(0).permutation(count)[:most]


def _chord_lengths(blurred: Volume, starts: Floats, directions: Floats) -> Floats:
    """How far each ray runs inside the surface; 0 if it does not enter or does not leave."""
    lengths = np.zeros(len(starts))
    before = sample(blurred, starts + _STEP_MM * directions, linear=True)
    running = np.flatnonzero(before > 0.5)
    before = before[running]
    for depth in np.arange(2 * _STEP_MM, _LONGEST_CHORD_MM, _STEP_MM):
        now = sample(blurred, starts[running] + depth * directions[running], linear=True)
        left = now <= 0.5
        lengths[running[left]] = depth - _STEP_MM * (0.5 - now[left]) / (before[left] - now[left])
        running, before = running[~left], now[~left]
    return lengths
