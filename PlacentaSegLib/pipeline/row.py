"""The one table row of a result, whichever front end made it."""

from pathlib import Path
from typing import Any

from ..measure import Measurements
from ..segmentation import Segmentation


def result_row(
    case: str, segmentation: Segmentation | None, measurements: Measurements | None, file: Path | None = None
) -> dict[str, Any]:
    """`file` is where the segmentation is saved, if it is. Without a result, the same columns are empty."""
    provenance = segmentation.provenance if segmentation else {}
    return {
        "case": case,
        **(measurements.row() if measurements else dict.fromkeys(Measurements(0).row())),
        "method": provenance.get("method"),
        "edited": bool(provenance.get("edited")) if segmentation else None,
        "file": file,
        "made_with": ", ".join(str(provenance[key]) for key in ("version", "model") if key in provenance),
        "scan": provenance.get("scan"),
    }
