"""From a stack to the network's input. Arrays are (slice, row, column)."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import ndimage

from ..intensity import normalised
from ..resampling import Resampling
from ..segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from ..volume import Floats, Labels, Mask, Volume
from .config import Preprocessing

_THINNEST_SLICE_MM = 2.0  # thinner slices are averaged with their neighbours, to look like acquired ones
_SURROUNDINGS_MM = 20
_SCRIBBLE_REACH_MM = 6
SCRIBBLE_CHANNELS = {"placenta_scribble": PLACENTA, "background_scribble": BACKGROUND_SCRIBBLE}


def prepare(stack: Volume, settings: Preprocessing) -> Floats:
    """The stack at the network's pixel size, with black at 0 and white at 1. Brighter voxels are not clipped yet."""
    values = stack.array
    if settings.median_size > 1:
        values = ndimage.median_filter(normalised(values, (0, 100)), (1, settings.median_size, settings.median_size))
    values = normalised(values, settings.percentiles, ceiling=4)
    values = Resampling(stack.shape[1:], network_size(stack, settings))(values)
    if settings.slice_gap_mm and stack.spacing[0] < 0.75 * _THINNEST_SLICE_MM:
        values = ndimage.gaussian_filter1d(values, 0.4 * _THINNEST_SLICE_MM / stack.spacing[0], axis=0)
    return values


def network_size(stack: Volume, settings: Preprocessing) -> tuple[int, ...]:
    if settings.pixel_mm is None:
        return stack.shape[1:]
    return tuple(max(round(stack.shape[axis] * stack.spacing[axis] / settings.pixel_mm), 1) for axis in (1, 2))


def white_of(image: Floats, uterus: Mask) -> float:
    """The level that the uterus's brightest voxels set. Fat beside a coil can be many times brighter."""
    return 1.05 * float(np.percentile(image[uterus][::3], 99)) + 1e-3


def network_input(image: Floats, channels: Sequence[str], spacing: Floats, scribbles: Labels | None = None) -> Floats:
    """(channel, slice, row, column) from an image whose white is 1."""
    result = np.zeros((len(channels), *image.shape), np.float32)
    for channel, name in zip(result, channels, strict=True):
        if name == "intensity":
            np.clip(image, 0, 1, out=channel)
        elif name == "local_contrast":
            _local_contrast(image, spacing, channel)
        elif scribbles is not None:
            _nearness(scribbles == SCRIBBLE_CHANNELS[name], spacing, channel)
    return result


def _local_contrast(image: Floats, spacing: Floats, out: Floats) -> None:
    """Each voxel against its surroundings, which coil shading and the window hardly change."""
    values = np.clip(image, 0, 3)
    rows, columns = (_smoothing(image.shape[axis], round(_SURROUNDINGS_MM / spacing[axis])) for axis in (1, 2))
    # In float32 the last bit depends on BLAS's threads, and an 8-bit network turns that into other labels.
    surroundings = (rows @ values.astype(np.float64) @ columns.T).astype(np.float32)
    np.divide(values, values + surroundings + np.float32(0.02), out=out)


@lru_cache(32)
def _smoothing(size: int, sigma: int) -> Floats:
    """A Gaussian as a matrix, which is far quicker than a filter this wide."""
    weights = np.exp(-0.5 * np.square((np.arange(size)[:, None] - np.arange(size)) / sigma))
    weights[weights < 1e-6] = 0  # denormal numbers are slow
    return weights / weights.sum(axis=1, keepdims=True)


def _nearness(strokes: Mask, spacing: Floats, out: Floats) -> None:
    """1 on a stroke, and falling with the distance from it."""
    squares = np.full(strokes.shape, np.inf, np.float32)
    for index in np.flatnonzero(strokes.any(axis=(1, 2))):
        within = np.square(ndimage.distance_transform_edt(~strokes[index], spacing[1:])).astype(np.float32)
        across = np.square((np.arange(len(strokes)) - index) * spacing[0]).astype(np.float32)
        np.minimum(squares, within + across[:, None, None], out=squares)
    np.divide(_SCRIBBLE_REACH_MM, _SCRIBBLE_REACH_MM + np.sqrt(squares), out=out)
