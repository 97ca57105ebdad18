"""A training run that keeps its best weights and can be resumed after a kill."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...errors import InputError
from ...progress import Progress, silent
from ...volume import Floats
from ..config import ModelConfig, Recipe
from ..devices import choose_device, memory_errors
from ..network import UNet
from ..torch_engine import TorchEngine
from ..torch_model import Model, save_model
from .augmentation import Sample, sample_of
from .checkpoint import VERSION, checkpoint_of, read_checkpoint, write_checkpoint
from .curve import draw_curve
from .learner import Learner
from .source import Source
from .validation import validate

_BATCHES_AHEAD = 6
_CALIBRATION = 24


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
    curve = output.with_name(f"{output.name}.curve.png")
    steps = recipe.steps or max((recipe.epochs or 1) * source.blocks_per_epoch // recipe.batch, 1)
    stage = {**source.description, "recipe": asdict(recipe)}
    identity = {"version": VERSION, "start": start.checksum, **stage}
    chosen = choose_device(device)
    torch.manual_seed(recipe.seed)
    learner = Learner(start.network, recipe, chosen, from_scratch=not start.config.stages)
    run: dict[str, Any] = {"identity": identity, "step": 0, "history": [], "seconds": 0.0}
    if earlier := read_checkpoint(output, identity):
        run = earlier
        learner.restore(run["learner"])
    elif start.config.stages:  # training can do harm, so the starting weights compete too
        progress(0, "Scoring the starting weights")
        _keep_if_best(run, {"step": 0, **_validate(learner.network, source)}, learner.network)

    resumed_from, losses, clock = run["step"], list[float](), time.perf_counter()

    def done_after(step: int) -> float:
        if recipe.minutes:
            return min((run["seconds"] + time.perf_counter() - clock) / (60 * recipe.minutes), 1)
        return step / steps

    began = done_after(resumed_from)
    for step, batch in _batches(source, recipe, len(start.config.stages), resumed_from):
        if (done := done_after(step)) >= 1 and not losses:
            break
        scores = ", Dice {placenta:.3f} and {cavity:.3f}".format(**run["history"][-1]) if run["history"] else ""
        progress((done - began) / (1 - began), f"Step {step}{'' if recipe.minutes else f' of {steps}'}{scores}")
        torch.manual_seed(recipe.seed * steps + step)
        with memory_errors():
            losses.append(learner.step(batch, done))
        if int(done_after(step + 1) * recipe.validations + 1e-9) <= len(run["history"]) and done_after(step + 1) < 1:
            continue
        if not np.isfinite(losses).all():
            raise InputError("Training diverged. Delete the checkpoint and start again with a lower learning rate.")
        point = {"step": step + 1, "loss": float(np.mean(losses)), **_validate(learner.network, source)}
        _keep_if_best(run, point, learner.network)
        run["history"].append(point)
        run.update(step=step + 1, learner=learner.state(), seconds=run["seconds"] + time.perf_counter() - clock)
        losses, clock = [], time.perf_counter()
        write_checkpoint(run, output)
        draw_curve(run["history"], curve)

    learner.network.load_state_dict(run["best_weights"])
    stage |= {"best": run["best"], "device": chosen.type, "minutes": round(run["seconds"] / 60, 1)}
    config = replace(source.config, stages=(*start.config.stages, stage))
    save_model(learner.network, config, output, calibration_blocks(source, recipe))
    checkpoint_of(output).unlink()
    return Outcome(run["best"], resumed_from, curve)


def calibration_blocks(source: Source, recipe: Recipe) -> list[Floats]:
    """The middle slices of some training samples."""
    rng = np.random.default_rng(recipe.seed)
    samples = (sample_of(source.example(rng, position), source.config, recipe, rng) for position in range(_CALIBRATION))
    return [each.inputs[:, max(len(each.labels) // 2 - 6, 0) :][:, :12].contiguous().numpy() for each in samples]


def _batches(source: Source, recipe: Recipe, stage: int, first: int) -> Iterator[tuple[int, list[Sample]]]:
    """Each step's batch, made on another thread while the network learns from earlier ones."""

    def make(step: int) -> list[Sample]:
        rng = np.random.default_rng([recipe.seed, stage, step])
        examples = (source.example(rng, step * recipe.batch + number) for number in range(recipe.batch))
        return [sample_of(example, source.config, recipe, rng) for example in examples]

    maker = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,))
    try:
        coming = deque(maker.submit(make, first + ahead) for ahead in range(_BATCHES_AHEAD))
        for step in count(first):
            coming.append(maker.submit(make, step + _BATCHES_AHEAD))
            yield step, coming.popleft().result()
    finally:
        maker.shutdown(cancel_futures=True)


def _keep_if_best(run: dict[str, Any], point: dict[str, float], network: UNet) -> None:
    if "best" not in run or _merit(point) >= _merit(run["best"]):
        run["best"] = point
        run["best_weights"] = {name: value.cpu().clone() for name, value in network.state_dict().items()}


def _merit(point: dict[str, float]) -> float:
    return point["placenta"] + point["cavity"]


def _validate(network: UNet, source: Source) -> dict[str, float]:
    return validate(TorchEngine(network, network.head.weight.device), source.config, source.validation)
