"""The uterine wall, which is the placenta's closest look-alike."""

import numpy as np
from numpy.random import Generator

from ..volume import Array, Floats
from .canvas import Canvas
from .fields import Texture, Tubes, Waves, length
from .tissues import Tissue as T
from .traits import Traits


class Wall:
    """`bed` runs from 0 on the free wall to 1 behind the placenta, where the wall is brighter and full of vessels."""

    def __init__(self, rng: Generator, traits: Traits) -> None:
        stretching = 1 - rng.uniform(0.15, 0.65) * traits.maturity
        self.thickness_mm = (rng.uniform(8, 16) if traits.thick_wall else rng.uniform(3, 8)) * stretching
        self._bed_mm = (rng.uniform(7, 17) if traits.thick_wall else rng.uniform(3.5, 11)) * stretching
        self._thickness, self._unevenness = Waves(rng, 150), rng.uniform(0.1, 0.45)
        self._regions = Waves(rng, 90, channels=2)
        self._layers, self._layer_shade = Texture(rng, rng.uniform(12, 30)), rng.uniform(0.03, 0.22)
        self._flattening = rng.uniform(0.5, 3)
        self._vessels, self._vessel_size = Tubes(rng, rng.uniform(14, 35)), rng.uniform(0.05, 0.55)
        self._vein_above = rng.uniform(0.7, 3)
        self._bed_line_mm = rng.uniform(0.1, 1.1) if rng.random() < 0.6 else rng.uniform(1, 2.2)
        self._free_line_mm, self._outer_line_mm = np.maximum(rng.uniform(-1.5, 2, 2), 0).tolist()
        self._contraction_shade, self._contraction_smoothness = rng.uniform(-0.6, -0.03), rng.uniform(0.2, 1)

    def thickness_at(self, points: Floats, bed: Floats) -> Floats:
        usual = self.thickness_mm + (self._bed_mm - self.thickness_mm) * bed
        return np.maximum(usual * np.exp(self._unevenness * (1 - 0.4 * bed) * self._thickness(points)), 1.5)

    def paint(
        self,
        canvas: Canvas,
        inside: Array,
        depths: tuple[Floats, Floats],
        footprint: Floats,
        bed: Floats,
        contraction: Floats,
    ) -> None:
        """`depths` are below the inner and the outer surface; `contraction` is the depth in a focal contraction."""
        inner, outer = depths
        gaps, vascularity = self._regions(canvas.points)
        # Stretching depth makes patterns in the wall thin and parallel to it.
        layered = footprint * (1 - self._flattening * inner / length(footprint))
        layers, contracted = self._layers(layered), np.clip(contraction / 10 + 0.7, 0, 1)
        canvas.fill(inside, T.WALL)
        canvas.fill(inside & (bed + 0.2 * layers > 0.3) & (contracted < 0.5), T.WALL_BED)
        shade = (self._layer_shade * layers + 0.1 * vascularity) * (1 - self._contraction_smoothness * contracted)
        np.copyto(canvas.shade, shade + self._contraction_shade * contracted, where=inside)
        vascular = inside & (contracted < 0.7)
        canvas.fill(vascular & (layers + 0.5 * (vascularity + bed) > self._vein_above + 0.5), T.WALL_VEIN)
        vessels = self._vessels(0.5 * (layered + canvas.points))
        canvas.fill(vascular & (vessels < self._vessel_size * (0.5 + 0.6 * bed + 0.3 * vascularity)), T.WALL_LINE)
        canvas.fill(vascular & (vessels < self._vessel_size * (0.2 + 0.4 * bed + 0.3 * gaps)), T.BLOOD)
        line_mm = (self._free_line_mm + (self._bed_line_mm - self._free_line_mm) * bed) * (
            1 + 0.5 * gaps + 0.35 * layers
        )
        canvas.fill(inside & ((inner > -line_mm) | (outer < self._outer_line_mm)), T.WALL_LINE)
