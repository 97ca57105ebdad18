"""Gestational age, and the published volumes that go with it."""

import re
from dataclasses import dataclass

from ..errors import InputError

_PLAUSIBLE_WEEKS = (10, 45)
_WEEKS = r"(?:weeks?|wks?|w)"
_DAYS = r"(?:days?|d|/\s*7)"
_WEEKS_AND_DAYS = re.compile(
    rf"(\d+)(?:\s*(?:{_WEEKS}\s*(?:[+,]|and)?|\+)\s*|(?:\s+|-|\s+and\s+)(?=[0-6]\s*{_DAYS}))"
    rf"([0-6])\s*(?:{_DAYS}|/40)?\s*{_WEEKS}?",
    re.IGNORECASE,
)
_DECIMAL_WEEKS = re.compile(rf"(\d+(?:[.,]\d+)?)\s*(?:{_WEEKS}|/40)?", re.IGNORECASE)

_PETERSON_ML = {27: (392, 513, 717), 37: (631, 831, 1087)}  # 10th, 50th and 90th centile
_PETERSON_REACH_WEEKS = 1.0  # the median grows by about 6 % in that time
SVRTK_WEEKS = (20, 40)
_SVRTK_ML = {  # the mean and the standard deviation, each a quadratic in weeks
    "placenta": ((-0.091, 41.116, -507.49), (-0.2115, 16.766, -178.57)),
    "fetus": ((4.4677, -107.26, 614.58), (0.6207, -20.43, 194.32)),
    "fluid": ((-1.6525, 98.534, -851.15), (-0.5451, 38.784, -430.84)),
}
_Z_90TH_CENTILE = 1.2816


@dataclass(frozen=True)
class Reference:
    """A volume beside one source's centiles."""

    id: str
    source: str
    standing: str
    weeks: float
    """The age that the centiles are for."""
    p10_ml: float
    p50_ml: float
    p90_ml: float
    position: str
    """`below`, `within` or `above` the 10th to 90th centile."""
    z_score: float | None = None


def parse_weeks(text: str) -> float:
    """Weeks from `28`, `28.4`, `28,4`, `28+3`, `28 3/7`, `28+3/40` or `28w3d`."""
    if match := _WEEKS_AND_DAYS.fullmatch(text.strip()):
        return checked_weeks(int(match[1]) + int(match[2]) / 7)
    if match := _DECIMAL_WEEKS.fullmatch(text.strip()):
        return checked_weeks(float(match[1].replace(",", ".")))
    raise InputError(f"Cannot read '{text}' as a gestational age. Give weeks (28.4), or weeks and 0 to 6 days (28+3).")


def checked_weeks(weeks: float) -> float:
    lowest, highest = _PLAUSIBLE_WEEKS
    if not lowest <= weeks <= highest:
        raise InputError(f"A gestational age of {weeks:g} weeks is not plausible. Give {lowest} to {highest} weeks.")
    return weeks


def fetal_weight_kg(fetus_ml: float) -> float:
    """Zaretsky 2003 tested this at term only."""
    return 1.031 * fetus_ml / 1000 + 0.12


def svrtk_centiles(structure: str, weeks: float) -> tuple[float, float, float]:
    """The 10th, 50th and 90th centile of a structure's volume, for ages within `SVRTK_WEEKS`."""
    mean, deviation = (a * weeks**2 + b * weeks + c for a, b, c in _SVRTK_ML[structure])
    return mean - _Z_90TH_CENTILE * deviation, mean, mean + _Z_90TH_CENTILE * deviation


def compare_with_references(
    millilitres: float, weeks: float, structure: str = "placenta"
) -> tuple[list[Reference], dict[str, str]]:
    """The references that cover this structure at this age, and for each of the others the reason why it does not."""
    found, left_out = [], {}

    def position(low: float, high: float) -> str:
        return "below" if millilitres < low else "above" if millilitres > high else "within"

    nearest = min(_PETERSON_ML, key=lambda age: abs(age - weeks))
    if structure == "placenta" and abs(nearest - weeks) <= _PETERSON_REACH_WEEKS:
        low, median, high = _PETERSON_ML[nearest]
        source, standing = "Peterson 2022, doi:10.1016/j.placenta.2022.02.023", "published, 107 pregnancies"
        found.append(Reference("peterson", source, standing, nearest, low, median, high, position(low, high)))
    elif structure == "placenta":
        left_out["peterson"] = "Peterson 2022 applies only within a week of 27 or 37 weeks."

    key = "svrtk" if structure == "placenta" else f"svrtk_{structure}"
    if structure in _SVRTK_ML and SVRTK_WEEKS[0] <= weeks <= SVRTK_WEEKS[1]:
        bottom, mean, top = svrtk_centiles(structure, weeks)
        source, standing = "SVRTK auto-proc-svrtk", "a curve from that software's reports, not checked against a paper"
        z_score = (millilitres - mean) / (top - mean) * _Z_90TH_CENTILE
        found.append(Reference(key, source, standing, weeks, bottom, mean, top, position(bottom, top), z_score))
    elif structure in _SVRTK_ML:
        left_out[key] = "The SVRTK curves cover 20 to 40 weeks."
    return found, left_out
