"""Small operations on masks. Spacings and distances are in millimetres."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from .volume import Floats, Mask, bounding_box

FAR_MM = 1e3


def box_within(mask: Mask, margin: ArrayLike, slices: range) -> tuple[slice, ...]:
    """The box around a stack's mask that keeps to some slices; one voxel where they hold none of it."""
    part = mask[slices.start : slices.stop]
    first, *in_plane = bounding_box(part, margin) if part.any() else (slice(0, 1),) * 3
    return slice(slices.start + first.start, slices.start + first.stop), *in_plane


def distance_to(mask: Mask, spacing: ArrayLike) -> Floats:
    return ndimage.distance_transform_edt(~mask, spacing) if mask.any() else np.full(mask.shape, FAR_MM)


def signed_distance(mask: Mask, spacing: ArrayLike) -> Floats:
    """The distance to the mask's outline, negative inside."""
    half_pixel = np.min(spacing) / 2
    distance = distance_to(mask, spacing) - half_pixel
    if mask.any():
        box = bounding_box(mask, 1)
        np.copyto(distance[box], half_pixel - distance_to(~mask[box], spacing), where=mask[box])
    return distance


def touching(mask: Mask, seeds: Mask) -> Mask:
    """The connected parts of a mask that hold a seed."""
    parts, count = ndimage.label(mask)
    kept = np.zeros(count + 1, bool)
    kept[parts[seeds & mask]] = True
    return kept[parts]


def largest_part(mask: Mask) -> Mask:
    parts, _ = ndimage.label(mask)
    return mask & (parts == np.bincount(parts[mask], minlength=1).argmax())


def without_holes(mask: Mask, largest: float) -> Mask:
    """The mask with its holes of up to `largest` pixels filled."""
    gaps, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    small = np.bincount(gaps.ravel()) <= largest
    small[gaps[0, 0]] = False
    return mask | small[gaps[1:-1, 1:-1]]


def skeleton(mask: Mask, spacing: ArrayLike) -> Mask:
    """The centres of the largest discs that fit: the ridge of the distance to the outline."""
    depth = distance_to(~mask, spacing)
    return mask & (depth >= ndimage.maximum_filter(depth, 3) - np.min(spacing) / 2)


def core(mask: Mask, spacing: ArrayLike) -> Mask:
    """A stroke along the middle of the mask's thicker parts."""
    depth = distance_to(~mask, spacing)
    return mask & ndimage.maximum_filter(skeleton(mask, spacing) & (depth > depth.max() / 2), 2)
