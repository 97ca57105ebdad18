"""The context features that the start slice and later slices share. All are of about unit size."""

import numpy as np
from scipy import ndimage

from ...volume import Floats
from ..patch import Patch, Variation
from .classifier import Features


def appearance_features(patch: Patch, variation: Variation) -> Features:
    level, slope = patch.unlikeness(variation)
    signed, rough = np.arcsinh(level), np.log1p(slope)
    unlike = np.minimum(np.abs(level), 5)
    size = 2 * round(3 / patch.pixel_mm) + 1
    return {
        "level": signed,
        "level around": patch.blurred(signed, 4),
        "unlike nearby": patch.blurred(unlike, 2),
        "unlike around": patch.blurred(unlike, 6),
        "line": np.arcsinh((patch.grey - patch.blurred(patch.grey, 2.5)) / variation.spread),
        "rough": rough,
        "rough around": (rough_around := patch.blurred(rough, 2.5)),
        "smoothest nearby": ndimage.minimum_filter(rough_around, size),
        "spread": np.log(variation.spread / 10),
        "noise": np.log(variation.slope / variation.spread * 5),
    }


def probability_features(patch: Patch, name: str, probability: Floats) -> Features:
    return {
        name: probability,
        f"{name} nearby": patch.blurred(probability, 2.5),
        f"{name} around": patch.blurred(probability, 7),
    }
