"""Which views can be registered to each other, and the way from each into one common space."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from ..measure.surface import depth_in_grid
from ..progress import Progress, silent
from ..registration.views import register_views
from ..registration.warp import Warp
from ..segmentation import PLACENTA
from ..volume import Floats
from .view import SegmentedView

# Limits on `Registration.match`, from pairs of one person and of two. One woman's EPI stacks can fall to 0.37.
DIFFERENT_PEOPLE_BELOW = 0.3
TRUSTED_FROM = 0.6
_ALIKE_DICE = 0.75  # between those limits, and for stacks that only abut, the outlines must agree this well
_ABUTTING_MM = 6
_MOST_FAILURES = 3  # for each view, which keeps the work in proportion to their number
_POINTS = 6000

Transform = Callable[[Floats], Floats]
"""Takes world points (n, 3) of one space to the same tissue in another."""


@dataclass(frozen=True, eq=False)
class Member:
    number: int
    to_common: Transform
    from_common: Transform


@dataclass(eq=False)
class Grouping:
    groups: list[list[Member]] = field(default_factory=list)
    """The largest first. A group's common space is its first member's."""
    failures: dict[tuple[int, int], float] = field(default_factory=dict)
    """The match of each pair that overlaps but could not be registered."""


def ranked(views: Sequence[SegmentedView]) -> list[int]:
    """Those that see most placenta most surely come first. The order in which they were given has no say."""
    return sorted(
        range(len(views)), key=lambda n: (-views[n].placenta_ml / (0.1 + views[n].half_width), views[n].image.checksum)
    )


def group_views(views: Sequence[SegmentedView], progress: Progress = silent) -> Grouping:
    """Each view is registered to the best-ranked one that it fits, so the pairs form trees."""
    order, tree_of, found = ranked(views), list(range(len(views))), Grouping()
    edges: dict[int, list[tuple[int, Transform, Transform]]] = {number: [] for number in order}
    failed = Counter[int]()
    for position, moving in enumerate(order):
        progress(position / len(order), "Registering the stacks")
        for fixed in order[:position]:
            if (
                tree_of[fixed] == tree_of[moving]
                or failed[moving] >= _MOST_FAILURES
                or failed[fixed] > 2 * _MOST_FAILURES
            ):
                continue
            warp, match = _registered(views[fixed], views[moving])
            if warp:
                edges[fixed].append((moving, warp.backward, warp.forward))
                edges[moving].append((fixed, warp.forward, warp.backward))
                tree_of = [tree_of[fixed] if tree == tree_of[moving] else tree for tree in tree_of]
            elif match is not None:
                found.failures[fixed, moving] = match
                failed.update((moving, fixed))
    for tree in dict.fromkeys(tree_of[number] for number in order):
        members = [Member(next(number for number in order if tree_of[number] == tree), np.asarray, np.asarray)]
        for known in members:
            for other, inward, outward in edges[known.number]:
                if all(member.number != other for member in members):
                    members.append(Member(other, chained(inward, known.to_common), chained(known.from_common, outward)))
        found.groups.append(members)
    found.groups.sort(key=len, reverse=True)
    return found


def chained(first: Transform, second: Transform) -> Transform:
    return lambda points: second(first(points))


def _registered(fixed: SegmentedView, moving: SegmentedView) -> tuple[Warp | None, float | None]:
    registration = register_views(fixed.image, fixed.result.merged.labels, moving.image)
    if registration is None:
        return (Warp() if _outlines_agree(fixed, moving, Warp()) else None), None
    trusted = registration.match >= TRUSTED_FROM or (
        registration.match >= DIFFERENT_PEOPLE_BELOW and _outlines_agree(fixed, moving, registration.warp)
    )
    return (registration.warp if trusted else None), registration.match


def _outlines_agree(fixed: SegmentedView, moving: SegmentedView, warp: Warp) -> bool:
    """Whether each one's placenta lies in the other's, where the other sees it or very nearly."""
    shared = total = 0
    for one, other, transform in ((fixed, moving, warp.forward), (moving, fixed, warp.backward)):
        step = max(int(one.placenta_ml / one.image.voxel_ml) // _POINTS, 1)
        there = transform(one.points(step, placenta_only=True))
        there = there[depth_in_grid(other.covered, there) > -_ABUTTING_MM]
        labels = other.result.labels
        shared += int(
            np.count_nonzero(
                ndimage.map_coordinates(labels.array, labels.to_index(there).T, order=0, mode="nearest") == PLACENTA
            )
        )
        total += len(there)
    return total > 0.02 * _POINTS and shared >= _ALIKE_DICE * total
