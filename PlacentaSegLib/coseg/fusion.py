"""Registered views on one grid: their mean, how well each agrees with the rest, and one outline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..scanned import edge_points
from ..segmentation import CAVITY, FETUS, FLUID, PLACENTA, Segmentation
from ..structures import ALL_SEGMENTS, RESULT_SEGMENTS
from ..volume import Array, Floats, Mask, Volume
from .group import Member, Transform
from .view import SegmentedView

_FINEST_MM, _MOST_VOXELS = 2.0, 1_000_000
_MARGIN_MM = 14
_KNOT_MM = 9  # transforms are smooth, so they are computed this far apart and interpolated
_FADE_MM = 6  # a view's say grows from nearly nothing at its edge, so that no step shows where it ends
_SEAM_MM = 1.5  # views that abut may leave a gap this wide on either side
_OPEN_EDGE_MM2 = 100  # less than this is a corner that registration's own error can uncover
_LEAST_SAY = 0.25  # of the surest view's

Overlaps = dict[int, tuple[int, int, int]]
"""For each view, where others see too: the voxels of its placenta, of their mean one, and of both."""


@dataclass(frozen=True, eq=False)
class _Layer:
    """One view on the common grid."""

    seen: Mask
    indices: Floats
    """(3, n): where the voxels that it sees lie on its own grid."""
    weight: Floats

    def of(self, array: Array, linear: bool) -> Array:
        values = np.zeros(self.seen.shape, np.float32 if linear else array.dtype)
        values[self.seen] = ndimage.map_coordinates(array, self.indices, values.dtype, int(linear), "nearest")
        return values


class Fusion:
    def __init__(self, views: Sequence[SegmentedView], members: Sequence[Member]) -> None:
        self.members, self._views = {member.number: member for member in members}, views
        points = np.concatenate([member.to_common(views[member.number].points(53)) for member in members])
        low, high = points.min(axis=0) - _MARGIN_MM, points.max(axis=0) + _MARGIN_MM
        size = max(_FINEST_MM, round(float(np.cbrt(np.prod(high - low) / _MOST_VOXELS)) + 0.05, 1))
        affine = np.diag([size, size, size, 1])
        affine[:3, 3] = np.floor(low / size) * size
        self.grid = Volume(np.zeros(np.ceil((high - low) / size).astype(int) + 1, np.uint8), affine)
        surest = min(views[number].half_width for number in self.members)
        self._layers = {member.number: self._layer(member, surest) for member in members}
        self._placenta: dict[int, Floats] = {}
        self.update({number: views[number] for number in self.members})

    def update(self, views: Mapping[int, SegmentedView]) -> None:
        """Take these views' present placentas."""
        self._placenta |= {n: self._layers[n].of(view.probability.array, linear=True) for n, view in views.items()}
        self.weight = sum((layer.weight for layer in self._layers.values()), np.zeros((), np.float32))
        self.total = sum(
            (layer.weight * self._placenta[n] for n, layer in self._layers.items()), np.zeros((), np.float32)
        )

    def leave_out(self, number: int) -> None:
        del self.members[number], self._layers[number], self._placenta[number]
        self.update({})

    def others(self, number: int) -> tuple[Floats, Floats]:
        """The weighted sum of the other views' probabilities, and the sum of their weights."""
        own = self._layers[number].weight
        return np.maximum(self.total - own * self._placenta[number], 0), np.maximum(self.weight - own, 0)

    def say_of(self, number: int) -> float:
        return float(self._layers[number].weight.max())

    def overlaps(self) -> Overlaps:
        counts = {}
        for number, layer in self._layers.items():
            total, weight = self.others(number)
            shared = layer.seen & (weight > 1e-3)
            own, theirs = shared & (self._placenta[number] > 0.5), shared & (total > weight / 2)
            counts[number] = (int(own.sum()), int(theirs.sum()), int((own & theirs).sum()))
        return counts

    def shares(self) -> dict[int, float]:
        """The share of the fused placenta that each view sees."""
        placenta = self.total > self.weight / 2
        return {
            n: int((layer.seen & placenta).sum()) / max(int(placenta.sum()), 1) for n, layer in self._layers.items()
        }

    def outline(self, contents_from: int | None = None) -> Segmentation:
        """The fused labels. The fetus moves, so it is taken from one view, and the fluid is what it leaves."""
        votes, weight = np.zeros((2, *self.grid.shape), np.float32)
        for number, layer in self._layers.items():
            if (result := self._views[number].result).has_cavity:
                votes += layer.weight * (layer.of(result.labels.array, linear=False) > 0)
                weight += layer.weight
        uterus = ndimage.gaussian_filter(votes - weight / 2, 0.7, truncate=2) > 0
        labels = np.where(self.total > self.weight / 2, PLACENTA, CAVITY * (uterus & (weight > 0))).astype(np.uint8)
        structures = RESULT_SEGMENTS[: 1 + bool(weight.any())]
        if contents_from is not None:
            own = self._layers[contents_from].of(self._views[contents_from].result.labels.array, linear=False)
            labels[(labels == CAVITY) & (own != CAVITY)] = FLUID
            labels[(labels != PLACENTA) & (own == FETUS)] = FETUS
            structures = ALL_SEGMENTS
        fused = self.grid.with_array(labels)
        edge = [self._open_edge(labels == PLACENTA, self.weight > 0), self._open_edge(labels >= CAVITY, weight > 0)]
        at_edge = (edge[0] | edge[1]) & (labels != FETUS)  # the fetus is whole in the view that it comes from
        return Segmentation(fused, 2, structures, scan_edge=edge_points(fused, np.argwhere(at_edge)))

    def _open_edge(self, mask: Mask, seen: Mask) -> Mask:
        edge = mask & ndimage.binary_dilation(~seen)
        return edge & (np.count_nonzero(edge) * self.grid.spacing[0] ** 2 > _OPEN_EDGE_MM2)

    def _layer(self, member: Member, surest: float) -> _Layer:
        view = self._views[member.number]
        indices, covered = indices_on(view.image, self.grid, member.from_common), view.covered
        first = np.array([side.start for side in view.covered_box], np.float32)
        depth = np.full(self.grid.shape, np.inf, np.float32)
        for along, start, size, mm in zip(indices, first, covered.shape, covered.spacing.tolist(), strict=True):
            np.minimum(depth, (size / 2 - np.abs(along - (start + (size - 1) / 2))) * mm, out=depth)
        seen = depth > -_SEAM_MM
        if view.result.scan_edge:  # the padding may be oblique
            last = (first + covered.shape - 1).astype(int)
            seen[seen] = view.region.holds(np.clip(np.rint(indices[:, seen].T).astype(int), first.astype(int), last))
        say = max((surest / view.half_width) ** 2, _LEAST_SAY)
        return _Layer(seen, indices[:, seen], np.clip(depth / _FADE_MM, 0.02, 1) * seen * np.float32(say))


