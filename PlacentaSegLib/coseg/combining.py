"""What the views say together: how well they agree, and one volume over all that they cover."""

import numpy as np

from ..measure.surface import depth_in_grid, faces_of, sample
from ..segmentation import PLACENTA
from .group import Group
from .sharing import placenta_points

_POINT_STEP = 5  # shares of a placenta are as good from every fifth voxel
_OPEN_EDGE_MM2 = 50  # less than this is a corner that registration's own error can uncover


def agreement(group: Group) -> float | None:
    """The Dice between the views' placentas, pooled over every overlap."""
    shared = total = 0.0
    for (view, other), bridge in group.bridges.items():
        there = bridge(placenta_points(group.results[view], _POINT_STEP))
        there, voxel_ml = there[group.depth_in(other, there) > 0], group.images[view].voxel_ml
        shared += voxel_ml * np.count_nonzero(sample(group.results[other].labels, there) == PLACENTA)
        total += voxel_ml * len(there)
    return shared / total if total else None


def combined_ml(group: Group) -> float:
    """Each place counts once: where several views see it, their mean."""
    total = 0.0
    for view, result in group.results.items():
        if len(points := placenta_points(result, _POINT_STEP)):
            own_ml = np.count_nonzero(result.labels.array == PLACENTA) * result.labels.voxel_ml
            total += own_ml * float(np.mean(1 / (1 + group.coverage(view, points))))
    return total


def is_truncated(group: Group) -> bool:
    """Whether the placenta runs out of a view at a place where no other view takes over."""
    open_mm2 = 0.0
    for view, result in group.results.items():
        placenta = result.labels.with_array(result.labels.array == PLACENTA)
        if not placenta.array.any():
            continue
        faces = faces_of(placenta)
        outside = faces.just_outside
        # A bound cuts nothing if the placenta ends there anyway.
        cut = PLACENTA in result.cut_by_bounds
        at_edge = np.flatnonzero((group.depth_in(view, outside) if cut else depth_in_grid(placenta, outside)) < 0)
        uncovered = at_edge[group.coverage(view, outside[at_edge]) == 0]
        open_mm2 += float(np.linalg.norm(faces.vectors[uncovered], axis=1).sum())
    return open_mm2 > _OPEN_EDGE_MM2
