"""T2*, a time course or any map inside the placenta: where the outline comes from, and the one result."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np

from ..belonging import on_image
from ..errors import InputError
from ..functional.analysis import analyse, require_echo_times
from ..functional.result import SignalResult
from ..functional.statistics import Statistics
from ..functional.time_course import Frames
from ..image_series import ImageSeries
from ..io.series4d import read_image_series
from ..measure import measure
from ..progress import Progress, part, silent
from ..segmentation import Notice, Segmentation
from ..stack import check_scale
from ..volume import Volume
from .options import DEFAULTS, Options
from .signal_outline import carried_outline, found_outline, on_series

_WELL_COVERED = 0.9


def measure_signal(
    series: ImageSeries | Volume | Sequence[Volume] | str | PathLike[str],
    segmentation: Segmentation | None = None,
    *,
    image: Volume | None = None,
    echo_times_ms: Sequence[float] | None = None,
    frame: int | None = None,
    baseline: Frames | None = None,
    response: Frames | None = None,
    name: str = "map",
    same_scan: bool = False,
    options: Options = DEFAULTS,
    progress: Progress = silent,
) -> SignalResult:
    """One volume is a map called `name`. Several are echoes if they have different echo times, and else a time series.

    Without a `segmentation` the network outlines the series itself. One on any grid is carried over by the headers, or
    by registration if the `image` that it was made on is given and that fits better. `frame` is the time point that
    the outline belongs to; `baseline` and `response` are first and last frames. All count from 0. `same_scan` vouches
    that the segmentation is of that image.
    """
    series = _as_series(series, echo_times_ms)
    _check_request(series, name, frame, baseline, response)
    if image is not None and segmentation is None:
        raise InputError("An image serves only to carry its segmentation over. Give that too, or leave the image out.")
    if image is not None and segmentation is not None:
        on_image(segmentation, image, same_scan=same_scan)
    began = time.perf_counter()
    split = 0.9 if series.frame_count == 1 else 0.2
    if segmentation is None:
        placed = found_outline(series, frame, options, part(progress, 0, split))
    else:
        progress(0, "Carrying the outline over")
        placed = carried_outline(series, frame, segmentation, image)
    windows = [window and (min(window), max(window)) for window in (baseline, response)]
    region, shown = placed.region, series.volume(*placed.reference)
    found = analyse(series, region, placed.reference, (windows[0], windows[1]), part(progress, split, 1))
    measurements, covered = measure(placed.original, shape=False), region.covered * float(found.scanned.mean())
    result = SignalResult(
        "t2star" if found.relaxometry else "signal" if found.time_course else name,
        Statistics.of(found.values[found.used]),
        map=region.painted(np.nan_to_num(found.values).astype(np.float32)),
        used=region.painted(found.used.astype(np.uint8)),
        outline=on_series(placed, shown),
        outline_from=placed.how,
        measurements=measurements,
        covered_percent=100 * covered,
        image=shown,
        frame=placed.reference[0],
        relaxometry=found.relaxometry,
        time_course=found.time_course,
        series=series.name,
        field_strength_t=series.field_strength_t,
        warnings=(*placed.warnings, *_about_coverage(covered, measurements.truncated), *found.warnings),
    )
    progress(1, "Done")
    return replace(result, seconds=time.perf_counter() - began)


def _as_series(
    given: ImageSeries | Volume | Sequence[Volume] | str | PathLike[str], echo_times_ms: Sequence[float] | None
) -> ImageSeries:
    if isinstance(given, str | PathLike):
        return read_image_series(given, echo_times_ms=echo_times_ms)
    series = given if isinstance(given, ImageSeries) else ImageSeries([given] if isinstance(given, Volume) else given)
    return series if echo_times_ms is None else series.with_echo_times(echo_times_ms)


def _check_request(series: ImageSeries, name: str, frame: int | None, *windows: Frames | None) -> None:
    check_scale(series.grid)
    require_echo_times(series)
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(f"The map's name {name!r} begins its columns' names. Use letters, digits and _, as in adc.")
    if series.frame_count == 1 and any(windows):
        raise InputError("A baseline and a response need a time series, and this has one time point. Leave them out.")
    for number in (frame or 0, *(end for window in windows for end in window or ())):
        if not 0 <= number < series.frame_count:
            raise InputError(f"There is no frame {number}. The time points run from 0 to {series.frame_count - 1}.")


def _about_coverage(covered: float, truncated: Sequence[str]) -> list[Notice]:
    notices = []
    if "placenta" in truncated:
        notices.append(Notice("truncated", "The outline is cut short, so the figures describe a part of the placenta."))
    if covered < _WELL_COVERED:
        message = f"The series has values for only {covered:.0%} of the outline, so the figures describe that part."
        notices.append(Notice("partial_coverage", message))
    return notices
