"""One gradient step: the loss, the optimisers and their schedule."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..config import Recipe
from ..devices import fast_precision
from ..network import UNet
from .source import TISSUE_CLASSES

_TISSUE_WEIGHT = 0.4
_WARM_UP = 0.02
_FROZEN_NORM_FROM = 0.2  # the statistics of a few unlike blocks are too noisy to go on learning with


def loss(logits: Tensor, target: Tensor, cross_entropy: float) -> Tensor:
    """The mean soft Dice loss of the two structures over the batch, plus weighted cross-entropy."""
    log_probability = logits.float().log_softmax(dim=1)
    labelled = target.sum(dim=1, keepdim=True)
    found, truth, axes = log_probability[:, 1:].exp() * labelled, target[:, 1:], (0, 2, 3, 4)
    dice = (2 * (found * truth).sum(axes) + 100) / (found.sum(axes) + truth.sum(axes) + 100)
    return 1 - dice.mean() - cross_entropy * (log_probability * target).sum() / labelled.sum().clamp(min=1)


class Learner:
    def __init__(self, network: UNet, recipe: Recipe, device: torch.device, from_scratch: bool) -> None:
        self._frozen_from = _FROZEN_NORM_FROM if from_scratch else 0
        self.network, self._recipe, self._device = network.to(device), recipe, device
        self._tissue_head = nn.Linear(network.head.in_features, TISSUE_CLASSES).to(device)
        self._precision = fast_precision(device)
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._precision == torch.float16)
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

    def step(self, images: Tensor, targets: Tensor, tissues: Tensor, done: float) -> float:
        """Learn from a batch, `done` of the way through the run, and return its loss."""
        self.network.train().zero_grad()
        self._tissue_head.zero_grad()
        for module in self.network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.train(done < self._frozen_from)
        with torch.autocast(self._device.type, self._precision, enabled=self._precision != torch.float32):
            features = self.network.features(images.to(self._device))
            logits = self.network.classify(features, images.shape[2])
            value = total = loss(logits, targets.to(self._device), self._recipe.cross_entropy)
            if self._recipe.cross_entropy and tissues.max() >= 0:
                known = tissues[..., :: self.network.fold, :: self.network.fold].to(self._device)
                guesses = self._tissue_head(features).flatten(0, -2)
                total = value + _TISSUE_WEIGHT * functional.cross_entropy(guesses, known.flatten(), ignore_index=-1)
        self._scaler.scale(total).backward()
        for kernel, flat in self._matrices:
            assert kernel.grad is not None
            flat.grad = kernel.grad.flatten(1)
        schedule = min(0.05 + done / _WARM_UP, 1) * (1 - done) ** 1.5 if self._matrices else 1
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self._recipe.learning_rate * schedule
            self._scaler.step(optimiser)
        self._scaler.update()
        return value.item()

    def _stateful(self) -> list[Any]:
        return [self.network, self._tissue_head, self._scaler, *self._optimisers]

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._stateful()]

    def restore(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._stateful(), states, strict=True):
            part.load_state_dict(state)
