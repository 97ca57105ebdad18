"""Strokes that disagree with the labels: each changes its slice nearby, and the change carries to the neighbours."""

import numpy as np

from ..progress import Progress
from ..segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from ..volume import Labels, Mask
from .forest import OnlineForest
from .propagation import forecast, reach_mm
from .regions import distance_to, touching
from .sweep import Sweep

STROKE_REACH_MM = 30
DEEPER_MM = 5
SMALLEST_CHANGE_MM2 = 30
KEEP_ODDS_PER_MM = 0.03


def disagreeing(scribbles: Labels, mask: Mask) -> Mask:
    return (scribbles > 0) & ((scribbles == PLACENTA) != mask)


def correct(sweep: Sweep, strokes: Mask, slices: range, progress: Progress) -> None:
    """Make the labels follow the scribbles at `strokes`."""
    counts = (strokes & disagreeing(sweep.scribbles, sweep.mask)).sum(axis=(1, 2))
    wrong_slices = [index for index in np.argsort(-counts, kind="stable") if counts[index] and index in slices]
    for done, index in enumerate(wrong_slices):
        progress(done / len(wrong_slices), "Following the strokes")
        # A change carried from another slice may have put this one right already.
        wrong = strokes[index] & disagreeing(sweep.scribbles[index], sweep.mask[index])
        if wrong.any():
            before = sweep.mask[index].copy()
            forest = _mend(sweep, index, wrong)
            for direction in (-1, 1):
                _carry(sweep, index, direction, before, forest.fork(sweep.parameters.seed + 1 + direction), slices)


def _mend(sweep: Sweep, index: int, wrong: Mask) -> OnlineForest:
    """Relabel the surroundings of the strokes, and return a forest that knows the slice as it now is."""
    placenta = sweep.mask[index] | (sweep.scribbles[index] == PLACENTA)
    box, rng = sweep.box(placenta, STROKE_REACH_MM + 6), sweep.rng(index)
    old, scribbles, wrong = sweep.mask[index][box].copy(), sweep.scribbles[index][box], wrong[box]
    patch = sweep.patch(index, box, placenta[box])
    prior, zone, likely = np.where(old, 9.0, -9.0), np.zeros_like(old), old.copy()
    for side, sign in ((old, -1), (~old, 1)):
        if (stroke := wrong & side).any():
            # The old label holds far from the stroke, and deeper into its own side than the stroke went.
            depth = distance_to(~side, patch.spacing)
            open_to_change = side & (distance_to(stroke, patch.spacing) < STROKE_REACH_MM)
            if sign < 0:
                open_to_change &= depth <= depth[stroke].max() + DEEPER_MM
            holding = side & ~stroke & (~open_to_change | (scribbles > 0))
            near, far = patch.travel_costs(stroke, holding)
            pull = np.clip(2 * np.log(np.minimum(far + 1, 35) / (near + 1)), -4, 2)
            prior[open_to_change] = sign * pull[open_to_change]
            zone |= open_to_change
            likely ^= open_to_change & (pull > 0.5)
    stroke_samples = patch.samples(scribbles == PLACENTA, scribbles == BACKGROUND_SCRIBBLE, rng, 100)
    forest = sweep.forest(stroke_samples + patch.lesson(likely, rng, 300))
    odds = np.where(zone, patch.evidence(forest, zone), 0) + prior
    changed = touching(patch.label(odds, zone, scribbles) != old, wrong)
    sweep.store(index, box, old ^ changed, odds, changed)
    forest.update(patch.samples(changed & ~old, changed & old, rng) + patch.lesson(old ^ changed, rng))
    return forest


def _carry(sweep: Sweep, start: int, direction: int, before: Mask, forest: OnlineForest, slices: range) -> None:
    """Offer each slice the change made to the last one, until none is taken up."""
    reach, index = reach_mm(sweep), start + direction
    while index in slices:
        last = sweep.mask[index - direction]
        if (last != before).sum() * sweep.pixel_mm**2 < SMALLEST_CHANGE_MM2:
            return
        box = sweep.box(last | before, reach + 6)
        added, removed = (last & ~before)[box], (before & ~last)[box]
        known = last[box] if last.any() else before[box]
        before = sweep.mask[index].copy()
        old = before[box]
        expected = forecast(sweep, index, direction, box, forest, known)
        patch = expected.patch
        zone = np.where(old, distance_to(removed, patch.spacing), distance_to(added, patch.spacing)) < reach / 2
        keep = np.where(old, 1.0, -1.0) * KEEP_ODDS_PER_MM * sweep.spacing[0] * abs(index - start)
        odds = np.where(zone, expected.odds + keep, np.where(old, 9.0, -9.0))
        changed = zone & touching(patch.label(odds, zone, sweep.scribbles[index][box]) != old, added | removed)
        sweep.store(index, box, old ^ changed, odds, changed)
        if sweep.parameters.online and (old ^ changed).any():
            forest.update(patch.lesson(old ^ changed, sweep.rng(index)))
        index += direction
