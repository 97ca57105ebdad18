"""The placenta's mean in each frame, and which frames are spoiled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from ..errors import InputError, RefusalError
from ..image_series import ImageSeries
from ..progress import Progress
from ..volume import Floats, Mask, Volume
from .motion import STILL, Tracker
from .region import Region
from .statistics import has_value

Frames = tuple[int, int]
"""The first and the last, counted from 0."""

_LEAST_IN_VIEW = 0.7
_LOST = 0.75  # a mismatch at which hardly anything of the reference is left
_MISMATCH_FRAMES, _MISMATCH_FACTOR, _LEAST_MISMATCH = 31, 1.6, 0.05
_SPIKE_FRAMES, _SPIKE_SDS, _LEAST_SPIKE = 5, 5, 0.03
_SD_PER_MAD = 1.4826


@dataclass(frozen=True, eq=False)
class TimeCourse:
    """Arrays have one value for each frame."""

    means: Floats
    """Of the signal, or with several echoes of T2* in ms."""
    motion_mm: Floats
    """The distance of the placenta's middle from its place in the reference frame."""
    spoiled: tuple[str, ...]
    """Why; empty for a good frame."""
    baseline: Frames
    response: Frames | None
    frame_seconds: float | None

    @property
    def good(self) -> Mask:
        return np.array([not reason for reason in self.spoiled])

    @property
    def change_percent(self) -> Floats:
        return 100 * (self.means / self.mean_over(self.baseline) - 1)

    @property
    def response_percent(self) -> float | None:
        return self.response and 100 * (self.mean_over(self.response) / self.mean_over(self.baseline) - 1)

    def mean_over(self, frames: Frames) -> float:
        """Of the good ones."""
        chosen = slice(frames[0], frames[1] + 1)
        if not self.good[chosen].any():
            raise InputError(f"The frames {frames[0]} to {frames[1]} are all spoiled. Choose others.")
        return float(self.means[chosen][self.good[chosen]].mean())

    def rows(self, column: str) -> list[dict[str, Any]]:
        def cell(value: float, digits: str) -> float | None:
            return float(f"{value:{digits}}") if np.isfinite(value) else None

        values = zip(self.means, self.change_percent, self.motion_mm, self.spoiled, strict=True)
        return [
            {
                "frame": frame,
                "time_s": self.frame_seconds and round(frame * self.frame_seconds, 3),
                column: cell(mean, ".6g"),
                "change_percent": cell(change, ".3f"),
                "motion_mm": cell(motion, ".2f"),
                "spoiled": bool(reason),
                "reason": reason,
            }
            for frame, (mean, change, motion, reason) in enumerate(values)
        ]


