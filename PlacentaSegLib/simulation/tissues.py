"""The tissues, and how bright and how textured one sequence shows them."""

from enum import IntEnum, auto

import numpy as np
from numpy.random import Generator

from ..volume import Array, Floats
from .fields import Texture, Waves, log_uniform
from .traits import Traits


class Tissue(IntEnum):
    AIR = 0
    FAT = auto()
    INNER_FAT = auto()
    MUSCLE = auto()
    FIBROUS = auto()
    MARROW = auto()
    DISC = auto()
    BLOOD = auto()
    FLUID = auto()
    URINE = auto()
    GUT_WALL = auto()
    GUT_CONTENT = auto()
    FAECES = auto()
    LIVER = auto()
    LIVER_VESSEL = auto()
    SPLEEN = auto()
    KIDNEY = auto()
    MEDULLA = auto()
    MASS = auto()
    OTHER_MASS = auto()
    FIBROID = auto()
    CERVIX = auto()
    WALL = auto()
    WALL_BED = auto()
    WALL_VEIN = auto()
    WALL_LINE = auto()
    PLACENTA = auto()
    PLACENTAL_BAND = auto()
    PLACENTAL_LAKE = auto()
    CHORIONIC_PLATE = auto()
    AMNIOTIC_FLUID = auto()
    CORD = auto()
    CORD_VESSEL = auto()
    FETAL_SKIN = auto()
    FETAL_BODY = auto()
    FETAL_BONE = auto()
    FETAL_FLUID = auto()
    FETAL_CORTEX = auto()
    FETAL_BRAIN = auto()
    FETAL_LUNG = auto()
    FETAL_LIVER = auto()
    FETAL_GUT = auto()


T = Tissue
CONTRASTS = ("t2", "ssfp")

# Signal relative to still fluid: (single-shot T2 range, balanced SSFP range, greatest texture as a share of it).
_SIGNALS = {
    T.FAT: ((0.4, 1.15), (0.6, 1.2), 0.1),
    T.MUSCLE: ((0.04, 0.22), (0.12, 0.35), 0.3),
    T.FIBROUS: ((0.02, 0.14), (0.04, 0.2), 0.2),
    T.MARROW: ((0.1, 0.5), (0.1, 0.45), 0.2),
    T.DISC: ((0.1, 0.6), (0.2, 0.6), 0.2),
    T.BLOOD: ((0.02, 0.2), (0.45, 0.95), 0.2),
    T.FLUID: ((0.8, 1.1), (0.75, 1.1), 0.06),
    T.URINE: ((0.75, 1.15), (0.7, 1.1), 0.06),
    T.GUT_WALL: ((0.1, 0.4), (0.15, 0.45), 0.3),
    T.GUT_CONTENT: ((0.2, 0.8), (0.25, 0.8), 0.4),
    T.FAECES: ((0.02, 0.25), (0.02, 0.3), 0.6),
    T.LIVER: ((0.07, 0.4), (0.18, 0.5), 0.1),
    T.LIVER_VESSEL: ((0.05, 0.9), (0.55, 0.95), 0.2),
    T.SPLEEN: ((0.2, 0.75), (0.3, 0.65), 0.1),
    T.KIDNEY: ((0.3, 0.85), (0.35, 0.7), 0.12),
    T.MASS: ((0.1, 0.8), (0.15, 0.8), 0.3),
    T.OTHER_MASS: ((0.05, 0.7), (0.1, 0.7), 0.2),
    T.FIBROID: ((0.05, 0.35), (0.12, 0.42), 0.4),
    T.CERVIX: ((0.1, 0.45), (0.2, 0.5), 0.25),
    T.AMNIOTIC_FLUID: ((0.85, 1.1), (0.8, 1.1), 0.04),
    T.CORD: ((0.35, 0.85), (0.4, 0.8), 0.2),
    T.CORD_VESSEL: ((0.04, 0.3), (0.25, 0.65), 0.2),
    T.FETAL_BODY: ((0.13, 0.5), (0.22, 0.5), 0.4),
    T.FETAL_BONE: ((0.04, 0.2), (0.08, 0.25), 0.2),
    T.FETAL_FLUID: ((0.8, 1.1), (0.75, 1.05), 0.05),
    T.FETAL_BRAIN: ((0.4, 0.78), (0.42, 0.72), 0.12),
    T.FETAL_LUNG: ((0.38, 0.8), (0.42, 0.8), 0.12),
    T.FETAL_LIVER: ((0.08, 0.3), (0.18, 0.42), 0.12),
    T.FETAL_GUT: ((0.2, 0.6), (0.25, 0.6), 0.55),
}


