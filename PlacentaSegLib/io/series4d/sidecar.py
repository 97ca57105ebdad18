"""The JSON file that BIDS and dcm2niix put beside an image."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...image_series import ECHO_TIMES_MS, listed
from ..formats import stem


@dataclass(frozen=True)
class Sidecar:
    echo_times_ms: tuple[float, ...] = ()
    repetition_seconds: float | None = None
    field_strength_t: float | None = None
    image_type: tuple[str, ...] = ()
    scanning_sequence: str = ""


def beside(image: Path, ending: str) -> Path:
    return image.with_name(stem(image) + ending)


def read_sidecar(image: Path) -> Sidecar:
    """Empty where there is none."""
    path = beside(image, ".json")
    if not path.is_file():
        return Sidecar()
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the sidecar {path} as JSON ({error}). Correct it, or remove it.") from error
    if not isinstance(fields, dict):
        raise InputError(f"The sidecar {path} is not a JSON object. Correct it, or remove it.")
    seconds = _numbers(fields, "EchoTime", path)
    if seconds and 1000 * max(seconds) > ECHO_TIMES_MS[1]:
        raise InputError(f"EchoTime in {path} is {listed(seconds)}, which looks like milliseconds. BIDS takes seconds.")
    image_type = fields.get("ImageType") or []
    return Sidecar(
        tuple(round(1000 * time, 6) for time in seconds),
        next(iter(_numbers(fields, "RepetitionTime", path)), None),
        next(iter(_numbers(fields, "MagneticFieldStrength", path)), None),
        tuple(map(str, image_type)) if isinstance(image_type, list) else tuple(str(image_type).split("\\")),
        str(fields.get("ScanningSequence", "")),
    )


def _numbers(fields: dict[str, Any], key: str, path: Path) -> list[float]:
    value = fields.get(key)
    try:
        return [] if value is None else [float(each) for each in (value if isinstance(value, list) else [value])]
    except (TypeError, ValueError) as error:
        raise InputError(f"{key} in {path} is {value!r}, which is no number. Correct it.") from error
