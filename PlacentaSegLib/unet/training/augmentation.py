"""Random changes to a block that leave its labels true."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ..config import Recipe
from ..network import CLASSES
from .source import Example


def augmented(block: Example, recipe: Recipe, rng: Generator) -> tuple[Tensor, Tensor, Tensor]:
    """A square crop (1, slice, row, column) with its class shares and its tissues.

    The shares are all zero where nothing is labelled, and the tissues are -1 where they are not known.
    """
    labels = torch.tensor(block.labels)
    # Beyond the edge is background, so the first channel holds one minus its share while resampling.
    channels = torch.stack([torch.tensor(block.image), labels != 0, *(labels == value for value in range(1, CLASSES))])
    grid = _crop_grid(block, recipe, rng)
    moved = functional.grid_sample(channels.flatten(0, 1)[None], grid, align_corners=False)[0]
    tissues = torch.zeros(labels.shape) if block.tissues is None else torch.tensor(block.tissues) + 1.0
    tissues = functional.grid_sample(tissues[None], grid, "nearest", align_corners=False)
    moved = torch.cat([moved.unflatten(0, channels.shape[:2]), tissues - 1])
    moved[1] = 1 - moved[1]
    if not recipe.mirror_only:
        if rng.random() < 0.5:
            moved = moved.flip(1)
        if rng.random() < 0.12:  # a field of view that cuts through the body
            moved[:, :, : rng.integers(1, recipe.crop_pixels // 3)] = torch.tensor([0.0, 1, 0, 0, -1]).view(-1, 1, 1, 1)
        moved[:1] = _other_intensities(moved[:1], rng)
    return moved[:1], moved[1:-1], moved[-1].long()


def _crop_grid(block: Example, recipe: Recipe, rng: Generator) -> Tensor:
    size, crop = np.array(block.image.shape[:0:-1]), recipe.crop_pixels
    matrix = np.diag([rng.choice([-1.0, 1.0]), 1])
    if not recipe.mirror_only:
        angle = rng.integers(4) * np.pi / 2
        if rng.random() < 0.45:
            angle += rng.normal(0, 0.3)
            matrix *= np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.08, 2))
        matrix = matrix @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    slack = np.maximum(size - crop, 0)
    shift = rng.integers(0, slack + 1) - slack / 2
    theta = np.column_stack([matrix * crop, 2 * shift]) / size[:, None]
    grid = functional.affine_grid(torch.tensor(theta, dtype=torch.float32)[None], [1, 1, crop, crop], False)
    if not recipe.mirror_only and rng.random() < 0.5:
        bends = torch.tensor(rng.normal(0, rng.uniform(0, 0.045), (1, 2, 7, 7)), dtype=torch.float32)
        grid += functional.interpolate(bends, (crop, crop), mode="bicubic").movedim(1, -1)
    return grid


def _other_intensities(image: Tensor, rng: Generator) -> Tensor:
    shading = torch.tensor(rng.normal(0, rng.uniform(0, 0.22), (1, 1, 4, 4)), dtype=torch.float32)
    image = image * functional.interpolate(shading, image.shape[-2:], mode="bicubic").exp()
    if rng.random() < 0.4:  # resampling only ever blurs
        image += rng.uniform(0, 1.2) * (image - functional.avg_pool2d(image, 3, 1, 1))
    image = image.clamp(min=0)
    gain = rng.uniform(1.2, 2) if rng.random() < 0.15 else np.exp(rng.normal(0, 0.14))
    image = (image * gain + 1e-4) ** float(np.exp(rng.normal(0, 0.18))) - rng.uniform(0, 0.04)
    if rng.random() < 0.4:
        image += torch.from_numpy(rng.standard_normal(image.shape, dtype=np.float32)) * rng.uniform(0, 0.035)
    return image.clamp_(0, 1)
