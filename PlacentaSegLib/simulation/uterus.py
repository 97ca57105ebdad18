"""The pregnant uterus: its wall, and all that it holds. The origin is the middle of the cavity."""

from functools import reduce

import numpy as np
from numpy.random import Generator

from ..segmentation import CAVITY, PLACENTA
from ..volume import Floats, Labels
from .canvas import Canvas, Capsule, Ellipsoid
from .fetus import Fetus
from .fields import Waves, apply, length, log_uniform, random_turn, smooth_max, unit
from .placenta import Placenta
from .tissues import Tissue as T
from .traits import Traits
from .wall import Wall

_WEEKS = (16, 20, 24, 28, 32, 36, 40)
_FETUS_ML = (110, 270, 530, 950, 1500, 2100, 2600)
_FLUID_ML = (200, 380, 600, 750, 800, 750, 550)
_PLACENTA_ML = (130, 260, 400, 550, 690, 820, 920)


class Uterus:
    def __init__(self, rng: Generator, traits: Traits) -> None:
        maturity, fetuses = traits.maturity, 1 + traits.twins
        fetus_ml, fluid_ml, placenta_ml = (
            float(np.interp(traits.weeks, _WEEKS, table)) for table in (_FETUS_ML, _FLUID_ML, _PLACENTA_ML)
        )
        placenta_ml *= log_uniform(rng, 0.65, 1.5) * fetuses**0.7
        cavity_ml = placenta_ml + (fetus_ml + fluid_ml * log_uniform(rng, 0.2, 1.7)) * fetuses**0.85
        shape = np.array([rng.uniform(0.9, 1.35), rng.uniform(0.42 + 0.25 * maturity, 1), rng.uniform(1.05, 1.5)])
        if traits.folded:
            shape *= (rng.uniform(1, 1.25), rng.uniform(0.68, 0.95), 1)
        self.sac = Ellipsoid((0, 0, 0), shape * np.cbrt(cavity_ml * 750 / np.pi / shape.prod()))
        self._pear, self._drape = rng.uniform(-0.08, 0.36), rng.uniform(-0.05, 0.35)
        self._spine_dent = rng.uniform(0, 0.5)
        if traits.folded:
            self._drape, self._spine_dent = rng.uniform(0.3, 1.0), rng.uniform(0.2, 0.7)
        self._arch, self._lean = rng.uniform(-0.1, 0.5), rng.normal((0, 0.12), 0.15).tolist()
        self._hug_mm = rng.uniform(8, 14 + 16 * maturity)
        self._warp, self._warp_mm = (
            Waves(rng, 2.2 * self.sac.reach, channels=3),
            rng.uniform(0.02, 0.1) * self.sac.reach,
        )
        self._placenta = Placenta(rng, self.sac, placenta_ml / cavity_ml, traits)

        self._wall = Wall(rng, traits)
        self.wall_mm = self._wall.thickness_mm
        self._contractions = [
            self._on_wall(rng, 0.55, 1.4, 0.18, 0.45) for _ in range(rng.poisson(0.9 - 0.55 * maturity))
        ]
        if (traits.thick_wall or traits.lobulated) and rng.random() < 0.25:  # a contraction behind the placenta
            self._contractions.append(self._on_wall(rng, 0.9, 1.5, 0.1, 0.28, self._placenta.poles[0]))
        self._fibroids = [self._fibroid(rng) for _ in range(rng.integers(1, 4) * traits.fibroids)]
        self._swirls, self._swirl_shade = Waves(rng, rng.uniform(35, 120), count=12), max(rng.normal(0.1, 0.35), 0)
        self._still_below = rng.uniform(-0.8, 0.8)

        self._fetal_warp = Waves(rng, rng.uniform(45, 80), channels=3)
        self._fetuses: list[Fetus] = []
        for _ in range(fetuses):
            self._fetuses.append(Fetus(rng, traits.weeks, self.sac, self._free_depth))
        self._membrane = unit(self._fetuses[0].trunk.centre - self._fetuses[1].trunk.centre) if traits.twins else None
        self.cervix_top = self._bent(np.array([[0], [-0.15], [-0.9]]))[:, 0]
        self.back_y = float(self._bent(np.array([[0, 0], [-0.95, -0.95], [0, 0.3]]))[1].min()) - self.wall_mm
        """Where it rests on the spine."""
        self.head_centre = self._fetuses[0].head.centre
        around = rng.normal(size=(3, 200))
        firm = [solid for fetus in self._fetuses for solid in (fetus.head, fetus.trunk)]
        self.outline = np.hstack(
            [self._bent(around / length(around)), *(s.from_ball(0.9 * around / length(around)) for s in firm)]
        )
        """Points (3, n) on the cavity's surface, for planning a stack."""
        self._cervix = Capsule(self.cervix_top, self.cervix_top + rng.normal((0, -18, -38), 6), rng.uniform(14, 21))

    def outer_depth(self, points: Floats) -> Floats:
        """Roughly the depth below the outer surface, for the organs that must make room."""
        return self.sac.depth(self._straightened(points)) + self.wall_mm

    def paint(self, canvas: Canvas, rng: Generator) -> Labels:
        """Paint it and return the true labels. `rng` draws the fetus's movements."""
        canvas.paint(self._cervix, ((0, T.WALL), (4, T.CERVIX), (self._cervix.reach * 0.33, T.PLACENTAL_LAKE)))
        labels = np.zeros(canvas.tissue.shape, np.uint8)
        near = self.outer_depth(canvas.tile_centres) > -(45 + canvas.tile_reach)
        with canvas.tiles(near) as part:
            labels[near] = self._paint_near(part, rng)
        return labels

    def _paint_near(self, canvas: Canvas, rng: Generator) -> Labels:
        points, straight = canvas.points, self._straightened(canvas.points)
        sac_depth = self.sac.depth(straight)
        fetal = Canvas(points + 1.8 * self._fetal_warp(points), canvas.tissue, canvas.shade)
        fetal_depth = reduce(np.maximum, (fetus.depth(fetal.points) for fetus in self._fetuses))
        contraction, fibroid = (
            reduce(np.maximum, (lump.depth(straight) for lump in lumps), np.full_like(sac_depth, -99))
            for lumps in (self._contractions, self._fibroids)
        )
        lump = np.maximum(contraction, fibroid + 2)
        dented = -smooth_max(-sac_depth, lump, 14) if self._contractions or self._fibroids else sac_depth
        placenta_depth = self._placenta.depth(straight, dented)
        bed = np.clip(placenta_depth / 12 + 0.5, 0, 1)
        # The fetus stretches the wall where no placenta lies between them.
        pressing = np.minimum(fetal_depth + 0.5 - 30 * bed, dented + self._hug_mm)
        cavity_depth = smooth_max(dented, pressing, 8)

        outer_depth = np.maximum(cavity_depth, sac_depth) + self._wall.thickness_at(points, bed)
        outer_depth = smooth_max(outer_depth, fibroid + 2, 8)
        ball = self.sac.to_ball(straight)
        footprint = self.sac.from_ball(ball / length(ball))
        in_wall, in_cavity = (outer_depth > 0) & (cavity_depth <= 0), cavity_depth > 0
        self._wall.paint(canvas, in_wall, (cavity_depth, outer_depth), footprint, bed, contraction)
        canvas.fill_layers(fibroid, ((0, T.WALL_LINE), (1.5, T.FIBROID)), in_wall)

        canvas.fill(in_cavity, T.AMNIOTIC_FLUID)
        flow = np.clip(self._swirls(points) - self._still_below, 0, 1.7) * np.clip(cavity_depth / 7, 0, 1)
        np.copyto(canvas.shade, 0, where=in_cavity)
        placenta_depth = np.minimum(placenta_depth, np.maximum(-fetal_depth - 0.5, 10 - cavity_depth))
        in_placenta = in_cavity & (placenta_depth > 0)
        free = in_cavity & ~in_placenta
        if self._membrane is not None:
            canvas.fill(free & (np.abs(apply(self._membrane, straight)[0]) < 0.6), T.CHORIONIC_PLATE)
        canvas.fill(free & (bed > 0.1) & self._placenta.surface_vessels(points, placenta_depth), T.CORD_VESSEL)
        for fetus in self._fetuses:
            fetus.paint(fetal, free, rng)
        np.copyto(canvas.shade, -self._swirl_shade * flow, where=canvas.tissue == T.AMNIOTIC_FLUID)  # flow voids
        self._placenta.paint(canvas, in_placenta, placenta_depth, cavity_depth, footprint)
        return (free * CAVITY + in_placenta * PLACENTA).astype(np.uint8)

    def _straightened(self, points: Floats) -> Floats:
        """Where points fall in the plain ellipsoid: the real thing is pear-shaped and drapes over the spine."""
        wide, deep, tall = map(float, self.sac.radii)
        x, y, z = points + float(self._warp_mm) * self._warp(points)
        widening = 1 + self._pear * np.clip(z / tall, -1.2, 1.2)
        across = np.minimum(np.square(x / wide), 2)
        dent = self._spine_dent * np.exp(-8 * across) * np.clip(-y / deep, 0, 1.3)
        bend = self._drape * (across - 0.25) - dent + self._arch * (np.minimum(np.square(z / tall), 2) - 0.25)
        return np.stack([x / widening - self._lean[0] * z, y / widening + deep * bend - self._lean[1] * z, z])

    def _bent(self, ball: Floats) -> Floats:
        """Where points of the unit ball lie in the real uterus."""
        straight = points = self.sac.from_ball(ball)
        for _ in range(16):
            points = points + 0.4 * (straight - self._straightened(points))
        return points

    def _free_depth(self, points: Floats) -> Floats:
        straight = self._straightened(points)
        depth = self.sac.depth(straight)
        taken = [self._placenta.depth(straight, depth), *(fetus.depth(points) for fetus in self._fetuses)]
        taken += [lump.depth(straight) for lump in (*self._contractions, *self._fibroids)]
        return np.minimum(depth, -reduce(np.maximum, taken))

    def _on_wall(
        self,
        rng: Generator,
        narrowest: float,
        widest: float,
        thinnest: float,
        thickest: float,
        near: Floats | None = None,
    ) -> Ellipsoid:
        """A lens lying in the wall, with sizes as shares of the cavity's smallest radius."""
        direction = unit(rng.normal(size=3) + (0 if near is None else 5 * near))
        turn = np.linalg.qr(np.column_stack([direction / self.sac.radii, rng.normal(size=(3, 2))])).Q
        sizes = np.array([rng.uniform(thinnest, thickest), *rng.uniform(narrowest, widest, 2)])
        return Ellipsoid(direction * self.sac.radii, sizes * min(self.sac.radii.min(), 70), turn)

    def _fibroid(self, rng: Generator) -> Ellipsoid:
        radius, direction = log_uniform(rng, 9, min(42, 0.7 * self.sac.radii.min())), unit(rng.normal(size=3))
        centre = direction * (self.sac.radii + rng.uniform(0.2, 1) * radius)
        return Ellipsoid(centre, radius * rng.uniform(0.8, 1.2, 3), random_turn(rng))
