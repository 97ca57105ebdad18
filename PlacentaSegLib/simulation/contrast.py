"""How bright and how textured one sequence shows each tissue."""

import numpy as np
from numpy.random import Generator

from ..volume import Floats
from .sections import SHADE_STEP, TEXTURE_STEP, Sections
from .tissues import Tissue as T
from .traits import Traits

CONTRASTS = ("t2", "ssfp", "epi")

# Signal relative to still fluid in each contrast, and the greatest texture as a share of it.
_SIGNALS = {
    T.FAT: ((0.4, 1.25), (0.6, 1.2), (0.004, 0.09), 0.1),
    T.MUSCLE: ((0.04, 0.22), (0.12, 0.35), (0.08, 0.5), 0.3),
    T.FIBROUS: ((0.02, 0.14), (0.04, 0.2), (0.01, 0.1), 0.2),
    T.MARROW: ((0.1, 0.5), (0.1, 0.45), (0.01, 0.12), 0.2),
    T.DISC: ((0.1, 0.6), (0.2, 0.6), (0.1, 0.6), 0.2),
    T.BLOOD: ((0.02, 0.2), (0.45, 0.95), (0.05, 0.9), 0.2),
    T.FLUID: ((0.8, 1.1), (0.75, 1.1), (0.4, 1.1), 0.06),
    T.URINE: ((0.75, 1.15), (0.7, 1.1), (0.45, 1.1), 0.06),
    T.GUT_WALL: ((0.1, 0.4), (0.15, 0.45), (0.05, 0.45), 0.3),
    T.GUT_CONTENT: ((0.2, 0.8), (0.25, 0.8), (0.05, 0.7), 0.4),
    T.FAECES: ((0.02, 0.25), (0.02, 0.3), (0.01, 0.08), 0.6),
    T.LIVER: ((0.07, 0.4), (0.18, 0.5), (0.05, 0.5), 0.1),
    T.LIVER_VESSEL: ((0.05, 0.9), (0.55, 0.95), (0.1, 0.7), 0.2),
    T.SPLEEN: ((0.2, 0.75), (0.3, 0.65), (0.2, 0.8), 0.1),
    T.KIDNEY: ((0.3, 0.85), (0.35, 0.7), (0.3, 0.85), 0.12),
    T.MASS: ((0.1, 0.8), (0.15, 0.8), (0.05, 0.7), 0.3),
    T.OTHER_MASS: ((0.05, 0.7), (0.1, 0.7), (0.05, 0.6), 0.2),
    T.FIBROID: ((0.05, 0.35), (0.12, 0.42), (0.08, 0.45), 0.4),
    T.CERVIX: ((0.1, 0.45), (0.2, 0.5), (0.15, 0.55), 0.25),
    T.AMNIOTIC_FLUID: ((0.85, 1.1), (0.8, 1.1), (0.8, 1.1), 0.04),
    T.CORD: ((0.35, 0.85), (0.4, 0.8), (0.4, 0.85), 0.2),
    T.CORD_VESSEL: ((0.04, 0.3), (0.25, 0.65), (0.02, 0.25), 0.2),
    T.FETAL_BODY: ((0.13, 0.5), (0.22, 0.5), (0.22, 0.62), 0.4),
    T.FETAL_BONE: ((0.04, 0.2), (0.08, 0.25), (0.02, 0.15), 0.2),
    T.FETAL_FLUID: ((0.8, 1.1), (0.75, 1.05), (0.7, 1.05), 0.05),
    T.FETAL_BRAIN: ((0.4, 0.78), (0.42, 0.72), (0.62, 0.98), 0.12),
    T.FETAL_LUNG: ((0.38, 0.8), (0.42, 0.8), (0.35, 0.8), 0.12),
    T.FETAL_LIVER: ((0.08, 0.3), (0.18, 0.42), (0.04, 0.3), 0.12),
    T.FETAL_GUT: ((0.2, 0.6), (0.25, 0.6), (0.2, 0.65), 0.55),
    T.FETAL_HEART: ((0.04, 0.3), (0.3, 0.7), (0.15, 0.6), 0.3),
}
_PLACENTAL = [T.PLACENTA, T.PLACENTAL_BAND, T.CHORIONIC_PLATE]


