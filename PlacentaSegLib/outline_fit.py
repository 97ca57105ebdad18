"""How well an outline fits an image, for telling its own scan from another."""

import numpy as np
from scipy import ndimage

from .segmentation import CAVITY, PLACENTA, UNLABELLED, Segmentation
from .volume import Array, Floats, Labels, Mask, Volume, bounding_box

_SHIFTS_MM = (10, 17, 25)
_ACROSS_MM, _PATCH_MM, _CORE_MM = 2.5, 15.0, 3.0
_MOST_SLICES, _MOST_POINTS = 12, 4000


def outline_fit(segmentation: Segmentation, image: Volume) -> float | None:
    """The sum of three z-scores against shifted copies of the outline: about 0 on another woman's scan.

    They are for the contrast across the outline, the placenta's evenness, and the edges on its rim against those
    within it. The segmentation is on the image's grid. None where the image is too small or has no edges to go by.
    """
    spacing = np.delete(image.spacing, segmentation.slice_axis)
    labels, grey = _slices(segmentation, image, spacing)
    blurred = ndimage.uniform_filter(grey, [1, *np.maximum(np.rint(10 / spacing), 5)])
    if min(grey.shape[1:] * spacing) < 2 * max(_SHIFTS_MM) or not blurred.std() > 0.4 * grey.std() > 1e-6:
        return None
    sharp, smooth = (ndimage.gaussian_filter(grey, [0, *np.maximum(mm / spacing, 0.6)]) for mm in (1.2, 2))
    slope = np.hypot(*np.gradient(smooth, *spacing, axis=(1, 2))) + 1e-3
    placenta = labels == PLACENTA
    inner = ndimage.minimum_filter(placenta, [1, *(2 * np.rint(_CORE_MM / spacing).astype(int) + 1)])
    core, rim = (_some(np.argwhere(each)) for each in (inner if inner.any() else placenta, _rim(placenta)))
    if not len(rim):
        return None
    places, steps, patches = _crossings(labels, spacing)

    def scores(shift_mm: Floats) -> list[float]:
        def at(values: Floats, points: Array) -> Floats:
            return ndimage.map_coordinates(values, (points + np.r_[0, shift_mm / spacing]).T, order=1, mode="mirror")

        # Along a true border, the sign of the contrast holds for a while.
        across = np.bincount(patches, at(sharp, places + steps) - at(sharp, places - steps))
        evenness = -np.log(at(slope, core).mean())
        return [
            np.sqrt(np.abs(across) * np.bincount(patches)).sum(),
            evenness,
            evenness + np.log(at(slope, rim).mean()),
        ]

    turns = np.exp(1j * np.arange(12) * np.pi / 6)
    shifted = np.array([scores(mm * np.array([turn.real, turn.imag])) for mm in _SHIFTS_MM for turn in turns])
    return float(((scores(np.zeros(2)) - shifted.mean(axis=0)) / (shifted.std(axis=0) + 1e-6)).sum())


def _slices(segmentation: Segmentation, image: Volume, spacing: Floats) -> tuple[Labels, Floats]:
    """Some slices around the outline. Brightness becomes its rank, so that fat counts no more than other tissue."""
    labels, grey = (np.moveaxis(each.array, segmentation.slice_axis, 0) for each in (segmentation.merged.labels, image))
    labels = labels * (labels != UNLABELLED)
    _, rows, columns = bounding_box(labels, [0, *((max(_SHIFTS_MM) + 2 * _ACROSS_MM) / spacing)])
    used = _some(np.flatnonzero((labels == PLACENTA).any(axis=(1, 2))), _MOST_SLICES)
    grey = np.nan_to_num(grey[used, rows, columns].astype(np.float32), nan=0, posinf=0, neginf=0)
    levels = np.linspace(0, 1, 33)
    return labels[used, rows, columns], np.interp(grey, np.quantile(grey, levels), levels)


def _crossings(labels: Labels, spacing: Floats) -> tuple[Floats, Floats, Array]:
    """Points on the placenta's and the cavity's outlines, a step inwards from each, and the patch that it is in."""
    found = []
    for label, mask in ((PLACENTA, labels == PLACENTA), (CAVITY, labels > 0)):
        rim = _rim(mask) & (labels == label)
        blurred = ndimage.gaussian_filter(mask.astype(np.float32), [0, *np.maximum(3 / spacing, 1)])
        inwards = np.stack([each[rim] for each in np.gradient(blurred, *spacing, axis=(1, 2))], axis=1)
        inwards /= np.maximum(np.linalg.norm(inwards, axis=1, keepdims=True), 1e-9)
        place, none = np.argwhere(rim), np.zeros(len(inwards))
        facing = np.rint(np.arctan2(*inwards.T) / (np.pi / 2)) % 4
        patch = np.c_[place[:, 0], place[:, 1:] * spacing // _PATCH_MM, facing, none + label]
        found.append(np.c_[place - np.c_[none, inwards / 2], none, inwards * _ACROSS_MM / spacing, patch])
    places, steps, patches = np.split(_some(np.concatenate(found)), [3, 6], axis=1)
    return places, steps, np.unique(patches, axis=0, return_inverse=True)[1].ravel()


def _rim(mask: Mask) -> Mask:
    return mask & ~ndimage.minimum_filter(mask, [1, 3, 3])


def _some(rows: Array, most: int = _MOST_POINTS) -> Array:
    return rows[:: len(rows) // (most + 1) + 1]
