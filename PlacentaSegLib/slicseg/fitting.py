"""Fits the judges on simulated pregnancies: `python -m PlacentaSegLib.slicseg.fitting`.

A judge's mistakes change what it is shown on the next slice, so the fit goes in rounds. Each segments with the judges
so far, and adds what they were shown, with the true labels, to the data (DAgger: Ross et al. 2011).
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from tqdm import tqdm

from ..progress import silent
from ..volume import Floats, Mask
from .exercises import Case, simulated_case
from .judge import NAMES, RULED_OUT, WEIGHTS, Cues, Judge, Judges, Perceptron, Place, cue_table
from .parameters import Parameters
from .propagation import propagate
from .start import label_start
from .sweep import Sweep

SEEDS = range(400, 1060)
# The judges that each round fits, and its number of runs.
ROUNDS = (
    (("start",), 60),
    (("start",), 660),
    (("step",), 25),
    (("step",), 100),
    (("start", "step"), 260),
    (("start", "step", "hindsight"), 660),
    (("hindsight",), 660),
)
ROWS_PER_CALL = {"start": 400, "step": 130, "hindsight": 2000}
HIDDEN = (32, 16)
EPOCHS = 10
JITTER = 0.15  # on cues that are one number for a whole slice, which would otherwise name the case


@dataclass
class Recorder:
    """A judge that notes what another is shown. With no other, it follows the forest, helped by the truth."""

    truth: Mask
    judge: Judge | None
    rows_per_call: int
    rng: np.random.Generator
    wanted: Callable[[Place], bool] = lambda place: True
    rows: list[Floats] = field(default_factory=list)

    def __call__(self, place: Place, zone: Mask, cues: Cues) -> Floats:
        truth = self.truth[place]
        if self.wanted(place):
            # As many rows from a small placenta as from a large one, or leaks would outweigh losses.
            chosen = zone & (self.rng.random(zone.shape) * zone.sum() < self.rows_per_call)
            table = cue_table(chosen, cues)
            table += self.rng.normal(0, JITTER, table.shape) * [np.ndim(cue) == 0 for cue in cues.values()]
            self.rows.append(np.column_stack([table, truth[chosen]]))
        if self.judge is None:
            return np.where(zone, 6 * (cues.get("forest", 0.5) + 0.4 * truth - 0.7), RULED_OUT)
        return self.judge(place, zone, cues)


def shown(case: Case, judges: Mapping[str, Judge], whole: bool, rng: np.random.Generator) -> dict[str, list[Floats]]:
    """The rows of cues, each with its true label last, that each judge meets in one run on a case."""
    case = case.varied(rng)
    start, scribbles = case.scribbled(rng)
    recorders = {name: Recorder(case.truth, judges.get(name), ROWS_PER_CALL[name], rng) for name in NAMES}
    sweep = Sweep(case.image, case.spacing, scribbles, Parameters(seed=int(rng.integers(2**30))), Judges(**recorders))

    def on_track(place: Place) -> bool:
        """Slices after a leak would teach the step's judge to doubt every pixel. Leaks are left to hindsight."""
        last = place[0] - np.sign(np.arange(len(scribbles))[place[0]] - start)
        return bool(case.truth[last][sweep.mask[last]].mean() > 0.3)

    recorders["step"].wanted = on_track
    if whole:
        propagate(sweep, start, range(len(scribbles)), silent)
    else:
        label_start(sweep, start)
    return {name: recorder.rows for name, recorder in recorders.items()}


def fitted(rows: Floats) -> Perceptron:
    cues, labels = rows[:, :-1], rows[:, -1] > 0.5
    mean, scale = cues.mean(axis=0), cues.std(axis=0) + 1e-6
    standard = (cues - mean) / scale
    model = MLPClassifier(HIDDEN, learning_rate_init=3e-3, random_state=0, warm_start=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # Large batches at the end settle the weights. The penalty is divided by the batch size.
        for epochs, batch in ((EPOCHS, 512), (3, 8192)):
            size = min(batch, len(rows))
            model.set_params(max_iter=epochs, batch_size=size, alpha=size * 1e-4).fit(standard, labels)
    layers = [np.vstack(pair) for pair in zip(model.coefs_, model.intercepts_, strict=True)]
    layers[0][:-1] /= scale[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return Perceptron(layers)


def fit_judges(cases: Sequence[Case], rounds: Sequence[tuple[Sequence[str], int]], path: Path) -> None:
    rng = np.random.default_rng(0)
    judges: dict[str, Perceptron] = {}
    rows: dict[str, list[Floats]] = {name: [] for name in NAMES}
    for names, runs in rounds:
        for number in tqdm(rng.permutation(max(runs, len(cases)))[:runs], ", ".join(names), disable=None):
            seen = shown(cases[number % len(cases)], judges, set(names) != {"start"}, rng)
            for name in names:
                rows[name] += seen[name]
        for name in names:
            helped = name not in judges and name != "hindsight"
            judges[name] = fitted(np.vstack(rows[name]))
            if helped:  # the truth leaked into these rows
                rows[name].clear()
    layers = {f"{name}{number}": layer for name in NAMES for number, layer in enumerate(judges[name].layers)}
    np.savez(path, allow_pickle=False, **layers)


if __name__ == "__main__":
    fit_judges([simulated_case(seed) for seed in tqdm(SEEDS, "simulating", disable=None)], ROUNDS, WEIGHTS)
