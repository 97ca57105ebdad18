"""Where a structure may go on without having been segmented."""

import numpy as np
from scipy import ndimage

from ..scanned import at_sides
from ..segmentation import UNLABELLED, Segmentation
from ..structures import Structure
from ..volume import Floats, bounding_box
from .surface import sample

BOUNDS, SCAN_EDGE, NOT_LABELLED = "the bounding slices", "the edge of the scan", "voxels marked as not labelled (255)"


def cuts(segmentation: Segmentation, structure: Structure) -> dict[str, Floats]:
    """Each thing that cuts the structure, with the RAS points at which it does. The bounds' may be unknown."""
    labels, mask = segmentation.labels, segmentation.mask(structure)
    by_bounds = bool(set(segmentation.labels_of(structure)) & set(segmentation.cut_by_bounds))
    if not mask.any():
        return {BOUNDS: np.empty((0, 3))} if by_bounds else {}
    box = bounding_box(mask, 1)
    part, found = labels.cropped(box), {}
    inside = mask[box]

    def in_slices(axis: int, numbers: tuple[int, ...]) -> Floats:
        chosen = np.flatnonzero(np.isin(np.arange(box[axis].start, box[axis].stop), numbers))
        indices = np.argwhere(inside[(slice(None),) * axis + (chosen,)])
        indices[:, axis] = chosen[indices[:, axis]]
        return part.to_world(indices)

    if by_bounds:
        found[BOUNDS] = in_slices(segmentation.slice_axis, segmentation.bounds or ())
    edge = [in_slices(axis, (0, size - 1)) for axis, size in enumerate(labels.shape)]
    if segmentation.scan_edge:
        points = np.array(segmentation.scan_edge)
        edge.append(points[sample(part.with_array(inside), points)])
    edge.append(at_sides(segmentation.scan_sides, part.with_array(inside)))
    if any(map(len, edge)):
        found[SCAN_EDGE] = np.concatenate(edge)
    if (unknown := part.array == UNLABELLED).any() and (beside := inside & ndimage.binary_dilation(unknown)).any():
        found[NOT_LABELLED] = part.to_world(np.argwhere(beside))
    return found
