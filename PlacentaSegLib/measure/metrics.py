"""Agreement between segmentations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ..errors import InputError
from ..segmentation import UNLABELLED, Segmentation
from ..structures import RESULT_SEGMENTS, Structure
from ..volume import Array, Floats, Mask, Volume
from .surface import depth_in_grid, faces_of, padded, sample
from .truncation import NOT_LABELLED, cuts

WHOLE, TRUNCATED, PARTIAL = "whole", "truncated", "partial"


@dataclass(frozen=True)
class Agreement:
    """One structure against its reference, over the voxels that the reference labels."""

    dice: float
    assd_mm: float | None
    hd95_mm: float | None
    result_ml: float
    reference_ml: float
    difference_ml: float
    difference_percent: float
    coverage: str = WHOLE
    """`whole`, `truncated` where the scan cuts either outline, or `partial` where only some of it is labelled."""


def dice(a: Mask, b: Mask) -> float:
    """1 where both masks are empty."""
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return float(2 * np.count_nonzero(np.logical_and(a, b)) / total) if total else 1.0


def surface_distances(a: Volume, b: Volume, known: Volume | None = None) -> tuple[float, float] | None:
    """ASSD and HD95 in mm between two masks' outlines, weighted by area. None if either has no outline.

    HD95 is the larger of the two directions' 95th percentiles. Where a mask merely meets the edge of the grid, or of
    the `known` voxels, it has no outline.
    """
    known = known or a.with_array(np.ones(a.shape, bool))
    (points_a, areas_a), (points_b, areas_b) = _outline(a, known), _outline(b, known)
    if not len(points_a) or not len(points_b):
        return None
    to_b, to_a = KDTree(points_b).query(points_a)[0], KDTree(points_a).query(points_b)[0]
    assd = np.average(np.r_[to_b, to_a], weights=np.r_[areas_a, areas_b])
    hd95 = max(
        np.percentile(distances, 95, weights=areas, method="inverted_cdf")
        for distances, areas in ((to_b, areas_a), (to_a, areas_b))
    )
    return float(assd), float(hd95)


def agreement(result: Volume, reference: Volume, label: int) -> Agreement:
    """Compare one label, which the reference must hold, on the reference's grid."""
    if not (reference.array == label).any():
        raise InputError(f"The reference holds no label {label}. Check that it is the right file.")
    if not result.same_grid(reference):
        reference = _widened(reference, result.with_array(result.array == label))
    resampled = result.resampled_to(reference).array
    known = (reference.array != UNLABELLED) & (resampled != UNLABELLED)
    found, truth = (resampled == label) & known, (reference.array == label) & known
    if not truth.any():
        raise InputError("The result and the reference are labelled on different slices, so they cannot be compared.")
    result_ml, reference_ml = (int(np.count_nonzero(mask)) * reference.voxel_ml for mask in (found, truth))
    assd, hd95 = surface_distances(*map(reference.with_array, (found, truth, known))) or (None, None)
    difference = result_ml - reference_ml
    return Agreement(
        dice(found, truth), assd, hd95, result_ml, reference_ml, difference, 100 * difference / reference_ml
    )


def compare(result: Volume, reference: Volume, *, cavity: bool = True) -> dict[str, Agreement]:
    """The agreement on the placenta and, if the reference has one, the cavity."""
    placenta, *others = RESULT_SEGMENTS
    structures = [placenta, *(other for other in others if cavity and (reference.array == other.label).any())]
    return {structure.id: agreement(result, reference, structure.label) for structure in structures}


def compare_structures(result: Segmentation, reference: Segmentation) -> dict[str, Agreement]:
    """The agreement on each structure that the reference holds and the result looked for. The cavity is the union."""
    found = {}
    for structure in reference.structures:
        if structure in result.structures and reference.mask(structure).any():
            causes = {cause for each in (result, reference) for cause in cuts(each, structure)}
            coverage = PARTIAL if NOT_LABELLED in causes else TRUNCATED if causes else WHOLE
            own = agreement(_alone(result, structure), _alone(reference, structure), 1)
            found[structure.id] = replace(own, coverage=coverage)
    return found


def with_skipped_slices_marked(reference: Segmentation) -> Segmentation:
    """A reference that is outlined on a few single slices says nothing of the others, even if they hold 0."""
    labels, axis = reference.labels, reference.slice_axis
    used = labels.array.any(axis=tuple(other for other in range(3) if other != axis), keepdims=True)
    if not used.any() or (np.diff(np.flatnonzero(used)) == 1).sum() > (used.sum() - 1) / 3:
        return reference
    return replace(reference, labels=labels.with_array(np.where(used, labels.array, np.uint8(UNLABELLED))))


def fleiss_kappa(ratings: Sequence[Array]) -> float:
    """Agreement beyond chance among several raters' masks or label arrays of one shape (Fleiss 1971)."""
    if len(ratings) < 2:
        raise InputError("Fleiss' kappa needs at least two segmentations.")
    stacked = np.stack([np.ravel(rating) for rating in ratings])
    stacked = stacked[:, (stacked != UNLABELLED).all(axis=0)]
    raters = len(stacked)
    observed = chance = 0.0
    for category in np.unique(stacked):
        votes = np.count_nonzero(stacked == category, axis=0)
        observed += np.mean(votes * (votes - 1)) / (raters * (raters - 1))
        chance += (votes.mean() / raters) ** 2
    return float((observed - chance) / (1 - chance)) if chance < 1 else 1.0


def _alone(segmentation: Segmentation, structure: Structure) -> Volume:
    labels = segmentation.labels
    return labels.with_array(np.where(labels.array == UNLABELLED, labels.array, segmentation.mask(structure)))


def _outline(mask: Volume, known: Volume) -> tuple[Floats, Floats]:
    if not mask.array.any():
        return np.empty((0, 3)), np.empty(0)
    faces = faces_of(mask)
    real = sample(known, faces.just_outside)
    return faces.centres[real], np.linalg.norm(faces.vectors[real], axis=1)


def _widened(reference: Volume, mask: Volume) -> Volume:
    """A reference that may have been cropped, with background added until it holds all of `mask`."""
    if not mask.array.any():
        return reference
    points = faces_of(mask).centres
    if (depth_in_grid(reference, points) < 0).all():
        raise InputError("The result lies outside the reference's grid. Check that both belong to the same scan.")
    indices = reference.to_index(points)
    before, after = np.ceil(np.maximum([-indices.min(axis=0), indices.max(axis=0) + 1 - reference.shape], 0)).astype(
        int
    )
    return padded(reference, before, after)
