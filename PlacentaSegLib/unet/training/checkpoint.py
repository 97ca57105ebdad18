"""The state of an unfinished run, beside its output."""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ...errors import InputError
from ...io.atomic import atomic_path
from ..config import PLAIN_UNET, Architecture, Blocks, ModelConfig, Preprocessing, Recipe
from ..network import UNet
from ..torch_model import Model

VERSION = 2
# Format 1 does not store the network's settings. These were the default ones.
_FORMAT_1_DEFAULT = ModelConfig(
    Architecture(**PLAIN_UNET),
    Preprocessing(1.75, window_on_uterus=False),
    Blocks(9, stride=7, centre_weight=3, reformat=False),
)


def checkpoint_of(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


def write_checkpoint(run: dict[str, Any], output: Path) -> None:
    with atomic_path(checkpoint_of(output)) as temporary, temporary.open("wb") as file:
        torch.save(run, file)


def read_checkpoint(output: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    if (run := _read(output)) is None:
        return None
    stored = run["identity"]
    # Format 1's fingerprint is of other preprocessing, and its recipe comes back through `as_begun`.
    keys = ("training_cases", "validation_cases") if stored["version"] == 1 else {*stored, *identity}
    if any(stored.get(key) != identity.get(key) for key in keys):
        raise InputError(
            f"{checkpoint_of(output)} belongs to an unfinished run with other data or options. "
            "Repeat that run's command to resume it, delete the checkpoint, or choose another output."
        )
    return run


def as_begun(start: Model, recipe: Recipe, output: Path) -> tuple[Model, Recipe]:
    """A run with a checkpoint in format 1 is finished with the network and the recipe that it began with."""
    run = _read(output)
    if run is None or run["identity"]["version"] != 1:
        return start, recipe
    if run["best_weights"].keys() != start.network.state_dict().keys():
        config = replace(_FORMAT_1_DEFAULT, stages=({"data": "simulated"},) if run["identity"]["start"] else ())
        start = Model(UNet(config.architecture), config)
    return start, Recipe(**run["identity"]["recipe"], real_share=1)


def _read(output: Path) -> dict[str, Any] | None:
    if not (path := checkpoint_of(output)).exists():
        return None
    try:
        run = torch.load(path, map_location="cpu", weights_only=True)
        if run["identity"]["version"] > VERSION:
            raise InputError(f"The checkpoint {path} is from a later PlacentaSeg. Upgrade to resume it.")
    except (OSError, RuntimeError, EOFError, KeyError, TypeError, ValueError, pickle.UnpicklingError) as error:
        raise InputError(f"The checkpoint {path} is damaged. Delete it to start again.") from error
    return run
