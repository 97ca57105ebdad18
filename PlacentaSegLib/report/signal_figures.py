"""Pictures of a signal result: the map, its histogram, the decay and the time course."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from ..functional.result import Relaxometry, SignalResult
from ..functional.time_course import TimeCourse
from ..intensity import normalised
from ..stack import acquired_axis
from ..structures import PLACENTA_SEGMENT
from ..volume import bounding_box
from .overlay import upright

MAP_PICTURE, PLOT = "map.png", "time_course.png"
_WIDTH_INCHES = 9
_SLICES = 4
_MARGIN_MM = 20
_BLUE = "#0072b2"


def pictures(result: SignalResult) -> dict[str, bytes]:
    """By their file names."""
    course = result.time_course
    return ({PLOT: _time_course_picture(result, course)} if course else {}) | {MAP_PICTURE: _map_picture(result)}


def section(result: SignalResult, drawn: dict[str, bytes]) -> dict[str, Any]:
    """What the template signal_section.html shows."""
    encoded = {name: base64.b64encode(picture).decode() for name, picture in drawn.items()}
    return {"result": result, "map": encoded[MAP_PICTURE], "plot": encoded.get(PLOT)}


def _map_picture(result: SignalResult) -> bytes:
    """A PNG of slices through the map, above its histogram and any decay curve."""
    figure = Figure(figsize=(_WIDTH_INCHES, 4.9), layout="constrained")
    rows = figure.add_gridspec(2, 1, height_ratios=(1.15, 1))
    above, below = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    low, high = np.percentile(result.values, (1, 99))
    _draw_slices(above, result, low, high)
    axes = below.subplots(1, 2 if result.relaxometry else 1, squeeze=False)[0]
    _draw_histogram(axes[0], result, low, high)
    if result.relaxometry:
        _draw_decay(axes[1], result.relaxometry)
    return _png(figure)


def _time_course_picture(result: SignalResult, course: TimeCourse) -> bytes:
    figure = Figure(figsize=(_WIDTH_INCHES, 3.8), layout="constrained")
    signal, motion = figure.subplots(2, 1, sharex=True, height_ratios=(3, 1))
    frames, good, change = np.arange(len(course.means)), course.good, course.change_percent
    signal.axhline(0, color="0.8", linewidth=1)
    for name, window, colour in (("baseline", course.baseline, "0.5"), ("response", course.response, _BLUE)):
        if window:
            signal.axvspan(window[0] - 0.5, window[1] + 0.5, color=colour, alpha=0.13, linewidth=0, label=name)
    signal.plot(frames, np.where(good, change, np.nan), ".-", color=PLACENTA_SEGMENT.colour, markersize=4)
    if not good.all():  # at the plot's edge, where their values would flatten the rest
        shown = np.nan_to_num(change[~good]).clip(*signal.get_ylim())
        signal.plot(frames[~good], shown, "x", color="#b3261e", label="spoiled")
    signal.set(ylabel=f"{result.title}, change (%)")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    motion.plot(frames, course.motion_mm, color="0.35", linewidth=1)
    pace = f" ({course.frame_seconds:g} s each)" if course.frame_seconds else ""
    motion.set(xlabel=f"Frame{pace}", ylabel="Motion (mm)", ylim=(0, max(1, 1.1 * course.motion_mm.max())))
    motion.locator_params(axis="x", integer=True)
    return _png(figure)


def _draw_slices(figure: SubFigure, result: SignalResult, low: float, high: float) -> None:
    order = upright(result.image, acquired_axis(result.image))
    image = order.to_stack(result.image)
    outline, used, values = map(order.as_stack, (result.outline.labels.array == 1, result.used.array, result.map.array))
    box = bounding_box(outline, _MARGIN_MM / image.spacing)[1:]
    holding = np.nonzero(used)[0]
    shown = np.unique(np.quantile(holding, (np.arange(_SLICES) + 0.5) / _SLICES, method="nearest"))
    panels, aspect = figure.subplots(1, len(shown), squeeze=False)[0], image.spacing[1] / image.spacing[2]
    grey = image.array[shown][:, *box]
    grey = normalised(grey, (0, 99.5 if np.ptp(np.nanpercentile(grey, (0, 99.5))) else 100)) if np.ptp(grey) else grey
    for axes, index, plane in zip(panels, shown, grey, strict=True):
        axes.imshow(plane, "gray", vmin=0, vmax=1)
        colours = np.ma.masked_where(used[index][box] == 0, values[index][box])
        drawn = axes.imshow(colours, "viridis", vmin=low, vmax=high, aspect=aspect, interpolation="nearest")
        axes.contour(outline[index][box], [0.5], colors=[PLACENTA_SEGMENT.colour], linewidths=1)
        axes.set_title(f"slice {index}", fontsize=9)
        axes.set_axis_off()
    figure.colorbar(drawn, ax=panels, label=_named(result), shrink=0.8, pad=0.015)


def _draw_histogram(axes: Axes, result: SignalResult, low: float, high: float) -> None:
    found, values, room = result.statistics, result.values, 0.25 * (high - low)
    span = max(low - room, values.min()), min(high + room, values.max())
    axes.hist(values.astype(np.float64), 50, range=span, color=PLACENTA_SEGMENT.colour)
    axes.axvline(found.mean, color="0.15", linewidth=1.2, label="mean")
    axes.axvline(found.p10, color="0.15", linewidth=1, linestyle=":", label="10th, 90th")
    axes.axvline(found.p90, color="0.15", linewidth=1, linestyle=":")
    axes.set(xlabel=_named(result), ylabel="Voxels")
    axes.legend(frameon=False, fontsize=9)


def _draw_decay(axes: Axes, fit: Relaxometry) -> None:
    axes.plot(fit.echo_times_ms, fit.mean_signal, "o-", color=PLACENTA_SEGMENT.colour, label="placenta")
    axes.axhline(fit.noise.floor, color="0.4", linewidth=1, linestyle="--", label="noise floor")
    axes.set(xlabel="Echo time (ms)", ylabel="Mean signal", xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False, fontsize=9)


def _named(result: SignalResult) -> str:
    return f"{result.title} ({result.unit})" if result.unit else result.title


def _png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
