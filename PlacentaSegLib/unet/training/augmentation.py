"""One training sample: a block with other intensities, and now and then with a user's scribbles."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ...segmentation import PLACENTA, UNLABELLED
from ...simulation import draw_scribbles
from ...volume import Floats, Labels, Volume
from ..config import ModelConfig, Recipe
from ..preprocessing import network_input, white_of
from .cropping import cropped
from .source import Example

_SCRIBBLED = 0.25


@dataclass(frozen=True, eq=False)
class Sample:
    inputs: Tensor
    """(channel, slice, row, column)"""
    labels: Tensor
    tissues: Tensor | None


def sample_of(example: Example, config: ModelConfig, recipe: Recipe, rng: Generator) -> Sample:
    block, channels = cropped(example, config, recipe, rng), config.architecture.channels
    image, scribbles = block.image, None
    if not recipe.mirror_only:
        image = _windowed(_other_contrast(block, rng), block.labels, config.preprocessing.window_on_uterus, rng)
        if rng.random() < 0.12:  # a field of view that cuts through the body
            beyond = np.s_[:, : rng.integers(1, image.shape[1] // 3 + 2)]
            image[beyond] = block.labels[beyond] = 0
    if "placenta_scribble" in channels and rng.random() < _SCRIBBLED:
        scribbles = _scribbles(block, rng)
    inputs = torch.from_numpy(network_input(image, channels, block.spacing, scribbles))
    return Sample(
        inputs, torch.from_numpy(block.labels), None if block.tissues is None else torch.tensor(block.tissues)
    )


def _other_contrast(block: Example, rng: Generator) -> Floats:
    """Real scans are few, so they are changed more than simulated ones."""
    image, real = torch.from_numpy(block.image), not block.simulated
    gain = _field(image.shape, (3, 4, 4), rng) * rng.uniform(0, 0.3 if real else 0.1)
    if real:
        gain += torch.tensor(rng.normal(0, rng.uniform(0, 0.07), (len(image), 1, 1)), dtype=torch.float32)
        labels = torch.from_numpy(block.labels)
        if rng.random() < 0.5:
            placenta = functional.avg_pool2d((labels == PLACENTA).float(), 3, 1, 1)
            lobules = _field(
                image.shape, [size // step + 2 for size, step in zip(image.shape, (2, 6, 6), strict=True)], rng
            )
            gain += placenta * (rng.normal(-0.03, 0.14) + max(rng.normal(0, 0.2), 0) * lobules.clamp(max=0.7))
    image = image * gain.exp()
    if rng.random() < 0.4:  # resampling only ever blurs
        image += rng.uniform(-0.8 if real else 0, 1.2) * (image - functional.avg_pool2d(image, 3, 1, 1))
    if not real and rng.random() < 0.2:  # as in a reformat, where one axis runs across the acquired slices
        lines = image.movedim(int(rng.integers(1, 3)), 0)
        lines[1:-1] += rng.uniform(0.1, 0.3) * (lines[2:] + lines[:-2] - 2 * lines[1:-1])
        stripes = np.repeat(rng.normal(0, rng.uniform(0, 0.06), len(lines)), 2)[: len(lines)]
        lines *= torch.tensor(np.exp(stripes), dtype=torch.float32)[:, None, None]
    if real and rng.random() < 0.15:  # thicker slices
        image[1:-1] += rng.uniform(0.05, 0.2) * (image[2:] + image[:-2] - 2 * image[1:-1])
    if real and rng.random() < 0.25:  # a ghost
        image += rng.uniform(0.02, 0.15) * image.roll(int(rng.integers(10, 60)), int(rng.integers(1, 3)))
    return (image.clamp_(min=1e-6) ** float(np.exp(rng.normal(0, 0.18 if real else 0.1)))).numpy()


def _windowed(image: Floats, labels: Labels, on_uterus: bool, rng: Generator) -> Floats:
    uterus = (labels > 0) & (labels != UNLABELLED)
    if on_uterus and uterus.sum() > 1000 and rng.random() < 0.8:
        white = white_of(image, uterus) * np.exp(rng.normal(0, 0.13))
    else:
        white = (np.percentile(image[:, ::3, ::3], 99.5) + 1e-3) * np.exp(rng.uniform(-0.3, 0.7 if on_uterus else 0.2))
    image = image / np.float32(white)
    if rng.random() < 0.4:
        image += (image > 1e-3) * rng.standard_normal(image.shape, np.float32) * np.float32(rng.uniform(0, 0.035))
    ceiling = rng.uniform(0.65, 1.2) if rng.random() < 0.15 else np.inf  # as an 8-bit export is clipped
    return np.clip(image - np.float32(rng.uniform(0, 0.03)), 0, ceiling) / np.float32(min(ceiling, 1))


def _field(shape: torch.Size, knots: list[int] | tuple[int, ...], rng: Generator) -> Tensor:
    values = torch.tensor(rng.normal(size=(1, 1, *knots)), dtype=torch.float32)
    values = functional.interpolate(values, (shape[0], *knots[1:]), mode="trilinear", align_corners=True)[0]
    return functional.interpolate(values, tuple(shape[1:]), mode="bilinear", align_corners=True)[0]


def _scribbles(block: Example, rng: Generator) -> Labels | None:
    areas = np.count_nonzero(block.labels == PLACENTA, axis=(1, 2)) * block.spacing[1] ** 2
    areas[areas < 300] = 0
    if not areas.any():
        return None
    scribbles, affine = np.zeros_like(block.labels), np.diag([*block.spacing[1:], 10, 1])
    for index in rng.choice(len(areas), rng.choice([1, 1, 1, 2, 3]), p=areas / areas.sum()):
        one = Volume(block.labels[index, ..., None], affine)
        if not (one.array == PLACENTA).all():
            drawn = draw_scribbles(one, int(rng.integers(2**31)), length_mm=rng.uniform(100, 600), slice_index=0)
            scribbles[index] = drawn.array[..., 0] * (block.labels[index] != UNLABELLED)
    return scribbles
