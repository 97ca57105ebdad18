"""Labelling a stack slice by slice, from the scribbled one outwards."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from ..progress import Progress
from ..volume import Floats, Mask
from .forest import OnlineForest
from .patch import Patch
from .regions import signed_distance, touching
from .start import label_start
from .sweep import RULED_OUT, Box, Sweep

REACH = (6.0, 2.0)
INSIDE = 1.0
SLOPE = 3.0
MOMENTUM = 0.5
SMALLEST_MM2 = 60
BIAS = 0.0


@dataclass(frozen=True, eq=False)
class Forecast:
    """What the forest and the neighbouring slice expect of a slice, before the CRF."""

    patch: Patch
    zone: Mask
    odds: Floats


def reach_mm(sweep: Sweep) -> float:
    """How far the outline may move from one slice to the next."""
    return REACH[0] + REACH[1] * sweep.spacing[0]


def forecast(sweep: Sweep, index: int, direction: int, box: Box, forest: OnlineForest, known: Mask) -> Forecast:
    last, before, reach = index - direction, index - 2 * direction, reach_mm(sweep)
    patch = sweep.patch(index, box, known, last)
    distance = signed_distance(sweep.mask[last][box], patch.spacing)
    zone = distance < reach
    odds = patch.evidence(forest, zone)
    if sweep.parameters.adaptive:
        if 0 <= before < len(sweep.mask) and sweep.mask[before][box].any():
            drift = np.clip(distance - signed_distance(sweep.mask[before][box], patch.spacing), -reach / 2, reach / 2)
            distance = distance + MOMENTUM * ndimage.uniform_filter(drift, round(12 / sweep.pixel_mm) | 1)
        odds += BIAS + np.minimum(-SLOPE * distance / reach, INSIDE)
    return Forecast(patch, zone, np.where(zone, odds + sweep.hint[index][box], RULED_OUT))


def propagate(sweep: Sweep, start: int, slices: range, progress: Progress) -> None:
    first = label_start(sweep, start)
    done = 1
    for direction in (-1, 1):
        forest, index = first.fork(sweep.parameters.seed + 1 + direction), start + direction
        while index in slices and _step(sweep, index, direction, forest, first):
            progress(done / len(slices), "Following the placenta")
            index, done = index + direction, done + 1


def _step(sweep: Sweep, index: int, direction: int, forest: OnlineForest, first: OnlineForest) -> bool:
    """Label a slice from its neighbour, and say whether the placenta goes on in it."""
    box = sweep.box(sweep.mask[index - direction], reach_mm(sweep) + 6)
    previous = sweep.mask[index - direction][box]
    expected = forecast(sweep, index, direction, box, forest, previous)
    patch = expected.patch
    mask = touching(patch.label(expected.odds, expected.zone, np.zeros(previous.shape, np.uint8)), previous)
    if mask.sum() * patch.spacing.prod() < SMALLEST_MM2:
        return False
    sweep.likeness[index] = special.expit(patch.evidence(first, mask)[mask]).mean()
    sweep.store(index, box, mask, expected.odds)
    if sweep.parameters.online:
        forest.update(patch.lesson(mask, sweep.rng(index)))
    return True
