"""The scribbled slice."""

import numpy as np

from ..segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from .forest import OnlineForest
from .regions import distance_to, touching
from .sweep import RULED_OUT, Sweep

MARGIN_MM = 60
ROUNDS = 2
COST_FAR = 35
COST_HALF = 20


def label_start(sweep: Sweep, index: int) -> OnlineForest:
    """Label a slice from its scribbles, and return the forest that has learnt it."""
    box = sweep.box(sweep.scribbles[index] == PLACENTA, MARGIN_MM)
    scribbles, rng = sweep.scribbles[index][box], sweep.rng(index)
    seeds, against = scribbles == PLACENTA, scribbles == BACKGROUND_SCRIBBLE
    patch = sweep.patch(index, box, seeds)
    distance = distance_to(seeds, patch.spacing)
    zone = distance < MARGIN_MM - 5
    if not sweep.parameters.adaptive:
        forest = sweep.forest(patch.samples(seeds, against | ~zone, rng, 1000))
        odds = np.where(zone, patch.evidence(forest, zone), RULED_OUT)
        sweep.store(index, box, touching(patch.label(odds, zone, scribbles), seeds), odds)
        return forest
    near, far = patch.travel_costs(seeds, against)
    mask = (near < COST_HALF) & (near < far)
    prior = np.clip(2 * np.log(np.minimum(COST_FAR, far + 1) / (near + 1)), -4, 1) + sweep.hint[index][box]
    background = against | ((near > COST_FAR) & (distance_to(mask, patch.spacing) < 25))
    samples = patch.samples(mask, background, rng, 300)
    for _ in range(ROUNDS):
        odds = np.where(zone, patch.evidence(sweep.forest(samples), zone) + prior, RULED_OUT)
        mask = touching(patch.label(odds, zone, scribbles), seeds)
        samples = patch.samples(seeds, against, rng, 60) + patch.lesson(mask, rng, 300)
    sweep.store(index, box, mask, odds)
    return sweep.forest(samples)
