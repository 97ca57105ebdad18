"""The body around the uterus, or with no pregnancy in it. Axes are right, anterior and superior."""

import numpy as np
from numpy.random import Generator

from ..volume import Array, Floats
from .canvas import Canvas, Capsule, Ellipsoid, Layers, Solid
from .fields import Texture, Tubes, Waves, log_uniform, random_turn, smooth_max, smooth_min
from .tissues import Tissue as T
from .uterus import Uterus

_VERTEBRA_MM = 34


class Mother:
    def __init__(self, rng: Generator, uterus: Uterus | None) -> None:
        self._uterus = uterus
        wide, deep, tall = map(float, uterus.sac.radii + uterus.wall_mm) if uterus else (60, rng.uniform(35, 80), 70)
        self._half_width = max(rng.uniform(115, 160), wide + rng.uniform(12, 35))
        self._spine_y = (uterus.back_y if uterus else -0.9 * deep) - rng.uniform(12, 32)
        self._back_y = self._spine_y - rng.uniform(55, 75)
        self._front_y = min(deep + rng.uniform(0, 25), self._spine_y + rng.uniform(100, 160))
        self._floor_z = -tall - rng.uniform(15, 65)
        self._dome_z = max(self._floor_z + rng.uniform(330, 400), tall + 60)
        self._side_x = rng.normal(0, 10)
        self._fat_mm, self._muscle_mm = log_uniform(rng, 5, 42), rng.uniform(3, 12)
        self._gap_mm = log_uniform(rng, 0.3, 14) - 0.3
        self._warp, self._warp_mm = Waves(rng, 170, channels=3), rng.uniform(1.5, 6)
        self._regions = Waves(rng, 120, channels=3, count=10)
        self._gut, self._gut_size = Tubes(rng, rng.uniform(45, 85)), rng.uniform(0.7, 1.7)
        self._gut_filling = Texture(rng, rng.uniform(35, 70))
        self._vessels, self._vessel_size = Tubes(rng, rng.uniform(25, 50)), rng.uniform(0.12, 0.45)
        self._fibres = Texture(rng, rng.uniform(16, 35), stretch=(1, 1, 4))
        self._streak_width = rng.uniform(0.02, 0.2)
        self._muscle_groups = Waves(rng, rng.uniform(70, 120), channels=2, count=10)
        self._between_organs = T.FLUID if rng.random() < 0.04 else T.INNER_FAT
        self._organs = [*self._upper_organs(rng), *self._masses(rng)]
        self._pelvic_organs = self._pelvis(rng)
        self._frame = self._muscles_and_bones(rng)
        self._arms = [self._arm(rng, side) for side in (-1, 1) if rng.random() < 0.3]
        fullness = log_uniform(rng, 0.45, 1.45 if uterus else 1.7)
        self._bladder = Ellipsoid(
            (self._side_x, self._spine_y + rng.uniform(65, 100), self._floor_z + 18 + 25 * fullness),
            rng.uniform((38, 28, 24), (55, 45, 45)) * fullness,
            random_turn(rng, 12),
        )
        self._bladder_wall_mm = rng.uniform(1.5, 4 if uterus else 9)

    @property
    def extent(self) -> tuple[Floats, Floats]:
        """The corners of a box from the pelvic floor to the diaphragm."""
        return (
            np.array([-self._half_width, self._back_y, self._floor_z]),
            np.array([self._half_width, self._front_y, self._dome_z]),
        )

    def paint(self, canvas: Canvas) -> None:
        for arm in self._arms:
            canvas.paint(arm, ((0, T.FAT), (0.5 * self._fat_mm, T.MUSCLE), (32, T.MARROW)))
        _, depth, _ = self._depths(canvas.tile_centres)
        reach = canvas.tile_reach
        near = depth > -(1.8 * self._fat_mm + 2 * self._muscle_mm + 25 + reach)
        if self._uterus:  # no need to paint what the uterus will cover
            near &= self._uterus.outer_depth(canvas.tile_centres) < 20 + reach
        with canvas.tiles(near) as part:
            warped, depth, uterus_depth = self._depths(part.points)
            self._paint_body(Canvas(warped, part.tissue, part.shade), depth, uterus_depth)

    def _depths(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Points moved to break all symmetry, their depth below the muscular wall, and their depth in the uterus."""
        warped = points + self._warp_mm * self._warp(points)
        half_depth = (self._front_y - self._back_y) / 2
        x = np.abs(warped[0] - self._side_x) / self._half_width
        y = np.abs(warped[1] - self._back_y - half_depth) / half_depth
        radius = np.cbrt(x * x * x + y * y * y)
        depth = (1 - radius) * (self._half_width * x + half_depth * y + 1e-3) / (x + y + 1e-5)
        if not self._uterus:
            return warped, depth, np.full_like(depth, -999)
        uterus_depth = self._uterus.outer_depth(points)
        return warped, smooth_max(depth, uterus_depth + self._gap_mm, 30), uterus_depth

    def _paint_body(self, canvas: Canvas, depth: Floats, uterus_depth: Floats) -> None:
        points = canvas.points
        x, y, z = points
        fat, muscle, gut = self._regions(points)
        hips = np.clip((self._floor_z + 150 - z) / 70, 0, 1)
        muscle_mm = self._muscle_mm * np.exp(0.25 * muscle) * (0.6 + np.abs(x) / self._half_width)
        skin_depth = depth + muscle_mm + self._fat_mm * np.exp(0.14 * fat) * (1 + 0.4 * hips)
        canvas.fill_layers(skin_depth, ((0, T.GUT_WALL), (1.2, T.FAT)))
        canvas.fill(depth > -muscle_mm, T.MUSCLE)
        canvas.fill((np.abs(depth + 0.5 * muscle_mm) < 0.7 * gut) & (muscle_mm > 6), T.INNER_FAT)
        canvas.fill(depth > 0, T.INNER_FAT)

        # The abdominal cavity narrows into the pelvis; around it are the muscles of the back, hips and thighs.
        funnel = self._half_width * (1 - 0.55 * hips) + 30 * (1 - hips) - np.abs(x - self._side_x)
        room = np.minimum(np.minimum(depth, funnel), np.minimum(z - self._floor_z, y - self._spine_at(z) + 18))
        room = np.minimum(depth, room + 7 * muscle)
        inside = room > 1.5
        groups = np.abs(self._muscle_groups(points)).min(axis=0)
        canvas.fill((depth > 0) & (room < -4) & (groups > 0.06 + self._streak_width * (0.6 + 0.6 * fat)), T.MUSCLE)
        canvas.fill(inside, self._between_organs)
        loops = np.where(inside, self._gut_size * (1 + 0.25 * gut) - self._gut(points), -1)
        loops = np.minimum(loops, (np.minimum(room, -uterus_depth) - 1) / 10)
        filling = self._gut_filling(points) * 0.6 + gut
        canvas.fill(loops > 0, T.GUT_WALL)
        for content, wanted in ((T.GUT_CONTENT, filling > -1.2), (T.FAECES, filling > 0.4), (T.FLUID, filling < -1.2)):
            canvas.fill((loops > 0.28) & wanted, content)

        for solid, layers in self._organs:
            canvas.paint(solid, layers, inside)
        self._paint_vessels(canvas, uterus_depth)
        dome = z - self._dome_z + 45 * np.square((x - self._side_x) / self._half_width)
        canvas.fill_layers(dome, ((0, T.MUSCLE), (4, T.AIR)), inside)
        for solid, layers in self._pelvic_organs:
            canvas.paint(solid, layers, depth > 0)
        bladder = smooth_min(self._bladder.depth(points), np.minimum(-uterus_depth - 1, depth), 12)
        canvas.fill_layers(bladder, ((-2, T.INNER_FAT), (0, T.MUSCLE), (self._bladder_wall_mm, T.URINE)), depth > 0)
        for solid, layers in self._frame:
            canvas.paint(solid, layers, depth > -muscle_mm)
        canvas.fill(
            (canvas.tissue == T.MUSCLE) & (np.abs(self._fibres(points) - 1.2) < self._streak_width), T.INNER_FAT
        )
        self._paint_spine(canvas, z > self._floor_z + 35)

    def _paint_vessels(self, canvas: Canvas, uterus_depth: Floats) -> None:
        vessels = self._vessels(canvas.points)
        thin = vessels < self._vessel_size
        canvas.fill(thin & (canvas.tissue == T.LIVER), T.LIVER_VESSEL)
        canvas.fill(thin & (canvas.tissue == T.INNER_FAT), T.BLOOD)
        canvas.fill((vessels < 0.4 * self._vessel_size) & (canvas.tissue == T.FAT), T.GUT_WALL)
        canvas.fill((vessels < 1) & (canvas.tissue == T.MEDULLA), T.KIDNEY)
        beside_uterus = (uterus_depth > -14) & (canvas.tissue == T.INNER_FAT)
        canvas.fill(beside_uterus & (vessels < 3 * self._vessel_size), T.WALL_VEIN)

    def _spine_at(self, z: Floats) -> Floats:
        """The spine curves back into the sacrum."""
        return self._spine_y - 48 * np.square(np.clip((self._floor_z + 150 - z) / 80, 0, 1))

    def _paint_spine(self, canvas: Canvas, within: Array) -> None:
        x, y, z = canvas.points
        x, y = x - self._side_x, y - self._spine_at(z)
        girth = np.clip((z - self._floor_z) / 140, 0.3, 1)
        body = 19 * girth - np.sqrt(0.7 * x * x + y * y)
        canvas.fill_layers(body, ((0, T.FIBROUS), (1.5, T.MARROW)), within)
        disc = np.minimum(body, 5 - np.abs(z % _VERTEBRA_MM - _VERTEBRA_MM / 2))
        canvas.fill_layers(disc, ((0, T.FIBROUS), (2, T.DISC)), within)
        canal = 12 * girth - np.sqrt(x * x + np.square(y + 28 * girth))
        canvas.fill_layers(canal, ((0, T.FIBROUS), (3.5, T.FLUID), (9, T.CERVIX)), within)

    def _upper_organs(self, rng: Generator) -> list[tuple[Solid, Layers]]:
        def organ(side: float, forward: float, below: float, radii: tuple[float, ...], spread: float) -> Ellipsoid:
            centre = (side * self._half_width, self._spine_y + forward, self._dome_z - below)
            size = np.multiply(radii, np.exp(rng.normal(0, spread) + rng.normal(0, 0.1, 3)))
            return Ellipsoid(rng.normal(centre, 8), size, random_turn(rng, 14))

        def wrapped(*layers: tuple[float, T]) -> Layers:
            return ((0, T.INNER_FAT), *layers)

        stomach = organ(-0.35, 65, 70, (50, 38, 50), 0.3)
        bubble = Ellipsoid(stomach.centre + stomach.radii * (0, 0.55, 0), stomach.radii * (0.7, 0.4, 0.7))
        kidney = wrapped((4, T.KIDNEY), (10, T.MEDULLA), (21, T.FLUID))
        liver = organ(0.55, 40, 60, (92, 100, 98), 0.12)
        return [
            (liver, wrapped((1, T.LIVER))),
            (organ(0, 85, 40, (85, 38, 50), 0.15), ((0, T.LIVER),)),
            (organ(-0.72, 0, 60, (38, 60, 60), 0.22), wrapped((2, T.SPLEEN))),
            (stomach, wrapped((2, T.GUT_WALL), (rng.uniform(5, 11), T.FLUID if rng.random() < 0.6 else T.GUT_CONTENT))),
            (bubble, ((0, T.FAECES),)),
            (organ(0.4, 80, 115, (16, 26, 24), 0.25), ((0, T.GUT_WALL), (1.5, T.FLUID))),
            (organ(-0.15, 42, 105, (60, 13, 16), 0.15), wrapped((2, T.OTHER_MASS))),
            (organ(0.5, 0, 150, (31, 30, 58), 0.08), kidney),
            (organ(-0.5, 0, 135, (31, 30, 58), 0.08), kidney),
        ]

    def _masses(self, rng: Generator) -> list[tuple[Solid, Layers]]:
        """Cysts and lumps of any signal, so that being smooth, grey or beside fluid does not make a placenta."""
        cores = (T.MASS, T.OTHER_MASS, T.FLUID, T.FAECES, T.SPLEEN, T.PLACENTA, T.FIBROID)
        masses: list[tuple[Solid, Layers]] = []
        for _ in range(rng.integers(0, 8)):
            radii = log_uniform(rng, 10, 45 if self._uterus else 65) * rng.uniform(0.55, 1.4, 3)
            rim = T.GUT_WALL if rng.random() < 0.6 else T.MASS
            layers = (0, T.INNER_FAT), (1.5, rim), (1.5 + log_uniform(rng, 0.5, 7), cores[rng.integers(len(cores))])
            masses.append((Ellipsoid(rng.uniform(*self.extent), radii, random_turn(rng)), layers))
        return masses

    def _pelvis(self, rng: Generator) -> list[tuple[Solid, Layers]]:
        base = np.array([self._side_x, self._spine_y, self._floor_z])
        rectum = Capsule(base + rng.normal((0, 5, -15), 4), base + rng.normal((0, -15, 75), 8), 11, rng.uniform(12, 26))
        vagina = Capsule(base + rng.normal((0, 42, -25), 4), base + rng.normal((0, 28, 30), 4), rng.uniform(8, 15))
        organs: list[tuple[Solid, Layers]] = [
            (rectum, ((0, T.MUSCLE), (3, T.GUT_CONTENT), (6, T.FAECES))),
            (vagina, ((0, T.WALL_VEIN), (4, T.CERVIX))),
        ]
        if not self._uterus:  # an empty uterus, or a prostate
            height, size = rng.uniform(0, 75), rng.uniform((20, 16, 20), (36, 30, 48))
            gland = Ellipsoid(base + rng.normal((0, 42, height), 6), size, random_turn(rng, 25))
            rind = T.WALL if rng.random() < 0.5 else T.FETAL_LUNG
            organs.append((gland, ((0, T.WALL_LINE), (1.5, rind), (rng.uniform(6, 12), T.CERVIX), (15, T.GUT_CONTENT))))
        return organs

    def _muscles_and_bones(self, rng: Generator) -> list[tuple[Solid, Layers]]:
        base = np.array([self._side_x, self._spine_y, self._floor_z])
        muscle: Layers = ((0, T.INNER_FAT), (2, T.MUSCLE))
        bone: Layers = ((0, T.FIBROUS), (2, T.MARROW))
        psoas_mm, parts = rng.uniform(15, 26), list[tuple[Solid, Layers]]()
        for mirror in ((1, 1, 1), (-1, 1, 1)):
            for start, end, radii, layers in (
                ((30, 0, 300), (44, 8, 150), (9, psoas_mm), muscle),
                ((44, 8, 150), (88, 62, 20), (psoas_mm, 18), muscle),
                ((68, -25, 150), (115, 35, 125), (12, 9), bone),
                ((95, 10, 120), (88, 40, 50), (11, 17), bone),
                ((86, 42, 25), (112, 35, -5), (25, 17), bone),
                ((112, 35, -5), (105, 45, -160), (18, 14), bone),
                ((6, 105, 5), (55, 78, 15), (12, 9), bone),
                ((13, 29, 400), (13, 29, 170), (11, 9), ((0, T.FIBROUS), (1, T.BLOOD))),
                ((13, 29, 170), (66, 55, 50), (8, 6), ((0, T.FIBROUS), (1, T.BLOOD))),
            ):
                ends = base + rng.normal((start, end), 2.5) * mirror
                parts.append((Capsule(ends[0], ends[1], *radii), layers))
        return parts

    def _arm(self, rng: Generator, side: int) -> Capsule:
        x = self._side_x + side * (self._half_width + self._fat_mm + rng.uniform(45, 75))
        return Capsule(rng.normal((x, -30, self._dome_z + 80), 15), rng.normal((x, 0, self._floor_z + 60), 20), 46, 32)
