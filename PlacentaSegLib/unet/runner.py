"""A model kept ready on a device."""

from functools import lru_cache
from pathlib import Path

import torch

from ..progress import Progress
from ..segmentation import Notice
from ..volume import Volume
from .devices import choose_device, fast_precision
from .inference import predict
from .model_file import SHIPPED, load_model
from .prediction import Prediction
from .preprocessing import prepare

_GPU_BATCH = 16


class Runner:
    def __init__(self, path: Path, device: torch.device) -> None:
        self._model, self._device = load_model(path), device
        self.config = self._model.config
        self._name = "shipped" if path == SHIPPED else path.name
        self._networks = lru_cache(lambda on: self._model.network.for_inference().to(on, fast_precision(on)))

    def run(self, stack: Volume, progress: Progress) -> Prediction:
        config = self.config
        image, step = prepare(stack, config.preprocessing), config.preprocessing.slice_step(stack.spacing[0])
        device, warnings = self._device, dict[str, Notice]()
        batch = 1 if device.type == "cpu" else _GPU_BATCH  # one block at a time stays in the CPU's cache
        while True:
            try:
                passes = predict(self._networks(device), config, image, step, batch, progress)
                break
            except RuntimeError as error:
                # CUDA has an exception for this, but MPS has only the message.
                if device.type == "cpu" or "out of memory" not in str(error):
                    raise
                device, batch = (device, batch // 4) if batch > 1 else (torch.device("cpu"), 1)
                remedy = "on the CPU" if device.type == "cpu" else "in smaller batches"
                warnings["memory"] = Notice("gpu_memory", f"The GPU ran out of memory, so the network ran {remedy}.")
        provenance = {"model": f"{self._name} ({self._model.checksum[:12]})", "device": device.type}
        return Prediction(stack, passes, config.plausibility, provenance, tuple(warnings.values()))


def runner_for(model: Path | None, device: str) -> Runner:
    """Loads a model once, and again only if its file changes."""
    path = SHIPPED if model is None else Path(model)
    return _cached_runner(path, path.stat().st_mtime_ns if path.is_file() else 0, choose_device(device))


@lru_cache(2)
def _cached_runner(path: Path, modified: int, device: torch.device) -> Runner:
    return Runner(path, device)
