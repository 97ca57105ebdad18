"""The network in PyTorch, for GPUs and for training."""

import torch

from ..volume import Floats
from .devices import fast_precision, memory_errors
from .network import UNet


class TorchEngine:
    def __init__(self, network: UNet, device: torch.device | str) -> None:
        self._device = torch.device(device)
        self._precision = fast_precision(self._device)
        self._network = network.for_inference().to(device, self._precision)

    @torch.inference_mode()
    def __call__(self, block: Floats) -> Floats:
        with memory_errors():
            logits = self._network(torch.from_numpy(block).to(self._device, self._precision)[None])
            return logits[0].float().softmax(dim=0).cpu().numpy()
