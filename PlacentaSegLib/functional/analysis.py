"""From a series and the placenta's voxels in it to a value for each voxel, and the doubts about them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..image_series import ImageSeries
from ..progress import Progress
from ..segmentation import Notice
from ..volume import Floats, Mask
from .mapping import T2StarMapping
from .region import FEWEST_VOXELS, Region
from .result import Relaxometry
from .statistics import has_value
from .time_course import Frames, TimeCourse, follow_placenta

_MANY_SPOILED = 0.2
_MOST_ECHOES = 32


@dataclass(frozen=True, eq=False)
class Analysis:
    """Arrays have a value for each voxel of the region."""

    values: Floats
    """NaN where there is none."""
    used: Mask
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
    if (scanned & region.pure).sum() < FEWEST_VOXELS:
        raise InputError("The series misses the outline: it has only zeros or NaN there. Check the segmentation.")
    quantity: Callable[[Floats], Floats] = _signal
    relaxometry, course, warnings = None, None, []
    if series.is_multi_echo:
        mapping = T2StarMapping(series, reference[0], region, np.where(scanned, magnitudes, np.nan))
        quantity, region, relaxometry, warnings = mapping.t2star_ms, mapping.region, mapping.summary, mapping.warnings
    elif series.frame_count > 1:
        region = region.deeper()  # interpolation reaches further
    if series.frame_count > 1:
        course, values = follow_placenta(series, region, reference, quantity, windows, progress)
        if (share := 1 - course.good.mean()) > _MANY_SPOILED:
            warnings.append(Notice("spoiled_frames", f"{share:.0%} of the frames are spoiled. Look at the plot."))
    else:
        values = quantity(magnitudes)
    return Analysis(values, region.pure & np.isfinite(values), scanned, relaxometry, course, tuple(warnings))


def require_echo_times(series: ImageSeries) -> None:
    """Echoes that came without their times must not pass for a time series."""
    if series.echo_times_ms or series.frame_count < 2:
        return
    first = range(min(series.frame_count, _MOST_ECHOES + 1))
    levels = [np.nanmean(series.volume(frame).array[::2, ::2]) for frame in first]
    steady_fall = (np.diff(levels[:3]) < -0.02 * levels[0]).all()
    # A long time series may start bright too, before its steady state, but it does not return there.
    if steady_fall and (series.frame_count <= _MOST_ECHOES or max(levels[2:]) > 0.98 * levels[0]):
        raise InputError(
            "The signal falls from frame to frame, as over echoes or diffusion weightings, but the series has no echo "
            "times. Give them with --echo-times, or put its BIDS sidecar beside it. For a time series, give the same "
            "echo time for each frame."
        )


def _signal(magnitudes: Floats) -> Floats:
    return np.where(has_value(magnitudes[0]), magnitudes[0], np.nan)
