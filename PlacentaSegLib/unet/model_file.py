"""Model files: safetensors, which holds only numbers and text, so loading one never runs code."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from ..errors import InputError
from ..io.atomic import atomic_path
from .config import ModelConfig
from .network import UNet

FORMAT_VERSION = 2
SHIPPED = Path(__file__).with_name("shipped.safetensors")
_KEY = "placentaseg"


@dataclass(frozen=True, eq=False)
class Model:
    network: UNet
    config: ModelConfig
    checksum: str = ""
    """Of the weights and configuration as stored."""


def save_model(network: UNet, config: ModelConfig, path: Path) -> None:
    tensors = {
        name: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for name, value in network.state_dict().items()
    }
    settings = json.dumps(asdict(config))
    header = {_KEY: str(FORMAT_VERSION), "config": settings, "sha256": _checksum(tensors, settings)}
    with atomic_path(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(tensors, header))


def load_model(path: Path) -> Model:
    remedy = "Give a model made by 'placentaseg train', or leave the model out to use the shipped one."
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if _KEY not in header:
                raise InputError(f"{path} is not a PlacentaSeg model. {remedy}")
            if int(header[_KEY]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format {header[_KEY]}, from a later PlacentaSeg. Upgrade to use it."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a mapping
        if _checksum(tensors, header["config"]) != header["sha256"]:
            raise InputError(f"{path} is damaged: its content does not match its checksum. Copy it again.")
        config = ModelConfig.from_json(json.loads(header["config"]))
        with torch.device("meta"):  # takes no memory, whatever size the file claims
            network = UNet(config.architecture)
        network.load_state_dict(tensors, assign=True)
    except FileNotFoundError as error:
        raise InputError(f"The model {path} does not exist. {remedy}") from error
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a PlacentaSeg model. {remedy}") from error
    return Model(network.float().eval(), config, header["sha256"])


def _checksum(tensors: dict[str, torch.Tensor], settings: str) -> str:
    digest = hashlib.sha256(settings.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].numpy().tobytes())
    return digest.hexdigest()