class Appearance:
    """One random draw of every tissue's signal and texture."""

    def __init__(self, rng: Generator, contrast: str, traits: Traits) -> None:
        level, texture = np.zeros(len(T)), np.full(len(T), 0.1)
        for tissue, row in _SIGNALS.items():
            level[tissue] = rng.uniform(*row[:-1][CONTRASTS.index(contrast)])
            texture[tissue] = row[-1] * rng.uniform(0.15, 1)
        if rng.random() < 0.15:  # signals that no table foresees, so that shape and place count as well
            odd = rng.random(len(T)) < 0.35
            odd[[T.AIR, T.AMNIOTIC_FLUID]] = False
            level[odd] = rng.uniform(0.05, 0.9, odd.sum())
        _set_mother(rng, contrast, traits, level, texture)
        _set_fetus(rng, contrast, traits, level)
        _set_uterus(rng, contrast, traits, level, texture)

        shade = rng.uniform(0.7, 1.2, len(T))
        shade[T.AMNIOTIC_FLUID] *= 1 if contrast == "t2" else 0.25  # only spin echoes lose moving fluid
        shade[_PLACENTAL] = rng.uniform(*{"t2": (0.4, 1), "ssfp": (0.2, 0.6), "epi": (0.9, 2.3)}[contrast])
        if contrast == "epi":
            shade[T.WALL] = rng.uniform(-0.4, 0.8)  # a contraction is dark on T2 only
            echo_time = np.exp(rng.normal(0, 0.25))  # relative to a usual one
            level, texture = level**echo_time, texture * echo_time * rng.uniform(0.9, 1.5)
        if contrast == "ssfp" and rng.random() < 0.75:  # fat opposes water, so voxels that hold both go black
            level[[T.FAT, T.INNER_FAT]] *= -1
        self._level, self._shade = level.astype(np.float32), (SHADE_STEP * shade).astype(np.float32)
        self._textures = (TEXTURE_STEP * texture * rng.uniform(0.2, (0.8, 1), (len(T), 2)).T).astype(np.float32)

    def signal(self, sections: Sections) -> Floats:
        """The mean over each voxel, shape (slice, row, column)."""
        total = np.zeros(sections.labels.shape, np.float32)
        for tissue, shade in zip(sections.tissue, sections.shade, strict=True):
            total += self._level.take(tissue) * np.exp(self._shade.take(tissue) * shade)
        middle = sections.middle_tissue
        fine, coarse = (
            strength.take(middle) * field for strength, field in zip(self._textures, sections.textures, strict=True)
        )
        return total * np.exp(fine + coarse) / len(sections.tissue)


def _set_mother(rng: Generator, contrast: str, traits: Traits, level: Floats, texture: Floats) -> None:
    if contrast != "epi" and rng.random() < (0.12 if traits.pregnant else 0.45):  # fat suppression
        level[[T.FAT, T.MARROW]] *= rng.uniform(0.08, 0.35)
        level[[T.SPLEEN, T.KIDNEY]] = rng.uniform(0.45, 1.05) * rng.uniform(0.8, 1.1, 2)
        level[[T.LIVER, T.GUT_WALL, T.LIVER_VESSEL]] *= rng.uniform(1, 1.5)
    level[T.INNER_FAT], texture[T.INNER_FAT] = level[T.FAT] * rng.uniform(0.6, 1), rng.uniform(0.05, 0.3)
    level[T.MEDULLA] = level[T.KIDNEY] * rng.uniform(0.7, 1.35)
    if contrast == "t2" and rng.random() < 0.15:  # at 3 T, the middle of a large belly is far darker than its fat
        level[T.FAT] *= rng.uniform(1.3, 3)


def _set_fetus(rng: Generator, contrast: str, traits: Traits, level: Floats) -> None:
    level[T.FETAL_CORTEX] = level[T.FETAL_BRAIN] * rng.uniform(*((0.75, 1) if contrast == "epi" else (0.45, 0.8)))
    level[T.FETAL_BODY] *= 1 - 0.3 * traits.maturity
    fat = min(level[T.FAT], 1) * rng.uniform(0.25, 0.9)
    level[T.FETAL_SKIN] = np.interp(
        traits.maturity, (0.2 if contrast == "epi" else 0.4, 0.9), (level[T.FETAL_BODY], fat)
    )


def _set_uterus(rng: Generator, contrast: str, traits: Traits, level: Floats, texture: Floats) -> None:
    ssfp, epi, maturity = contrast == "ssfp", contrast == "epi", traits.maturity
    placenta = rng.uniform(0.3, 0.78 - 0.1 * ssfp) * (1 - rng.uniform(0.1, 0.4) * maturity)
    darkest_wall = 0.4 + 0.25 * max(maturity, ssfp)
    wall = placenta * (rng.uniform(0.88, 1.25) if traits.bright_wall else rng.uniform(darkest_wall, 0.98))
    bed = placenta * rng.uniform(0.88, 1.2) if rng.random() < 0.6 else wall
    if epi:  # the wall's T2* does not fall with the placenta's
        placenta = rng.uniform(0.25, 0.6) if traits.lobulated else rng.uniform(0.55, 1) * (1 - 0.2 * maturity)
        wall = rng.uniform(0.45, 0.8) if traits.bright_wall else rng.uniform(0.22, 0.6)
        bed = wall * rng.uniform(0.95, 1.35)
    level[T.PLACENTA], texture[T.PLACENTA] = placenta, rng.uniform(0.015, 0.06 + 0.1 * maturity)
    level[T.PLACENTAL_BAND] = placenta * rng.uniform(0.25, 0.75)
    level[T.PLACENTAL_LAKE] = min(placenta * rng.uniform(1.2, 1.9), 0.95)
    level[T.CHORIONIC_PLATE] = placenta * rng.uniform(*((0.1, 0.7) if epi else (0.4, 1)))
    level[T.WALL], texture[T.WALL] = wall, rng.uniform(0.04, 0.2)
    level[T.WALL_BED], texture[T.WALL_BED] = bed, rng.uniform(0.06, 0.22)
    level[T.WALL_LINE] = min(wall, 0.8 * placenta) * rng.uniform(0.4, 1)
    level[T.WALL_VEIN] = min(bed * rng.uniform(1.1, 1.7), 0.95)
