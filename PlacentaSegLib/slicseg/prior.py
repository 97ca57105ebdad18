"""Probability maps from outside the forest: the network's, or what other views say."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..errors import RefusalError
from ..regions import distance_to, touching
from ..segmentation import BACKGROUND_SCRIBBLE, PLACENTA, Segmentation
from ..volume import Floats, Labels

SUREST = 0.95  # a prior is never taken as surer than this
NETWORK_WEIGHT = 0.5
NETWORK_FLOOR = 0.15  # the network misses thin edges, so its "no" counts for less than its "yes"
PRIOR_WEIGHT = 0.7
LEAST_TRUST = 0.25
CLEAR_MM = 10


@dataclass(frozen=True, eq=False)
class Prior:
    """Another method's result, made without the scribbles."""

    segmentation: Segmentation
    """With its probability."""
    plausible: bool


@dataclass(frozen=True, eq=False)
class WeightedPrior:
    odds: Floats
    """Log-odds of placenta to add to the scribbles' own."""
    trust: float
    """From 0, where it was set aside, to 1."""


def log_odds(probability: Floats) -> Floats:
    """Zero where the probability is not a number."""
    return np.nan_to_num(special.logit(np.clip(probability, 1 - SUREST, SUREST)))


def agreement_with(scribbles: Labels, probability: Floats) -> float:
    """From 0, where a probability misses the placenta strokes or covers the background ones, to 1."""
    inside, outside = (probability[scribbles == value] for value in (PLACENTA, BACKGROUND_SCRIBBLE))
    found = np.interp(inside.mean(), (0.4, 0.85), (0, 1)) if inside.size else 1.0
    avoided = np.interp(outside.mean(), (0.08, 0.35), (1, 0)) if outside.size else 1.0
    return float(found * avoided)


def weighted(probability: Floats, plausible: bool, scribbles: Labels) -> WeightedPrior:
    """The network counts as far as it agrees with the scribbles, which it has not seen."""
    trust = agreement_with(scribbles, probability) * (1 if plausible else 0.5)
    if trust < LEAST_TRUST:
        return WeightedPrior(np.zeros_like(probability), 0.0)
    if not plausible:  # then its other islands are not taken for lobes
        likely = probability > 0.5
        probability = np.where(likely & ~touching(likely, scribbles == PLACENTA), 0.5, probability)
    return WeightedPrior(NETWORK_WEIGHT * trust * log_odds(np.maximum(probability, NETWORK_FLOOR)), trust)


def scribbles_from(odds: Floats, spacing: Floats) -> Labels:
    """The strokes that a user would draw who believed these log-odds, on the slice with the most placenta."""
    likely = odds > 1
    if not likely.any():
        raise RefusalError("The other views show no placenta within this one. Draw scribbles on it.")
    index = likely.sum(axis=(1, 2)).argmax()
    depth, away = distance_to(~likely[index], spacing[1:]), distance_to(likely[index], spacing[1:])
    scribbles = np.zeros(odds.shape, np.uint8)
    scribbles[index][depth > depth.max() / 2] = PLACENTA
    scribbles[index][(odds[index] < -1) & (np.abs(away - CLEAR_MM) < 2)] = BACKGROUND_SCRIBBLE
    return scribbles
