"""The scribbled slice."""

import numpy as np
from scipy import special

from ...regions import core, distance_to, signed_distance, touching
from ...segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from ...volume import Floats, Labels, bounding_box
from ..forest import Samples
from ..patch import Patch, Variation
from ..sweep import REACH_MM, RULED_OUT, Box, Sweep
from .classifier import Classifier
from .features import appearance_features, probability_features
from .geodesic import PixelGraph

ROUNDS = 3
GROWTH_MM = 30  # from one round to the next
TREE_SHARE = 0.67  # of the forest that goes on to other slices
DOT_MM2 = 150
SAMPLES = 240  # of each class
SURELY_INSIDE, SURELY_OUTSIDE = 15, 45  # geodesic distances from the stroke that give the first round's samples


def label_start(sweep: Sweep, classifier: Classifier, index: int) -> Samples:
    """Label a slice from its scribbles, and return the samples that describe it."""
    scribbles = sweep.scribbles[index]
    samples = _label(sweep, classifier, index, scribbles)
    if (scribbles == PLACENTA).sum() * sweep.pixel_mm**2 < DOT_MM2:
        # A dot, such as a stroke on another plane leaves, shows too little: go on from the core of what it found.
        samples = _label(
            sweep, classifier, index, np.where(scribbles > 0, scribbles, core(sweep.mask[index], sweep.spacing[1:]))
        )
    return samples


def _label(sweep: Sweep, classifier: Classifier, index: int, scribbles: Labels) -> Samples:
    box = sweep.box(scribbles == PLACENTA, REACH_MM)
    scribbles, rng = scribbles[box], sweep.rng(index)
    seeds, against = scribbles == PLACENTA, scribbles == BACKGROUND_SCRIBBLE
    patch = sweep.corrected_patch(index, box, seeds)
    distance = distance_to(seeds, patch.spacing)
    zone = distance < REACH_MM - 3
    graph, cost = PixelGraph(zone | against, patch.spacing), geodesic_metric(patch, patch.variation(seeds))
    near, far = graph.geodesic_distance(cost, seeds), graph.geodesic_distance(cost, against)
    fixed = {
        "distance": np.log1p(distance / 5),
        "distance to background": np.log1p(np.minimum(distance_to(against, patch.spacing), 60) / 5),
        "geodesic": np.log1p(near / 10),
        "geodesic to background": np.log1p(np.minimum(far, 300) / 10),
        "stroke size": np.log(seeds.sum() * patch.spacing.prod() / 300),
    }
    mask = (near < np.minimum(far, SURELY_INSIDE)) | seeds
    samples = patch.samples(mask, against | (near > SURELY_OUTSIDE), rng, SAMPLES) + patch.samples(
        seeds, against, rng, SAMPLES // 4
    )
    probability, odds = mask.astype(np.float32), np.full(mask.shape, RULED_OUT, np.float32)
    outline, part = signed_distance(mask, patch.spacing), tuple(slice(0, size) for size in mask.shape)
    for number in range(ROUNDS):
        place, open_ = _inside(box, part), (zone & (outline < GROWTH_MM) if number else zone)[part]
        if number:
            graph = PixelGraph(open_, patch.spacing)
        (evidence,) = patch.evidence([sweep.forest(samples, TREE_SHARE)], open_)
        features = {
            **{name: feature[part] if np.ndim(feature) else feature for name, feature in fixed.items()},
            **appearance_features(patch, patch.variation(mask[part])),
            **probability_features(patch, "forest", evidence),
            **probability_features(patch, "last round", probability[part]),
            "outline": np.arcsinh(outline[part] / 4),
            "geodesic through doubt": np.log1p(
                graph.geodesic_distance(1.02 - patch.blurred(evidence, 1.2), seeds[part])
            ),
            "round": number / 2,
        }
        odds[part] = classifier((index, *place), open_, features) + sweep.prior[index][place]
        mask[part] = touching(patch.label(odds[part], scribbles[part]), seeds[part])
        probability, outline = special.expit(odds), signed_distance(mask, patch.spacing)
        part = bounding_box((outline < GROWTH_MM) | against)
        patch = sweep.corrected_patch(index, _inside(box, part), mask[part])
        samples = patch.samples(seeds[part], against[part], rng, SAMPLES // 4) + patch.region_samples(
            mask[part], rng, SAMPLES
        )
    sweep.store(index, box, mask, odds)
    return samples


def _inside(box: Box, part: Box) -> Box:
    """A part of a box, as a box of the whole."""
    return tuple(slice(side.start + own.start, side.start + own.stop) for side, own in zip(box, part, strict=True))


def geodesic_metric(patch: Patch, variation: Variation) -> Floats:
    """The cost of a millimetre at each pixel: under 1 in tissue like the stroke's, and far more across an edge."""
    level, slope = patch.unlikeness(variation)
    return 0.2 + np.minimum(slope**2 / 5, 30) + np.minimum(level**2 / 9, 30)
