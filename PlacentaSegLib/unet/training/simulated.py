"""An endless stream of simulated blocks."""

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from ...intensity import normalised
from ...simulation import Protocol, Subject, scan
from ...simulation.tissues import Tissue as T
from ..config import ModelConfig, Plausibility, Recipe
from .source import Example

# Tests and benchmarks use small seeds, so they never see a person who was trained or validated on.
_VALIDATION_SEEDS = range(1_000_000, 1_000_060)
_SEEDS_PER_RUN = 10_000_000
_REUSE = 6  # simulating a block costs more than learning from it, so each is shown about this often
_POOL = 300
_NOT_PREGNANT = 0.15
_GROUPS = (
    (T.AIR,),
    (T.FAT, T.INNER_FAT),
    (T.MUSCLE, T.FIBROUS, T.MARROW, T.DISC),
    (T.FLUID, T.GUT_WALL, T.GUT_CONTENT, T.FAECES, T.MASS, T.OTHER_MASS),
    (T.URINE,),
    (T.LIVER, T.LIVER_VESSEL),
    (T.SPLEEN, T.KIDNEY, T.MEDULLA),
    (T.FIBROID, T.CERVIX),
    (T.WALL, T.WALL_BED, T.WALL_VEIN),
    (T.WALL_LINE, T.BLOOD),
    (T.PLACENTA, T.PLACENTAL_BAND, T.PLACENTAL_LAKE, T.CHORIONIC_PLATE),
    (T.AMNIOTIC_FLUID,),
    (T.CORD, T.CORD_VESSEL),
    (T.FETAL_SKIN, T.FETAL_BODY, T.FETAL_BONE),
    (T.FETAL_FLUID, T.FETAL_CORTEX, T.FETAL_BRAIN),
    (T.FETAL_LUNG, T.FETAL_LIVER, T.FETAL_GUT),
)
_GROUP_OF = np.array([next(i for i, group in enumerate(_GROUPS) if tissue in group) for tissue in T], np.uint8)


class SimulatedSource:
    def __init__(self, config: ModelConfig, recipe: Recipe) -> None:
        self.config, self._pixels = replace(config, plausibility=Plausibility()), recipe.crop_pixels + 16
        self._first_seed = _SEEDS_PER_RUN * (1 + len(config.stages) + 100 * recipe.seed)
        self._pooled = lru_cache(2 * _POOL)(self._simulate)
        self.description: dict[str, Any] = {"data": "simulated"}
        self.blocks_per_epoch = 1000

    @cached_property
    def validation(self) -> list[Example]:
        return [self._simulate(seed) for seed in _VALIDATION_SEEDS]

    def block(self, rng: Generator, position: int) -> Example:
        newest = position // _REUSE
        return self._pooled(self._first_seed + int(rng.integers(max(newest - _POOL, 0), newest + 8)))

    def _simulate(self, seed: int) -> Example:
        rng, settings = np.random.default_rng(seed), self.config.preprocessing
        subject, protocol = Subject(seed, pregnant=rng.random() > _NOT_PREGNANT), Protocol.random(rng)
        radii = subject.uterus.sac.radii if subject.uterus else np.full(3, 50.0)
        radius = radii[("sagittal", "coronal", "axial").index(protocol.plane)]
        reach = radius + (110 if rng.random() < 0.08 else -8)
        offset = rng.uniform(-reach, reach)
        if protocol.plane == "axial" and rng.random() < 0.12:  # where the bladder can pass for the uterus
            offset = -radius - rng.uniform(-15, 40)
        simulated = scan(
            subject,
            Protocol(
                plane=protocol.plane,
                contrast=protocol.contrast,
                pixel_mm=(settings.pixel_mm or protocol.pixel_mm) * rng.uniform(0.88, 1.2),
                slice_mm=protocol.slice_mm * settings.slice_step(protocol.slice_mm) * rng.uniform(0.95, 1.15),
                thickness_mm=protocol.slice_mm,
                tilt_degrees=protocol.tilt_degrees,
                margin_mm=0,
                motion_mm=1.5 * protocol.motion_mm,
                shape=(self._pixels, self._pixels, self.config.blocks.slices),
                offset_mm=(rng.normal(0, 32), rng.normal(0, 32), offset),
            ),
        )
        # A block with nothing bright in it stays dark, as it would inside a whole stack.
        signal = simulated.image.array.T
        white = np.percentile(signal, settings.percentiles[1])
        image = normalised(signal, settings.percentiles) * min(float(white) / rng.uniform(250, 800), 1)
        fluid = image[simulated.tissues.array.T == T.AMNIOTIC_FLUID]
        if len(fluid) > 100 and rng.random() < 0.55:  # in most real scans, little is brighter than the fluid
            image = np.minimum(image / min(float(np.percentile(fluid, 90)) * rng.uniform(1, 1.25) + 0.01, 1), 1)
        return Example(image, simulated.labels.array.T.copy(), tissues=_GROUP_OF[simulated.tissues.array.T])
