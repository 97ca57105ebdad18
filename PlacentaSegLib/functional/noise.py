"""The noise of magnitude images, which lifts a weak signal onto a floor."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage, special

from ..volume import Array, Floats

_ENTRIES = 8192
_MIDDLE_SNR = 4.0  # half of a table's entries lie below it
_AIR_PERCENTILE, _FEWEST_AIR_VOXELS = 10, 500
_MOST_CHANNELS = 32


@dataclass(frozen=True)
class Noise:
    """Rician with one channel, and non-central chi where several were combined by their sum of squares."""

    sigma: float
    channels: int = 1

    @property
    def floor(self) -> float:
        """The mean magnitude where there is no signal."""
        return self.sigma * float(np.sqrt(2 * self.channels - _tables(self.channels)[0][0]))

    def expected(self, signal: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean magnitude for a true signal, its derivative, and its variance in units of sigma squared."""
        variances, slopes = _tables(self.channels)
        entry: Array = (signal / (signal + _MIDDLE_SNR * self.sigma) * _ENTRIES).astype(np.intp)
        variance = variances.take(entry, mode="clip")
        mean = np.sqrt(signal * signal + self.sigma**2 * (2 * self.channels - variance))
        return mean, slopes.take(entry, mode="clip"), variance


def channels_in(first_echo: Array, last_echo: Array) -> int:
    """The effective number, from the shape of the noise in the air: what is darkest and does not decay. 1 if none."""
    first, last = (np.nan_to_num(echo.astype(np.float32)) for echo in (first_echo, last_echo))
    level, unmasked = ndimage.uniform_filter(first, 3), ndimage.minimum_filter(np.maximum(first, last), 3) > 0
    if unmasked.sum() * _AIR_PERCENTILE / 100 < _FEWEST_AIR_VOXELS:
        return 1
    air = unmasked & (level <= np.percentile(level[unmasked], _AIR_PERCENTILE))
    power = np.square(last[air], dtype=np.float64)
    if last[air].mean() < 0.85 * first[air].mean() or not power.var():
        return 1
    return int(np.clip(np.rint(power.mean() ** 2 / power.var()), 1, _MOST_CHANNELS))


@cache
def _tables(channels: int) -> tuple[Floats, Floats]:
    share = (np.arange(_ENTRIES) + 0.5) / _ENTRIES
    snr = np.minimum(_MIDDLE_SNR * share / (1 - share), 300)
    scale = np.sqrt(2) * special.poch(channels, 0.5)
    mean = scale * special.hyp1f1(-0.5, channels, -(snr**2) / 2)
    slope = scale * snr / (2 * channels) * special.hyp1f1(0.5, channels + 1, -(snr**2) / 2)
    return snr**2 + 2 * channels - mean**2, slope
