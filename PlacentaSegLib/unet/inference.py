"""Class probabilities of a whole stack: one pass finds the uterus, and further ones look at it alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..progress import Progress, part, silent
from ..segmentation import PLACENTA
from ..volume import Array, Floats, Labels, Mask, bounding_box
from .config import Blocks, ModelConfig
from .preprocessing import network_input, white_of

Engine = Callable[[Floats], Floats]
"""One block (channel, slice, row, column) to its probabilities (class, slice, row, column)."""

_MARGIN_MM = np.array([16, 22, 22])
_SMALLEST_BODY = 0.1  # of the largest; smaller finds do not widen the box


class Orientation(NamedTuple):
    """One way of showing a block to the network, for test-time augmentation."""

    flips: tuple[int, ...] = ()
    transposed: bool = False

    def applied(self, block: Array) -> Array:
        return np.flip(block.swapaxes(-1, -2) if self.transposed else block, self.flips)

    def undone(self, block: Array) -> Array:
        block = np.flip(block, self.flips)
        return block.swapaxes(-1, -2) if self.transposed else block


@dataclass(frozen=True, eq=False)
class Passes:
    box: tuple[slice, ...]
    """Beyond it, all is background."""
    probabilities: Floats
    """(pass, class, slice, row, column) in the box."""


def orientations(blocks: Blocks) -> list[Orientation]:
    if blocks.turn:
        return [Orientation(), Orientation((-1, -2, -3)), Orientation((-1,), True), Orientation((-2, -3), True)]
    return [Orientation(), Orientation((-1,))][: 1 + blocks.mirror]


def block_indices(count: int, step: int, blocks: Blocks) -> list[Array]:
    """The slices of each block. A run of slices too short for a block repeats its last."""
    lanes = [np.arange(first, count, step) for first in range(min(step, count))]
    if blocks.slices is None:
        return lanes
    rows = []
    for lane in lanes:
        last = max(len(lane) - blocks.slices, 0)
        for start in sorted({*range(0, last, blocks.stride), last}):
            rows.append(lane[np.minimum(start + np.arange(blocks.slices), len(lane) - 1)])
    return rows


def predict(
    engine: Engine,
    config: ModelConfig,
    image: Floats,
    spacing: Floats,
    scribbles: Labels | None = None,
    progress: Progress = silent,
) -> Passes | None:
    """The passes over a prepared image, or None if it shows nothing to look at."""
    step, multiple = config.preprocessing.slice_step(spacing[0]), config.architecture.size_multiple
    channels, lane = config.architecture.channels, slice(min(step // 2, len(image) - 1), None, step)
    marks = None if scribbles is None else ndimage.maximum_filter1d(scribbles, step, axis=0)[lane]
    overview = network_input(image[lane], channels, spacing * (step, 1, 1), marks)
    found = _run(engine, config, overview, 1, Orientation(), part(progress, 0, 0.3))[0] < 0.5
    if marks is not None:
        found |= marks == PLACENTA
    if not found.any():
        return None
    found = _large_bodies(found)
    if config.preprocessing.window_on_uterus:
        image = image / white_of(image[lane], found)
    slices, *sides = bounding_box(found, _MARGIN_MM / spacing / (step, 1, 1))
    box = (
        slice(slices.start * step, len(image) if slices.stop == len(found) else slices.stop * step),
        *(_rounded_up(side, size, multiple) for side, size in zip(sides, image.shape[1:], strict=True)),
    )
    inputs = network_input(image[box], channels, spacing, None if scribbles is None else scribbles[box])
    views = orientations(config.blocks)
    steps = np.linspace(0.3, 1, len(views) + 1)
    return Passes(
        box,
        np.stack(
            [
                _run(engine, config, inputs, step, view, part(progress, *steps[n : n + 2]))
                for n, view in enumerate(views)
            ]
        ),
    )


def _run(
    engine: Engine, config: ModelConfig, inputs: Floats, step: int, orientation: Orientation, progress: Progress
) -> Floats:
    _, count, rows, columns = inputs.shape
    multiple = config.architecture.size_multiple
    padded = np.pad(inputs, ((0, 0), (0, 0), (0, -rows % multiple), (0, -columns % multiple)))
    total = np.zeros((1 + len(config.architecture.structures), count, rows, columns), np.float32)
    weight, indices = np.zeros(count, np.float32), block_indices(count, step, config.blocks)
    for number, members in enumerate(indices):
        progress(number / len(indices), "Running the network")
        block = orientation.undone(engine(np.ascontiguousarray(orientation.applied(padded[:, members]))))
        for position, (member, share) in enumerate(zip(members, config.blocks.weights(len(members)), strict=True)):
            total[:, member] += share * block[:, position, :rows, :columns]
            weight[member] += share
    total /= weight[:, None, None]
    return total


def _large_bodies(found: Mask) -> Mask:
    bodies, _ = ndimage.label(found)
    sizes = np.bincount(bodies.ravel())
    sizes[0] = 0
    return (sizes >= _SMALLEST_BODY * sizes.max())[bodies]


def _rounded_up(side: slice, size: int, multiple: int) -> slice:
    """The side, widened to a length that the network can pool, as far as the image goes."""
    length = min(-(-(side.stop - side.start) // multiple) * multiple, size)
    start = min(max((side.start + side.stop - length) // 2, 0), size - length)
    return slice(start, start + length)
