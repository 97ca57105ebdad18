"""How a series' echoes become T2* in the placenta, as decided on one frame, and how far that can be trusted."""

import numpy as np

from ..errors import RefusalError
from ..image_series import ImageSeries, listed
from ..segmentation import Notice
from ..volume import Floats, Mask
from .noise import channels_in
from .region import FEWEST_VOXELS, Region
from .result import Relaxometry
from .t2star import LONGEST_MS, T2StarFit, check_decay, estimate_noise, fit_decay, fit_t2star

_MANY_FAILED, _MOST_FAILED = 0.1, 0.5
_IMPRECISE = 0.3  # the typical voxel's relative error
_FAINT = 2  # sigmas above the floor, at the second echo
_FLUID_FACTOR, _FLUID_QUARTILES = 2.5, 5  # above the median, the second in upper quartile distances of log T2*
_MUCH_FLUID = 0.02


class T2StarMapping:
    def __init__(self, series: ImageSeries, frame: int, region: Region, magnitudes: Floats) -> None:
        """`magnitudes` (echo, voxel) are the region's in that frame, NaN where it has none."""
        self._times, scanned = np.array(series.echoes_ms), np.isfinite(magnitudes).all(axis=0)
        chosen = scanned & region.pure
        check_decay(magnitudes[:, chosen], self._times)
        channels = channels_in(*(series.volume(frame, echo).array for echo in (0, -1)))
        self._noise = noise = estimate_noise(magnitudes[:, chosen], self._times, channels)

        fluid = self._fluid_like(np.nan_to_num(magnitudes), chosen) & scanned
        self.region = region.without_leaks(fluid)
        leaked = (fluid & chosen & ~self.region.pure).sum() / chosen.sum()
        chosen = scanned & self.region.pure
        if chosen.sum() < FEWEST_VOXELS:
            raise RefusalError("No trustworthy T2*: nearly all of the outline borders on fluid. Correct the outline.")
        sample = magnitudes[:, chosen]
        errors = fit_t2star(sample[:, ::7], self._times, noise).relative_error
        self._pooled = np.median(sample[1]) < noise.floor + _FAINT * noise.sigma or np.median(errors) > _IMPRECISE

        fit = self._fit(magnitudes)
        failed = float(np.isnan(fit.t2star_ms[chosen]).mean())
        self.warnings = self._doubts(failed, float(np.median(fit.relative_error[chosen])), leaked)
        means = tuple(sample.mean(axis=1, dtype=np.float64).tolist())
        self.summary = Relaxometry(series.echoes_ms, means, noise, 100 * failed)

    def t2star_ms(self, magnitudes: Floats) -> Floats:
        """Of any frame; NaN where the fit fails."""
        return self._fit(magnitudes).t2star_ms

    def _fit(self, magnitudes: Floats) -> T2StarFit:
        magnitudes = np.where(magnitudes[0] > 0, magnitudes, np.nan)
        if not self._pooled:
            return fit_t2star(magnitudes, self._times, self._noise)
        means, counts = self.region.neighbourhood_means(magnitudes)
        return fit_t2star(np.where(np.isnan(magnitudes), np.nan, means), self._times, self._noise, counts)

    def _fluid_like(self, magnitudes: Floats, chosen: Mask) -> Mask:
        """Fluid's T2* is so long that a few voxels of it would move the mean."""
        t2star = 1 / np.maximum(fit_decay(magnitudes, self._times, self._noise).rate, 1 / LONGEST_MS)
        median, upper = np.percentile(t2star[chosen], (50, 75))
        bright = magnitudes[0] > np.median(magnitudes[0, chosen]) / 2  # noise does not decay either
        return bright & (t2star > median * max(_FLUID_FACTOR, (upper / median) ** _FLUID_QUARTILES))

    def _doubts(self, failed: float, error: float, leaked: float) -> list[Notice]:
        cause = f"The noise is too strong, or the echo times ({listed(self._times.tolist())} ms) do not span the decay."
        if failed > _MOST_FAILED:
            raise RefusalError(f"No trustworthy T2*: the fit failed in {failed:.0%} of the placenta. {cause}")
        if error > _IMPRECISE:
            raise RefusalError(f"No trustworthy T2*: a typical voxel's is uncertain by {error:.0%}. {cause}")
        notices = []
        if leaked > _MUCH_FLUID:
            message = f"The outline reaches into fluid: {leaked:.0%} of its inside was left out. Check where it lies."
            notices.append(Notice("outline_in_fluid", message))
        if failed > _MANY_FAILED:
            message = f"The fit failed in {failed:.0%} of the placenta, and the rest may not be typical of it. {cause}"
            notices.append(Notice("failed_fits", message))
        if self._pooled:
            message = f"Each voxel was averaged with its neighbours before the fit, which narrows the spread. {cause}"
            notices.append(Notice("smoothed_fit", message))
        return notices
