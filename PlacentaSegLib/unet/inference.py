"""Class probabilities of a whole stack: one pass finds the uterus, and further ones look at it alone."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..progress import Progress, part, silent
from ..resampling import Resampling
from ..segmentation import PLACENTA
from ..threads import core_count
from ..volume import Array, Floats, Labels, Mask, bounding_box
from .config import Blocks, ModelConfig
from .preprocessing import SCRIBBLE_CHANNELS, network_input, white_of

Engine = Callable[[Floats], Floats]
"""One block (channel, slice, row, column) to its probabilities (class, slice, row, column)."""

_MARGIN_MM = np.array([16, 22, 22])
_OVERVIEW_GAP_MM, _OVERVIEW_ZOOM = 12.5, 1.2
_MOST_BOXES = 3
_REFORMAT_MM = 3.0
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
    three_planes: bool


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
    reformat: bool = False,
) -> Passes | None:
    """The passes over a prepared image, or None if it shows nothing. With `reformat`, they are in all three planes."""
    found = _overview(engine, config, image, spacing, scribbles, part(progress, 0, 0.2))
    if not found.any():
        return None
    if config.preprocessing.window_on_uterus:
        image = image / white_of(image, found)
    for attempt in range(_MOST_BOXES):
        slices, *sides = bounding_box(found, _MARGIN_MM * 2**attempt / spacing)
        multiple = config.architecture.size_multiple
        box = (slices, *(_rounded_up(side, size, multiple) for side, size in zip(sides, image.shape[1:], strict=True)))
        marked, step = (
            None if scribbles is None else scribbles[box],
            part(progress, 1 - 0.8 / 4**attempt, 1 - 0.2 / 4**attempt),
        )
        passes = Passes(box, _passes(engine, config, image[box], spacing, marked, step, reformat), reformat)
        found[box] |= (uterus := _large_bodies(passes.probabilities[:, 0].mean(axis=0) < 0.5))
        if not _leaves_box(uterus, box, image.shape):  # or else the overview has missed a part of it
            break
    return passes


def _leaves_box(uterus: Mask, box: tuple[slice, ...], shape: tuple[int, ...]) -> bool:
    return any(
        (side.start > 0 and uterus.take(0, axis).any()) or (side.stop < size and uterus.take(-1, axis).any())
        for axis, (side, size) in enumerate(zip(box, shape, strict=True))
    )


def _passes(
    engine: Engine,
    config: ModelConfig,
    image: Floats,
    spacing: Floats,
    scribbles: Labels | None,
    progress: Progress,
    reformat: bool,
) -> Floats:
    step = config.preprocessing.slice_step(spacing[0])
    inputs, views = network_input(image, config.architecture.channels, spacing, scribbles), orientations(config.blocks)
    if not reformat:
        return _run(engine, config, inputs, step, views, progress)
    steps = [part(progress, *ends) for ends in pairwise(np.linspace(0, 1, 4))]
    planes = [_run(engine, config, inputs, step, views[:2], steps[0])]
    planes += [
        _reformatted(engine, config, image, inputs, spacing, axis, views[2 * axis - 2 : 2 * axis], steps[axis])
        for axis in (1, 2)
    ]
    return np.concatenate(planes)


def _reformatted(
    engine: Engine,
    config: ModelConfig,
    image: Floats,
    inputs: Floats,
    spacing: Floats,
    axis: int,
    views: Sequence[Orientation],
    progress: Progress,
) -> Floats:
    """Passes over slices that cut `axis`. A placenta that one plane shows face-on, the others cut across."""
    kept = 3 - axis
    old_size = image.shape[0], image.shape[axis]
    size = (
        max(round(old_size[0] * spacing[0] / spacing[kept]), 1),
        max(round(old_size[1] * spacing[axis] / _REFORMAT_MM), 1),
    )
    there, back = Resampling(old_size, size), Resampling(size, old_size)

    def turned(array: Floats) -> Floats:
        return np.moveaxis(there(np.moveaxis(array, kept, 0)), 2, 0)

    new_spacing, channels = np.array([_REFORMAT_MM, spacing[kept], spacing[kept]]), config.architecture.channels
    own = network_input(turned(image), channels, new_spacing)
    for number, name in enumerate(channels):
        if name in SCRIBBLE_CHANNELS and inputs[number].any():
            own[number] = turned(inputs[number])
    passes = _run(engine, config, own, config.preprocessing.slice_step(_REFORMAT_MM), views, progress)
    return np.array([[np.moveaxis(back(np.moveaxis(each, 0, 2)), 0, kept) for each in classes] for classes in passes])


def _overview(
    engine: Engine, config: ModelConfig, image: Floats, spacing: Floats, scribbles: Labels | None, progress: Progress
) -> Mask:
    """Roughly where the uterus is, from as few slices and pixels as a network that was trained on zooms can take."""
    coarse = config.preprocessing.finds_coarsely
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
