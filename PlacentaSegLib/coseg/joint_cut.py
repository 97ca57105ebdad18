"""One graph cut over all the views of a group."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..graphcut.cut import Links, minimum_cut
from ..graphcut.energy import CutSettings
from ..graphcut.refinement import CutView
from ..segmentation import Segmentation
from ..volume import Floats, Volume
from .fusion import Fusion, box_on, indices_on
from .group import Transform, chained
from .view import SegmentedView

_OTHERS_SAY = 0.75  # a view knows its own slices best, so it wins a tie
_MARGIN_MM = 8
_PARTNERS = 2  # links to every other view would grow with the square of their number


def cut_together(views: Sequence[SegmentedView], fusion: Fusion, settings: CutSettings) -> dict[int, Segmentation]:
    """New results for the fused views. They change only where another view sees too."""
    numbers, parts, heard = list(fusion.members), {}, {}
    points = fusion.grid.to_world(np.argwhere(fusion.total > 0.2 * fusion.weight)[::7])
    for number, member in fusion.members.items():
        view = views[number]
        box = box_on(view.image, np.vstack([member.from_common(points), view.points(7, True)]), _MARGIN_MM)
        total, weight = others_on(view.image.cropped(box), fusion, number)
        heard[number], probability = (box, weight > 0.05), view.result.probability or view.probability
        # The paper's links join only voxels of like probability, so they cannot settle a disagreement. Pooling can.
        if not (settings.as_published or settings.energy.on_intensity):
            pooled, say = view.probability.array.copy("K"), _OTHERS_SAY / fusion.say_of(number)
            pooled[box] = (pooled[box] + say * total) / (1 + say * weight)
            probability = probability.with_array(pooled)
        parts[number] = CutView.of(view.image, replace(view.result, probability=probability), view.scribbles, settings)

    links = []
    for position, number in enumerate(numbers):
        for other in [each for each in numbers if each != number][:_PARTNERS]:
            transform = chained(fusion.members[number].to_common, fusion.members[other].from_common)
            links.append(_links(parts[number], parts[other], transform, position, numbers.index(other)))
    masks = minimum_cut([parts[number].grid for number in numbers], settings.energy, links)
    results = {}
    for number, mask in zip(numbers, masks, strict=True):
        refined, (box, shared) = parts[number].refined(mask), heard[number]
        labels = views[number].result.labels.array.copy("K")
        np.copyto(labels[box], refined.labels.array[box], where=shared)
        results[number] = replace(refined, labels=refined.labels.with_array(labels))
    return results


def others_on(grid: Volume, fusion: Fusion, number: int) -> tuple[Floats, Floats]:
    """`Fusion.others` on a part of that view's own grid."""
    indices = indices_on(fusion.grid, grid, fusion.members[number].to_common)
    total, weight = fusion.others(number)
    # Interpolating the mean needs one pass over the voxels where the sum and the weight would need two.
    nearest = tuple(
        np.clip(np.rint(along), 0, size - 1).astype(np.intp) for along, size in zip(indices, total.shape, strict=True)
    )
    mean, weight = total / np.maximum(weight, 1e-6), weight[nearest]
    near = ndimage.maximum_filter(mean > 0.01, 3)[nearest]
    values = np.zeros(grid.shape, np.float32)
    values[near] = ndimage.map_coordinates(mean, indices[:, near], np.float32, 1, "nearest")
    return values * weight, weight


def _links(part: CutView, other: CutView, transform: Transform, number: int, other_number: int) -> Links:
    """N3: from each voxel in doubt to the nearest voxel of the other view."""
    doubt = part.grid.doubt
    nearest = np.rint(indices_on(other.probability, part.probability, transform)[:, doubt]).astype(int)
    inside = ((nearest >= 0) & (other.probability.shape > nearest.T).T).all(axis=0)
    voxels = np.ravel_multi_index(tuple(nearest[:, inside]), other.probability.shape)
    return Links(number, other_number, np.flatnonzero(doubt)[inside], voxels)
