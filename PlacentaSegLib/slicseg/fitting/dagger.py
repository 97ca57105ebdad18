"""Fits the classifiers on simulated pregnancies.

A classifier's mistakes change what it is shown on the next slice, so the fit goes in rounds. Each segments
with the classifiers so far, and adds what they were shown, with the true labels, to the data
(DAgger: Ross et al. 2011).
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from tqdm import tqdm

from ...progress import silent
from ...volume import Floats, Mask
from ..autocontext.classifier import (
    NAMES,
    Classifier,
    Classifiers,
    Features,
    Perceptron,
    Place,
    feature_table,
    save_classifiers,
)
from ..autocontext.strategy import AutoContextStrategy
from ..parameters import Parameters
from ..propagation import propagate
from ..sweep import RULED_OUT, Sweep
from .cases import Case

SEEDS = range(400, 1060)
# The classifiers that each round fits, and its number of runs.
ROUNDS = (
    (("start",), 60),
    (("start",), 660),
    (("step",), 25),
    (("step",), 100),
    (("start", "step"), 260),
    (("start", "step", "second_pass"), 660),
    (("second_pass",), 660),
)
ROWS_PER_CALL = {"start": 400, "step": 130, "second_pass": 2000}
HIDDEN = (32, 16)
EPOCHS = 10
JITTER = 0.15  # on features that are one number for a whole slice, which would otherwise name the case


@dataclass
class Recorder:
    """A classifier that notes what another is shown. With no other, it follows the forest, helped by the truth."""

    truth: Mask
    classifier: Classifier | None
    rows_per_call: int
    rng: np.random.Generator
    wanted: Callable[[Place], bool] = lambda place: True
    rows: list[Floats] = field(default_factory=list)
    names: tuple[str, ...] = ()

    def __call__(self, place: Place, zone: Mask, features: Features) -> Floats:
        truth = self.truth[place]
        if self.wanted(place):
            # As many rows from a small placenta as from a large one, or leaks would outweigh losses.
            chosen = zone & (self.rng.random(zone.shape) * zone.sum() < self.rows_per_call)
            self.names = tuple(features)
            table = feature_table(chosen, features, self.names)
            table += self.rng.normal(0, JITTER, table.shape) * [np.ndim(feature) == 0 for feature in features.values()]
            self.rows.append(np.column_stack([table, truth[chosen]]))
        if self.classifier is None:
            return np.where(zone, 6 * (features.get("forest", 0.5) + 0.4 * truth - 0.7), RULED_OUT)
        return self.classifier(place, zone, features)


def shown(
    case: Case, classifiers: Mapping[str, Classifier], whole: bool, rng: np.random.Generator
) -> dict[str, Recorder]:
    """The features, with the true label last, that each classifier meets in one run on a case."""
    case = case.varied(rng)
    start, scribbles = case.scribbled(rng)
    recorders = {name: Recorder(case.truth, classifiers.get(name), ROWS_PER_CALL[name], rng) for name in NAMES}
    sweep = Sweep(
        case.image,
        case.spacing,
        scribbles,
        Parameters(seed=int(rng.integers(2**30))),
        AutoContextStrategy(Classifiers(**recorders)),
    )

    def on_track(place: Place) -> bool:
        """Slices after a leak would teach the step to doubt every pixel. Leaks are left to the second pass."""
        last = place[0] - np.sign(np.arange(len(scribbles))[place[0]] - start)
        return bool(case.truth[last][sweep.mask[last]].mean() > 0.3)

    recorders["step"].wanted = on_track
    if whole:
        propagate(sweep, start, range(len(scribbles)), silent)
    else:
        sweep.strategy.label_start(sweep, start)
    return recorders


def fitted(rows: Floats, names: tuple[str, ...]) -> Perceptron:
    features, labels = rows[:, :-1], rows[:, -1] > 0.5
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-6
    standard = (features - mean) / scale
    model = MLPClassifier(HIDDEN, learning_rate_init=3e-3, random_state=0, warm_start=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # Large batches at the end settle the weights. The penalty is divided by the batch size.
        for epochs, batch in ((EPOCHS, 512), (3, 8192)):
            size = min(batch, len(rows))
            model.set_params(max_iter=epochs, batch_size=size, alpha=size * 1e-4).fit(standard, labels)
    layers = [np.vstack(pair) for pair in zip(model.coefs_, model.intercepts_, strict=True)]
    layers[0][:-1] /= scale[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return Perceptron(layers, names)


def fit_classifiers(cases: Sequence[Case], rounds: Sequence[tuple[Sequence[str], int]], path: Path) -> None:
    rng = np.random.default_rng(0)
    classifiers: dict[str, Perceptron] = {}
    rows: dict[str, list[Floats]] = {name: [] for name in NAMES}
    features: dict[str, tuple[str, ...]] = {}
    for names, runs in rounds:
        for number in tqdm(rng.permutation(max(runs, len(cases)))[:runs], ", ".join(names), disable=None):
            seen = shown(cases[number % len(cases)], classifiers, set(names) != {"start"}, rng)
            for name in names:
                rows[name] += seen[name].rows
                features[name] = seen[name].names or features.get(name, ())
        for name in names:
            helped = name not in classifiers and name != "second_pass"
            classifiers[name] = fitted(np.vstack(rows[name]), features[name])
            if helped:  # the truth leaked into these rows
                rows[name].clear()
    save_classifiers(classifiers, path)
