"""A training run that keeps its best weights and can be resumed after a kill."""

import pickle
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...errors import InputError
from ...io.atomic import atomic_path
from ...progress import Progress, silent
from ...segmentation import CAVITY, PLACENTA, UNLABELLED
from ..config import ModelConfig, Recipe
from ..devices import choose_device, fast_precision
from ..inference import predict
from ..model_file import Model, save_model
from ..network import UNet
from .augmentation import augmented
from .curve import draw_curve
from .learner import Learner
from .source import Source

CHECKPOINT_VERSION = 1
_BATCHES_AHEAD = 6
Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


@dataclass(frozen=True)
class Outcome:
    best: dict[str, float]
    """The step whose weights were kept, with its validation Dice. Step 0 is the starting weights."""
    resumed_from: int
    curve: Path


def untrained(config: ModelConfig, seed: int = 0) -> Model:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return Model(UNet(config.architecture), config)


def train(
    start: Model, source: Source, recipe: Recipe, output: Path, *, device: str = "auto", progress: Progress = silent
) -> Outcome:
    """Train on from `start`. `output` is written at the end; until then the run lives in a checkpoint beside it."""
    checkpoint, curve = (output.with_name(output.name + ending) for ending in (".checkpoint", ".curve.png"))
    steps = recipe.steps or max((recipe.epochs or 1) * source.blocks_per_epoch // recipe.batch, 1)
    stage = {**source.description, "recipe": asdict(recipe)}
    identity = {"version": CHECKPOINT_VERSION, "start": start.checksum, **stage}
    chosen = choose_device(device)
    torch.manual_seed(recipe.seed)
    learner = Learner(start.network, recipe, chosen, from_scratch=not start.config.stages)
    run: dict[str, Any] = {"identity": identity, "step": 0, "history": [], "seconds": 0.0}
    if checkpoint.exists():
        run = _read_checkpoint(checkpoint, identity)
        learner.restore(run["learner"])
    elif start.config.stages:  # training can do harm, so the starting weights compete too
        progress(0, "Scoring the starting weights")
        _keep_if_best(run, {"step": 0, **_validate(learner.network, start.config, source)}, learner.network)

    resumed_from, losses, clock = run["step"], list[float](), time.perf_counter()
    for step, batch in _batches(source, recipe, len(start.config.stages), range(resumed_from, steps)):
        scores = ", Dice {placenta:.3f} and {cavity:.3f}".format(**run["history"][-1]) if run["history"] else ""
        progress((step - resumed_from) / (steps - resumed_from), f"Step {step} of {steps}{scores}")
        torch.manual_seed(recipe.seed * steps + step)
        losses.append(learner.step(*batch, done=step / steps))
        if (step + 1) % max(steps // recipe.validations, 1) and step + 1 < steps:
            continue
        if not np.isfinite(losses).all():
            raise InputError("Training diverged. Delete the checkpoint and start again with a lower learning rate.")
        point = {"step": step + 1, "loss": float(np.mean(losses)), **_validate(learner.network, start.config, source)}
        _keep_if_best(run, point, learner.network)
        run["history"].append(point)
        run.update(step=step + 1, learner=learner.state(), seconds=run["seconds"] + time.perf_counter() - clock)
        losses, clock = [], time.perf_counter()
        with atomic_path(checkpoint) as temporary, temporary.open("wb") as file:
            torch.save(run, file)
        draw_curve(run["history"], curve)

    learner.network.load_state_dict(run["best_weights"])
    stage |= {"best": run["best"], "device": chosen.type, "minutes": round(run["seconds"] / 60, 1)}
    config = replace(source.config, stages=(*start.config.stages, stage))
    save_model(learner.network, config, output)
    checkpoint.unlink()
    return Outcome(run["best"], resumed_from, curve)


def _batches(source: Source, recipe: Recipe, stage: int, steps: range) -> Iterator[tuple[int, Batch]]:
    """Each step's batch, made on another thread while the network learns from earlier ones."""

    def make(step: int) -> Batch:
        rng = np.random.default_rng([recipe.seed, stage, step])
        blocks = [augmented(source.block(rng, step * recipe.batch + i), recipe, rng) for i in range(recipe.batch)]
        images, targets, tissues = map(torch.stack, zip(*blocks, strict=True))
        return images, targets, tissues

    with ThreadPoolExecutor(1) as maker:
        coming = deque(maker.submit(make, step) for step in steps[:_BATCHES_AHEAD])
        for step in steps:
            if step + _BATCHES_AHEAD in steps:
                coming.append(maker.submit(make, step + _BATCHES_AHEAD))
            yield step, coming.popleft().result()


def _keep_if_best(run: dict[str, Any], point: dict[str, float], network: UNet) -> None:
    if "best" not in run or _merit(point) >= _merit(run["best"]):
        run["best"] = point
        run["best_weights"] = {name: value.cpu().clone() for name, value in network.state_dict().items()}


def _merit(point: dict[str, float]) -> float:
    return point["placenta"] + point["cavity"]


def _validate(network: UNet, config: ModelConfig, source: Source) -> dict[str, float]:
    """The Dice of each structure, pooled over the validation examples."""
    counts, network = np.zeros((2, 2)), network.for_inference().to(fast_precision(network.head.weight.device))
    for example in source.validation:
        labelled = example.labels != UNLABELLED
        found = predict(network, config, example.image, example.slice_step).mean(axis=0).argmax(axis=0)[labelled]
        for row, value in zip(counts, (PLACENTA, CAVITY), strict=True):
            a, b = found == value, example.labels[labelled] == value
            row += 2 * (a & b).sum(), a.sum() + b.sum()
    return dict(zip(("placenta", "cavity"), (counts[:, 0] / np.maximum(counts[:, 1], 1)).tolist(), strict=True))


def _read_checkpoint(path: Path, identity: dict[str, Any]) -> dict[str, Any]:
    try:
        run = torch.load(path, map_location="cpu", weights_only=True)
        same = run["identity"] == identity
    except (OSError, RuntimeError, EOFError, KeyError, TypeError, ValueError, pickle.UnpicklingError) as error:
        raise InputError(f"The checkpoint {path} is damaged. Delete it to start again.") from error
    if not same:
        raise InputError(
            f"{path} belongs to an unfinished run with other data or options. "
            "Repeat that run's command to resume it, delete the checkpoint, or choose another output."
        )
    return run
