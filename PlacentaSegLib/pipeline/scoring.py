"""How a model does on labelled scans, when it is run as `auto` runs it."""

from collections.abc import Iterable

import numpy as np

from ..errors import RefusalError
from ..measure.metrics import dice
from ..segmentation import CAVITY, PLACENTA, UNLABELLED
from ..volume import Volume
from .options import Options
from .session import segment


def score(cases: Iterable[tuple[Volume, Volume]], options: Options) -> dict[str, float]:
    """The mean Dice over pairs of an image and its labels. A refusal scores as an empty result."""
    scores, refused = [], 0
    for image, labels in cases:
        try:
            found = segment(image, options=options).merged.labels.array
        except RefusalError:
            found, refused = np.zeros_like(labels.array), refused + 1
        known = labels.array != UNLABELLED
        found, truth = found[known], np.minimum(labels.array[known], CAVITY)
        scores.append([dice(found == value, truth == value) for value in (PLACENTA, CAVITY)])
    placenta, cavity = np.mean(scores, axis=0).tolist()
    return {"placenta": placenta, "cavity": cavity, "refused": refused}
