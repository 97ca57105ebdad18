"""From a stack to the network's input and back. Arrays are (slice, row, column)."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ..intensity import normalised
from ..volume import Array, Floats, Volume
from .config import Preprocessing

_THINNEST_SLICE_MM = 2.0  # thinner slices are averaged with their neighbours, to look like acquired ones


def prepare(stack: Volume, settings: Preprocessing) -> Floats:
    values = stack.array
    if settings.median_size > 1:
        values = ndimage.median_filter(normalised(values, (0, 100)), (1, settings.median_size, settings.median_size))
    values = resized(normalised(values, settings.percentiles), network_size(stack, settings))
    if settings.slice_gap_mm and stack.spacing[0] < 0.75 * _THINNEST_SLICE_MM:
        values = ndimage.gaussian_filter1d(values, 0.4 * _THINNEST_SLICE_MM / stack.spacing[0], axis=0)
    return values


def network_size(stack: Volume, settings: Preprocessing) -> tuple[int, ...]:
    if settings.pixel_mm is None:
        return stack.shape[1:]
    return tuple(max(round(stack.shape[axis] * stack.spacing[axis] / settings.pixel_mm), 1) for axis in (1, 2))


def resized(slices: Array, size: tuple[int, ...], *, nearest: bool = False) -> Array:
    """Each slice at another size over the same field of view, averaged where it shrinks."""
    if slices.shape[1:] == size:
        return slices
    method = Image.Resampling.NEAREST if nearest else Image.Resampling.BILINEAR
    return np.stack([np.asarray(Image.fromarray(plane).resize((size[1], size[0]), method)) for plane in slices])
