"""The default strategy."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage, special

from ...volume import Floats, Mask
from ...workspace import PLACENTA_GREY
from ..forest import OnlineForest, Samples
from ..patch import Patch
from ..sweep import Sweep
from .classifier import Classifiers
from .front import ContextFront
from .second_pass import second_pass
from .start import label_start

LARGEST_HOLE_MM2 = 150  # smaller holes are lakes and septa


@dataclass
class AutoContextStrategy:
    classifiers: Classifiers
    splits_by_entropy: bool = False
    learning_gap_mm: float = 7  # closer slices teach the forest nothing new

    def patch(self, sweep: Sweep, grey: Floats, shading: Floats) -> Patch:
        return Patch(grey * (PLACENTA_GREY / shading), sweep.spacing, sweep.parameters, LARGEST_HOLE_MM2)

    def label_start(self, sweep: Sweep, index: int) -> Samples:
        return label_start(sweep, self.classifiers.start, index)

    def samples(self, patch: Patch, mask: Mask, rng: Generator, unsure: Mask | bool = False) -> Samples:
        # A forest that never sees the rim takes it for background, and then loses more on each slice.
        return patch.region_samples(mask, rng, unsure=unsure)

    def front(self, sweep: Sweep, start: int, direction: int, forest: OnlineForest) -> ContextFront:
        return ContextFront(sweep, start, direction, forest, self.classifiers.step)

    def crf_zone(self, odds: Floats) -> None:
        return None

    def probability(self, odds: Floats, mask: Mask) -> Floats:
        """Where the CRF overruled a pixel, the probability is just on the CRF's side."""
        probability = special.expit(odds)
        probability = np.where(mask, np.maximum(probability, 0.6), np.minimum(probability, 0.4))
        return probability * ndimage.maximum_filter(mask, 7)

    def finish(self, sweep: Sweep, start: int, slices: range) -> None:
        second_pass(sweep, self.classifiers.second_pass, start, slices)
