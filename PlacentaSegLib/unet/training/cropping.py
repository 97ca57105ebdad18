"""A random block cut from an example: turned, zoomed and bent, in another plane where the slices are thin."""

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from ...segmentation import UNLABELLED
from ...volume import Array, Floats, Labels, Mask, bounding_box
from ..config import THIN_SLICE_MM, ModelConfig, Recipe
from .source import Example

_MOST_VOXELS = 520_000
_BESIDE_THE_UTERUS, _THINNEST_SLAB_MM = 0.12, 55
_FEWEST_SLICES = 4  # with under three, a 3D convolution in bfloat16 gets gradients that are not numbers


def cropped(example: Example, config: ModelConfig, recipe: Recipe, rng: Generator) -> Example:
    """The block as an example on the network's grid. Beyond the stack it is black, and background."""
    if not (example.simulated or recipe.mirror_only) and rng.random() < _BESIDE_THE_UTERUS:
        example = _beside_the_uterus(example, rng)
    extent = example.spacing * example.labels.shape
    spacing, axes, in_step = _frame(example, config, recipe, rng)
    shape, centre = _extent(example, axes, config, recipe, rng)
    if in_step.any():  # land on voxel centres, so that nothing is blurred
        first = (axes @ (centre - (shape - 1) / 2) + extent / 2) / example.spacing - 0.5
        centre += np.linalg.solve(axes, (np.rint(first) - first) * example.spacing * in_step)
    theta = np.column_stack([axes * shape, 2 * axes @ centre]) / extent[:, None]
    grid = _grid(theta, shape, None if in_step.all() else (2 / extent * ~in_step), rng)

    def taken(values: Floats | Labels, mode: str) -> Tensor:
        return functional.grid_sample(torch.tensor(values)[None, None].float(), grid, mode, align_corners=False)[0, 0]

    both = example.labels if example.tissues is None else example.labels + 8 * example.tissues
    labels = taken(both, "nearest").to(torch.uint8).numpy()
    image = taken(example.image, "bilinear").numpy()
    if example.tissues is None:
        return Example(image, labels, spacing)
    return Example(image, labels % 8, spacing, labels // 8)


def _beside_the_uterus(example: Example, rng: Generator) -> Example:
    """A part of the mother that holds none of it. Otherwise whatever looks real would be taken for a pregnancy."""
    labelled = (example.labels > 0) & (example.labels != UNLABELLED)
    if not labelled.any():
        return example
    slabs = [
        (axis, start / size, stop / size)
        for axis, (side, size) in enumerate(
            zip(bounding_box(labelled, 10 / example.spacing), labelled.shape, strict=True)
        )
        for start, stop in ((0, side.start), (side.stop, size))
        if (stop - start) * example.spacing[axis] > _THINNEST_SLAB_MM
    ]

    def cut(array: Array, axis: int, start: float, stop: float) -> Array:
        return array.take(range(round(start * array.shape[axis]), round(stop * array.shape[axis])), axis)

    signal = np.array([np.square(cut(example.image, *slab).clip(0, 0.5).mean()) for slab in slabs], float)
    if not signal.any():
        return example
    slab = slabs[rng.choice(len(slabs), p=signal / signal.sum())]
    return Example(cut(example.image, *slab), cut(example.labels, *slab), example.spacing)


def _frame(example: Example, config: ModelConfig, recipe: Recipe, rng: Generator) -> tuple[Floats, Floats, Mask]:
    """The block's spacing, the stack's millimetres for a step along each of its axes, and which axes stay in step."""
    settings, slice_mm = config.preprocessing, example.spacing[0]
    spacing = np.array([slice_mm * settings.slice_step(slice_mm), *example.spacing[1:]])
    if settings.pixel_mm:
        spacing[1:] = settings.pixel_mm
    if recipe.mirror_only:
        return spacing, np.diag(spacing * (1, 1, rng.choice([-1, 1]))), np.ones(3, bool)
    flips = np.diag(rng.choice([-1, 1], 3))[:, [0, *rng.permutation([1, 2])]]
    if example.simulated:
        spacing[0] = slice_mm
        if rng.random() < 0.45:
            return spacing, flips * spacing, np.ones(3, bool)
    zoom = np.exp(rng.normal(0, 0.07 if example.simulated else 0.12) + rng.normal(0, 0.08, 3))
    angle = rng.normal(0, 0.25) if rng.random() < 0.6 else rng.uniform(0, np.pi)
    turn = Rotation.from_rotvec((angle, 0, 0)).as_matrix()
    other_plane = 0.55 if slice_mm < 2.5 * example.spacing[1] and settings.slice_gap_mm else 0.3
    if not example.simulated and settings.slice_gap_mm and slice_mm < THIN_SLICE_MM and rng.random() < other_plane:
        spacing[0] = rng.uniform(4, 7.5)
        return spacing, Rotation.from_quat(rng.normal(size=4)).as_matrix() @ flips * spacing * zoom, np.zeros(3, bool)
    if not example.simulated and rng.random() < 0.3:
        spacing[0] = slice_mm * max(round(rng.uniform(3.5, 9) / slice_mm), 1)
    return spacing, turn @ flips * spacing * (1, *zoom[1:]), np.array([True, False, False])


def _extent(
    example: Example, axes: Floats, config: ModelConfig, recipe: Recipe, rng: Generator
) -> tuple[Floats, Floats]:
    """The block's shape, and its middle in its own voxels from the middle of the stack."""
    to_block, size = np.linalg.inv(axes), np.array(example.labels.shape)
    reach = np.abs(to_block) @ (example.spacing * size / 2)
    sparse = example.labels[:, ::4, ::4]
    uterus = (np.argwhere((sparse > 0) & (sparse != UNLABELLED)) * (1, 4, 4) - (size - 1) / 2) * example.spacing
    low, high, step_mm = -reach, reach, np.linalg.norm(axes, axis=0)
    if len(uterus) > 20 and rng.random() < 0.8:  # as the later passes see it; else as the first does
        places, margins = uterus @ to_block.T, rng.uniform((6, 4, 4), (25, 25, 25), (2, 3)) / step_mm
        low, high = np.maximum(low, places.min(axis=0) - margins[0]), np.minimum(high, places.max(axis=0) + margins[1])
    multiple, wanted = config.architecture.size_multiple, high - low
    if config.blocks.slices:
        shape = np.array([config.blocks.slices, recipe.crop_pixels, recipe.crop_pixels])
    else:
        sides = np.clip(np.ceil(wanted[1:] / multiple - 0.25) * multiple, 2 * multiple, 192)
        count = min(wanted[0] + 0.01, _MOST_VOXELS / sides.prod())
        if rng.random() < 0.2:  # a stack that covers only a part
            count *= rng.uniform(0.3, 0.9)
        shape = np.array([max(count, _FEWEST_SLICES), *sides]).astype(int)
    return shape, (low + high) / 2 + rng.uniform(-0.5, 0.5, 3) * np.abs(wanted - shape)


def _grid(theta: Floats, shape: Floats, per_mm: Floats | None, rng: Generator) -> Tensor:
    """Where each voxel of the block lies in the stack, as `grid_sample` takes it, bent along axes with a `per_mm`."""
    count, rows, columns = map(int, shape)
    knots = [np.linspace(-1, 1, n) * (1 - 1 / size) for n, size in ((count, count), (17, rows), (17, columns))]
    points = np.einsum(
        "ij,j...->i...", theta, np.stack([*np.meshgrid(*knots, indexing="ij"), np.ones((count, 17, 17))])
    )
    if per_mm is not None:
        bends = torch.tensor(rng.normal(0, rng.uniform(0, 7), (1, 3, 4, 5, 5)))
        bends = functional.interpolate(bends, (count, 5, 5), mode="trilinear", align_corners=True)[0]
        bends = functional.interpolate(bends, (17, 17), mode="bicubic", align_corners=True)
        motion = rng.normal(0, rng.uniform(0, 2), (3, count, 1, 1)) * (rng.random() < 0.3)
        points += (bends.numpy() + motion) * per_mm[:, None, None, None]
    coarse = torch.tensor(points[::-1].swapaxes(0, 1).copy(), dtype=torch.float32)
    coarse = coarse.contiguous(memory_format=torch.channels_last)
    return functional.interpolate(coarse, (rows, columns), mode="bilinear", align_corners=True).movedim(1, -1)[None]
