"""Context classifiers (auto-context), which weigh the forest's probability against shape and context.

Each is a perceptron of about 1,500 weights. It sees no image, only named context features that are relative to the
user's own placenta, and gives each pixel's log-odds. `slicseg.fitting` fits them on simulated pregnancies.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ...volume import Floats, Mask
from ..sweep import RULED_OUT

WEIGHTS = Path(__file__).with_name("classifiers.npz")
NAMES = ("start", "step", "second_pass")

Place = tuple[int | slice, ...]
Features = Mapping[str, Floats | float]
Classifier = Callable[[Place, Mask, Features], Floats]
"""From a part of the stack, the zone to classify in that part, and features, to log-odds on that part."""


@dataclass(frozen=True)
class Classifiers:
    start: Classifier
    step: Classifier
    second_pass: Classifier


@dataclass(frozen=True, eq=False)
class Perceptron:
    layers: list[Floats]
    """Each has the biases as its last row."""
    names: tuple[str, ...]
    """The features that it was fitted on, in the order of its inputs."""

    def __call__(self, place: Place, zone: Mask, features: Features) -> Floats:
        values = feature_table(zone, features, self.names)
        for layer in self.layers[:-1]:
            values = np.maximum(values @ layer[:-1] + layer[-1], 0)
        odds = np.full(zone.shape, RULED_OUT, np.float32)
        odds[zone] = (values @ self.layers[-1][:-1] + self.layers[-1][-1]).ravel()
        return odds


def feature_table(zone: Mask, features: Features, names: Sequence[str]) -> Floats:
    """An array of shape (pixel, feature)."""
    if changed := sorted(set(features) ^ set(names)):
        raise ValueError(f"The context features {changed} differ from those that were fitted. Fit them again.")
    pixels = np.flatnonzero(zone)
    table = np.empty((len(features), len(pixels)), np.float32)
    for row, feature in zip(table, (features[name] for name in names), strict=True):
        row[:] = np.take(feature, pixels) if np.ndim(feature) else feature
    return table.T


@cache
def shipped_classifiers() -> Classifiers:
    with np.load(WEIGHTS) as file:

        def stored(name: str) -> Perceptron:
            layers = [file[key] for key in sorted(file) if key.startswith(f"{name}.layer")]
            return Perceptron(layers, tuple(file[f"{name}.features"].tolist()))

        return Classifiers(*map(stored, NAMES))


def save_classifiers(classifiers: Mapping[str, Perceptron], path: Path) -> None:
    arrays = {f"{name}.features": np.array(classifiers[name].names) for name in NAMES}
    for name in NAMES:
        arrays |= {f"{name}.layer{number}": layer for number, layer in enumerate(classifiers[name].layers)}
    np.savez(path, **arrays)  # type: ignore[arg-type]
