"""Labelling a stack slice by slice, from the scribbled one outwards."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ..progress import Progress
from ..regions import signed_distance, touching
from ..volume import Floats, Mask
from .forest import OnlineForest
from .patch import Patch
from .sweep import Box, Sweep

SMALLEST_MM2 = 60
GREY_DRIFT_PER_MM = 0.005  # the share by which the placenta's grey level may change, beyond the whole slice's
PRIOR_SHARE = 0.5  # the prior counts again in the second pass


class Step(NamedTuple):
    """What is known of a part of the next slice."""

    box: Box
    patch: Patch
    previous: Mask
    shading: Floats
    distance: Floats
    """Signed, from the previous outline."""
    zone: Mask
    first: Floats
    """The probability by the forest that knows only the scribbled slice."""
    online: Floats


@dataclass(frozen=True, eq=False)
class Forecast:
    """What is expected of a part of the next slice, before the CRF."""

    box: Box
    patch: Patch
    odds: Floats


class Front:
    """The placenta as known on the slice last labelled, moving away from a scribbled slice."""

    def __init__(self, sweep: Sweep, start: int, direction: int, forest: OnlineForest) -> None:
        self._sweep, self._start, self._direction = sweep, start, direction
        self.last = start
        self.reach_mm = 5 + 2.5 * sweep.spacing[0]
        """How far the outline may move from one slice to the next."""
        self._first_forest, self._forest = forest, forest.fork(sweep.parameters.seed + 1 + direction)
        box = sweep.box(sweep.mask[start], self.reach_mm)
        mask = sweep.mask[start][box]
        patch = sweep.corrected_patch(start, box, mask)
        self._variation, self._grey = patch.variation(mask), sweep.grey_level(start, box, mask)
        (likeness,) = patch.evidence([forest], np.ones_like(mask))
        self._note(start, box, patch, likeness)

    @property
    def next(self) -> int:
        return self.last + self._direction

    def forecast(self, also: Mask | bool = False) -> Forecast:
        """For the surroundings of the last slice's placenta, and of `also`."""
        sweep, index = self._sweep, self.next
        box = sweep.box(sweep.mask[self.last] | also, self.reach_mm + 3)
        previous = sweep.mask[self.last][box]
        shading = sweep.shading(self.last, box, previous, self._grey)
        patch = sweep.patch(index, box, shading * sweep.gain(index, self.last))
        distance = signed_distance(previous, patch.spacing)
        zone = distance < self.reach_mm
        first, online = patch.evidence([self._first_forest, self._forest], zone)
        self._note(index, box, patch, first)
        odds = self._odds(Step(box, patch, previous, shading, distance, zone, first, online))
        return Forecast(box, patch, odds + PRIOR_SHARE * sweep.prior[index][box])

    def advance(self, forecast: Forecast) -> None:
        """Move on to the next slice, which now has a placenta, and learn from it."""
        sweep, index, box = self._sweep, self.next, forecast.box
        mask = sweep.mask[index][box]
        expected, drift = self._grey * sweep.gain(index, self.last), 1 + GREY_DRIFT_PER_MM * sweep.spacing[0]
        self._grey = float(np.clip(sweep.grey_level(index, box, mask), expected / drift, expected * drift))
        self.last = index
        every = max(int(np.ceil(sweep.strategy.learning_gap_mm / sweep.spacing[0])), 1)
        if sweep.parameters.online and (index - self._start) % every == 0:
            unsure = np.abs(forecast.odds) < 1
            self._forest.update(sweep.strategy.samples(forecast.patch, mask, sweep.rng(index), unsure))

    def _odds(self, step: Step) -> Floats:
        """The forest's own, as in the paper."""
        return special.logit(step.online.clip(1e-4, 1 - 1e-4))

    def _note(self, index: int, box: Box, patch: Patch, likeness: Floats) -> None:
        self._sweep.likeness[index][box] = likeness
        level, slope = patch.unlikeness(self._variation)
        self._sweep.level[index][box], self._sweep.roughness[index][box] = np.arcsinh(level), np.log1p(slope)


def propagate(sweep: Sweep, start: int, slices: range, progress: Progress) -> None:
    forest = sweep.forest(sweep.strategy.label_start(sweep, start))
    done = 1
    for direction in (-1, 1):
        front = sweep.strategy.front(sweep, start, direction, forest)
        while front.next in slices and _step(sweep, front):
            progress(done / len(slices), "Following the placenta")
            done += 1
    sweep.strategy.finish(sweep, start, slices)


def _step(sweep: Sweep, front: Front) -> bool:
    """Label the next slice, and say whether the placenta goes on in it."""
    forecast = front.forecast()
    previous, odds = sweep.mask[front.last][forecast.box], forecast.odds
    zone = sweep.strategy.crf_zone(odds)
    mask = touching(forecast.patch.label(odds, np.zeros(previous.shape, np.uint8), zone), previous)
    if mask.sum() * sweep.pixel_mm**2 < SMALLEST_MM2:
        return False
    sweep.store(front.next, forecast.box, mask, odds)
    front.advance(forecast)
    return True
