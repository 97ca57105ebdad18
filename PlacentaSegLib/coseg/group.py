"""Views that have been registered to each other, and what each can tell the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from ..measure.surface import depth_in_grid
from ..registration.views import register_views
from ..segmentation import Segmentation
from ..volume import Floats, Volume

# Limits on `Registration.match`, from simulated pairs of one person and of two.
DIFFERENT_PEOPLE_BELOW = 0.42
TRUSTED_FROM = 0.6

Bridge = Callable[[Floats], Floats]
"""Takes world points of one view to the same tissue in another."""


@dataclass(eq=False)
class Group:
    images: list[Volume]
    results: dict[int, Segmentation] = field(default_factory=dict)
    """By view, for those that have one so far."""
    bridges: dict[tuple[int, int], Bridge] = field(default_factory=dict)
    overlapping: set[frozenset[int]] = field(default_factory=set)
    _tried: set[frozenset[int]] = field(default_factory=set)

    def connect(self, view: int) -> None:
        """Register a view to each other view that has a result."""
        for other, result in self.results.items():
            pair = frozenset((view, other))
            if other == view or pair in self._tried:
                continue
            self._tried.add(pair)
            registration = register_views(self.images[other], result.labels, self.images[view])
            if registration is None:
                continue
            if registration.match < DIFFERENT_PEOPLE_BELOW:
                raise InputError(
                    f"{names(pair)} do not show the same anatomy where they overlap. "
                    "Check that both are of one person, from one examination."
                )
            self.overlapping.add(pair)
            if registration.match >= TRUSTED_FROM:
                self.bridges[other, view] = registration.warp.forward
                self.bridges[view, other] = registration.warp.backward

    @property
    def unregistered(self) -> list[frozenset[int]]:
        return sorted((pair for pair in self.overlapping if tuple(pair) not in self.bridges), key=sorted)

    def neighbours(self, view: int) -> Iterator[tuple[int, Bridge]]:
        """The registered views that have a result, each with the way there from `view`."""
        for (source, other), bridge in self.bridges.items():
            if source == view and other in self.results:
                yield other, bridge

    def depth_in(self, view: int, points: Floats) -> Floats:
        """Millimetres by which a view's own world points lie inside the slices that it segmented."""
        result = self.results[view]
        first, last = result.bounds or (0, result.labels.shape[result.slice_axis] - 1)
        box = tuple(slice(first, last + 1) if axis == result.slice_axis else slice(None) for axis in range(3))
        return depth_in_grid(result.labels.cropped(box), points)

    def coverage(self, view: int, points: Floats) -> Floats:
        """How many other views see each of a view's world points."""
        seen = [self.depth_in(other, bridge(points)) > 0 for other, bridge in self.neighbours(view)]
        return np.sum(seen, axis=0) if seen else np.zeros(len(points))


def names(pair: frozenset[int]) -> str:
    return "Views {} and {}".format(*(view + 1 for view in sorted(pair)))
