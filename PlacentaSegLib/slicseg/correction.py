"""Strokes that disagree with the labels: each changes its slice nearby, and the change carries to the neighbours."""

import numpy as np

from ..progress import Progress
from ..regions import core, distance_to, largest_part, touching
from ..segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from ..volume import Labels, Mask, bounding_box
from .forest import Samples
from .patch import SAMPLES_PER_CLASS
from .propagation import Front
from .sweep import Sweep

CLEARED_MM = 20  # around a background stroke, the old outline counts for nothing
DEEPER_MM = 5  # unless it is this much thicker there than at the stroke
PUSH_MM = 8.0  # how far a stroke pushes its surroundings to its own label
ADDING_ODDS, REMOVING_ODDS = 2.5, 5.0  # and how strongly
FADE_MM = 7  # each such distance from a placenta stroke costs an addition one unit of log-odds
SMALLEST_STROKE_MM2 = 10  # a smaller disagreement changes only the voxels drawn on

SMALLEST_CHANGE_MM2 = 30
GROWTH = 1.5  # a carried change that outgrows the stroke's own by this factor is another matter
SPREAD = 0.5  # mm in the plane for each mm across slices
LOOKS_ODDS = 2.0
KEEP_ODDS_PER_MM = 0.12  # an old outline counts for more with each millimetre of it that was overruled
EMPTY_ODDS_PER_MM, EMPTY_ODDS = 0.06, 1.5  # so does an empty slice, up to a limit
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
        if wrong.sum() * sweep.pixel_mm**2 >= SMALLEST_STROKE_MM2:
            before = sweep.mask[index].copy()
            _mend(sweep, index, wrong)
            if sweep.mask[index].any():
                forest = sweep.forest(_samples(sweep, index, before))
                for direction in (-1, 1):
                    _carry(sweep, sweep.strategy.front(sweep, index, direction, forest), before, slices)
    if (old & ~sweep.mask).any():
        _drop_cut_off(sweep, old)


def _mend(sweep: Sweep, index: int, wrong: Mask) -> None:
    """Label the slice afresh from the strokes and the old outline's core, and take the changes that meet a stroke."""
    old, scribbles, spacing = sweep.mask[index].copy(), sweep.scribbles[index], sweep.spacing[1:]
    to_add, to_remove = distance_to(wrong & ~old, spacing), distance_to(wrong & old, spacing)
    depth = distance_to(~old, spacing)
    trusted = (to_remove > CLEARED_MM) | (depth > depth[wrong].max() + DEEPER_MM)
    seeds = (scribbles == PLACENTA) | (core(old, spacing) & trusted & (scribbles != BACKGROUND_SCRIBBLE))
    alone = sweep.single_slice(index, np.where(scribbles > 0, scribbles, seeds).astype(np.uint8))
    for_it = ADDING_ODDS * np.exp(-to_add / PUSH_MM) - np.clip(to_add / FADE_MM - 1, 0, CERTAIN)
    alone.prior[0] = np.where(old, -REMOVING_ODDS * np.exp(-to_remove / PUSH_MM) * ~trusted, for_it)
    if seeds.any():
        sweep.strategy.label_start(alone, 0)
    changed = touching(alone.mask[0] != old, wrong) & np.where(old, to_remove < 2 * CLEARED_MM, True)
    changed |= old & ~touching(old ^ changed, seeds) & touching(old, wrong)
    sweep.store(index, (), old ^ changed, alone.odds[0], changed)


def _samples(sweep: Sweep, index: int, before: Mask) -> Samples:
    """What the mended slice teaches, with the slice that is surest: a mended one is often a poor example."""
    scribbled = (sweep.scribbles == PLACENTA).sum(axis=(1, 2))
    surest = int(((1 + scribbled) * sweep.mask.sum(axis=(1, 2))).argmax())
    samples = []
    for each, old in ((index, before), (surest, sweep.mask[surest])):
        box, rng = sweep.box(sweep.mask[each] | old, CLEARED_MM), sweep.rng(each)
        mask = sweep.mask[each][box]
        patch = sweep.corrected_patch(each, box, mask)
        samples.append(
            sweep.strategy.samples(patch, mask, rng)
            + patch.samples(mask & ~old[box], old[box] & ~mask, rng, SAMPLES_PER_CLASS)
        )
    return samples[0] + samples[1]


def _carry(sweep: Sweep, front: Front, before: Mask, slices: range) -> None:
    """Offer each slice the change made to the last one, until none is taken up."""
    start, disputed_mm = front.last, 0.0
    largest = GROWTH * np.count_nonzero(sweep.mask[start] != before)
    while front.next in slices:
        index, last = front.next, sweep.mask[front.last]
        if (last != before).sum() * sweep.pixel_mm**2 < SMALLEST_CHANGE_MM2:
            return
        forecast = front.forecast(also=before)
        box, patch = forecast.box, forecast.patch
        added, removed = (last & ~before)[box], (before & ~last)[box]
        before = sweep.mask[index].copy()
        old, odds = before[box], forecast.odds
        away = np.where(old, distance_to(removed, patch.spacing), distance_to(added, patch.spacing))
        zone, keep = away < front.reach_mm, np.where(old, 1.0, -1.0)
        if old.any():
            # Here the change contradicts an outline, so it needs the tissue's looks on its side, and may hardly spread.
            disputed_mm += sweep.spacing[0]
            likeness = patch.blurred(sweep.likeness[index][box], 2)
            odds = odds / 2 + LOOKS_ODDS * (2 * likeness - 1) + keep * KEEP_ODDS_PER_MM * disputed_mm
            zone = away < sweep.pixel_mm + SPREAD * sweep.spacing[0]
        else:
            odds = odds - min(EMPTY_ODDS_PER_MM * sweep.spacing[0] * abs(index - start), EMPTY_ODDS)
        odds = np.where(zone, odds, keep * CERTAIN)
        changed = touching(zone & (patch.label(odds, sweep.scribbles[index][box], zone) != old), added | removed)
        if old.any() and changed.sum() > largest:
            return
        sweep.store(index, box, old ^ changed, odds, changed)
        if not sweep.mask[index][box].any():
            return
        front.advance(forecast)


def _drop_cut_off(sweep: Sweep, old: Mask) -> None:
    """Of the pieces that lost something, remove what now hangs on neither the main mass nor a placenta stroke."""
    box = bounding_box(old | sweep.mask)
    old, mask = old[box], sweep.mask[box]
    held = touching(mask, largest_part(mask) | (sweep.scribbles[box] == PLACENTA))
    cut_off = touching(old, old & ~mask) & mask & ~held
    mask[cut_off], sweep.probability[box][cut_off] = False, 0
