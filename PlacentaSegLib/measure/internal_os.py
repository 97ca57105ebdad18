"""Where the placenta lies in relation to the internal os."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..scanned import depth_in_sides
from ..segmentation import CAVITY, PLACENTA, UNLABELLED, Notice, Segmentation
from ..structures import PLACENTA_SEGMENT
from ..volume import Floats, Volume
from .shape import fetal_side, spread
from .surface import Surface, depth_in_grid, faces_of, sample
from .truncation import cuts

LOW_LYING_MM = 20.0  # Jansen 2020, PMC7702149; the limit comes from ultrasound
_CLICK_MM = 5.0  # how far from the cavity's outline a careful click on the os may land
_STRAY_CLICK_MM = 15.0
_EDGE_MM = 2.0  # no outline is surer than this
_FEW_ML, _FEW_ML_DEPTH_MM = 2.0, 14.0  # even a sharp edge holds so much within this depth
_UNSEEN_REACH_MM = 30.0  # how far a placenta may go on sideways, just past where it is cut
_HIDDEN_CAVITY, _HIDDEN_SKY = 0.65, 0.3
_RAYS, _RAY_MM, _RAY_STEP_MM = 600, 80.0, 1.5


@dataclass(frozen=True)
class OsFinding:
    """Without a `relation` or a distance, the data do not support one, and the warning says why."""

    relation: str | None = None
    """`covers`, `low-lying` or `clear`."""
    distance_mm: float | None = None
    """In a straight line to the nearest part of the placenta; 0 where it covers the os."""
    overlap_mm: float | None = None
    """Where it covers the os and the cavity is known: from the os to the nearest part of the placenta's rim."""
    warning: Notice | None = None


def relate_to_os(segmentation: Segmentation, surface: Surface, point: Floats) -> OsFinding:
    labels = segmentation.labels
    if depth_in_grid(labels, point) < 0 or depth_in_sides(segmentation.scan_sides, point) < -labels.spacing.max() / 2:
        message = "The os lies outside this stack. Give its position in RAS millimetres, not LPS or voxel numbers."
        return OsFinding(warning=Notice("os_outside", message))
    label = sample(labels, point[None])[0]
    distance = 0.0 if label == PLACENTA else _nearest(surface.points, point)
    to_cavity = (0.0 if label == CAVITY else _distance_to(labels, CAVITY, point)) if segmentation.has_cavity else None
    to_cut = _distance_to_cut(segmentation, point)
    if _distance_to_body(labels, point) > (distance + _CLICK_MM if distance <= _CLICK_MM else LOW_LYING_MM) >= distance:
        return _borderline("Only a few millilitres of the outline come this near to the os.")
    # The os is on the wall. It is covered if the placenta, rather than the cavity, lines the wall there.
    behind_placenta = to_cavity is not None and distance + labels.spacing.min() < to_cavity
    if distance < labels.spacing.min() / 2 or (behind_placenta and distance <= _CLICK_MM):
        overlap = None if to_cavity is None else _distance_to_rim(labels, surface, point)
        if overlap is not None and overlap < _CLICK_MM:
            return _borderline("The placenta reaches the os, but so may the cavity: it is too near to tell.", 0.0)
        return OsFinding("covers", 0.0, overlap if overlap is not None and overlap < to_cut else None)
    if _lies_behind(labels, point) or (behind_placenta and distance <= _STRAY_CLICK_MM):
        return _borderline("The placenta may cover the os: it lies between the os and the rest of the cavity.")
    # An interval of ±20 % is about 4 mm of a placenta's thickness.
    margin = max(_EDGE_MM, 20 * segmentation.estimate.log_half_width if segmentation.estimate else 0)
    if to_cut < distance + _UNSEEN_REACH_MM and (unseen := _distance_to_unseen(segmentation, point)) < distance:
        message = "The placenta is truncated, and its unseen part may lie nearer to the os. Segment all of it."
        return OsFinding("clear" if unseen > LOW_LYING_MM + margin else None, warning=Notice("os_unseen", message))
    if distance <= _CLICK_MM:
        return _borderline("The placenta may cover the os: it is too near to tell.", distance)
    if abs(distance - LOW_LYING_MM) < margin:
        return _borderline(f"The placenta's edge is too near to {LOW_LYING_MM:g} mm from the os to call.", distance)
    warning = None
    if to_cavity is not None and (gap := min(distance, to_cavity)) > _STRAY_CLICK_MM:
        warning = Notice(
            "os_far", f"The os is {gap:.0f} mm from the segmented uterus, which it should touch. Check it."
        )
    return OsFinding("low-lying" if distance <= LOW_LYING_MM else "clear", distance, warning=warning)


def _borderline(reason: str, distance: float | None = None) -> OsFinding:
    return OsFinding(distance_mm=distance, warning=Notice("os_borderline", f"{reason} Look at the images."))


def _distance_to_body(labels: Volume, point: Floats) -> float:
    """The distance that the placenta would have without a stray island or a thin tongue."""
    distances = np.linalg.norm(labels.to_world(np.argwhere(labels.array == PLACENTA)) - point, axis=1)
    few = min(int(_FEW_ML / labels.voxel_ml), len(distances) - 1)
    return float(np.partition(distances, few)[few]) - _FEW_ML_DEPTH_MM


def _lies_behind(labels: Volume, point: Floats) -> bool:
    """Whether, seen from the point, the placenta hides most of the cavity; or without one, nearly half of the sky."""
    cavity = np.argwhere(labels.array == CAVITY)
    if len(cavity):
        rays = labels.to_world(cavity[spread(len(cavity), _RAYS)]) - point
    else:
        rays = np.random.default_rng(0).normal(size=(_RAYS, 3))
        rays *= _RAY_MM / np.linalg.norm(rays, axis=1, keepdims=True)
    shares = np.linspace(0, 1, int(np.linalg.norm(rays, axis=1).max() / _RAY_STEP_MM) + 2)
    hidden = (sample(labels, point + shares[:, None, None] * rays) == PLACENTA).any(axis=0).mean()
    return bool(hidden > (_HIDDEN_CAVITY if len(cavity) else _HIDDEN_SKY))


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


def _distance_to_cut(segmentation: Segmentation, point: Floats) -> float:
    """To the nearest place where the placenta is truncated."""
    places = cuts(segmentation, PLACENTA_SEGMENT).values()
    return min((_nearest(points, point) if len(points) else 0.0 for points in places), default=np.inf)


def _distance_to_unseen(segmentation: Segmentation, point: Floats) -> float:
    """To the nearest place where the placenta was not looked for."""
    labels = segmentation.labels
    if sample(labels, point[None])[0] == UNLABELLED:
        return 0.0
    seen = [slice(None)] * 3
    if segmentation.bounds is not None:
        seen[segmentation.slice_axis] = slice(segmentation.bounds[0], segmentation.bounds[1] + 1)
    depths = [depth_in_grid(labels.cropped(tuple(seen)), point), depth_in_sides(segmentation.scan_sides, point)]
    if segmentation.scan_edge:
        depths.append(np.array(_nearest(np.array(segmentation.scan_edge), point)))
    return min(*map(float, depths), _distance_to(labels, UNLABELLED, point))
