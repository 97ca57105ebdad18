"""One simulated person, who can be scanned any number of times."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from ..volume import Floats, Labels
from .canvas import Canvas
from .mother import Mother
from .traits import Traits
from .uterus import Uterus


class Subject:
    def __init__(self, seed: int, **traits: Any) -> None:
        """Traits that are not given are drawn at random."""
        rng = np.random.default_rng([seed, 0])
        self.seed = seed
        self.traits = replace(Traits.random(rng), **traits)
        self.uterus = Uterus(rng, self.traits) if self.traits.pregnant else None
        self.mother = Mother(rng, self.uterus)
        self.roll_degrees = rng.choice([-1, 1]) * rng.uniform(35, 90) if self.traits.on_her_side else rng.normal(0, 5)

    def paint(self, points: Floats, rng: Generator) -> tuple[Canvas, Labels]:
        """The tissues and true labels at tiles of points in her own frame. `rng` draws the fetus's movements."""
        canvas = Canvas.blank(points)
        self.mother.paint(canvas)
        return canvas, self.uterus.paint(canvas, rng) if self.uterus else np.zeros_like(canvas.tissue)
