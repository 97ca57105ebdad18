"""Several volumes on one grid: the echoes of a T2* scan, the frames of a time series, or both."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError
from .volume import Volume

ECHO_TIMES_MS = (0.5, 1000)  # of the last echo of any scan of a placenta
USUAL_ECHO_MS = 45  # of the gradient-echo images that the network knows
_SAME_ECHO_MS = 0.06  # headers and people round to a tenth


class LazyVolumes(Sequence[Volume]):
    """Volumes that are read when they are asked for, so that a long series never fills the memory."""

    def __init__(self, count: int, read: Callable[[int], Volume]) -> None:
        self._count, self._read = count, read

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self._count)[index]
        return self._read(chosen) if isinstance(chosen, int) else [self._read(each) for each in chosen]

    def __iter__(self) -> Iterator[Volume]:
        return map(self._read, range(self._count))


@dataclass(frozen=True, eq=False)
class ImageSeries:
    """A frame is one time point, with all its echoes."""

    volumes: Sequence[Volume]
    echo_times_ms: tuple[float, ...] | None = None
    """One for each volume, where they are known. The n-th volume with an echo time belongs to the n-th frame."""
    frame_seconds: float | None = None
    field_strength_t: float | None = None
    name: str = ""
    sources: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        if not self.volumes:
            raise InputError("The series has no volumes. Give at least one.")
        if self.echo_times_ms is not None:
            _check_echo_times(self.echo_times_ms, len(self.volumes))

    @cached_property
    def grid(self) -> Volume:
        return self.volumes[0]

    @cached_property
    def echoes_ms(self) -> tuple[float, ...]:
        """The different echo times, shortest first."""
        return tuple(sorted(set(self.echo_times_ms or ())))

    @property
    def is_multi_echo(self) -> bool:
        return len(self.echoes_ms) > 1

    @property
    def frame_count(self) -> int:
        return len(self._places[0])

    def volume(self, frame: int, echo: int = 0) -> Volume:
        volume = self.volumes[self._places[echo][frame]]
        if not volume.same_grid(self.grid):
            raise InputError("The volumes of the series lie on different grids. Give the echoes or frames of one scan.")
        return volume

    def echoes(self, frame: int) -> list[Volume]:
        return [self.volume(frame, echo) for echo in range(len(self._places))]

    def with_echo_times(self, given_ms: Sequence[float]) -> "ImageSeries":
        """One for each volume, or one for each echo of a series that knows its echoes. They never overrule it."""
        given = tuple(map(float, given_ms))
        own = self.echo_times_ms if len(given) == len(self.volumes) else self.echoes_ms
        if not own:
            return replace(self, echo_times_ms=given)
        _check_echo_times(given, len(given))
        if len(given) != len(own) or np.abs(np.subtract(given, own)).max() > _SAME_ECHO_MS:
            raise InputError(
                f"The echo times given, {listed(given)} ms, are not those in the series' headers, "
                f"{listed(self.echoes_ms)} ms. Leave them out, or correct the headers."
            )
        return self

    @cached_property
    def _places(self) -> list[list[int]]:
        times = self.echo_times_ms or (0,) * len(self.volumes)
        return [[place for place, time in enumerate(times) if time == echo] for echo in sorted(set(times))]


def nearest_first(times_ms: Sequence[float], best_ms: float = USUAL_ECHO_MS) -> list[int]:
    """The places of these echo times, by their ratio to the best one."""
    return np.argsort(np.abs(np.log(np.maximum(times_ms or [1], 1e-3) / best_ms)), kind="stable").tolist()


def listed(numbers: Sequence[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)


def _check_echo_times(times: Sequence[float], count: int) -> None:
    if len(times) != count:
        raise InputError(
            f"There are {len(times)} echo times for {count} frames. Give one for each 3D volume, in the file's order."
        )
    if not all(0 < time < np.inf for time in times):
        raise InputError(f"The echo times {listed(times)} are not all above zero. Give them in milliseconds.")
    if not ECHO_TIMES_MS[0] <= max(times) <= ECHO_TIMES_MS[1]:
        unit = "seconds" if max(times) < ECHO_TIMES_MS[0] else "microseconds"
        raise InputError(f"The echo times {listed(sorted(set(times)))} look like {unit}. Give them in milliseconds.")
    if len(set(Counter(times).values())) > 1:
        counts = ", ".join(f"{number} at {time:g} ms" for time, number in sorted(Counter(times).items()))
        raise InputError(
            f"The echo times have unequal numbers of frames: {counts}. Check them, and that the series is whole."
        )
