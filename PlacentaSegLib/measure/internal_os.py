"""Where the placenta lies in relation to the internal os."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..segmentation import CAVITY, PLACENTA, UNLABELLED, Notice, Segmentation
from ..volume import Floats, Volume
from .shape import fetal_side
from .surface import Surface, depth_in_grid, faces_of, sample

LOW_LYING_MM = 20.0  # Jansen 2020, PMC7702149; the limit comes from ultrasound
_CLICK_MM = 5.0  # how far from the cavity's outline a careful click on the os may land
_STRAY_CLICK_MM = 15.0


@dataclass(frozen=True)
class OsFinding:
    """Without a `relation`, the data do not support one, and the warning says why."""

    relation: str | None = None
    """`covers`, `low-lying` or `clear`."""
    distance_mm: float | None = None
    """In a straight line to the nearest part of the placenta; 0 where it covers the os."""
    overlap_mm: float | None = None
    """Where it covers the os and the cavity is known: from the os to the nearest part of the placenta's rim."""
    warning: Notice | None = None


def relate_to_os(segmentation: Segmentation, surface: Surface, point: Floats, truncated: bool) -> OsFinding:
    labels = segmentation.labels
    if depth_in_grid(labels, point) < 0:
        message = "The os lies outside this stack. Give its position in RAS millimetres, not LPS or voxel numbers."
        return OsFinding(warning=Notice("os_outside", message))
    label = sample(labels, point[None])[0]
    distance = 0.0 if label == PLACENTA else _nearest(surface.points, point)
    to_cavity = (0.0 if label == CAVITY else _distance_to(labels, CAVITY, point)) if segmentation.has_cavity else None
    # The os is on the wall. It is covered if the placenta, rather than the cavity, lines the wall there.
    behind_placenta = to_cavity is not None and distance + labels.spacing.min() < to_cavity
    if distance < labels.spacing.min() / 2 or (behind_placenta and distance <= _CLICK_MM):
        known_rim = to_cavity is not None and not truncated
        return OsFinding("covers", 0.0, _distance_to_rim(labels, surface, point) if known_rim else None)
    if truncated and _distance_to_unseen(segmentation, point) < distance:
        message = "The placenta is truncated, and its unseen part may lie nearer to the os. Segment all of it."
        return OsFinding(warning=Notice("os_unseen", message))
    warning = None
    if distance <= _CLICK_MM or (behind_placenta and distance <= _STRAY_CLICK_MM):
        warning = Notice("os_borderline", "The placenta may cover the os: it is too near to tell. Look at the images.")
    elif to_cavity is not None and (gap := min(distance, to_cavity)) > _STRAY_CLICK_MM:
        warning = Notice(
            "os_far", f"The os is {gap:.0f} mm from the segmented uterus, which it should touch. Check it."
        )
    return OsFinding("low-lying" if distance <= LOW_LYING_MM else "clear", distance, warning=warning)


def _nearest(points: Floats, point: Floats) -> float:
    return float(np.linalg.norm(points - point, axis=1).min())


def _distance_to(labels: Volume, label: int, point: Floats) -> float:
    mask = labels.with_array(labels.array == label)
    return _nearest(faces_of(mask).centres, point) if mask.array.any() else np.inf


def _distance_to_rim(labels: Volume, surface: Surface, point: Floats) -> float | None:
    fetal = fetal_side(labels, surface)
    maternal = surface.points[~fetal]
    gaps = KDTree(surface.points[fetal]).query(maternal, distance_upper_bound=1.5 * labels.spacing.min())[0]
    return _nearest(maternal[np.isfinite(gaps)], point) if np.isfinite(gaps).any() else None


def _distance_to_unseen(segmentation: Segmentation, point: Floats) -> float:
    """To the nearest place where the placenta was not looked for."""
    labels = segmentation.labels
    if sample(labels, point[None])[0] == UNLABELLED:
        return 0.0
    seen = [slice(None)] * 3
    if segmentation.bounds is not None:
        seen[segmentation.slice_axis] = slice(segmentation.bounds[0], segmentation.bounds[1] + 1)
    return min(float(depth_in_grid(labels.cropped(tuple(seen)), point)), _distance_to(labels, UNLABELLED, point))
