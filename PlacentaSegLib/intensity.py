"""Intensities on a scale that does not depend on the scanner's units."""

import numpy as np
from scipy import ndimage

from .errors import InputError
from .volume import Array, Floats

_PERCENTILE_SAMPLES = 400_000


def normalised(array: Array, percentiles: tuple[float, float], ceiling: float = 1) -> Floats:
    """Scale two percentiles to 0 and 1, and clip. A voxel that is not a number takes its neighbours' mean."""
    values = array.astype(np.float32)
    if array.dtype.kind == "f" and not (known := np.isfinite(values)).all():
        values = _filled(values, known)
    # An odd stride does not fall in step with the usual even row lengths.
    low, high = np.percentile(values.ravel()[:: values.size // _PERCENTILE_SAMPLES | 1], percentiles)
    if high <= low:
        raise InputError("The image is blank: nearly every voxel has the same value. Check that it is the MRI scan.")
    values -= np.float32(low)
    values /= np.float32(high - low)
    return np.clip(values, 0, ceiling, out=values)


def _filled(values: Floats, known: Array) -> Floats:
    floor = values[known].min() if known.any() else np.float32(0)
    window = (1, 3, 3)
    total = ndimage.uniform_filter(np.where(known, values - floor, 0), window)
    share = ndimage.uniform_filter(known.astype(np.float32), window)
    return np.where(known, values, floor + total / np.maximum(share, 0.1))
