"""One graph cut over all views."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..graphcut.cut import Links, minimum_cut
from ..graphcut.energy import CutSettings
from ..graphcut.refinement import CutView
from ..segmentation import Segmentation
from ..volume import Volume
from .group import Bridge, Group
from .sharing import belief_of, testimony_for

_OTHERS_SAY = 0.75  # a view knows its own slices best, so it wins a tie


def cut_together(group: Group, scribbles: Sequence[Volume | None], settings: CutSettings) -> dict[int, Segmentation]:
    """New results for the views that are registered to another. They change only where another view sees too."""
    views = sorted({view for view, _ in group.bridges})
    beliefs = {view: belief_of(group.results[view]) for view in views}
    heard = {view: testimony_for(group, view, beliefs) for view in views}
    parts = {}
    for view in views:
        result, others = group.results[view], heard[view]
        probability = result.probability or beliefs[view]
        # The paper's links join only voxels of like probability, so they cannot settle a disagreement. Pooling can.
        if not (settings.as_published or settings.energy.on_intensity):
            pooled = beliefs[view].array.copy()
            say = _OTHERS_SAY * others.weight
            pooled[others.box] = (pooled[others.box] + say * others.probability) / (1 + say)
            probability = probability.with_array(pooled)
        parts[view] = CutView.of(
            group.images[view], replace(result, probability=probability), scribbles[view], settings
        )

    links = [
        _links(parts[view], parts[other], bridge, views.index(view), views.index(other))
        for (view, other), bridge in group.bridges.items()
    ]
    masks = minimum_cut([parts[view].grid for view in views], settings.energy, links)
    results = {}
    for view, mask in zip(views, masks, strict=True):
        refined, others = parts[view].refined(mask), heard[view]
        labels = group.results[view].labels.array.copy()
        np.copyto(labels[others.box], refined.labels.array[others.box], where=others.weight > 0.05)
        results[view] = replace(refined, labels=refined.labels.with_array(labels))
    return results


def _links(part: CutView, other: CutView, bridge: Bridge, number: int, other_number: int) -> Links:
    """N3: from each voxel in doubt to the nearest voxel of the other view."""
    voxels = np.argwhere(part.grid.doubt)
    nearest = np.rint(other.probability.to_index(bridge(part.probability.to_world(voxels)))).astype(int)
    inside = ((nearest >= 0) & (nearest < other.probability.shape)).all(axis=1)
    return Links(
        number,
        other_number,
        np.ravel_multi_index(tuple(voxels[inside].T), part.probability.shape),
        np.ravel_multi_index(tuple(nearest[inside].T), other.probability.shape),
    )