def agreement(overlaps: Overlaps) -> float | None:
    """The Dice between each view's placenta and the others' mean, pooled over every overlap."""
    own, theirs, both = np.sum(list(overlaps.values()), axis=0)
    return float(2 * both / (own + theirs)) if own + theirs else None


def indices_on(target: Volume, grid: Volume, transform: Transform) -> Floats:
    """(3, *grid.shape): where each voxel of `grid` lies on `target`'s grid."""
    knots = [
        np.linspace(0, size - 1, int(size * mm / _KNOT_MM) + 2)
        for size, mm in zip(grid.shape, grid.spacing, strict=True)
    ]
    places = np.stack(np.meshgrid(*knots, indexing="ij"), axis=-1)
    values = target.to_index(transform(grid.to_world(places.reshape(-1, 3)))).T.reshape(3, *places.shape[:3])
    for size, own in zip(grid.shape, knots, strict=True):  # each pass moves the interpolated axis to the end
        weights = np.stack([np.interp(np.arange(size), own, unit) for unit in np.eye(len(own))])
        values = np.tensordot(values.astype(np.float32), weights.astype(np.float32), (1, 0))
    return values


def box_on(image: Volume, points: Floats, margin_mm: float) -> tuple[slice, ...]:
    """The part of a grid around some world points; at least one voxel."""
    indices, margin = image.to_index(points), margin_mm / image.spacing
    low = np.clip(indices.min(axis=0) - margin, 0, np.array(image.shape) - 1).astype(int)
    return tuple(map(slice, low, np.clip(indices.max(axis=0) + margin + 1, low + 1, image.shape).astype(int)))
