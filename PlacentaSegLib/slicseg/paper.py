"""Slic-Seg as Wang et al. 2016 describe it."""

import numpy as np
from numpy.random import Generator
from scipy import special

from ..regions import distance_to, skeleton, touching
from ..segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from ..volume import Floats, Mask
from .forest import OnlineForest, Samples
from .patch import SAMPLES_PER_CLASS, Patch
from .propagation import Front
from .sweep import REACH_MM, Sweep

EROSION_MM = 7.4  # the paper's 10 pixels


class PaperStrategy:
    splits_by_entropy = True
    learning_gap_mm = 0.0

    def patch(self, sweep: Sweep, grey: Floats, shading: Floats) -> Patch:
        return Patch(grey, sweep.spacing, sweep.parameters)

    def label_start(self, sweep: Sweep, index: int) -> Samples:
        box, rng = sweep.box(sweep.scribbles[index] == PLACENTA, REACH_MM), sweep.rng(index)
        scribbles = sweep.scribbles[index][box]
        seeds, against = scribbles == PLACENTA, scribbles == BACKGROUND_SCRIBBLE
        patch = sweep.corrected_patch(index, box, seeds)
        zone = distance_to(seeds, patch.spacing) < REACH_MM - 3
        # As in the authors' release, some far pixels count as background: the strokes for it may all lie elsewhere.
        samples = patch.samples(seeds, against | (~zone & (rng.random(zone.shape) < 0.02)), rng, 1000)
        odds = special.logit(patch.evidence([sweep.forest(samples)], zone)[0])
        sweep.store(index, box, touching(patch.label(odds, scribbles, zone), seeds), odds)
        return samples

    def samples(self, patch: Patch, mask: Mask, rng: Generator, unsure: Mask | bool = False) -> Samples:
        far = distance_to(mask, patch.spacing) > EROSION_MM
        return patch.samples(skeleton(mask, patch.spacing), far, rng, SAMPLES_PER_CLASS)

    def front(self, sweep: Sweep, start: int, direction: int, forest: OnlineForest) -> Front:
        return Front(sweep, start, direction, forest)

    def crf_zone(self, odds: Floats) -> Mask:
        return np.ones(odds.shape, bool)

    def probability(self, odds: Floats, mask: Mask) -> Floats:
        return special.expit(odds)

    def finish(self, sweep: Sweep, start: int, slices: range) -> None:
        """The paper has no second pass."""
