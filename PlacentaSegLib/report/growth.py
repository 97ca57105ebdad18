"""Growth charts: each volume among the centiles for its age, in the coordinates of a small SVG."""

from typing import Any

import numpy as np

from ..measure import Measurements
from ..measure.references import SVRTK_WEEKS, svrtk_centiles
from ..structures import STRUCTURES

_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 292, 8, 158
_TICKS_ML = (100, 200, 250, 500, 1000, 2000, 5000)
_MOST_TICKS = 6


def growth_charts(found: Measurements) -> list[dict[str, Any]]:
    """None without an age that the curves cover, or where the voxel size is in doubt."""
    if found.weeks is None or not SVRTK_WEEKS[0] <= found.weeks <= SVRTK_WEEKS[1]:
        return []
    if any(notice.code == "no_spacing" for notice in found.warnings):
        return []
    volumes = {"placenta": found.placenta_ml, "fetus": found.fetus_ml, "fluid": found.fluid_ml}
    return [_chart(found, found.weeks, key, value) for key, value in volumes.items() if value is not None]


def _chart(found: Measurements, weeks: float, structure: str, millilitres: float) -> dict[str, Any]:
    ages = range(SVRTK_WEEKS[0], SVRTK_WEEKS[1] + 1)
    curves = np.maximum([svrtk_centiles(structure, age) for age in ages], 0).T
    interval = found.placenta_interval_ml if structure == "placenta" else None
    highest = 1.08 * max(curves.max(), millilitres, (interval and interval[1]) or 0)
    step = next((each for each in _TICKS_ML if highest / each <= _MOST_TICKS), highest / _MOST_TICKS)

    def x(age: float) -> float:
        return round(float(np.interp(age, SVRTK_WEEKS, (_LEFT, _RIGHT))), 1)

    def y(value: float) -> float:
        return round(float(np.interp(value, (0, highest), (_BOTTOM, _TOP))), 1)

    low, median, high = ([f"{x(age)},{y(value)}" for age, value in zip(ages, curve, strict=True)] for curve in curves)
    others = [each for each in found.references if each.id == "peterson" and structure == "placenta"]
    return {
        "structure": STRUCTURES[structure],
        "frame": (_LEFT, _RIGHT, _TOP, _BOTTOM),
        "band": " ".join(low + high[::-1]),
        "median": " ".join(median),
        "ages": [(x(age), age) for age in ages[::4]],
        "volumes": [(y(value), round(value)) for value in np.arange(0, highest, step)],
        "point": (x(weeks), y(millilitres)),
        "interval": interval and (y(interval[0]), y(interval[1] or millilitres)),
        "truncated": structure in found.truncated,
        "peterson": [(x(each.weeks), y(each.p10_ml), y(each.p50_ml), y(each.p90_ml)) for each in others],
    }
