"""Gradient-echo scans of a simulated pregnancy with a known T2*, and time series with known motion and response."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from ..segmentation import PLACENTA
from ..volume import Floats, Mask, Volume
from .fields import Waves, unit
from .scanner import Protocol, take_sections
from .sections import SHADE_STEP, TEXTURE_STEP
from .subject import Subject
from .tissues import Tissue as T

_PLACENTAL = [T.PLACENTA, T.PLACENTAL_BAND, T.PLACENTAL_LAKE, T.CHORIONIC_PLATE]
# Proton density, and T2* in ms. They are round figures that give the usual contrasts, not measurements.
_OTHER_TISSUES = (
    ([T.AIR, T.FAECES], 0.0, 10),
    ([T.FAT, T.INNER_FAT, T.MARROW], 0.12, 30),  # suppressed
    ([T.MUSCLE, T.FIBROUS, T.FETAL_BONE], 0.6, 28),
    ([T.FLUID, T.URINE, T.AMNIOTIC_FLUID, T.FETAL_FLUID], 1.0, 400),
    ([T.FETAL_BRAIN, T.FETAL_CORTEX, T.FETAL_LUNG], 0.9, 170),
    ([T.FETAL_BODY, T.FETAL_SKIN, T.CORD], 0.7, 70),
    ([T.FETAL_LIVER, T.CORD_VESSEL, T.WALL_LINE], 0.6, 25),
    (_PLACENTAL, 0.85, 1),
)
_SCALE = 1000
_BLUR_VOXELS = 0.45
_BREATHING_STEPS = 8
_FRAMES_PER_BREATH = 3.7


class GradientEchoScan:
    """The placenta's T2* varies from lobule to lobule around a mean of `t2star_ms`. Its edge voxels are mixtures."""

    def __init__(self, subject: Subject, protocol: Protocol, t2star_ms: float, view: int = 0) -> None:
        self._rng = np.random.default_rng([subject.seed, 6, view])
        grid, sections, _, _ = take_sections(subject, protocol, view, self._rng)
        self.labels = grid.with_array(sections.labels.T)
        density, t2star = np.full(len(T), 0.7, np.float32), np.full(len(T), 45, np.float32)
        for tissues, *values in _OTHER_TISSUES:
            density[tissues], t2star[tissues] = values
        fine, coarse = sections.textures * np.float32(TEXTURE_STEP)
        self._placental = np.isin(sections.tissue, _PLACENTAL)
        self._density = density[sections.tissue] * np.exp(0.04 * fine + 0.3 * SHADE_STEP * sections.shade)
        self._t2star = t2star[sections.tissue] * np.exp(0.15 * coarse + 0.05 * fine)
        self._t2star[self._placental] *= t2star_ms / self._t2star[self._placental].mean()

    def echoes(self, times_ms: Sequence[float], snr: float, channels: int = 1) -> list[Volume]:
        """`snr` is the placenta's at the first echo. Several channels are combined by their sum of squares."""
        clean = [self._clean(time) for time in times_ms]
        return [self._noisy(each, self._sigma(clean[0], snr), channels) for each in clean]

    def frames(self, gains: Sequence[float], motion_mm: float, snr: float, echo_ms: float = 35) -> Iterator[Volume]:
        """The placenta's signal is multiplied by each gain in turn.

        From its place in the first frame, breathing moves it up to `motion_mm` either way and bends it a little.
        """
        parts = self._clean(echo_ms), self._clean(echo_ms, self._placental)
        sigma, moved = self._sigma(parts[0], snr), {}
        for frame, gain in enumerate(gains):
            step = round(_BREATHING_STEPS / 2 * np.sin(2 * np.pi * frame / _FRAMES_PER_BREATH))
            if step not in moved:
                places = np.indices(self.labels.shape) + self._breath * motion_mm * 2 * step / _BREATHING_STEPS
                moved[step] = [ndimage.map_coordinates(part, places, order=2, mode="nearest") for part in parts]
            yield self._noisy(moved[step][0] + (gain - 1) * moved[step][1], sigma)

    @cached_property
    def _breath(self) -> Floats:
        """Each voxel's displacement in voxels, for a millimetre of motion."""
        points = np.indices(self.labels.shape, np.float32) * self.labels.spacing[:, None, None, None]
        field = unit(self._rng.normal(size=3))[:, None] + 0.15 * Waves(self._rng, 300, 3)(points.reshape(3, -1))
        return (field / self.labels.spacing[:, None]).reshape(points.shape)

    def _clean(self, time_ms: float, samples: Mask | float = 1) -> Floats:
        signal = (_SCALE * samples * self._density * np.exp(-time_ms / self._t2star)).mean(axis=0, dtype=np.float32)
        return ndimage.gaussian_filter(signal.T, _BLUR_VOXELS)

    def _sigma(self, clean: Floats, snr: float) -> float:
        return float(np.median(clean[self.labels.array == PLACENTA])) / snr

    def _noisy(self, clean: Floats, sigma: float, channels: int = 1) -> Volume:
        return self.labels.with_array(np.rint(magnitude(clean, sigma, self._rng, channels)).astype(np.int16))


def magnitude(signal: Floats, sigma: float, rng: Generator, channels: int = 1) -> Floats:
    noise = sigma * rng.standard_normal((2 * channels, *signal.shape), dtype=np.float32)
    noise[0] += signal
    return np.sqrt(np.square(noise).sum(axis=0))
