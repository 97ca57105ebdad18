"""Whether a segmentation belongs to an image, and putting it on that image's grid."""

from dataclasses import replace

import numpy as np

from .errors import InputError
from .outline_fit import outline_fit
from .scanned import ScannedRegion, edge_points, sample_of, with_scan_facts
from .segmentation import PLACENTA, UNLABELLED, Notice, OtherSegment, Point, Segmentation
from .stack import acquired_axis
from .volume import Floats, Volume, bounding_box

_SAME_SCAN = 0.7  # copies of a scan correlate at over 0.8, and other women's scans at under 0.35
_FEWEST_PAIRS = 30
_FITS = 3.5  # about 3 % of other women's scans score so much by chance
_MAY_FIT, _MAY_FIT_WITHOUT_CAVITY = 2.0, 1.25  # below the lowest of true outlines, which are on EPI
_LEAST_SEEN = 0.2  # of the placenta, where a stack covers only a part of it
_LOST = 0.05  # more than resampling loses
_NOT_ITS = "The segmentation does not belong to this image"
_DOUBT = Notice(
    "may_not_belong", "The outline hardly follows this image's edges. Check that it was drawn on this very scan."
)


def on_image(segmentation: Segmentation, image: Volume, *, same_scan: bool = False) -> Segmentation:
    """The segmentation on the image's grid, with the image's edge. Raises `InputError` if it is another scan's.

    The same scan may have been rescaled, cropped, padded, resampled or converted, and another may have its grid.
    With `same_scan` the caller vouches for it, and it need only lie on the image.
    """
    region, result = ScannedRegion(image), _regridded(segmentation, image)
    kept = _placenta_ml(result) / max(_placenta_ml(segmentation), 1e-9)
    if kept < _LEAST_SEEN:
        raise InputError(f"{_NOT_ITS}: its placenta lies outside it. Give the image that it was made from.")
    sure = same_scan or _check(segmentation, result, image, region, whole=kept > 1 - _LOST)
    found = with_scan_facts(result, image, region)
    warnings = tuple(notice for notice in result.warnings if notice != _DOUBT)
    return replace(
        found,
        estimate=result.estimate if kept > 1 - _LOST else None,
        scan_edge=tuple(dict.fromkeys((*found.scan_edge, *result.scan_edge))),
        scan_sides=found.scan_sides or result.scan_sides,
        scan_sample=found.scan_sample if same_scan else segmentation.scan_sample,
        warnings=warnings if sure else (*warnings, _DOUBT),
    )


def _check(given: Segmentation, regridded: Segmentation, image: Volume, region: ScannedRegion, whole: bool) -> bool:
    """Go by the best evidence that there is. False if that leaves a doubt."""
    own, made = given.labels, given.provenance
    pairs = [(ours, its) for ours, its in zip(own.identity, image.identity, strict=False) if ours and its]
    if any(ours != its for ours, its in pairs):
        raise _refusal("its DICOM header names another patient, study or frame of reference")
    if (likeness := _likeness(given.scan_sample, image, region)) is not None:
        if likeness < _SAME_SCAN:
            raise _refusal("it was made from a scan that looks different, or that lay elsewhere")
        return True
    if (
        pairs
        or image.checksum in made.get("scans", ())
        or (own.same_grid(image) and made.get("scan") == image.checksum)
    ):
        return True
    fit, aligned = outline_fit(regridded, image), _aligned(own, image)
    if fit is None and not (aligned or whole):
        raise _refusal("it is on another grid, and part of its placenta lies outside the image")
    if fit is None or fit >= _FITS:
        return True
    lowest = _MAY_FIT if given.has_cavity else _MAY_FIT_WITHOUT_CAVITY
    # An oblique grid is set for one exam, whereas many scans share a straight one.
    if not aligned or "scan" in made or (fit < lowest and not _is_oblique(image)):
        raise _refusal("its outline does not follow the image's edges")
    return False


def _likeness(sample: Volume | None, image: Volume, region: ScannedRegion) -> float | None:
    """The correlation between the record's sample and this image's, in their steps from one point to the next."""
    if sample is None:
        return None
    both = np.array([sample.array, sample_of(image, region, sample).array], float)
    both[both == 0] = np.nan
    steps = np.hstack([np.diff(both, axis=axis).reshape(2, -1) for axis in (1, 2, 3)])
    steps = steps[:, np.isfinite(steps).all(axis=0)]
    if steps.shape[1] < _FEWEST_PAIRS or not steps[0].std():
        return None
    return float(np.corrcoef(steps)[0, 1]) if steps[1].std() else 0.0


