"""Class probabilities of a whole stack: one pass finds the uterus, and further ones look at it alone."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..progress import Progress, part, silent
from ..resampling import Resampling
from ..segmentation import PLACENTA
from ..threads import core_count
from ..volume import Array, Floats, Labels, Mask, bounding_box
from .config import Blocks, ModelConfig
from .preprocessing import network_input, white_of

Engine = Callable[[Floats], Floats]
"""One block (channel, slice, row, column) to its probabilities (class, slice, row, column)."""

_MARGIN_MM = np.array([16, 22, 22])
_OVERVIEW_GAP_MM, _OVERVIEW_ZOOM = 9.5, 1.2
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
    found = _overview(engine, config, image, spacing, scribbles, part(progress, 0, 0.2))
    if not found.any():
        return None
    if config.preprocessing.window_on_uterus:
        image = image / white_of(image, found)
    slices, *sides = bounding_box(found, _MARGIN_MM / spacing)
    box = (slices, *(_rounded_up(side, size, multiple) for side, size in zip(sides, image.shape[1:], strict=True)))
    inputs = network_input(
        image[box], config.architecture.channels, spacing, None if scribbles is None else scribbles[box]
    )
    return Passes(box, _run(engine, config, inputs, step, orientations(config.blocks), part(progress, 0.2, 1)))


def _overview(
    engine: Engine, config: ModelConfig, image: Floats, spacing: Floats, scribbles: Labels | None, progress: Progress
) -> Mask:
    """Roughly where the uterus is, from as few slices and pixels as a network that was trained on zooms can take."""
    coarse = config.preprocessing.window_on_uterus
    step = max(config.preprocessing.slice_step(spacing[0]), int(_OVERVIEW_GAP_MM * coarse / spacing[0]))
    first, size = (
        min(step // 2, len(image) - 1),
        [max(round(side / _OVERVIEW_ZOOM**coarse), 1) for side in image.shape[1:]],
    )
    small = Resampling(image.shape[1:], size)(image[first::step])
    inputs = network_input(small, config.architecture.channels, spacing * image.shape / small.shape)
    found = _run(engine, config, inputs, 1, [Orientation()], progress)[0, 0] < 0.5
    found = Resampling(size, image.shape[1:]).nearest(_large_bodies(found))
    found = found[np.minimum(np.arange(len(image)) // step, len(found) - 1)]
    return found if scribbles is None else found | (scribbles == PLACENTA)


def _run(
    engine: Engine, config: ModelConfig, inputs: Floats, step: int, views: Sequence[Orientation], progress: Progress
) -> Floats:
    """(pass, class, slice, row, column)"""
    _, count, rows, columns = inputs.shape
    multiple, indices = config.architecture.size_multiple, block_indices(count, step, config.blocks)
    padded = np.pad(inputs, ((0, 0), (0, 0), (0, -rows % multiple), (0, -columns % multiple)))
    totals = np.zeros((len(views), 1 + len(config.architecture.structures), count, rows, columns), np.float32)
    weights, tasks = np.zeros((len(views), 1, count, 1, 1), np.float32), list(product(range(len(views)), indices))

    def one(task: tuple[int, Array]) -> Floats:
        view = views[task[0]]
        return view.undone(engine(np.ascontiguousarray(view.applied(padded[:, task[1]]))))[..., :rows, :columns]

    workers = ThreadPoolExecutor(min(core_count(), 2))  # one block's small layers leave cores idle
    try:
        for done, ((number, members), block) in enumerate(zip(tasks, workers.map(one, tasks), strict=True)):
            progress(done / len(tasks), "Running the network")
            for position, (member, share) in enumerate(zip(members, config.blocks.weights(len(members)), strict=True)):
                totals[number, :, member] += share * block[:, position]
                weights[number, :, member] += share
    finally:
        workers.shutdown(cancel_futures=True)
    totals /= weights
    return totals


def _large_bodies(found: Mask) -> Mask:
    bodies, _ = ndimage.label(found)
    sizes = np.bincount(bodies[found], minlength=1)
    return (sizes > _SMALLEST_BODY * sizes.max())[bodies]


def _rounded_up(side: slice, size: int, multiple: int) -> slice:
    """The side, widened to a length that the network can pool, as far as the image goes."""
    length = min(-(-(side.stop - side.start) // multiple) * multiple, size)
    start = min(max((side.start + side.stop - length) // 2, 0), size - length)
    return slice(start, start + length)
