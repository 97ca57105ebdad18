"""A second pass, with the whole stack in view.

From one slice to the next, a leak into the liver looks much like a placenta that moves. In 3D it shows as a lump on
a neck, reached through doubtful slices and far from the rest.
"""

import numpy as np
from scipy import ndimage, special

from ...regions import box_within, distance_to, touching
from ...volume import Floats, Mask
from ..sweep import Box, Sweep
from .classifier import Classifier, Features

MARGIN_MM = 9
LEAN = 0.1  # log-odds; it takes out the bias of the volumes on simulated pregnancies
UNREACHED = 1.0  # the log-odds of prior that it takes to overrule the classifier
STRIDE = 2  # the classifier sees every second pixel, and its output is interpolated


def second_pass(sweep: Sweep, classifier: Classifier, start: int, slices: range) -> None:
    box = box_within(sweep.mask | (sweep.prior > 0), MARGIN_MM / sweep.spacing, slices)
    coarse = (box[0], *(slice(side.start, side.stop, STRIDE) for side in box[1:]))
    spacing = sweep.spacing * [1, STRIDE, STRIDE]
    zone = ndimage.maximum_filter(_coarse_mask(sweep, coarse), 2 * np.ceil(MARGIN_MM / spacing).astype(int) + 1)
    odds = classifier(coarse, zone, _features(sweep, coarse, spacing, start - box[0].start))
    # The output is a change to the first pass's log-odds, which keep the outline's fine detail.
    first = np.clip(sweep.odds[box], -4, 4)
    change = (np.clip(odds + LEAN, -6, 6) - first[:, ::STRIDE, ::STRIDE]).repeat(STRIDE, 1).repeat(STRIDE, 2)
    change = ndimage.uniform_filter(change, STRIDE, origin=-1, axes=(1, 2))
    odds, prior = first + change[:, : first.shape[1], : first.shape[2]], sweep.prior[box]
    # A prior can bring in what the propagation never reached, such as a second lobe.
    probability = special.expit(np.where(prior > 0, np.maximum(odds, -UNREACHED), odds) + prior)
    probability[start - box[0].start] = sweep.probability[start][box[1:]]
    seeds = np.zeros(probability.shape, bool)
    seeds[start - box[0].start] = True
    mask = touching(probability > 0.5, seeds | (prior > UNREACHED))
    sweep.mask[box] = mask
    sweep.probability[box] = np.where((probability > 0.5) & ~mask, 0, probability)


def _coarse_mask(sweep: Sweep, box: Box) -> Mask:
    """Every second pixel of the mask, widened first so that even a region of one pixel shows."""
    whole = sweep.mask[tuple(slice(side.start, side.stop) for side in box)]
    return ndimage.maximum_filter(whole, STRIDE, origin=-1, axes=(1, 2))[:, ::STRIDE, ::STRIDE]


def _features(sweep: Sweep, box: Box, spacing: Floats, start: int) -> Features:
    def blurred(values: Floats, sigma_mm: float) -> Floats:
        return ndimage.gaussian_filter(values, sigma_mm / spacing, truncate=2.0, mode="nearest")

    mask, odds = _coarse_mask(sweep, box), np.clip(sweep.odds[box], -4, 4)
    probability, likeness, level = sweep.probability[box], sweep.likeness[box], sweep.level[box]
    nearby, around = blurred(probability, 4), blurred(probability, 10)
    image, travelled_mm = sweep.image[box], np.abs(np.arange(len(mask)) - start) * spacing[0]
    areas = mask.sum(axis=(1, 2))
    alike = blurred(likeness, 4)
    support = _weakest_link(blurred(probability * likeness, 5), start)
    weights = support[mask] ** 2 + 1e-6
    places = np.indices(mask.shape, np.float32) * spacing[:, None, None, None].astype(np.float32)
    centre = np.average(places[:, mask], axis=1, weights=weights)
    scatter = np.cov(places[:, mask], aweights=weights, ddof=0) + 9 * np.eye(3)
    whitened = np.tensordot(np.linalg.inv(np.linalg.cholesky(scatter)), places - centre[:, None, None, None], 1)

    def by_slice(values: Floats) -> Floats:
        return np.broadcast_to(values[:, None, None], mask.shape)

    def worst_on_the_way(values: Floats) -> Floats:
        return by_slice(_weakest_link(values[:, None, None], start).ravel())

    slice_probability, slice_likeness = (
        (values * mask).sum(axis=(1, 2)) / np.maximum(areas, 1) for values in (probability, likeness)
    )
    return {
        "odds": odds / 2,
        "probability": probability,
        "probability nearby": nearby,
        "probability around": around,
        "probability in the slice": ndimage.gaussian_filter(probability, 7 / spacing[1:], truncate=2.0, axes=(1, 2)),
        "probability across slices": ndimage.correlate1d(probability, [0.5, 0, 0.5], 0, mode="nearest"),
        "likeness": likeness,
        "likeness nearby": alike,
        "likeness around": blurred(likeness * probability, 10) / (around + 0.05),
        "level": level,
        "level around": blurred(level * probability, 8) / (around + 0.05),
        "unlike nearby": blurred(np.abs(level), 3),
        "roughness": blurred(sweep.roughness[box], 3),
        "roughness around": blurred(sweep.roughness[box] * probability, 8) / (around + 0.05),
        "brightness": np.log((blurred(image, 2) + 4) / (np.median(image[start][mask[start]]) + 4)) * 3,
        "support": support,
        "straight support": _weakest_link(nearby, start, 3),
        "spread from the start": np.minimum(distance_to(mask[start], spacing[1:]) / by_slice(travelled_mm + 15), 3),
        "thickest way": _weakest_link(around, start),
        "out of the mass": np.minimum(np.linalg.norm(whitened, axis=0), 8) / 2,
        "area": by_slice(areas / areas.max()),
        "narrowest on the way": worst_on_the_way(areas / max(areas[start], 1)),
        "slice probability": by_slice(slice_probability),
        "least probability on the way": worst_on_the_way(slice_probability),
        "slice likeness": by_slice(slice_likeness - slice_likeness[start]),
        "least likeness on the way": worst_on_the_way(slice_likeness - slice_likeness[start]),
        "travelled": by_slice(np.minimum(travelled_mm / 60, 3)),
        "gap": np.log(spacing[0] / 4),
    }


def _weakest_link(values: Floats, start: int, window: int = 7) -> Floats:
    """For each voxel, the lowest value on the best path from the start slice, stepping within a window of pixels."""
    result = values.copy()
    for index in [*range(start + 1, len(values)), *range(start - 1, -1, -1)]:
        reached = ndimage.maximum_filter(result[index - np.sign(index - start)], window)
        np.minimum(result[index], reached, out=result[index])
    return result
