"""Strokes that disagree with the labels: each changes its slice nearby, and the change carries to the neighbours."""

import numpy as np

from ..progress import Progress
from ..segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from ..volume import Labels, Mask
from .forest import Samples
from .propagation import Front
from .regions import distance_to, largest_part, skeleton, touching
from .start import label_start
from .sweep import Sweep

CLEARED_MM = 20  # around a background stroke, the old outline counts for nothing
DEEPER_MM = 5  # unless it is this much thicker there than at the stroke
PUSH_ODDS, PUSH_MM = 5.0, 8.0  # how strongly, and how far, a stroke pushes its surroundings to its own label
KEEP_ODDS_PER_MM = 0.03  # the old labels count for more with each millimetre from the stroke's slice
SMALLEST_CHANGE_MM2 = 30
CERTAIN = 20.0  # log-odds


def disagreeing(scribbles: Labels, mask: Mask) -> Mask:
    return (scribbles > 0) & ((scribbles == PLACENTA) != mask)


def correct(sweep: Sweep, strokes: Mask, slices: range, progress: Progress) -> None:
    """Make the labels follow the scribbles at `strokes`."""
    counts = (strokes & disagreeing(sweep.scribbles, sweep.mask)).sum(axis=(1, 2))
    wrong_slices = [int(index) for index in np.argsort(-counts, kind="stable") if counts[index] and index in slices]
    old = sweep.mask.copy()
    for done, index in enumerate(wrong_slices):
        progress(done / len(wrong_slices), "Following the strokes")
        # A change carried from another slice may have put this one right already.
        wrong = strokes[index] & disagreeing(sweep.scribbles[index], sweep.mask[index])
        if wrong.sum() * sweep.pixel_mm**2 >= SMALLEST_CHANGE_MM2 / 3:
            before = sweep.mask[index].copy()
            if (samples := _mend(sweep, index, wrong)) and sweep.mask[index].any():
                forest = sweep.forest(samples)
                for direction in (-1, 1):
                    _carry(sweep, Front(sweep, index, direction, forest), before, slices)
    if (removed := old & ~sweep.mask).any():
        _drop_cut_off(sweep, touching(old, removed))


def _mend(sweep: Sweep, index: int, wrong: Mask) -> Samples | None:
    """Label the slice afresh from the strokes and the old outline's core, and take the changes that meet the strokes.

    Returns the samples that describe the slice, unless no placenta is left on it.
    """
    old, scribbles, spacing = sweep.mask[index].copy(), sweep.scribbles[index], sweep.spacing[1:]
    to_add, to_remove = distance_to(wrong & ~old, spacing), distance_to(wrong & old, spacing)
    depth = distance_to(~old, spacing)
    trusted = (to_remove > CLEARED_MM) | (depth > depth[wrong].max() + DEEPER_MM)
    core = skeleton(old, spacing) & trusted & (depth > depth.max() / 2) & (scribbles != BACKGROUND_SCRIBBLE)
    seeds = (scribbles == PLACENTA) | (old & (distance_to(core, spacing) < 2))
    alone = sweep.single_slice(index, np.where(scribbles > 0, scribbles, seeds).astype(np.uint8))
    alone.hint[0] = PUSH_ODDS * (np.exp(-to_add / PUSH_MM) * ~old - np.exp(-to_remove / PUSH_MM) * (old & ~trusted))
    samples = label_start(alone, 0) if seeds.any() else None
    changed = touching(alone.mask[0] != old, wrong) & np.where(old, to_remove < 2 * CLEARED_MM, True)
    changed |= old & ~touching(old ^ changed, seeds) & touching(old, wrong)
    sweep.store(index, (), old ^ changed, alone.odds[0], changed)
    return samples


def _carry(sweep: Sweep, front: Front, before: Mask, slices: range) -> None:
    """Offer each slice the change made to the last one, until none is taken up."""
    start = front.last
    while front.next in slices:
        index, last = front.next, sweep.mask[front.last]
        if not last.any() or (last != before).sum() * sweep.pixel_mm**2 < SMALLEST_CHANGE_MM2:
            return
        forecast = front.forecast(also=before)
        box, patch = forecast.box, forecast.patch
        added, removed = (last & ~before)[box], (before & ~last)[box]
        before = sweep.mask[index].copy()
        old = before[box]
        zone = (
            np.where(old, distance_to(removed, patch.spacing), distance_to(added, patch.spacing)) < front.reach_mm / 2
        )
        keep = np.where(old, 1.0, -1.0)
        travelled_mm = sweep.spacing[0] * abs(index - start)
        odds = np.where(zone, forecast.odds + keep * KEEP_ODDS_PER_MM * travelled_mm, keep * CERTAIN)
        changed = touching(zone & (patch.label(odds, zone, sweep.scribbles[index][box]) != old), added | removed)
        sweep.store(index, box, old ^ changed, odds, changed)
        if not sweep.mask[index][box].any():
            return
        front.advance(forecast)


def _drop_cut_off(sweep: Sweep, trimmed: Mask) -> None:
    """Of the pieces that lost something, remove what now hangs on neither the main mass nor a placenta stroke."""
    cut_off = trimmed & sweep.mask & ~touching(sweep.mask, largest_part(sweep.mask) | (sweep.scribbles == PLACENTA))
    sweep.mask[cut_off], sweep.probability[cut_off] = False, 0
