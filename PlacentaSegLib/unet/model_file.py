"""Model files: safetensors, which holds only numbers and text, so loading one never runs code."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from ..errors import InputError
from ..io.atomic import atomic_path
from ..structures import STRUCTURES
from ..volume import Array
from .config import ModelConfig

FORMAT_VERSION = 3
SHIPPED = Path(__file__).with_name("shipped.safetensors")
REMEDY = "Give a model made by 'placentaseg train', or leave the model out to use the shipped one."
_KEY, _GRAPH = "placentaseg", "onnx"


@dataclass(frozen=True, eq=False)
class StoredModel:
    weights: dict[str, Array]
    graph: bytes | None
    """The same network for ONNX Runtime. Formats 1 and 2 have none."""
    config: ModelConfig
    checksum: str


def write_model(weights: dict[str, Array], graph: bytes, config: ModelConfig, path: Path) -> None:
    tensors, settings = {**weights, _GRAPH: np.frombuffer(graph, np.uint8)}, json.dumps(asdict(config))
    header = {_KEY: str(FORMAT_VERSION), "config": settings, "sha256": _checksum(tensors, settings)}
    with atomic_path(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(tensors, header))


def read_model(path: Path) -> StoredModel:
    try:
        with safetensors.safe_open(path, "np") as file:
            header = file.metadata() or {}
            if _KEY not in header:
                raise InputError(f"{path} is not a PlacentaSeg model. {REMEDY}")
            if int(header[_KEY]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format {header[_KEY]}, from a later PlacentaSeg. Upgrade to use it."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a mapping
        if _checksum(tensors, header["config"]) != header["sha256"]:
            raise InputError(f"{path} is damaged: its content does not match its checksum. Copy it again.")
        config = ModelConfig.from_json(json.loads(header["config"]))
        for label, name in enumerate(config.architecture.structures, 1):
            if STRUCTURES[name].label != label:
                raise ValueError("The classes are not in the order of their labels")
    except FileNotFoundError as error:
        raise InputError(f"The model {path} does not exist. {REMEDY}") from error
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not a PlacentaSeg model. {REMEDY}") from error
    graph = tensors.pop(_GRAPH, None)
    return StoredModel(tensors, None if graph is None else graph.tobytes(), config, header["sha256"])


def _checksum(tensors: dict[str, Array], settings: str) -> str:
    digest = hashlib.sha256(settings.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()
