"""Labelling a stack slice by slice, from the scribbled one outwards."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from ..progress import Progress
from ..segmentation import BACKGROUND_SCRIBBLE
from ..volume import Floats, Mask
from .cues import appearance_cues, evidence_cues
from .forest import OnlineForest
from .hindsight import reconsider
from .judge import Cues
from .patch import PLACENTA_GREY, Patch
from .regions import PixelGraph, signed_distance, touching
from .start import label_start
from .sweep import Box, Sweep

SMALLEST_MM2 = 60
GREY_DRIFT_PER_MM = 0.005  # the share by which the placenta's grey level may change, beyond the whole slice's
MEMORY_MM = 20  # across slices, for tissue that only looked like placenta
LESSON_GAP_MM = 7  # closer slices teach the forest nothing new
FURTHEST_TRAVEL = 50
HINT_SHARE = 0.5  # advice counts again in hindsight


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
        patch = sweep.levelled_patch(start, box, mask)
        self._look, self._grey = patch.look(mask), sweep.grey_level(start, box, mask)
        (likeness,) = patch.evidence([forest], np.ones_like(mask))
        self._note(start, box, patch, likeness)
        self._first_likeness = likeness[mask].mean()
        self._largest, self._first_grey = mask.sum(), self._grey
        self._look_alikes = np.zeros(sweep.mask.shape[1:], np.float32)
        """Where the last slices had tissue that resembled the placenta, or was scribbled on, and was not placenta."""
        self._remember(start, box)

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
        if not sweep.parameters.adaptive:
            return Forecast(
                box, patch, special.logit(online.clip(1e-4, 1 - 1e-4)) + HINT_SHARE * sweep.hint[index][box]
            )
        trust = patch.blurred(previous * (first + online), 4)
        core = previous & (trust >= 0.8 * ndimage.maximum_filter(trust, 21)) & (trust > 0.5 * trust.max())
        rim = zone & ~ndimage.minimum_filter(core, 3)  # inside the core there is no way to go
        travel = PixelGraph(rim, patch.spacing).travel_cost(1.02 - patch.blurred(online, 1.2), core) * ~core
        cues = {
            **appearance_cues(patch, self._look),
            **evidence_cues(patch, "forest", online),
            **evidence_cues(patch, "first forest", first),
            **self._neighbour_cues(box, patch, shading, distance),
            "travel through doubt": np.log1p(np.minimum(travel, FURTHEST_TRAVEL)),
            "likeness": first[previous].mean() - self._first_likeness,
        }
        odds = sweep.judges.step((index, *box), zone, cues)
        return Forecast(box, patch, odds + HINT_SHARE * sweep.hint[index][box])

    def advance(self, forecast: Forecast) -> None:
        """Move on to the next slice, which now has a placenta, and learn from it."""
        sweep, index, box = self._sweep, self.next, forecast.box
        mask = sweep.mask[index][box]
        expected, drift = self._grey * sweep.gain(index, self.last), 1 + GREY_DRIFT_PER_MM * sweep.spacing[0]
        self._grey = float(np.clip(sweep.grey_level(index, box, mask), expected / drift, expected * drift))
        self._largest = max(self._largest, mask.sum())
        self._first_grey *= sweep.gain(index, self.last)
        self._remember(index, box)
        self.last = index
        every = int(np.ceil(LESSON_GAP_MM / sweep.spacing[0])) if sweep.parameters.adaptive else 1
        if sweep.parameters.online and (index - self._start) % every == 0:
            self._forest.update(forecast.patch.lesson(mask, sweep.rng(index), unsure=np.abs(forecast.odds) < 1))

    def _remember(self, index: int, box: Box) -> None:
        sweep = self._sweep
        self._look_alikes *= np.exp(-sweep.spacing[0] / MEMORY_MM)
        marked = np.maximum(sweep.likeness[index][box], 2 * (sweep.scribbles[index][box] == BACKGROUND_SCRIBBLE))
        rejected = marked * ~ndimage.maximum_filter(sweep.mask[index][box], 3)
        np.maximum(self._look_alikes[box], rejected, out=self._look_alikes[box])

    def _note(self, index: int, box: Box, patch: Patch, likeness: Floats) -> None:
        self._sweep.likeness[index][box] = likeness
        level, slope = patch.unlikeness(self._look)
        self._sweep.level[index][box], self._sweep.roughness[index][box] = np.arcsinh(level), np.log1p(slope)

    def _neighbour_cues(self, box: Box, patch: Patch, shading: Floats, distance: Floats) -> Cues:
        sweep, index, gap, spread = self._sweep, self.next, self._sweep.spacing[0], self._look.spread
        before = self.last - self._direction
        has_history = self.last != self._start
        earlier = sweep.mask[before if has_history else self.last][box]
        behind = sweep.patch(self.last, box, shading).fine
        after = int(np.clip(index + self._direction, 0, len(sweep.mask) - 1))
        ahead = sweep.patch(after, box, shading * sweep.gain(index, self.last) * sweep.gain(after, index)).fine
        area = sweep.mask[self.last].sum()
        previous = patch.blurred(distance < 0, 4)
        return {
            "outline": np.arcsinh(distance / 3),
            "previous": sweep.probability[self.last][box],
            "previous around": previous,
            "drift": previous - patch.blurred(earlier, 4),
            "previous first forest": patch.blurred(sweep.likeness[self.last][box], 2.5),
            "change": patch.blurred(np.minimum(np.abs(patch.fine - behind) / spread, 5), 2.5),
            "level behind": np.arcsinh((behind - PLACENTA_GREY) / spread),
            "level ahead": np.arcsinh((ahead - PLACENTA_GREY) / spread),
            "unlike ahead": patch.blurred(np.minimum(np.abs(ahead - PLACENTA_GREY) / spread, 5), 3),
            "look-alike": patch.blurred(self._look_alikes[box], 4),
            "shading": np.arcsinh(np.log(shading / self._first_grey) * PLACENTA_GREY / spread),
            "gap": np.log(gap / 4),
            "size": np.log(area * sweep.pixel_mm**2 / 2000) / 2,
            "share of largest": area / self._largest,
            "growth": np.clip(np.log(area / max(earlier.sum(), 1)), -1, 1),
        }


def propagate(sweep: Sweep, start: int, slices: range, progress: Progress) -> None:
    forest = sweep.forest(label_start(sweep, start))
    done = 1
    for direction in (-1, 1):
        front = Front(sweep, start, direction, forest)
        while front.next in slices and _step(sweep, front):
            progress(done / len(slices), "Following the placenta")
            done += 1
    if sweep.parameters.adaptive:
        reconsider(sweep, start, slices)


def _step(sweep: Sweep, front: Front) -> bool:
    """Label the next slice, and say whether the placenta goes on in it."""
    forecast = front.forecast()
    previous, odds = sweep.mask[front.last][forecast.box], forecast.odds
    zone = None if sweep.parameters.adaptive else np.ones_like(previous)
    mask = touching(forecast.patch.label(odds, np.zeros(previous.shape, np.uint8), zone), previous)
    if mask.sum() * sweep.pixel_mm**2 < SMALLEST_MM2:
        return False
    sweep.store(front.next, forecast.box, mask, odds)
    front.advance(forecast)
    return True
