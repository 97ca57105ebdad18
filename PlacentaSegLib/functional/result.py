"""What measuring a series gives, as values, as a table's cells and in words."""

from dataclasses import asdict, dataclass
from typing import Any

from ..image_series import listed
from ..measure import Line, Measurements
from ..segmentation import Notice, Segmentation
from ..volume import Floats, Volume
from .noise import Noise
from .statistics import Statistics
from .time_course import TimeCourse

FORMAT_VERSION = 1
_NAMES = {"mean": "Mean", "sd": "SD", "median": "Median", "p10": "10th percentile", "p90": "90th percentile"}
_CARRIED = {
    "network": "found in this series by the network",
    "same_grid": "on this series' own grid",
    "headers": "carried over by the headers",
    "registration": "carried over by registration",
}


@dataclass(frozen=True)
class Relaxometry:
    echo_times_ms: tuple[float, ...]
    mean_signal: tuple[float, ...]
    """The placenta's, at each echo of the reference frame."""
    noise: Noise
    failed_percent: float

    @property
    def snr(self) -> float:
        """At the first echo."""
        return self.mean_signal[0] / self.noise.sigma


@dataclass(frozen=True, eq=False)
class SignalResult:
    """Every volume is on the series' grid."""

    quantity: str
    """`t2star`, `signal` for a time series, or a map's name. Its columns begin with it."""
    statistics: Statistics
    map: Volume
    """T2* in ms, the given map, or the mean over the good frames. 0 outside the outline and where there is no value."""
    used: Volume
    """1 for the voxels in the statistics."""
    outline: Segmentation
    outline_from: str
    """`network`, `same_grid`, `headers` or `registration`."""
    measurements: Measurements
    """Of the outline as it was found or given."""
    covered_percent: float
    """The share of that outline for which the series has values."""
    image: Volume
    """The echo or frame that the outline lies on."""
    frame: int
    relaxometry: Relaxometry | None = None
    time_course: TimeCourse | None = None
    series: str = ""
    field_strength_t: float | None = None
    warnings: tuple[Notice, ...] = ()
    seconds: float = 0

    @property
    def unit(self) -> str:
        return "ms" if self.relaxometry else ""

    @property
    def title(self) -> str:
        return "T2*" if self.relaxometry else {"signal": "Signal", "map": "Map"}.get(self.quantity, self.quantity)

    @property
    def values(self) -> Floats:
        """Those in the statistics."""
        return self.map.array[self.used.array > 0]

    def column(self, statistic: str) -> str:
        return "_".join(filter(None, (self.quantity, statistic, self.unit)))

    def row(self) -> dict[str, Any]:
        """Cells to add to a case's row."""
        others: dict[str, Any] = {
            "skewness": round(self.statistics.skewness, 3),
            "voxels": self.statistics.voxels,
            "covered_percent": round(self.covered_percent, 1),
        }
        if fit := self.relaxometry:
            others |= {"failed_percent": round(fit.failed_percent, 1), "field_strength_t": self.field_strength_t}
        if course := self.time_course:
            others |= {"frames": len(course.means), "spoiled_frames": int((~course.good).sum())}
            response = course.response_percent
            others["response_percent"] = None if response is None else round(response, 2)
        others |= {"outline": self.outline_from, "series": self.series}
        others["warnings"] = " ".join(notice.code for notice in self.warnings)
        cells = {self.column(key): float(f"{getattr(self.statistics, key):.6g}") for key in _NAMES}
        return cells | {f"{self.quantity}_{key}": value for key, value in others.items()}

    def to_json(self) -> dict[str, Any]:
        volume = self.measurements.to_json()
        values = {key: cell for key, cell in self.row().items() if cell is not None and not key.endswith("_warnings")}
        values |= {key: volume[key] for key in ("placenta_ml", "placenta_interval_ml", "truncated") if key in volume}
        if fit := self.relaxometry:
            values |= {"echo_times_ms": fit.echo_times_ms, "mean_signal": fit.mean_signal, "snr": round(fit.snr, 1)}
            values |= {"noise_sigma": fit.noise.sigma, "noise_floor": fit.noise.floor}
        if course := self.time_course:
            values |= {"reference_frame": self.frame, "baseline_frames": course.baseline}
            values |= {"response_frames": course.response} if course.response else {}
        notices = [asdict(notice) for notice in self.warnings]
        return values | {"warnings": notices, "seconds": round(self.seconds, 3), "format_version": FORMAT_VERSION}

    def lines(self) -> list[Line]:
        def line(key: str, name: str, value: str, note: str = "") -> Line:
            return Line(f"{self.quantity}_{key}", name, value, note)

        found, lines = self.statistics, []
        for key, name in _NAMES.items():
            value = getattr(found, key)
            text = f"{value:.1f} ms" if self.relaxometry else f"{value:.5g}"
            lines.append(Line(self.column(key), f"{self.title}, mean" if key == "mean" else name, text, ""))
        lines += [
            line("skewness", "Skewness", f"{found.skewness:.2f}"),
            line("voxels", "Voxels", str(found.voxels), "wholly inside the outline"),
            line("covered_percent", "Outline covered", f"{self.covered_percent:.0f} %", _CARRIED[self.outline_from]),
        ]
        if fit := self.relaxometry:
            strength = f" at {self.field_strength_t:g} T" if self.field_strength_t else ""
            echoes = f"echoes at {listed(fit.echo_times_ms)} ms{strength}"
            lines.append(line("failed_percent", "Failed fits", f"{fit.failed_percent:.1f} %", echoes))
        if course := self.time_course:
            spoiled = f"{(~course.good).sum()} of {len(course.means)}"
            motion = f"the placenta moved up to {course.motion_mm[course.good].max():.1f} mm in the others"
            lines.append(line("spoiled_frames", "Spoiled frames", spoiled, motion))
            if course.response:
                frames = "frames {} to {} against {} to {}".format(*course.response, *course.baseline)
                lines.append(line("response_percent", "Response", f"{course.response_percent:+.1f} %", frames))
        return lines
