"""The one table row of a result, whichever front end made it."""

from pathlib import Path
from typing import Any

from ..exam import Stack
from ..measure import Measurements
from ..segmentation import Segmentation
from ..stack import acquired_axis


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
        "scan": provenance.get("scan") or " ".join(provenance.get("scans", ())) or None,
    }


def stack_facts(stack: Stack) -> dict[str, Any]:
    """How it was acquired, as far as that is known."""
    facts = {"description": stack.description, "plane": stack.plane, "slices": None, "pixel_mm": None, "slice_mm": None}
    if grid := stack.grid:
        axis = acquired_axis(grid) if stack.image else 2
        sizes = grid.spacing.round(3).tolist()
        gap = sizes.pop(axis)
        return facts | {
            "slices": grid.shape[axis],
            "pixel_mm": max(sizes),
            "slice_mm": gap if grid.shape[axis] > 1 else None,
        }
    return facts
