"""Class probabilities of a whole stack, from overlapping blocks of slices."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from ..progress import Progress, silent
from ..volume import Array, Floats, Mask, bounding_box
from .config import Blocks, ModelConfig
from .network import CLASSES, UNet

View = Callable[[torch.Tensor], torch.Tensor]

_CONTEXT_PIXELS = 22  # with fewer, the edge of the box changes the result
_FAINT = 1e-6  # the first pass shows through only where a later one does not look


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
    """Probabilities (pass, class, slice, row, column) of a prepared image.

    Further passes see it mirrored or turned, and only around what the first has found.
    """
    count, rows, columns = image.shape
    weight, multiple = next(network.parameters()), config.architecture.size_multiple
    padded = functional.pad(torch.tensor(image), (0, -columns % multiple, 0, -rows % multiple)).to(weight)
    shares, indices = config.blocks.weights, block_indices(count, step, config.blocks)
    views = views_of(config.blocks)
    totals = torch.zeros((len(views), CLASSES, *padded.shape), device=weight.device)
    box: tuple[slice, ...] = (slice(None),) * 2
    for number, (total, (there, back)) in enumerate(zip(totals, views, strict=True)):
        for first in range(0, len(indices), batch):
            progress((number + first / len(indices)) / len(views), "Running the network")
            chosen = indices[first : first + batch]
            logits = back(network(there(padded[:, *box][torch.from_numpy(chosen)][:, None])))
            for block, members in zip(logits.float().softmax(dim=1), chosen.tolist(), strict=True):
                for position, member in enumerate(members):
                    total[:, member, *box].add_(block[:, position], alpha=shares[position])
        if number == 0:
            totals[1:] = total * _FAINT
            indices, box = _focus((total[0] < total[1:].sum(dim=0)).cpu().numpy(), indices, multiple)
    totals = totals[..., :rows, :columns]
    return (totals / totals.sum(dim=1, keepdim=True)).cpu().numpy()


def _focus(found: Mask, indices: Array, multiple: int) -> tuple[Array, tuple[slice, ...]]:
    """The blocks, and the box in them, that are worth further passes. The box keeps in step with the pooling."""
    if not found.any():
        return indices[:0], (slice(0),) * 2
    slices, *box = bounding_box(found, (1, _CONTEXT_PIXELS, _CONTEXT_PIXELS))
    wanted = ((indices >= slices.start) & (indices < slices.stop)).any(axis=1)
    return indices[wanted], tuple(
        slice(side.start // multiple * multiple, -(-side.stop // multiple) * multiple) for side in box
    )
