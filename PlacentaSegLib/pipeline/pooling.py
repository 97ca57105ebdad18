"""Groups of stacks that could not be registered to each other: a mother who moved, a spoiled stack, or two women."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..coseg.joining import Joined, combined_width
from ..coseg.view import UNKNOWN_WIDTH
from ..measure import measure
from ..segmentation import Estimate

_SAME_UTERUS = 0.18  # in log units. What the uterus holds does not change as she moves
_APART = "It could not be registered to the other stacks"


@dataclass(frozen=True, eq=False)
class Pooled:
    main: Joined
    """The group that gives the outline."""
    estimate: Estimate | None
    decisions: list[tuple[bool, str]]
    """For each group, whether it is used and why."""
    conflict: str = ""
    """The reason to give no volume at all."""


class _Sizes:
    def __init__(self, joined: Joined) -> None:
        found = measure(joined.fused, shape=False)
        self.stacks, self.placenta, self.uterus = len(joined.results), found.placenta_ml, found.total_ml
        self.whole, self.whole_uterus = "placenta" not in found.truncated, not found.truncated
        self.width = joined.fused.estimate.log_half_width if joined.fused.estimate else UNKNOWN_WIDTH

    def outgrows(self, other: "_Sizes") -> bool:
        """Whether this uterus is clearly larger than all of the other."""
        return bool(
            self.uterus and other.uterus and other.whole_uterus and np.log(self.uterus / other.uterus) > _SAME_UTERUS
        )

    def same_uterus(self, other: "_Sizes") -> bool:
        return bool(self.uterus and other.uterus and abs(np.log(self.uterus / other.uterus)) <= _SAME_UTERUS)


def pool(joins: Sequence[Joined], one_study: bool) -> Pooled:
    """Unless the stacks are known to be of `one_study`, those that fit no majority may be another woman's."""
    if len(joins) == 1:
        return Pooled(joins[0], joins[0].fused.estimate, [(True, _used(joins[0]))])
    sizes = [_Sizes(joined) for joined in joins]
    most = max(each.stacks for each in sizes)
    eligible = [n for n, each in enumerate(sizes) if one_study or each.stacks == most]
    main = max(
        eligible,
        key=lambda n: (sizes[n].whole, sizes[n].stacks, -sizes[n].width if sizes[n].whole else sizes[n].placenta),
    )
    decisions, used, conflict = [], [sizes[main]], ""
    for number, own in enumerate(sizes):
        if number == main:
            decisions.append((True, _used(joins[main])))
        elif number not in eligible:
            decisions.append((False, f"{_APART}, which fit each other: it is spoiled, she moved, or it is not hers."))
        elif own.outgrows(sizes[main]) or sizes[main].outgrows(own):
            decisions.append((False, f"{_APART}, and its uterus has another size."))
            if own.stacks >= sizes[main].stacks:
                conflict = "the stacks cannot be registered and their uteri differ in size, as two women's would"
        elif not own.whole:
            decisions.append((False, f"{_APART}, and holds only a part of the placenta."))
        elif not (one_study or own.same_uterus(sizes[main])):
            decisions.append((False, f"{_APART}, and too little of the uterus is in view to tell that it is hers."))
        elif own.stacks < sizes[main].stacks and abs(np.log(own.placenta / sizes[main].placenta)) > own.width:
            decisions.append((False, f"{_APART}, and they outvote its volume of {own.placenta:.0f} mL."))
        else:
            decisions.append((True, f"{_APART}, so it counts by its volume of {own.placenta:.0f} mL."))
            used.append(own)
    return Pooled(joins[main], _mean(used) if len(used) > 1 else joins[main].fused.estimate, decisions, conflict)


def _used(joined: Joined) -> str:
    others = len(joined.results) - 1
    return (
        f"It was registered to and joined with {others} other{'s' * (others > 1)}."
        if others
        else "It gives the outline."
    )


def _mean(used: Sequence[_Sizes]) -> Estimate:
    """Relative to the first one's volume."""
    ratios = np.log([each.placenta / used[0].placenta for each in used])
    widths = np.array([each.width for each in used])
    mean, width = float(np.average(ratios, weights=widths**-2)), combined_width(widths, np.ones(len(used)))
    return Estimate.within(float(max(width, np.abs(ratios - mean).max() * 1.3)), float(np.exp(mean)))
