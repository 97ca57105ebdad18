"""T2*, a time course or any map inside the placenta: where the outline comes from, and the one result."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from .. import __version__
from ..errors import InputError, RefusalError
from ..functional.analysis import analyse, require_echo_times
from ..functional.region import Region, carry, edge_strength
from ..functional.result import SignalResult
from ..functional.statistics import Statistics
from ..functional.time_course import Frames
from ..image_series import ImageSeries
from ..io.series4d import read_image_series
from ..measure import measure
from ..progress import Progress, part, silent
from ..registration.warp import Warp
from ..segmentation import PLACENTA, Notice, Segmentation
from ..stack import acquired_axis, check_scale
from ..volume import Volume
from . import quality
from .options import DEFAULTS, Options
from .session import segment

_USUAL_ECHO_MS = 45  # of the gradient-echo images that the network knows
_ECHOES_TRIED = 3
_FRAMES_TRIED = 12
_CLEARLY_SHARPER = 1.03
_LEAST_MATCH = 0.25  # unrelated stacks can be bent to a correlation near this
_WELL_COVERED = 0.9


@dataclass(frozen=True, eq=False)
class _Placed:
    """An outline, and how it lies on one frame and echo."""

    original: Segmentation
    region: Region
    how: str
    reference: tuple[int, int]
    warnings: tuple[Notice, ...] = ()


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
    options: Options = DEFAULTS,
    progress: Progress = silent,
) -> SignalResult:
    """One volume is a map called `name`. Several are echoes if they have different echo times, and else a time series.

    Without a `segmentation` the network outlines the series itself. One on any grid is carried over by the headers, or
    by registration if the `image` that it was made on is given and that fits better. `frame` is the time point that
    the outline belongs to; `baseline` and `response` are first and last frames. All count from 0.
    """
    series = _as_series(series, echo_times_ms)
    _check_request(series, name, frame, baseline, response)
    if image is not None and segmentation is None:
        raise InputError("An image serves only to carry its segmentation over. Give that too, or leave the image out.")
    began = time.perf_counter()
    split = 0.9 if series.frame_count == 1 else 0.2
    if segmentation is None:
        placed = _by_network(series, frame, options, part(progress, 0, split))
    else:
        progress(0, "Carrying the outline over")
        placed = _carried(series, frame, segmentation, image)
    windows = [window and (min(window), max(window)) for window in (baseline, response)]
    region, shown = placed.region, series.volume(*placed.reference)
    found = analyse(series, region, placed.reference, (windows[0], windows[1]), part(progress, split, 1))
    known = np.isfinite(found.values)
    measurements, covered = measure(placed.original, shape=False), region.covered * float(found.scanned.mean())
    result = SignalResult(
        "t2star" if found.relaxometry else "signal" if found.time_course else name,
        Statistics.of(found.values[known & region.pure]),
        map=region.painted(np.where(known, found.values, 0).astype(np.float32)),
        used=region.painted((known & region.pure).astype(np.uint8)),
        outline=_on_series(placed, shown),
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


def _echoes_by_contrast(series: ImageSeries) -> list[int]:
    return np.argsort(np.abs(np.log(np.divide(series.echoes_ms or [1], _USUAL_ECHO_MS)))).tolist()


def _first_frames(series: ImageSeries, echo: int) -> list[Volume]:
    return [series.volume(frame, echo) for frame in range(min(series.frame_count, _FRAMES_TRIED))]


def _typical_frame(series: ImageSeries, echo: int) -> int:
    """Among the first ones, the nearest to their median: unspoiled, and in the mother's usual position."""
    small = np.nan_to_num([each.array[::2, ::2].astype(np.float32) for each in _first_frames(series, echo)])
    return int(np.square(small - np.median(small, axis=0)).sum(axis=(1, 2, 3)).argmin())


def _by_network(series: ImageSeries, frame: int | None, options: Options, progress: Progress) -> _Placed:
    """On the echo whose volume has the narrowest interval."""
    echoes, found, refusals = _echoes_by_contrast(series)[:_ECHOES_TRIED], {}, []
    frame = _typical_frame(series, echoes[0]) if frame is None else frame
    for number, echo in enumerate(echoes):
        step = part(progress, number / len(echoes), (number + 1) / len(echoes))
        try:
            found[echo] = segment(series.volume(frame, echo), options=options, progress=step)
        except RefusalError as error:
            refusals.append(quality.cause_of(error))
    if not found:
        reason = refusals[0][0].lower() + refusals[0][1:-1]
        raise quality.refusal(reason, "Outline the placenta on this or another series, and give that segmentation.")
    echo = min(found, key=lambda echo: estimate.log_half_width if (estimate := found[echo].estimate) else 0)
    outline = found[echo]
    doubts = tuple(notice for notice in measure(outline, shape=False).warnings if notice.code != "truncated")
    return _Placed(outline, carry(outline.labels, series.grid, Warp()), "network", (frame, echo), doubts)


def _carried(series: ImageSeries, frame: int | None, segmentation: Segmentation, image: Volume | None) -> _Placed:
    labels, echo = segmentation.merged.labels, _echoes_by_contrast(series)[0]
    if not (labels.array == PLACENTA).any():
        raise InputError("The segmentation holds no placenta. Give it the label value 1.")
    check_scale(labels)
    how, warnings = "same_grid" if labels.same_grid(series.grid) else "headers", []
    if image is not None:
        from ..registration.views import register_views

        moving = _typical_frame(series, echo) if frame is None else frame
        fitted = register_views(image, labels.resampled_to(image), series.volume(moving, echo))
        if fitted and fitted.stages and fitted.match > _LEAST_MATCH:
            return _Placed(segmentation, carry(labels, series.grid, fitted.warp), "registration", (moving, echo))
        if fitted and fitted.match > _LEAST_MATCH:
            return _Placed(segmentation, carry(labels, series.grid, Warp()), how, (moving, echo))
        message = "The segmentation's image does not match the series, so only the headers place the outline. Check it."
        warnings.append(Notice("unregistered", message))
    elif how == "headers":
        message = "Only the headers place the outline, and the mother may have moved. Check it, or give its image."
        warnings.append(Notice("unregistered", message))
    region = carry(labels, series.grid, Warp())
    if frame is None:
        strengths = np.array([edge_strength(each, region) for each in _first_frames(series, echo)])
        frame = int(strengths.argmax()) if strengths.max() > _CLEARLY_SHARPER * strengths[0] else 0
    return _Placed(segmentation, region, how, (frame, echo), tuple(warnings))


def _on_series(placed: _Placed, image: Volume) -> Segmentation:
    if placed.how in ("network", "same_grid"):
        return placed.original
    made = {**placed.original.provenance, "version": __version__, "carried_by": placed.how, "scan": image.checksum}
    labels = image.with_array(placed.region.outline.array.astype(np.uint8))
    return Segmentation(labels, acquired_axis(image), provenance=made)


def _about_coverage(covered: float, truncated: Sequence[str]) -> list[Notice]:
    notices = []
    if "placenta" in truncated:
        notices.append(Notice("truncated", "The outline is cut short, so the figures describe a part of the placenta."))
    if covered < _WELL_COVERED:
        message = f"The series has values for only {covered:.0%} of the outline, so the figures describe that part."
        notices.append(Notice("partial_coverage", message))
    return notices
