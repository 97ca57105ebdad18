"""A series as its headers describe it, before any voxel is read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from ...image_series import ImageSeries, nearest_first
from ...volume import Volume

DIFFUSION = "is a diffusion series, not echoes or time points. Fit it with a diffusion tool, and give its ADC map."
NOT_MAGNITUDE = "holds phase, real or imaginary images. Give the magnitude."
SPIN_ECHO = "is a spin-echo series, whose decay is T2 and not T2*. Give gradient echoes, or a T2 map."

_OTHER_PARTS = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY", "PHASE MAP"}


class Place(NamedTuple):
    """What `read_image` takes for one volume."""

    path: Path
    series: str | None = None
    frame: int | None = None


@dataclass(frozen=True, eq=False)
class Candidate:
    label: str
    """What `--series` takes."""
    name: str
    sources: tuple[Path, ...]
    volume_count: int
    volumes: Callable[[], Sequence[Volume]]
    echo_times_ms: tuple[float, ...] | None = None
    frame_seconds: float | None = None
    field_strength_t: float | None = None
    problem: str = ""
    """Why it cannot be measured, as a whole message."""
    needs_echo_times: bool = False
    """Its files are named as echoes."""
    places: Sequence[Place] = ()
    """Of each volume."""

    @property
    def is_multi_echo(self) -> bool:
        return len(set(self.echo_times_ms or ())) > 1

    @property
    def may_give_t2star(self) -> bool:
        """Also if it is faulty, since then the user should hear why it gave none."""
        unknown = self.problem and self.volume_count > 1 and self.echo_times_ms is None
        return bool(self.is_multi_echo or unknown) and not self.problem.endswith((DIFFUSION, NOT_MAGNITUDE, SPIN_ECHO))

    @property
    def anatomy(self) -> Place:
        """The volume to segment: the echo with the usual contrast, or failing their times the middle one."""
        times = (self.echo_times_ms or ())[: len(self.places)]
        return self.places[nearest_first(times)[0] if times else (len(self.places) - 1) // 2]

    def answers_to(self, series: str) -> bool:
        """By its own label, that of one of its volumes, or their series' number."""
        labels = {place.series for place in self.places if place.series}
        return series.strip() in {self.label, *labels, *(label.split(".")[0] for label in labels)}

    def open(self, echo_times_ms: Sequence[float] | None = None) -> ImageSeries:
        if self.problem:
            raise InputError(self.problem)
        own, given = self.echo_times_ms, echo_times_ms
        if given is None and self.needs_echo_times and not self.is_multi_echo:
            raise InputError(
                f"The files of {self.name} have no echo times that tell them apart. Put each one's BIDS sidecar beside "
                "it, or give --echo-times in the files' order."
            )
        if given is not None and len(set(given)) > 1 and not self.is_multi_echo:
            own = None  # a converter that merges echoes keeps only the first one's time
        if given is not None and own is None and len(given) == len(self.sources) > 1:
            each, rest = divmod(self.volume_count, len(given))
            given = given if rest else [time for time in given for _ in range(each)]
        facts = self.frame_seconds, self.field_strength_t, self.name, self.sources
        series = ImageSeries(self.volumes(), own, *facts)
        return series if given is None else series.with_echo_times(given)

    def __str__(self) -> str:
        echoes = f", {len(set(self.echo_times_ms or ()))} echoes" if self.is_multi_echo else ""
        return f"{self.label}: {self.volume_count} volume{'s' * (self.volume_count != 1)}{echoes}"


def is_magnitude(image_type: Iterable[str]) -> bool:
    return not _OTHER_PARTS & set(image_type)


def is_spin_echo(scanning_sequence: str) -> bool:
    return "SE" in scanning_sequence and "GR" not in scanning_sequence
