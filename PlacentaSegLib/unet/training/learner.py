"""One gradient step: the loss, the optimisers and their schedule."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..config import Recipe
from ..devices import fast_precision
from ..network import UNet
from .augmentation import Sample
from .loss import loss
from .source import TISSUE_CLASSES

_TISSUE_WEIGHT = 0.25
_LARGEST_GRADIENT = 25.0  # one odd sample must not steer many steps
_WARM_UP = 0.02
_FROZEN_NORM_FROM = 0.2  # the statistics of a few unlike blocks are too noisy to go on learning with


class Learner:
    def __init__(self, network: UNet, recipe: Recipe, device: torch.device, from_scratch: bool) -> None:
        self._frozen_from = _FROZEN_NORM_FROM if from_scratch else 0
        self.network, self._recipe, self._device = network.to(device), recipe, device
        self._tissue_head = nn.Linear(network.head.in_features, TISSUE_CLASSES).to(device)
        self._precision = fast_precision(device)
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._precision == torch.float16)
        self._parameters = [*network.parameters(), *self._tissue_head.parameters()]
        # Two samples on a thread each are quicker than one on two. Dropout's random numbers would race.
        self._parallel = device.type == "cpu" and not network.dropout.p
        self._workers = ThreadPoolExecutor(
            2, initializer=torch.set_num_threads, initargs=(max(torch.get_num_threads() // 2, 1),)
        )
        self._matrices: list[tuple[Tensor, Tensor]] = []
        self._optimisers: list[torch.optim.Optimizer]
        if recipe.optimiser == "adadelta":
            self._optimisers = [torch.optim.Adadelta(network.parameters(), recipe.learning_rate, rho=0.9, eps=1e-10)]
            return
        # Muon takes matrices only, so it is given flat views that share the kernels' memory.
        hidden = {name: p for name, p in network.named_parameters() if p.ndim > 1 and not name.startswith("head")}
        others = [p for name, p in network.named_parameters() if name not in hidden]
        self._matrices = [(kernel, kernel.detach().flatten(1)) for kernel in hidden.values()]
        self._optimisers = [
            torch.optim.Muon([flat for _, flat in self._matrices], weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW([*others, *self._tissue_head.parameters()], weight_decay=0),
        ]

    def step(self, batch: Sequence[Sample], done: float) -> float:
        """Learn from a batch, `done` of the way through the run, and return its loss."""
        self.network.train()
        frozen = done >= self._frozen_from
        for module in self.network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.train(not frozen)
        largest_first = sorted(batch, key=lambda sample: -sample.labels.numel())
        each = self._workers.map if self._parallel and frozen else map
        losses, gradients = zip(*each(self._gradients, largest_first), strict=True)
        for parameter, parts in zip(self._parameters, zip(*gradients, strict=True), strict=True):
            parameter.grad = (sum(parts[1:], parts[0]) / len(batch)).contiguous()
        for kernel, flat in self._matrices:
            assert kernel.grad is not None
            flat.grad = kernel.grad.flatten(1)
        schedule = min(0.05 + done / _WARM_UP, 1) * min(1.25 * (1 - done), 1) ** 1.3 if self._matrices else 1
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self._recipe.learning_rate * schedule
            self._scaler.step(optimiser)
        self._scaler.update()
        return sum(losses) / len(losses)

    def _gradients(self, sample: Sample) -> tuple[float, Sequence[Tensor]]:
        fold, labels = self.network.fold, sample.labels.to(self._device)
        with torch.autocast(self._device.type, self._precision, enabled=self._precision != torch.float32):
            features = self.network.features(sample.inputs[None].to(self._device))
            logits = self.network.classify(features, len(labels))[0]
            value = total = loss(logits, labels, self._recipe.cross_entropy)
            if self._recipe.cross_entropy and sample.tissues is not None:
                known = sample.tissues[::2, ::fold, ::fold].to(self._device).long()
                guesses = self._tissue_head(features[::2]).flatten(0, -2)
                total = value + _TISSUE_WEIGHT * functional.cross_entropy(guesses, known.flatten())
        gradients = torch.autograd.grad(self._scaler.scale(total), self._parameters, materialize_grads=True)
        size = float(nn.utils.get_total_norm(gradients)) / self._scaler.get_scale()
        if not math.isfinite(size) and not self._scaler.is_enabled():  # the scaler skips such steps itself
            gradients = tuple(map(torch.zeros_like, gradients))
        elif self._matrices and size > _LARGEST_GRADIENT:
            gradients = tuple(gradient * (_LARGEST_GRADIENT / size) for gradient in gradients)
        return value.item(), gradients

    def _stateful(self) -> list[Any]:
        return [self.network, self._tissue_head, self._scaler, *self._optimisers]

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._stateful()]

    def restore(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._stateful(), states, strict=True):
            part.load_state_dict(state)
