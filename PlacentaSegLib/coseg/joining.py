"""From a group of registered views to their refined results and one fused result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..graphcut.energy import CutSettings
from ..measure.truncation import cuts
from ..segmentation import FETUS, Estimate, Segmentation
from ..structures import FETUS_SEGMENT
from ..volume import Floats
from .fusion import Fusion, Overlaps, agreement
from .group import Member
from .joint_cut import cut_together
from .view import SegmentedView

_OUTVOTED_BELOW = 0.72  # a view's Dice with the mean of the others
_LEAST_OVERLAP_ML = 20
_SURER = 1.4  # of two views that disagree, one wins if the other's interval is this many times as wide
_Z_90 = 1.645


@dataclass(frozen=True, eq=False)
class Joined:
    fused: Segmentation
    """In the space of the group's first view."""
    results: dict[int, Segmentation]
    """The views that were used."""
    outvoted: dict[int, float]
    """The others, each with its Dice against the rest."""
    agreement: float | None = None
    agreement_before: float | None = None


def join(views: Sequence[SegmentedView], members: Sequence[Member], settings: CutSettings, *, vote: bool) -> Joined:
    """With `vote`, a view that the others contradict is left out, and one that a person edited is not changed."""
    outvoted: dict[int, float] = {}
    numbers = [member.number for member in members]
    if len(numbers) > 1:
        fusion = Fusion(views, members)
        while vote and (worst := _outvoted(views, fusion)):
            outvoted[worst[0]] = worst[1]
            fusion.leave_out(worst[0])
        numbers = list(fusion.members)
    if len(numbers) == 1:
        return Joined(views[numbers[0]].result, {numbers[0]: views[numbers[0]].result}, outvoted)

    overlaps = fusion.overlaps()
    before, estimate = agreement(overlaps), _estimate(views, fusion.shares(), overlaps)
    results = {}
    for number, result in cut_together(views, fusion, settings).items():
        own = views[number].result
        made = {"method": "coseg", "started_by": own.provenance.get("method"), "views": len(numbers)}
        kept = vote and own.provenance.get("edited")
        results[number] = own if kept else replace(result, provenance={**own.provenance, **made})
    fusion.update({number: replace(views[number], result=result) for number, result in results.items()})
    fused = fusion.outline(_with_whole_fetus(views, numbers))
    return Joined(replace(fused, estimate=estimate), results, outvoted, agreement(fusion.overlaps()), before)


def _outvoted(views: Sequence[SegmentedView], fusion: Fusion) -> tuple[int, float] | None:
    scores = {
        number: 2 * both / (own + theirs)
        for number, (own, theirs, both) in fusion.overlaps().items()
        if (own + theirs) * fusion.grid.voxel_ml > 2 * _LEAST_OVERLAP_ML
    }
    if len(scores) == 2:
        surer, other = sorted(scores, key=lambda number: views[number].half_width)
        scores = {other: scores[other]} if views[other].half_width > _SURER * views[surer].half_width else {}
    unchecked = [number for number in scores if not views[number].result.corrected]
    worst = min(unchecked, key=lambda number: scores[number], default=None)
    return (worst, scores[worst]) if worst is not None and scores[worst] < _OUTVOTED_BELOW else None


def _estimate(views: Sequence[SegmentedView], shares: dict[int, float], overlaps: Overlaps) -> Estimate | None:
    """As wide as a typical view's, or as their scatter if that is wider."""
    if not any(views[number].result.estimate for number in shares):
        return None
    widths, seen = np.array([(views[number].half_width, share) for number, share in shares.items()]).T
    width = combined_width(widths, seen)
    own, theirs, _ = np.array(list(overlaps.values()), float).T
    if own.sum() and theirs.sum():
        scatter = np.sqrt(np.average(np.log((own + 1) / (theirs + 1)) ** 2, weights=own + theirs) / len(own))
        width = max(width, _Z_90 * scatter, 1 - (agreement(overlaps) or 1) - 0.1)
    return Estimate.within(float(width))


def combined_width(widths: Floats, shares: Floats) -> float:
    """For views that each see a share of the placenta. More of them do not narrow it, since they err alike."""
    return float(np.sqrt(shares.sum() / np.sum(shares / widths**2)))


def _with_whole_fetus(views: Sequence[SegmentedView], numbers: Sequence[int]) -> int | None:
    """Of the views that hold the whole fetus, the one in which its volume is the median."""
    sizes = {}
    for number in numbers:
        result = views[number].result
        fetus = result.labels.array == FETUS
        if FETUS_SEGMENT in result.structures and fetus.any() and not cuts(result, FETUS_SEGMENT):
            sizes[number] = np.count_nonzero(fetus) * result.labels.voxel_ml
    return sorted(sizes, key=lambda number: sizes[number])[len(sizes) // 2] if sizes else None
