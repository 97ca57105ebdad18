"""The placenta's shape on the uterine wall, and its inner pattern."""

import numpy as np
from numpy.random import Generator

from ..volume import Array, Floats
from .canvas import Canvas, Ellipsoid
from .fields import Cells, Texture, Tubes, Waves, apply, length, log_uniform, smooth_min, unit
from .tissues import Tissue
from .traits import SITES, Traits


class Placenta:
    """Either a sheet that lines the wall, or a cushion with a flatter fetal surface, grown to a given volume."""

    def __init__(self, rng: Generator, sac: Ellipsoid, share: float, traits: Traits) -> None:
        self._sac, two_lobes, maturity = sac, traits.two_lobes, traits.maturity
        pole = unit(np.multiply(SITES[traits.site], (rng.choice([-1, 1]), 1, 1)) + rng.normal(0, 0.27, 3))
        self.poles = [pole]
        self._half_angle = np.radians(rng.uniform(58, 92) - 14 * maturity)
        if two_lobes:
            apart = rng.uniform(1.7, 2.8)
            self.poles.append(np.cos(apart) * pole + np.sin(apart) * unit(np.cross(pole, rng.normal(size=3))))
            self._half_angle *= 0.72
        self._is_cushion = not two_lobes and rng.random() < 0.5 - 0.25 * maturity
        self._hollow = rng.uniform(-0.25, 0.5)
        self._bluntness, self._taper = rng.uniform(1.6, 5), rng.uniform(0.45, 1.1)
        self._outline = Waves(rng, 2.2 * sac.reach, channels=2)
        self._unevenness = rng.uniform(0.04, 0.16), rng.uniform(0.05, 0.28)
        self._bumps, self._bump_mm = Waves(rng, rng.uniform(22, 55), count=12), rng.uniform(0.2, 1.3 + maturity)
        self._size = self._size_for(share, rng)

        self._lobules = Cells(rng, rng.uniform(20, 32 + 14 * maturity))
        self._lobule_warp = Waves(rng, rng.uniform(25, 50), channels=3), rng.uniform(1, 4)
        self._lobule_shade = rng.uniform(0.35, 0.9) if traits.lobulated else rng.uniform(0, 0.08 + 0.25 * maturity)
        self._lobule_core = rng.uniform(0.4, 0.8)
        self._fetal_side_shade = self._lobule_shade * rng.uniform(0, 0.9)  # blood is spent by the time it gets there
        self._septum_width = rng.uniform(0, 0.14) * (rng.random() < 0.15 + 0.7 * maturity)
        self._patches = Texture(rng, log_uniform(rng, 14, 45))
        self._band_above = rng.uniform(2.5, 3.8) - 1.4 * maturity
        self._lake_below = -(rng.uniform(2.3, 3.9) - 0.9 * maturity)
        self._specks, self._speck_above = Texture(rng, rng.uniform(6, 12)), rng.uniform(2.1, 3.5)
        self._gradient = rng.normal(0, 0.005)
        self._plate_mm = rng.uniform(0, 1.6)
        self._surface_vessels, self._vessel_size = Tubes(rng, rng.uniform(25, 45)), rng.uniform(0.1, 0.55)

    def depth(self, points: Floats, sac_depth: Floats, size: float | None = None) -> Floats:
        """Positive in the placenta and in the wall behind it: about the distance in mm to the fetal surface."""
        size = self._size if size is None else size
        ball = self._sac.to_ball(points)
        direction = ball / length(ball)
        outline, bulk = self._outline(points)
        depth = np.full(sac_depth.shape, -np.inf, np.float32)
        for pole, scale in zip(self.poles, (1.0, 0.85), strict=False):
            angle = np.arccos(np.clip(apply(pole, direction)[0], -1, 1))
            spread = angle / float(self._half_angle * scale) * np.exp(self._unevenness[0] * outline)
            if self._is_cushion:
                height = apply(pole, ball)[0]
                sideways = length(ball) ** 2 - height**2
                level = height - 1 + size + self._hollow * sideways + 0.3 * self._unevenness[1] * bulk
                radius = float(np.linalg.norm(self._sac.radii * pole))
                lobe = smooth_min(level * radius, (0.97 - np.sqrt(np.abs(sideways)) + 0.04 * outline) * radius, 14)
            else:
                profile = np.maximum(1 - np.minimum(spread, 1) ** self._bluntness, 0) ** self._taper
                thickness = size * float(self._sac.radii.min()) * profile * np.exp(self._unevenness[1] * bulk)
                local_radius = length(apply(np.diag(self._sac.radii), direction))
                past_the_middle = (length(ball) - 0.12) * local_radius
                lobe = np.minimum(thickness - np.maximum(sac_depth, 0), past_the_middle)
                lobe = np.minimum(lobe, (1 - spread) * 150)
            depth = np.maximum(depth, lobe)
        return depth + self._bump_mm * self._bumps(points)

    def paint(self, canvas: Canvas, inside: Array, depth: Floats, wall_depth: Floats, footprint: Floats) -> None:
        """`footprint` is each point's place on the wall: lobules run through the whole thickness."""
        warp, warp_mm = self._lobule_warp
        lobules = self._lobules(0.4 * footprint + 0.6 * canvas.points + warp_mm * warp(canvas.points))
        patches = self._patches(canvas.points)
        canvas.fill(inside, Tissue.PLACENTA)
        rim = np.clip((lobules + 0.07 * patches - self._lobule_core) / 0.35 + 0.5, 0, 1)
        towards_fetus = np.clip(wall_depth / (np.abs(wall_depth) + np.abs(depth) + 1), 0, 1)
        shade = self._lobule_shade * (0.3 - rim) + self._gradient * (wall_depth - 12)
        shade -= self._fetal_side_shade * (towards_fetus**2 - 0.2)
        np.copyto(canvas.shade, shade, where=inside)
        septa = 1 - lobules < self._septum_width * (1 - wall_depth / 35 + 0.4 * patches)
        specks = self._specks(canvas.points) > self._speck_above
        canvas.fill(inside & (septa | specks | (patches > self._band_above)), Tissue.PLACENTAL_BAND)
        canvas.fill(inside & (patches < self._lake_below), Tissue.PLACENTAL_LAKE)
        canvas.fill(inside & (depth < self._plate_mm), Tissue.CHORIONIC_PLATE)

    def surface_vessels(self, points: Floats, depth: Floats) -> Array:
        return (depth > -3.5) & (self._surface_vessels(points) < self._vessel_size)

    def _size_for(self, share: float, rng: Generator) -> float:
        ball = rng.uniform(-1, 1, (3, 1200)).astype(np.float32)
        points = self._sac.from_ball(ball[:, length(ball) < 1])
        sac_depth = self._sac.depth(points)
        sizes = (0.1, 0.25, 0.5, 0.8, 1.25)
        shares = [np.mean(self.depth(points, sac_depth, size) > 0) for size in sizes]
        return float(np.interp(share, shares, sizes))
