"""A model kept ready on a device. PyTorch is imported only for a GPU, or for a model file without an ONNX graph."""

import shutil
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..progress import Progress
from ..segmentation import Notice
from ..volume import Floats, Labels
from .inference import Engine, Passes, predict
from .model_file import SHIPPED, read_model

_GPU_FAILED = "The GPU {}, so the network ran on the CPU."


def require_torch(purpose: str) -> None:
    try:
        import torch  # noqa: F401
    except (ImportError, OSError, RuntimeError) as error:
        raise InputError(
            f"{purpose} needs PyTorch, which is missing or broken ({error}). Install it with 'pip install torch'."
        ) from error


class Runner:
    def __init__(self, path: Path, device: str) -> None:
        self._stored, self._asked = read_model(path), device
        self.config = self._stored.config
        self._name = f"{'shipped' if path == SHIPPED else path.name} ({self._stored.checksum[:12]})"
        self._device, self._warnings = _chosen(device), tuple[Notice, ...]()
        if self._device == "cpu":
            _ = self._on_cpu

    def run(
        self, image: Floats, spacing: Floats, scribbles: Labels | None, progress: Progress, reformat: bool
    ) -> tuple[Passes | None, dict[str, Any], tuple[Notice, ...]]:
        """The passes, their provenance and any warnings."""

        def on(device: str, engine: Engine) -> tuple[Passes | None, dict[str, Any]]:
            passes = predict(engine, self.config, image, spacing, scribbles, progress, reformat)
            return passes, {"model": self._name, "device": device}

        warnings = self._warnings
        if self._device != "cpu":
            try:
                return *on(self._device, self._on_gpu), ()
            except RuntimeError as error:  # CUDA has an exception for memory, but MPS has only the message
                if "out of memory" in str(error):
                    warnings = (Notice("gpu_memory", _GPU_FAILED.format("ran out of memory")),)
                elif self._asked == "auto":
                    self._device = "cpu"
                    warnings = self._warnings = (
                        Notice("gpu_unusable", _GPU_FAILED.format("does not fit this PyTorch")),
                    )
                else:
                    cause = str(error).splitlines()[0]
                    raise InputError(
                        f"PyTorch cannot use this GPU ({cause}). Choose the device auto or cpu."
                    ) from error
        return *on("cpu", self._on_cpu), warnings

    @cached_property
    def _on_cpu(self) -> Engine:
        if self._stored.graph is None:
            return self._in_torch("cpu")
        from .onnx_engine import OnnxEngine

        return OnnxEngine(self._stored.graph)

    @cached_property
    def _on_gpu(self) -> Engine:
        return self._in_torch(self._device)

    def _in_torch(self, device: str) -> Engine:
        require_torch("A model from before PlacentaSeg 0.3")
        from .torch_engine import TorchEngine
        from .torch_model import network_of

        return TorchEngine(network_of(self._stored), device)


def _chosen(device: str) -> str:
    """Importing PyTorch takes longer than the network does on a CPU, so `auto` asks it only where there is a driver."""
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    try:
        require_torch(f"The device '{device}'")
    except InputError:
        if device == "auto":
            return "cpu"
        raise
    from .devices import choose_device

    return choose_device(device).type


def load_network(model: Path | None = None, device: str = "auto") -> Runner:
    """Loads a model once, and again only if its file changes."""
    path = SHIPPED if model is None else Path(model)
    return _cached_runner(path, path.stat().st_mtime_ns if path.is_file() else 0, device)


@lru_cache(2)
def _cached_runner(path: Path, modified: int, device: str) -> Runner:
    return Runner(path, device)
