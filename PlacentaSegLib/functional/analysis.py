"""From a series and the placenta's voxels in it to a value for each voxel, and the doubts about them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..errors import InputError, RefusalError
from ..image_series import ImageSeries, listed
from ..progress import Progress
from ..segmentation import Notice
from ..volume import Floats, Mask
from .noise import channels_in
from .region import FEWEST_VOXELS, Region
from .result import Relaxometry
from .statistics import has_value
from .t2star import T2StarFit, check_decay, estimate_noise, fit_t2star
from .time_course import Frames, TimeCourse, follow_placenta

_MANY_FAILED, _MOST_FAILED = 0.1, 0.5
_IMPRECISE = 0.3  # the typical voxel's relative error
_FAINT = 2  # sigmas above the floor, at the second echo
_MANY_SPOILED = 0.2
_ECHO_LIKE_FALL = 0.75


@dataclass(frozen=True, eq=False)
class Analysis:
    """Arrays have a value for each voxel of the region."""

    values: Floats
    """NaN where there is none."""
    scanned: Mask
    relaxometry: Relaxometry | None = None
    time_course: TimeCourse | None = None
    warnings: tuple[Notice, ...] = ()


def analyse(
    series: ImageSeries,
    region: Region,
    reference: tuple[int, int],
    windows: tuple[Frames | None, Frames | None],
    progress: Progress,
) -> Analysis:
    """The region lies on the `reference` frame and echo. `windows` are the baseline and the response."""
    magnitudes = np.array([region.values(volume) for volume in series.echoes(reference[0])])
    scanned = has_value(magnitudes[0])
    chosen = scanned & region.pure
    if chosen.sum() < FEWEST_VOXELS:
        raise InputError("The series misses the outline: it has only zeros or NaN there. Check the segmentation.")
    quantity, relaxometry, warnings = _fitting(series, region, reference[0], magnitudes, chosen)
    values, course = quantity(magnitudes), None
    if series.frame_count > 1:
        course, values = follow_placenta(series, region, reference, quantity, windows, progress)
        if (share := 1 - course.good.mean()) > _MANY_SPOILED:
            warnings.append(Notice("spoiled_frames", f"{share:.0%} of the frames are spoiled. Look at the plot."))
    return Analysis(values, scanned, relaxometry, course, tuple(warnings))


def require_echo_times(series: ImageSeries) -> None:
    """Echoes that came without their times must not pass for a time series."""
    if series.echo_times_ms or series.frame_count < 2:
        return
    levels = [np.nanmean(series.volume(frame).array[::2, ::2]) for frame in range(min(series.frame_count, 6))]
    steady_fall = (np.diff(levels[:3]) < -0.02 * levels[0]).all()
    if steady_fall and (min(levels) < _ECHO_LIKE_FALL * levels[0] or series.frame_count <= 16):
        raise InputError(
            "The signal falls from frame to frame, as over echoes or diffusion weightings, but the series has no echo "
            "times. Give them with --echo-times, or put its BIDS sidecar beside it. A time series is marked by one "
            "echo time for all its frames."
        )


def _signal(magnitudes: Floats) -> Floats:
    return np.where(has_value(magnitudes[0]), magnitudes[0], np.nan)


def _fitting(
    series: ImageSeries, region: Region, frame: int, magnitudes: Floats, chosen: Mask
) -> tuple[Callable[[Floats], Floats], Relaxometry | None, list[Notice]]:
    """How any frame's magnitudes become values, as decided on this frame."""
    if not series.is_multi_echo:
        return _signal, None, []
    times, sample = np.array(series.echoes_ms), magnitudes[:, chosen]
    check_decay(sample, times)
    noise = estimate_noise(sample, times, channels_in(*(series.volume(frame, echo).array for echo in (0, -1))))
    faint = np.median(sample[1]) < noise.floor + _FAINT * noise.sigma
    pooled = faint or np.median(fit_t2star(sample[:, ::7], times, noise).relative_error) > _IMPRECISE

    def fitted(magnitudes: Floats) -> T2StarFit:
        means, counts = region.neighbourhood_means(magnitudes) if pooled else (magnitudes, 1.0)
        return fit_t2star(np.where(magnitudes[0] > 0, means, np.nan), times, noise, counts)

    fit = fitted(magnitudes)
    failed = float(np.isnan(fit.t2star_ms[chosen]).mean())
    warnings = _about_fit(failed, float(np.median(fit.relative_error[chosen])), bool(pooled), series)
    means = tuple(np.nanmean(sample, axis=1, dtype=np.float64).tolist())
    return lambda each: fitted(each).t2star_ms, Relaxometry(series.echoes_ms, means, noise, 100 * failed), warnings


def _about_fit(failed: float, error: float, pooled: bool, series: ImageSeries) -> list[Notice]:
    cause = f"The noise is too strong, or the echo times ({listed(series.echoes_ms)} ms) do not span the decay."
    if failed > _MOST_FAILED:
        raise RefusalError(f"No trustworthy T2*: the fit failed in {failed:.0%} of the placenta. {cause}")
    if error > _IMPRECISE:
        raise RefusalError(f"No trustworthy T2*: a typical voxel's is uncertain by {error:.0%}. {cause}")
    notices = []
    if failed > _MANY_FAILED:
        message = f"The fit failed in {failed:.0%} of the placenta, and the rest may not be typical of it. {cause}"
        notices.append(Notice("failed_fits", message))
    if pooled:
        message = f"Each voxel was averaged with its neighbours before the fit, which narrows the spread. {cause}"
        notices.append(Notice("smoothed_fit", message))
    return notices
