"""Whether a segmentation belongs to an image, and putting it on that image's grid."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from .errors import InputError
from .scanned import ScannedRegion, edge_points, sample_of, with_scan_edge
from .segmentation import PLACENTA, UNLABELLED, Notice, OtherSegment, Point, Segmentation
from .stack import acquired_axis
from .volume import Floats, Volume, bounding_box

_SAME_SCAN = 0.7
_FEWEST_PAIRS = 30
_FITS, _DOES_NOT_FIT = 1.0, -1.0  # standard deviations
_LEAST_SEEN = 0.2  # of the placenta, where a stack covers only a part of it
_LOST = 0.05  # more than resampling loses
_ACROSS_MM, _PATCH_MM = 2.5, 15.0
_SHIFTS_MM = (10, 17, 25)
_MOST_POINTS = 4000
_DOUBT = Notice(
    "may_not_belong", "The outline hardly follows this image's edges. Check that it was drawn on this very scan."
)


def on_image(segmentation: Segmentation, image: Volume) -> Segmentation:
    """The segmentation on the image's grid, with the image's edge. Raises `InputError` if it is another scan's.

    The same scan may have been rescaled, cropped, padded, resampled or converted, and another may have its grid.
    """
    own, region = segmentation.labels, ScannedRegion(image)
    pairs = [(ours, its) for ours, its in zip(own.identity, image.identity, strict=False) if ours and its]
    if any(ours != its for ours, its in pairs):
        raise _refusal("its DICOM header names another patient, study or frame of reference")
    result = _regridded(segmentation, image)
    kept = _placenta_ml(result) / max(_placenta_ml(segmentation), 1e-9)
    if kept < _LEAST_SEEN:
        raise _refusal("its placenta lies outside it")
    if kept < 1 - _LOST:
        result = replace(result, estimate=None)
    likeness = _likeness(segmentation.scan_sample, image, region)
    if likeness is not None and likeness < _SAME_SCAN:
        raise _refusal("it was made from a scan that looks different, or that lay elsewhere")
    made, sure = segmentation.provenance, True
    checked = own.same_grid(image) and made.get("scan") == image.checksum
    if likeness is None and not (pairs or checked or image.checksum in made.get("scans", ())):
        fit = outline_fit(result, image)
        # A scanner's oblique grid is that exam's alone, whereas many scans share a straight one.
        vouched = _aligned(own, image) and _is_oblique(image) and kept > 1 - _LOST and "scan" not in made
        if fit is not None and fit < (_FITS if "scan" in made else _DOES_NOT_FIT) and not vouched:
            raise _refusal("its outline does not follow the image's edges")
        if fit is None and kept < 1 - _LOST and not _aligned(own, image):
            raise _refusal("part of its placenta lies outside it")
        sure = fit is None or fit >= _FITS
    found = with_scan_edge(result, image, region)
    warnings = tuple(notice for notice in result.warnings if notice != _DOUBT)
    return replace(
        found,
        scan_edge=tuple(dict.fromkeys((*found.scan_edge, *result.scan_edge))),
        scan_sides=found.scan_sides or result.scan_sides,
        scan_sample=segmentation.scan_sample,
        warnings=warnings if sure else (*warnings, _DOUBT),
    )


def outline_fit(segmentation: Segmentation, image: Volume) -> float | None:
    """How much more the image changes across the outline than across shifted copies of it, in standard deviations.

    For a segmentation on the image's grid. None where the image has no edges to go by.
    """
    axis, merged = segmentation.slice_axis, segmentation.merged.labels.array
    spacing = np.delete(image.spacing, axis)
    labels, grey = (np.moveaxis(each, axis, 0) for each in (merged, image.array))
    labels = labels * (labels != UNLABELLED)
    box = bounding_box(labels, [0, *((max(_SHIFTS_MM) + 2 * _ACROSS_MM) / spacing)])
    used = np.flatnonzero(labels.any(axis=(1, 2)))
    used = used[:: -(-len(used) // 12)]
    labels, grey = (each[used, box[1], box[2]] for each in (labels, grey))
    grey = np.nan_to_num(grey.astype(np.float32), nan=0, posinf=0, neginf=0)
    grey = np.interp(
        grey, np.quantile(grey.ravel()[::7], np.linspace(0, 1, 33)), np.linspace(0, 1, 33)
    )  # fat counts no more
    smooth = ndimage.gaussian_filter(grey, [0, *np.maximum(1.2 / spacing, 0.5)])
    if min(smooth.shape[1:] * spacing) < 2 * max(_SHIFTS_MM) or not _has_edges(grey, spacing):
        return None
    places, steps, patches = [], [], []
    for number, mask in enumerate([labels == PLACENTA, *([labels > 0] if (labels > PLACENTA).any() else [])]):
        rim = mask & ~ndimage.binary_erosion(mask, np.ones((1, 3, 3)), border_value=1)
        if number:
            rim &= labels != PLACENTA
        blurred = ndimage.gaussian_filter(mask.astype(np.float32), [0, *np.maximum(3 / spacing, 1)])
        normal = np.stack([each[rim] for each in np.gradient(blurred, *spacing, axis=(1, 2))], axis=1)
        normal /= np.maximum(np.linalg.norm(normal, axis=1, keepdims=True), 1e-9)
        place = np.argwhere(rim)
        facing = np.rint(np.arctan2(*normal.T) / (np.pi / 2)) % 4
        patches.append(np.c_[place[:, 0], place[:, 1:] * spacing // _PATCH_MM, facing, np.full(len(place), number)])
        places.append(place - np.c_[np.zeros(len(place)), normal / 2])
        steps.append(np.c_[np.zeros(len(place)), normal * _ACROSS_MM / spacing])
    every = max(sum(map(len, places)) // _MOST_POINTS, 1)
    place, step, patch = (np.concatenate(each)[::every] for each in (places, steps, patches))
    patch = np.unique(patch, axis=0, return_inverse=True)[1]

    def contrast(shift_mm: np.ndarray) -> float:
        centre = place + np.r_[0, shift_mm / spacing]
        inner, outer = (
            ndimage.map_coordinates(smooth, (centre + way).T, order=1, mode="mirror") for way in (step, -step)
        )
        return float(np.sqrt(np.abs(np.bincount(patch, inner - outer)) * np.bincount(patch)).sum())

    angles = np.arange(12) * np.pi / 6
    shifted = [contrast(radius * np.array([np.cos(angle), np.sin(angle)])) for radius in _SHIFTS_MM for angle in angles]
    return float((contrast(np.zeros(2)) - np.mean(shifted)) / np.std(shifted)) if np.std(shifted) else None


def _has_edges(grey: np.ndarray, spacing: np.ndarray) -> bool:
    """Noise, or one value, does not."""
    blurred = ndimage.uniform_filter(grey, [1, *np.maximum(np.rint(10 / spacing), 5)])
    return bool(blurred.std() > 0.4 * grey.std() > 0)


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
    return InputError(
        f"The segmentation does not belong to this image: {reason}. Give the image that it was made from."
    )
