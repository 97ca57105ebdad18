"""Strokes as a user might draw them, given the truth."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from ..errors import InputError
from ..segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from ..stack import acquired_axis
from ..volume import Floats, Mask, Volume

_BRUSH_RADIUS_MM = 1.6
_FOREGROUND_SHARE = 0.35  # of the total length
_STEP_MM = 2.0


def draw_scribbles(
    labels: Volume, seed: int, label: int = PLACENTA, length_mm: float = 300, slice_index: int | None = None
) -> Volume:
    """Scribbles on one slice: along the middle of `label`, and around it. Each seed is another user.

    Without `slice_index`, the user picks one of the slices where the structure is large.
    """
    rng = np.random.default_rng(seed)
    axis = acquired_axis(labels)
    slices, spacing = np.moveaxis(labels.array == label, axis, 0), np.delete(labels.spacing, axis)
    areas = slices.sum(axis=(1, 2))
    if slice_index is None:
        shares = np.cumsum(areas) / max(areas.sum(), 1)
        central = np.flatnonzero((shares >= 0.3) & (shares - areas / max(areas.sum(), 1) <= 0.7))
        large = central[areas[central] >= 0.7 * areas[central].max(initial=0)]
        slice_index = int(rng.choice(large)) if len(large) else 0
    if not areas[slice_index]:
        raise InputError(f"Slice {slice_index} has no label {label} to scribble on. Choose another slice or label.")

    target = slices[slice_index]
    inside = ndimage.distance_transform_edt(target, sampling=spacing)
    outside = ndimage.distance_transform_edt(~target, sampling=spacing)
    strokes = np.zeros(slices.shape, np.uint8)
    pieces, count = ndimage.label(target)
    sizes = np.bincount(pieces.ravel())[1:] / areas[slice_index]
    for piece in (index for index in range(count) if sizes[index] >= min(0.15, sizes.max())):
        depth = inside * (pieces == piece + 1)
        allowed = depth >= min(3, depth.max())
        ridge = np.minimum(depth, rng.uniform(0.6, 0.9) * depth.max())
        budget = _FOREGROUND_SHARE * length_mm * sizes[piece]
        strokes[slice_index][_strokes(rng, ridge, allowed, spacing, budget, budget)] = PLACENTA
    ring = -np.abs(outside - rng.uniform(7, 14))
    budget = (1 - _FOREGROUND_SHARE) * length_mm
    strokes[slice_index][_strokes(rng, ring, outside >= 3, spacing, budget, budget / 3)] = BACKGROUND_SCRIBBLE
    return labels.with_array(np.moveaxis(strokes, 0, axis))


def _strokes(rng: Generator, appeal: Floats, allowed: Mask, spacing: Floats, total_mm: float, each_mm: float) -> Mask:
    """Strokes along the crest of `appeal`, each begun as far as can be from the earlier ones."""
    path = np.zeros(allowed.shape, bool)
    crest = np.argwhere(allowed & (appeal >= appeal[allowed].max() - spacing.max()))
    start, distance = crest[rng.integers(len(crest))], np.zeros(0)
    for _ in range(6):
        heading, drawn, budget = rng.uniform(0, 2 * np.pi), 0.0, min(each_mm, total_mm)
        path[tuple(start)] = True
        for share in (0.5, 1):  # out from the start one way, then the other
            places, first_heading = _walk(rng, appeal, allowed, spacing, start, heading, share * budget - drawn)
            path[tuple(places.T)] = True
            heading, drawn = first_heading + np.pi, drawn + len(places) * _STEP_MM
        total_mm -= max(drawn, _STEP_MM)
        distance = ndimage.distance_transform_edt(~path, sampling=spacing)
        start = crest[np.argmax(distance[tuple(crest.T)])]
        if total_mm < 2 * _STEP_MM or distance[tuple(start)] < 8:
            break
    return allowed & (distance <= max(_BRUSH_RADIUS_MM, spacing.max()))


def _walk(
    rng: Generator, appeal: Floats, allowed: Mask, spacing: Floats, start: Floats, heading: float, length_mm: float
) -> tuple[Floats, float]:
    """The pixels that a slightly unsteady hand passes, and the way it first went."""
    place, places, headings = start.astype(float), [], []
    for step in range(int(length_mm / _STEP_MM)):
        choices = heading + np.linspace(-1, 1, 9) * (0.45 if step else np.pi / 2)
        moves = np.column_stack([np.cos(choices), np.sin(choices)]) / spacing
        ahead = np.rint(place + 3 * _STEP_MM * moves).astype(int)
        seen = tuple(np.clip(ahead, 0, np.array(allowed.shape) - 1).T)
        usable = allowed[seen] & (ahead == np.column_stack(seen)).all(axis=1)
        if not usable.any():
            break
        best = np.argmax(np.where(usable, appeal[seen] - np.abs(choices - heading) + rng.normal(0, 0.3, 9), -np.inf))
        heading, place = choices[best], place + _STEP_MM * moves[best]
        places.append(np.rint(place))
        headings.append(heading)
    return np.array(places, int).reshape(-1, 2), headings[0] if headings else heading