class Appearance:
    """One random draw of every tissue's signal and texture."""

    def __init__(self, rng: Generator, contrast: str, traits: Traits) -> None:
        ssfp, maturity = contrast == "ssfp", traits.maturity
        level, texture = np.zeros(len(T)), np.full(len(T), 0.1)
        for tissue, (t2_range, ssfp_range, roughness) in _SIGNALS.items():
            level[tissue] = rng.uniform(*(ssfp_range if ssfp else t2_range))
            texture[tissue] = roughness * rng.uniform(0.15, 1)
        if rng.random() < 0.2:  # signals that no table foresees, so that shape and place count as well
            odd = rng.random(len(T)) < 0.35
            odd[[T.AIR, T.AMNIOTIC_FLUID]] = False
            level[odd] = rng.uniform(0.05, 0.9, odd.sum())
        if rng.random() < (0.12 if traits.pregnant else 0.45):  # fat suppression, usual for the upper abdomen
            level[[T.FAT, T.MARROW]] *= rng.uniform(0.08, 0.35)
            level[[T.SPLEEN, T.KIDNEY]] = rng.uniform(0.45, 1.05) * rng.uniform(0.8, 1.1, 2)
            level[[T.LIVER, T.GUT_WALL, T.LIVER_VESSEL]] *= rng.uniform(1, 1.5)
        level[T.INNER_FAT], texture[T.INNER_FAT] = level[T.FAT] * rng.uniform(0.6, 1), rng.uniform(0.05, 0.3)
        level[T.MEDULLA] = level[T.KIDNEY] * rng.uniform(0.7, 1.35)
        level[T.FETAL_CORTEX] = level[T.FETAL_BRAIN] * rng.uniform(0.45, 0.8)
        level[T.FETAL_BODY] *= 1 - 0.3 * maturity
        fetal_fat = level[T.FAT] * rng.uniform(0.4, 0.9)
        level[T.FETAL_SKIN] = np.interp(maturity, (0.4, 0.9), (level[T.FETAL_BODY], fetal_fat))

        placenta = rng.uniform(0.3, 0.78 - 0.1 * ssfp) * (1 - rng.uniform(0.1, 0.4) * maturity)
        wall_ratio = (
            rng.uniform(0.88, 1.25) if traits.bright_wall else rng.uniform(0.4 + 0.25 * max(maturity, ssfp), 0.98)
        )
        level[T.PLACENTA], texture[T.PLACENTA] = placenta, rng.uniform(0.015, 0.06 + 0.1 * maturity)
        level[T.PLACENTAL_BAND] = placenta * rng.uniform(0.25, 0.75)
        level[T.PLACENTAL_LAKE] = min(placenta * rng.uniform(1.2, 1.9), 0.95)
        level[T.CHORIONIC_PLATE] = placenta * rng.uniform(0.4, 1)
        level[T.WALL], texture[T.WALL] = placenta * wall_ratio, rng.uniform(0.04, 0.2)
        level[T.WALL_BED] = placenta * rng.uniform(0.88, 1.2) if rng.random() < 0.6 else level[T.WALL]
        texture[T.WALL_BED] = rng.uniform(0.06, 0.22)
        level[T.WALL_LINE] = min(level[T.WALL], 0.8 * placenta) * rng.uniform(0.4, 1)
        level[T.WALL_VEIN] = min(level[T.WALL_BED] * rng.uniform(1.1, 1.7), 0.95)
        if ssfp and rng.random() < 0.75:  # fat opposes water, so voxels that hold both go black
            level[[T.FAT, T.INNER_FAT]] *= -1

        self._level = level.astype(np.float32)
        self._textures: list[tuple[Texture | Waves, Floats]] = [
            (Texture(rng, log_uniform(rng, *band)), (texture * rng.uniform(0.2, 1, len(T))).astype(np.float32))
            for band in ((3, 8), (9, 28))
        ]
        drift = Waves(rng, 110), (rng.normal(0, 0.05, len(T)) + rng.normal(0, 0.3) * texture).astype(np.float32)
        self._textures.append(drift)

    def signal(self, points: Floats, tissue: Array, shade: Floats) -> Floats:
        tissue = tissue.astype(np.intp)
        for field, strength in self._textures:
            shade = shade + strength.take(tissue) * field(points)
        return self._level.take(tissue) * np.exp(shade)
