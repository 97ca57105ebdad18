"""Between a model file and the network in PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from ..errors import InputError
from ..volume import Floats
from .config import ModelConfig
from .model_file import REMEDY, StoredModel, read_model, write_model
from .network import UNet


@dataclass(frozen=True, eq=False)
class Model:
    network: UNet
    config: ModelConfig
    checksum: str = ""
    """Of the weights and configuration as stored."""


def network_of(stored: StoredModel) -> UNet:
    try:
        with torch.device("meta"):  # takes no memory, whatever size the file claims
            network = UNet(stored.config.architecture)
        network.load_state_dict({name: torch.tensor(value) for name, value in stored.weights.items()}, assign=True)
    except (TypeError, ValueError, LookupError, RuntimeError) as error:
        raise InputError(f"The model's weights do not fit its configuration. {REMEDY}") from error
    return network.float().eval()


def load_model(path: Path) -> Model:
    stored = read_model(path)
    return Model(network_of(stored), stored.config, stored.checksum)


def save_model(network: UNet, config: ModelConfig, path: Path, calibration: Sequence[Floats] = ()) -> None:
    from .onnx_export import onnx_graph

    weights = {
        name: (value.half() if value.ndim > 1 else value).cpu().contiguous().numpy()
        for name, value in network.state_dict().items()
    }
    as_stored = network_of(StoredModel(weights, None, config, ""))
    write_model(weights, onnx_graph(as_stored, config.architecture, calibration), config, path)
