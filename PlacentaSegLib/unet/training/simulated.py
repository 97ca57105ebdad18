"""An endless stream of simulated stacks."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from ...intensity import normalised
from ...resampling import Resampling
from ...simulation import Protocol, Subject, Traits
from ...simulation.artefacts import degrade
from ...simulation.contrast import Appearance
from ...simulation.scanner import take_sections
from ...simulation.sections import Sections
from ...simulation.tissues import Tissue as T
from ...volume import Floats, Labels
from ..config import ModelConfig, Plausibility, Recipe
from .source import Example, with_cord

# Tests and benchmarks use small seeds, so they never see a person who was trained or validated on.
_VALIDATION_SEEDS = range(1_000_000, 1_000_024)
_SEEDS_PER_RUN = 10_000_000
_REUSE = 7  # a person costs more to simulate than to learn from, so each is shown this often, in new contrasts
_POOL = 150
_NOT_PREGNANT = 0.13
_MOST_VOXELS = 560_000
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
    (T.FETAL_LUNG, T.FETAL_LIVER, T.FETAL_GUT, T.FETAL_HEART),
)
_GROUP_OF = np.array([next(i for i, group in enumerate(_GROUPS) if tissue in group) for tissue in T], np.uint8)


@dataclass(frozen=True, eq=False)
class _Person:
    traits: Traits
    sections: Sections
    spacing: Floats
    structures: Labels
    groups: Labels


class SimulatedSource:
    def __init__(self, config: ModelConfig, recipe: Recipe) -> None:
        self.config = replace(config, plausibility=Plausibility())
        self._first_seed = _SEEDS_PER_RUN * (1 + len(config.stages) + 100 * recipe.seed)
        self._pooled = lru_cache(_POOL + 40)(self._person)
        self.description: dict[str, Any] = {"data": "simulated"}
        self.blocks_per_epoch = 1000

    @cached_property
    def validation(self) -> list[Example]:
        return [self._scanned(self._person(seed), np.random.default_rng(seed)) for seed in _VALIDATION_SEEDS]

    def example(self, rng: Generator, position: int) -> Example:
        newest = position // _REUSE
        person = self._pooled(self._first_seed + int(rng.integers(max(newest - _POOL, 0), newest + 8)))
        return self._scanned(person, rng)

    def _person(self, seed: int) -> _Person:
        rng, settings = np.random.default_rng(seed), self.config.preprocessing
        subject, protocol = Subject(seed, pregnant=rng.random() > _NOT_PREGNANT), Protocol.random(rng)
        pixel_mm, wide = settings.pixel_mm or protocol.pixel_mm, rng.random() < 0.2
        protocol = replace(
            protocol,
            pixel_mm=pixel_mm * rng.uniform(0.92, 1.15),
            slice_mm=min(protocol.slice_mm * settings.slice_step(protocol.slice_mm) * rng.uniform(0.95, 1.2), 10),
            thickness_mm=protocol.slice_mm,
            tilt_degrees=float(rng.choice([3, 35])),
            margin_mm=rng.uniform(40, 90) if wide or not subject.uterus else rng.uniform(15, 30),
            motion_mm=1.5 * protocol.motion_mm,
            offset_mm=(
                rng.normal(0, 25 if wide else 4),
                rng.normal(0, 25 if wide else 4),
                rng.normal(0, 45 if wide else 6),
            ),
            aimed_at_head=rng.random() < 0.1,
            most_voxels=_MOST_VOXELS,
        )
        sections = take_sections(subject, protocol, 0, rng)[1]
        spacing = np.array([protocol.slice_mm, pixel_mm, pixel_mm])
        return _Person(
            subject.traits, sections, spacing, with_cord(sections.structures), _GROUP_OF[sections.middle_tissue]
        )

    def _scanned(self, person: _Person, rng: Generator) -> Example:
        protocol, pixel_mm = Protocol.random(rng), float(person.spacing[1])
        signal = Appearance(rng, protocol.contrast, person.traits).signal(person.sections)
        if protocol.pixel_mm > 1.15 * pixel_mm:
            size = [round(side * pixel_mm / protocol.pixel_mm) for side in signal.shape[1:]]
            signal, pixel_mm = Resampling(signal.shape[1:], size)(np.abs(signal)), protocol.pixel_mm
        image = degrade(signal, person.sections, pixel_mm, protocol.contrast, rng)
        image = normalised(image, self.config.preprocessing.percentiles, ceiling=4)
        return Example(image, person.structures, person.spacing, person.groups)
