"""A curled fetus and its cord."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from ..volume import Array, Floats
from .canvas import Canvas, Capsule, Ellipsoid, Layers, Solid
from .fields import Texture, length, random_turn, unit
from .tissues import Tissue as T

_WEEKS = (16, 20, 24, 28, 32, 36, 40)
_HEAD_RADIUS_MM = (20, 28, 35, 42, 47, 51, 54)
_POSES_TRIED = 80

# The body's own frame is right, front, up, in units of about one head radius.
_HEAD, _TRUNK = np.array([0, 0.3, 1.3]), np.array([0, -0.15, -0.8])
_HEAD_RADII, _TRUNK_RADII = np.array([0.9, 1.12, 0.98]), np.array([0.98, 0.92, 1.58])
_ORGANS = (
    ((0.38, -0.25, -0.1), (0.36, 0.48, 0.5), T.FETAL_LUNG),
    ((-0.38, -0.25, -0.1), (0.34, 0.48, 0.5), T.FETAL_LUNG),
    ((-0.08, 0.15, -0.2), (0.3, 0.3, 0.27), T.FETAL_HEART),
    ((0, 0, -1.35), (0.66, 0.55, 0.5), T.FETAL_GUT),
    ((0.12, 0.02, -0.75), (0.72, 0.62, 0.38), T.FETAL_LIVER),
    ((-0.42, -0.1, -0.8), (0.2, 0.3, 0.2), T.FETAL_FLUID),
    ((0, 0.1, -1.8), (0.22, 0.22, 0.26), T.FETAL_FLUID),
    ((0.36, -0.58, -1.25), (0.2, 0.2, 0.34), T.FETAL_LUNG),
    ((-0.36, -0.58, -1.25), (0.2, 0.2, 0.34), T.FETAL_LUNG),
    ((0, -0.72, -0.7), (0.17, 0.19, 1.3), T.FETAL_BONE),
    ((0, -0.78, -0.7), (0.08, 0.08, 1.3), T.FETAL_FLUID),
)


class Fetus:
    def __init__(self, rng: Generator, weeks: float, sac: Ellipsoid, free_depth: Callable[[Floats], Floats]) -> None:
        """`free_depth` is positive where there is room. The fetus takes the pose that fits best."""
        self._head_mm = float(np.interp(weeks, _WEEKS, _HEAD_RADIUS_MM)) * rng.uniform(0.93, 1.08)
        self._size = self._head_mm * float(np.interp(weeks, (18, 40), (1, 1.22)))  # the body outgrows the head
        self._skin_mm = float(np.interp(weeks, (24, 40), (1, rng.uniform(2.5, 6))))
        self._origin, self._turn = self._best_pose(rng, sac, free_depth)
        self.head = Ellipsoid(self._place(_HEAD), _HEAD_RADII * self._head_mm, self._turn @ random_turn(rng, 18))
        self.trunk = Ellipsoid(self._place(_TRUNK), _TRUNK_RADII * self._size, self._turn)
        self._folds = Texture(rng, rng.uniform(14, 24))
        self._fold_mm = float(np.interp(weeks, (20, 36), (0.3, 2.2)))
        self._brain_gap_mm = rng.uniform(0.8, 6)
        self._skull_mm = rng.uniform(1.3, 2 + 0.06 * weeks)
        self._ventricles = rng.uniform(1.3, 3.2) if rng.random() < 0.2 else 1.0  # a common reason for the scan
        self._organ_sizes = np.exp(rng.normal(0, 0.15, (len(_ORGANS), 1)))
        self._cord_mm = float(np.interp(weeks, (16, 36), (4, 8.5)))
        self._detail, self._detail_above = Texture(rng, rng.uniform(9, 22)), rng.uniform(0.6, 2)
        self._limb_sets = rng.integers(1, 3)  # a second set stands in for the clutter of hands, feet and movement
        self._sac = sac

    def depth(self, points: Floats) -> Floats:
        """Depth in the head or trunk, which are firm enough to shape the wall and the placenta."""
        return np.maximum(self.head.depth(points), self.trunk.depth(points))

    def paint(self, canvas: Canvas, within: Array, rng: Generator) -> None:
        """`rng` draws what moves between stacks: the limbs, the cord and the turn of the head."""
        limbs = [limb for _ in range(self._limb_sets) for limb in self._limbs(rng)]
        for solid, layers in (*self._cord(rng), *limbs):
            canvas.paint(solid, layers, within)
        flesh = ((0, T.FETAL_SKIN), (self._skin_mm, T.FETAL_BODY))
        canvas.paint(Capsule(self.head.centre, self.trunk.centre, 0.5 * self._size), flesh, within)
        canvas.paint(self.trunk, flesh, within)
        in_trunk = within & (canvas.tissue == T.FETAL_BODY)
        for (centre, radii, tissue), size in zip(_ORGANS, self._size * self._organ_sizes, strict=True):
            canvas.paint(Ellipsoid(self._place(centre), size * radii, self._turn), tissue, in_trunk)
        self._paint_head(canvas, within, self.head.turn @ random_turn(rng, 12))
        with canvas.tiles(np.count_nonzero((canvas.tissue >= T.FETAL_BODY) & within, axis=1)) as part:
            detail = self._detail(part.points)
            bright, dark = detail > self._detail_above, detail < -self._detail_above
            for tissue, where, becomes in (
                (T.FETAL_BODY, dark, T.FETAL_BONE),
                (T.FETAL_BODY, bright, T.FETAL_GUT),
                (T.FETAL_GUT, detail > self._detail_above + 0.3, T.FETAL_FLUID),
                (T.FETAL_GUT, dark, T.FETAL_LIVER),
                (T.FETAL_LUNG, detail < -2, T.FETAL_LIVER),
                (T.FETAL_BRAIN, detail < -1.4, T.FETAL_CORTEX),
                (T.FETAL_BRAIN, detail > self._detail_above + 0.6, T.FETAL_FLUID),
                (T.FETAL_LIVER, detail > self._detail_above + 0.9, T.FETAL_GUT),
            ):
                part.fill((part.tissue == tissue) & where, becomes)

    def _paint_head(self, canvas: Canvas, within: Array, turn: Floats) -> None:
        near = canvas.near(self.head)
        with canvas.tiles(near) as part:
            depth, allowed = self.head.depth(part.points), within[near]
            x, y, z = Ellipsoid(self.head.centre, self._head_mm, turn).to_ball(part.points)
            scalp = 0.6 * self._skin_mm + 0.5
            part.fill_layers(depth, ((0, T.FETAL_SKIN), (scalp, T.FETAL_BODY)), allowed)
            vault = np.minimum(depth - scalp, (z + 0.62 - 0.4 * y + 0.07 * self._folds(part.points)) * self._head_mm)
            part.fill_layers(vault, ((0, T.FETAL_BONE), (self._skull_mm, T.FETAL_FLUID)), allowed)
            brain = np.minimum(vault - self._skull_mm - self._brain_gap_mm, np.abs(x) * self._head_mm - 0.8)
            brain -= self._fold_mm * np.abs(self._folds(part.points))
            part.fill_layers(brain, ((0, T.FETAL_CORTEX), (2, T.FETAL_BRAIN)), allowed)
            side = np.abs(x)
            for centre, radii, tissue in (
                ((0.2, 0, -0.05), (0.24, 0.36, 0.24), T.FETAL_CORTEX),
                (
                    (0.27, -0.1, 0.16),
                    np.multiply((0.1, 0.52, 0.13), self._ventricles ** np.array([1, 0.25, 1])),
                    T.FETAL_FLUID,
                ),
                ((0.33, 0.8, -0.33), (0.17, 0.17, 0.17), T.FETAL_FLUID),
            ):
                part.fill(
                    allowed
                    & (depth > self._skull_mm + 2)
                    & (length(Ellipsoid(centre, radii).to_ball(np.stack([side, y, z]))) < 1),
                    tissue,
                )

    def _limbs(self, rng: Generator) -> list[tuple[Solid, Layers]]:
        limbs: list[tuple[Solid, Layers]] = []
        for side in (-1, 1):
            for joints, radii in (
                (((0.8, 0, 0.2), (1.0, 0.7, -0.6), (0.55, 1.3, 0.3), (0.3, 1.4, 0.8)), (0.33, 0.26, 0.19, 0.2)),
                (((0.5, 0, -1.8), (0.7, 1.4, -1.0), (0.3, 1.3, -2.2), (0.2, 1.8, -2.0)), (0.52, 0.35, 0.22, 0.2)),
            ):
                drift = np.cumsum(rng.normal(0, 0.32, (4, 3)) * [[0.2], [1], [1], [0.5]], axis=0)
                places = [self._place(joint) for joint in np.multiply(joints, (side, 1, 1)) + drift]
                for (start, end), (wide, narrow) in zip(pairwise(places), pairwise(radii), strict=True):
                    layers = (
                        (0, T.FETAL_SKIN),
                        (self._skin_mm, T.FETAL_BODY),
                        (0.4 * (wide + narrow) * self._size, T.FETAL_BONE),
                    )
                    limbs.append((Capsule(start, end, wide * self._size, narrow * self._size), layers))
        return limbs

    def _cord(self, rng: Generator) -> list[tuple[Solid, Layers]]:
        place, heading = self._place((0, 0.8, -1.2)), self._turn[:, 1]
        cord: list[tuple[Solid, Layers]] = []
        for _ in range(rng.integers(8, 18)):
            inward = (self._sac.centre - place) / self._sac.radii
            heading = unit(heading + rng.normal(0, 0.7, 3) + 0.7 * inward)
            start, place = place, place + heading * 4 * self._cord_mm
            cord.append((Capsule(start, place, self._cord_mm), ((0, T.CORD),)))
            for twist in random_turn(rng)[:2] * 0.55 * self._cord_mm:
                cord.append((Capsule(start + twist, place - twist, 0.45 * self._cord_mm), ((0, T.CORD_VESSEL),)))
        return cord

    def _place(self, local: object) -> Floats:
        return self._origin + self._turn @ np.asarray(local) * self._size

    def _best_pose(
        self, rng: Generator, sac: Ellipsoid, free_depth: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats]:
        corners = np.vstack([np.eye(3), -np.eye(3)])
        probes = (
            np.vstack([_HEAD + corners * _HEAD_RADII, _TRUNK + corners * _TRUNK_RADII, [[0, 1.4, -1]]]) * self._size
        )
        turns = np.linalg.qr(rng.normal(size=(_POSES_TRIED, 3, 3))).Q * rng.choice([-1, 1], (_POSES_TRIED, 1, 3))
        origins = sac.centre + rng.normal(0, 0.25, (_POSES_TRIED, 3)) * sac.radii
        for spread in (0.12, 0.05, 0):
            points = np.einsum("pij,kj->ipk", turns, probes) + origins.T[:, :, None]
            best = np.argmin(np.square(np.minimum(free_depth(points.astype(np.float32)) - 2, 0)).sum(axis=1))
            origin, turn = origins[best], turns[best]
            origins = origin + rng.normal(0, spread, origins.shape) * sac.radii
            turns, upper = np.linalg.qr(turn + rng.normal(0, 1.5 * spread, turns.shape))
            turns = turns * np.sign(np.einsum("pii->pi", upper))[:, None, :]
        return origin, turn