def _regridded(segmentation: Segmentation, image: Volume) -> Segmentation:
    """Where the outline met the end of its own grid, it remains cut."""
    own = segmentation.labels
    labels = own.resampled_to(image)
    if own.same_grid(image):
        return replace(segmentation, labels=labels)
    to_image = np.linalg.inv(image.affine) @ own.affine
    normal = np.linalg.inv(own.affine[:3, :3])[segmentation.slice_axis]
    axis = int(np.abs(normal @ image.affine[:3, :3] / image.spacing).argmax())
    parallel = np.abs(np.delete(to_image[axis, :3], segmentation.slice_axis)).max() < 1e-3

    def renumbered(numbers: tuple[int, ...]) -> list[int]:
        exact = to_image[axis, segmentation.slice_axis] * np.array(numbers) + to_image[axis, 3]
        return np.clip(np.rint(exact), 0, image.shape[axis] - 1).astype(int).tolist() if parallel else []

    bounds = renumbered(segmentation.bounds or ())
    edge = [np.reshape(segmentation.scan_edge, (-1, 3)), _cut_by_own_grid(segmentation, image)]
    return replace(
        segmentation,
        labels=labels,
        slice_axis=axis if parallel else acquired_axis(image),
        bounds=(min(bounds), max(bounds)) if bounds else None,
        review_slices=tuple(dict.fromkeys(renumbered(segmentation.review_slices))),
        scan_edge=_moved_onto(labels, own, np.concatenate(edge)),
        probability=None,
        others=tuple(_other_on(other, image) for other in segmentation.others),
    )


def _cut_by_own_grid(segmentation: Segmentation, image: Volume) -> Floats:
    """A file that holds only the box around its labels, or only the slices with any, is not cut by that."""
    own = segmentation.labels
    ends = [[(slice(None),) * axis + (end,) for end in (0, -1)] for axis in range(3)]
    marked = (own.array > 0) & (own.array != UNLABELLED)
    anything = marked | np.any([other.mask.resampled_to(own).array for other in segmentation.others] or False, axis=0)
    trimmed = bool(own.identity) or all(anything[side].any() for both in ends for side in both)
    if trimmed and _aligned(own, image) and "method" not in segmentation.provenance:
        return np.empty((0, 3))
    marked[1:-1, 1:-1, 1:-1] = False
    return np.reshape(edge_points(own, np.argwhere(marked)), (-1, 3))


def _moved_onto(labels: Volume, own: Volume, points: Floats) -> tuple[Point, ...]:
    """For points on the outline in one grid, the nearest voxels of the same label in another."""
    old = np.rint(own.to_index(points)).astype(int)
    inside = ((old >= 0) & (old < own.shape)).all(axis=1)
    offsets = np.argwhere(np.ones((5, 5, 5))) - 2
    offsets = offsets[np.argsort(np.linalg.norm(offsets * labels.spacing, axis=1), kind="stable")]
    moved = []
    for point, value in zip(points[inside], own.array[tuple(old[inside].T)], strict=True):
        near = np.rint(labels.to_index(point)).astype(int) + offsets
        near = near[((near >= 0) & (near < labels.shape)).all(axis=1)]
        if value and len(same := near[labels.array[tuple(near.T)] == value]):
            moved.append(tuple(labels.to_world(same[0]).round(2).tolist()))
    return tuple(moved)


def _other_on(other: OtherSegment, image: Volume) -> OtherSegment:
    mask = other.mask.resampled_to(image)
    return replace(other, mask=mask.cropped(bounding_box(mask.array) if mask.array.any() else (slice(1),) * 3))


def _aligned(labels: Volume, image: Volume) -> bool:
    """Whether their voxels coincide where both have some."""
    to_image = (np.linalg.inv(image.affine) @ labels.affine)[:3]
    whole = np.rint(to_image)
    return bool(np.abs(to_image - whole).max() < 0.1 and np.abs(whole[:, :3]).sum() == 3)


def _is_oblique(image: Volume) -> bool:
    return bool(np.abs(image.affine[:3, :3] / image.spacing).max(axis=0).min() < 0.9999)


def _placenta_ml(segmentation: Segmentation) -> float:
    return np.count_nonzero(segmentation.labels.array == PLACENTA) * segmentation.labels.voxel_ml


def _refusal(reason: str) -> InputError:
    return InputError(f"{_NOT_ITS}: {reason}. Give the image that it was made from, or add --same-scan if this is it.")
