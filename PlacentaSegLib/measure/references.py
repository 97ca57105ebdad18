"""Gestational age, and the published placental volumes that go with it."""

import re
from dataclasses import dataclass

from ..errors import InputError

_PLAUSIBLE_WEEKS = (10, 45)
_WEEKS = r"(?:weeks?|wks?|w)"
_WEEKS_AND_DAYS = re.compile(rf"(\d+)\s*(?:{_WEEKS}\s*\+?|\+)\s*([0-6])\s*(?:days?|d|/7)?", re.IGNORECASE)
_DECIMAL_WEEKS = re.compile(rf"(\d+(?:[.,]\d+)?)\s*{_WEEKS}?", re.IGNORECASE)

_PETERSON_ML = {27: (392, 513, 717), 37: (631, 831, 1087)}  # 10th, 50th and 90th centile
_PETERSON_REACH_WEEKS = 1.0  # the median grows by about 6 % in that time
_SVRTK_WEEKS = (20, 40)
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
    """Weeks from `28`, `28.4`, `28,4`, `28+3` or `28w3d`."""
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


def compare_with_references(placenta_ml: float, weeks: float) -> tuple[list[Reference], dict[str, str]]:
    """The references that cover this age, and for each of the others the reason why it does not."""
    found, left_out = [], {}

    def position(low: float, high: float) -> str:
        return "below" if placenta_ml < low else "above" if placenta_ml > high else "within"

    nearest = min(_PETERSON_ML, key=lambda age: abs(age - weeks))
    if abs(nearest - weeks) <= _PETERSON_REACH_WEEKS:
        low, median, high = _PETERSON_ML[nearest]
        source, standing = "Peterson 2022, doi:10.1016/j.placenta.2022.02.023", "published, 107 pregnancies"
        found.append(Reference("peterson", source, standing, nearest, low, median, high, position(low, high)))
    else:
        left_out["peterson"] = "Peterson 2022 applies only within a week of 27 or 37 weeks."

    if _SVRTK_WEEKS[0] <= weeks <= _SVRTK_WEEKS[1]:
        mean = -0.091 * weeks**2 + 41.116 * weeks - 507.49
        deviation = -0.2115 * weeks**2 + 16.766 * weeks - 178.57
        bottom, top = mean - _Z_90TH_CENTILE * deviation, mean + _Z_90TH_CENTILE * deviation
        source, standing = "SVRTK auto-proc-svrtk", "a curve from that software's reports, not checked against a paper"
        z_score = (placenta_ml - mean) / deviation
        found.append(Reference("svrtk", source, standing, weeks, bottom, mean, top, position(bottom, top), z_score))
    else:
        left_out["svrtk"] = "The SVRTK curve covers 20 to 40 weeks."
    return found, left_out
