"""Class probabilities of a whole stack, from overlapping blocks of slices."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from ..progress import Progress, silent
from ..volume import Array, Floats
from .config import Blocks, ModelConfig
from .network import CLASSES, UNet

View = Callable[[torch.Tensor], torch.Tensor]


def block_indices(count: int, step: int, blocks: Blocks) -> Array:
    """The slices of each block, shape (block, slice). A run of slices too short for a block repeats its last."""
    rows = []
    for lane in (np.arange(first, count, step) for first in range(min(step, count))):
        last = max(len(lane) - blocks.slices, 0)
        for start in sorted({*range(0, last, blocks.stride), last}):
            rows.append(lane[np.minimum(start + np.arange(blocks.slices), len(lane) - 1)])
    return np.array(rows)


def views_of(blocks: Blocks) -> list[tuple[View, View]]:
    """For each pass, the change to the network's input and the one that undoes it on its output."""
    views: list[tuple[View, View]] = [(torch.detach, torch.detach)]
    if blocks.mirror:
        views.append((partial(torch.flip, dims=(-1,)),) * 2)
    if blocks.turn:
        views.append((partial(torch.rot90, k=1, dims=(-2, -1)), partial(torch.rot90, k=-1, dims=(-2, -1))))
    return views


@torch.inference_mode()
def predict(
    network: UNet, config: ModelConfig, image: Floats, step: int, batch: int = 1, progress: Progress = silent
) -> Floats:
    """Probabilities (pass, class, slice, row, column) of a prepared image. Further passes see it mirrored or turned."""
    count, rows, columns = image.shape
    weight, multiple = next(network.parameters()), config.architecture.size_multiple
    padded = functional.pad(torch.tensor(image), (0, -columns % multiple, 0, -rows % multiple)).to(weight)
    shares, indices = config.blocks.weights, block_indices(count, step, config.blocks)
    views = views_of(config.blocks)
    totals = torch.zeros((len(views), CLASSES, count, rows, columns), device=weight.device)
    for first in range(0, len(indices), batch):
        progress(first / len(indices), "Running the network")
        chosen = indices[first : first + batch]
        blocks = padded[torch.from_numpy(chosen)][:, None]
        for total, (there, back) in zip(totals, views, strict=True):
            logits = back(network(there(blocks)))[..., :rows, :columns]
            for block, numbers in zip(logits.float().softmax(dim=1), chosen.tolist(), strict=True):
                for position, number in enumerate(numbers):
                    total[:, number].add_(block[:, position], alpha=shares[position])
    totals /= totals.sum(dim=1, keepdim=True)
    return totals.cpu().numpy()
