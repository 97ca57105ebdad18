"""A task that a tiny network learns in seconds."""

from pathlib import Path

import numpy as np

from PlacentaSegLib.volume import Volume

RELEASED = Path(__file__).parents[1] / "released"


def two_boxes(seed):
    labels = np.zeros((32, 32, 7), np.uint8)
    labels[4:14, 6 + seed : 22, 1:6], labels[14:26, 6:26, 1:6] = 1, 2
    image = labels * 100 + np.random.default_rng(seed).normal(0, 5, labels.shape)
    return Volume(image.astype(np.float32), np.diag([1.75, 1.75, 5, 1])), labels
