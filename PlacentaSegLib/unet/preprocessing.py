"""From a stack to the network's input. Arrays are (slice, row, column)."""

from scipy import ndimage

from ..intensity import normalised
from ..resampling import Resampling
from ..volume import Floats, Volume
from .config import Preprocessing

_THINNEST_SLICE_MM = 2.0  # thinner slices are averaged with their neighbours, to look like acquired ones


def prepare(stack: Volume, settings: Preprocessing) -> Floats:
    values = stack.array
    if settings.median_size > 1:
        values = ndimage.median_filter(normalised(values, (0, 100)), (1, settings.median_size, settings.median_size))
    values = Resampling(stack.shape[1:], network_size(stack, settings))(normalised(values, settings.percentiles))
    if settings.slice_gap_mm and stack.spacing[0] < 0.75 * _THINNEST_SLICE_MM:
        values = ndimage.gaussian_filter1d(values, 0.4 * _THINNEST_SLICE_MM / stack.spacing[0], axis=0)
    return values


def network_size(stack: Volume, settings: Preprocessing) -> tuple[int, ...]:
    if settings.pixel_mm is None:
        return stack.shape[1:]
    return tuple(max(round(stack.shape[axis] * stack.spacing[axis] / settings.pixel_mm), 1) for axis in (1, 2))