def follow_placenta(
    series: ImageSeries,
    region: Region,
    reference: tuple[int, int],
    quantity: Callable[[Floats], Floats],
    windows: tuple[Frames | None, Frames | None],
    progress: Progress,
) -> tuple[TimeCourse, Floats]:
    """The time course, and each voxel's mean over the good frames.

    The region lies on the `reference` frame and echo. `quantity` turns magnitudes (echo, voxel) into a value for each
    voxel, or NaN. `windows` are the baseline, by default the first tenth of the good frames, and the response.
    """
    count, echo = series.frame_count, reference[1]
    tracker, pose = Tracker(series.volume(*reference), region), STILL
    values = np.full((count, len(region.indices)), np.nan, np.float32)
    motion, mismatch, in_view = np.zeros((3, count))
    for frame in range(count):
        progress(frame / count, f"Frame {frame + 1} of {count}")
        echoes = series.echoes(frame)
        found = tracker.follow(echoes[echo], pose)
        if found.mismatch > _MISMATCH_FACTOR * pose.mismatch and pose is not STILL:  # she may have moved back
            found = min(found, tracker.follow(echoes[echo], STILL), key=lambda each: each.mismatch)
        pose = found if found.mismatch < _LOST else pose
        places, inside = tracker.moved(region.indices, found)
        magnitudes = np.full((len(echoes), len(places)), np.nan, np.float32)
        magnitudes[:, inside] = [_sampled(volume, places[inside], len(echoes) == 1) for volume in echoes]
        values[frame] = quantity(magnitudes)
        motion[frame], mismatch[frame], in_view[frame] = found.shift_mm, found.mismatch, inside[region.pure].mean()

    usable = (in_view >= _LEAST_IN_VIEW) & (mismatch < _LOST)
    means = _means(values, _voxel_means(values, usable), region.pure)
    spoiled = _spoiled(means, mismatch, in_view)
    good = np.array([not reason for reason in spoiled])
    if good.mean() < 0.5:
        raise RefusalError(
            f"No trustworthy time course: the placenta could not be followed in {count - good.sum()} of {count} "
            "frames. Check that they are of one scan, or choose another reference frame."
        )
    first = np.flatnonzero(good)[: max(count // 10, min(3, count // 2))]
    baseline = windows[0] or (int(first[0]), int(first[-1]))
    course = TimeCourse(means, motion, spoiled, baseline, windows[1], series.frame_seconds)
    for window in filter(None, windows):
        course.mean_over(window)
    return course, _voxel_means(values, good)


def _sampled(volume: Volume, places: Floats, cubic: bool) -> Floats:
    """Echoes take the nearest voxel, since interpolation would change the noise that their fit allows for."""
    if not cubic or not len(places):
        return volume.array[tuple(np.rint(places).astype(int).T)].astype(np.float32)
    low = np.maximum(places.min(axis=0) - 3, 0).astype(int)
    crop = volume.array[tuple(map(slice, low, places.max(axis=0).astype(int) + 5))].astype(np.float32)
    missing, at = ~has_value(crop), (places - low).T  # padding, as motion correction leaves it, must not be mixed in
    crop[missing] = 0
    values = ndimage.map_coordinates(crop, at, order=3, mode="mirror")
    if missing.any():
        values[ndimage.map_coordinates(missing, at, np.float32, order=1, mode="nearest") > 0.01] = np.nan
    return values


def _voxel_means(values: Floats, frames: Mask) -> Floats:
    known = np.isfinite(values) & frames[:, None]
    counts = known.sum(axis=0)
    return values.sum(axis=0, where=known, dtype=np.float64) / np.where(counts, counts, np.nan)


def _means(values: Floats, usual: Floats, pure: Mask) -> Floats:
    """A frame that lacks some voxels is compared with the same voxels' usual values, so that it makes no step."""
    chosen, means = pure & np.isfinite(usual), np.full(len(values), np.nan)
    for frame, own in enumerate(values):
        shared = chosen & np.isfinite(own)
        if total := usual[shared].sum():
            means[frame] = usual[chosen].mean() * own[shared].sum(dtype=np.float64) / total
    return means


def _spoiled(means: Floats, mismatch: Floats, in_view: Floats) -> tuple[str, ...]:
    """Running medians keep a lasting step, so a response spoils nothing."""
    usual = ndimage.median_filter(mismatch, _MISMATCH_FRAMES, mode="mirror")
    if len(means) < _SPIKE_FRAMES:  # the reference's own zero would set the standard
        usual[:] = np.sort(mismatch)[1]
    reasons = np.full(len(means), "", object)
    reasons[mismatch > np.minimum(_MISMATCH_FACTOR * usual + _LEAST_MISMATCH, _LOST)] = "unlike the other frames"
    reasons[in_view < _LEAST_IN_VIEW] = "moved out of view"
    reasons[~np.isfinite(means)] = "no signal"
    if len(rest := np.flatnonzero(reasons == "")) >= _SPIKE_FRAMES:
        trend = ndimage.median_filter(means[rest], _SPIKE_FRAMES, mode="mirror")
        scatter = _SD_PER_MAD * np.median(np.abs(np.diff(means[rest]))) / np.sqrt(2)
        limit = np.maximum(_SPIKE_SDS * scatter, _LEAST_SPIKE * np.abs(trend))
        reasons[rest[np.abs(means[rest] - trend) > limit]] = "signal spike"
    return tuple(reasons)
