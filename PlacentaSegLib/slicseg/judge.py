"""Weighs the forest's evidence against shape and context.

A judge is a perceptron of about 1,500 weights. It sees no image, only named cues that are relative to the
user's own placenta, and gives each pixel's log-odds. `fitting.py` fits the judges on simulated pregnancies.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..volume import Floats, Mask

WEIGHTS = Path(__file__).with_name("judges.npz")
NAMES = ("start", "step", "hindsight")
RULED_OUT = -9.0  # log-odds

Place = tuple[int | slice, ...]
Cues = Mapping[str, Floats | float]
Judge = Callable[[Place, Mask, Cues], Floats]
"""From a part of the stack, the zone to judge in that part, and cues, to log-odds on that part."""


@dataclass(frozen=True)
class Judges:
    start: Judge
    step: Judge
    hindsight: Judge


@dataclass(frozen=True, eq=False)
class Perceptron:
    layers: list[Floats]
    """Each has the biases as its last row."""

    def __call__(self, place: Place, zone: Mask, cues: Cues) -> Floats:
        values = cue_table(zone, cues)
        for layer in self.layers[:-1]:
            values = np.maximum(values @ layer[:-1] + layer[-1], 0)
        odds = np.full(zone.shape, RULED_OUT, np.float32)
        odds[zone] = (values @ self.layers[-1][:-1] + self.layers[-1][-1]).ravel()
        return odds


def cue_table(zone: Mask, cues: Cues) -> Floats:
    """An array of shape (pixel, cue)."""
    pixels = np.flatnonzero(zone)
    table = np.empty((len(cues), len(pixels)), np.float32)
    for row, cue in zip(table, cues.values(), strict=True):
        row[:] = np.take(cue, pixels) if np.ndim(cue) else cue
    return table.T


@cache
def shipped_judges() -> Judges:
    with np.load(WEIGHTS) as file:
        layers = {name: [file[key] for key in sorted(file) if key.startswith(name)] for name in NAMES}
    return Judges(**{name: Perceptron(layers[name]) for name in NAMES})
