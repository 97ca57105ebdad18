"""Quality control of a final outline, whichever method made it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .. import __version__
from ..errors import PlacentaSegError, RefusalError
from ..segmentation import PLACENTA, Estimate, Segmentation
from ..volume import bounding_box

if TYPE_CHECKING:
    from ..coseg.joining import Joined

TOO_WIDE = 0.42  # the half-width of an interval in log units: from a third less to a half more
_REVIEWED_SLICES = 5


def refusal(reason: str, remedy: str = "If it shows a placenta, draw scribbles on one slice instead.") -> RefusalError:
    return RefusalError(f"No trustworthy segmentation: {reason}. {remedy}")


def cause_of(error: PlacentaSegError) -> str:
    """The first sentence of its message, for a list of stacks."""
    cause = str(error).removeprefix("No trustworthy segmentation: ").split(". ")[0].rstrip(".")
    return f"{cause[0].upper()}{cause[1:]}."


def fused_result(joined: "Joined", method: str) -> Segmentation:
    """A group's one outline, with the provenance and the warnings of all its views."""
    results = list(joined.results.values())
    if len(results) == 1:
        return results[0]
    starts = sorted({str(each.provenance.get("started_by", each.provenance.get("method"))) for each in results})
    made = {key: each.provenance[key] for each in results for key in ("model", "device") if key in each.provenance}
    made |= {"version": __version__, "method": method, "started_by": ", ".join(starts), "views": len(results)}
    made |= {"scans": sorted(each.provenance.get("scan", "") for each in results)}
    if any(each.provenance.get("edited") for each in results):
        made["edited"] = True
    kept = (notice for each in results for notice in each.warnings if notice.code.startswith(("gpu", "no_guide")))
    return replace(joined.fused, provenance=made, warnings=tuple(dict.fromkeys(kept)))


def too_wide(estimate: Estimate | None) -> str | None:
    """The reason to refuse an interval that is of no use."""
    if estimate is None or estimate.log_half_width <= TOO_WIDE:
        return None
    return f"the volume could be anything from {estimate.in_words} than the outline's"


def with_review_slices(segmentation: Segmentation) -> Segmentation:
    """Names the slices in most doubt, or whose area is least like their neighbours', and the more doubtful end."""
    placenta, axis = segmentation.labels.array == PLACENTA, segmentation.slice_axis
    if segmentation.probability is None or not placenta.any():
        return segmentation
    box = bounding_box(placenta | (segmentation.probability.array > 0.1), 1)
    others = tuple(each for each in range(3) if each != axis)
    areas = placenta[box].sum(axis=others)
    scores = np.abs(segmentation.probability.array[box] - placenta[box]).sum(axis=others)
    scores += np.abs(np.diff(np.pad(areas, 1, "edge"), 2)) / 2
    first, last = np.flatnonzero(areas)[[0, -1]]
    ends = [index for index in (first - 1, first, last, last + 1) if 0 <= index < len(areas)]
    chosen = [max(ends, key=lambda index: scores[index])]
    for index in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0.1 * areas.max())]:
        if len(chosen) < _REVIEWED_SLICES and all(abs(index - other) > 1 for other in chosen):
            chosen.append(index)
    low, high = segmentation.bounds or (0, placenta.shape[axis])
    numbers = (int(index) + box[axis].start for index in sorted(chosen, key=lambda index: -scores[index]))
    return replace(segmentation, review_slices=tuple(number for number in numbers if low <= number <= high))
