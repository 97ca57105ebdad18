"""How well a network labels the examples that were held out."""

from collections.abc import Sequence

import numpy as np

from ...resampling import Resampling
from ...segmentation import CAVITY, PLACENTA, UNLABELLED
from ..cleaning import labels_from, without_strays
from ..config import ModelConfig
from ..inference import Engine, predict
from .source import Example


def validate(engine: Engine, config: ModelConfig, examples: Sequence[Example]) -> dict[str, float]:
    """The Dice of the placenta and of the rest of the cavity, pooled over the examples."""
    counts = np.zeros((2, 2))
    for example in examples:
        shape, pixel_mm = np.array(example.labels.shape), config.preprocessing.pixel_mm
        size = np.maximum(np.rint(shape[1:] * example.spacing[1:] / pixel_mm), 1).astype(int) if pixel_mm else shape[1:]
        image = Resampling(example.image.shape[1:], size.tolist())(example.image)
        truth = Resampling(shape[1:].tolist(), size.tolist()).nearest(example.labels)
        found, spacing = np.zeros_like(truth), example.spacing * shape / image.shape
        if passes := predict(engine, config, image, spacing):
            mean = passes.probabilities.mean(axis=0)
            placenta, cavity = mean[PLACENTA], mean[CAVITY:].sum(axis=0)
            if config.plausibility.one_piece:
                placenta, cavity = without_strays(placenta, cavity, np.ones(len(cavity), bool), spacing)
            found[passes.box] = labels_from(placenta, cavity, [])
        labelled = truth != UNLABELLED
        found, truth = found[labelled], np.minimum(truth[labelled], CAVITY)
        for row, value in zip(counts, (PLACENTA, CAVITY), strict=True):
            row += 2 * ((found == value) & (truth == value)).sum(), (found == value).sum() + (truth == value).sum()
    return dict(zip(("placenta", "cavity"), (counts[:, 0] / np.maximum(counts[:, 1], 1)).tolist(), strict=True))
