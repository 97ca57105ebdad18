"""Where the scanned data ends. Padding, or resampling to straight axes, puts that inside the grid."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from .segmentation import UNLABELLED, Plane, Point, Segmentation
from .volume import Array, Floats, Mask, Volume, bounding_box

_REACH_MM = 2.5  # resampling blurs the last voxels of data, so an outline may stop this far short of the padding
_FADE_MM = 3.5  # interpolated with the padding, the data fades out over the thickness of its last slice
_POINTS_PER_LABEL = 40
_SAMPLES_PER_AXIS, _SAMPLE_STEP_MM = 8, 2.5
_FLAT = np.cos(np.radians(10))
_SMALLEST_SIDE = 0.3  # of a face of the cube that has the data's volume
_HUGGING = 1 / 3  # where more of an outline than this meets the padding, the image was masked along the anatomy


class ScannedRegion:
    """All that is not padding. A dark voxel counts as scanned if data lies on both sides of it along some axis."""

    def __init__(self, image: Volume) -> None:
        self._image, array = image, image.array
        known = np.isfinite(array) if array.dtype.kind == "f" else np.True_
        self._lowest = lowest = array.min(where=known, initial=array.max(where=known, initial=0))
        self._data = known & (array != 0) & (array != lowest)
        self._found_ends: dict[int, tuple[Array, Array]] = {}
        # Shifting the intensities gives the padding any value, and interpolation may undershoot it.
        corners = np.sort(array[np.ix_(*[[0, -1]] * 3)], axis=None)
        for fill in set(corners[3:][corners[3:] == corners[:-3]]) - {0, lowest}:
            self._data &= array != fill

    @cached_property
    def box(self) -> tuple[slice, ...]:
        return bounding_box(self._data) if self._data.any() else tuple(slice(0, size) for size in self._data.shape)

    def holds(self, indices: Array) -> Mask:
        """For whole indices of shape (n, 3), which may lie beyond the grid."""
        result = np.asarray(((indices >= 0) & (indices < self._data.shape)).all(axis=1))
        dark = np.flatnonzero(result)
        dark = dark[~self._data[tuple(indices[dark].T)]]
        for axis in range(3):
            if len(dark):
                first, last = (ends[tuple(np.delete(indices[dark], axis, 1).T)] for ends in self._ends(axis))
                dark = dark[(indices[dark, axis] < first) | (last < indices[dark, axis])]
        result[dark] = False
        return result

    def fills(self, start: Array, stop: Array) -> bool:
        """Whether it holds all of a box."""
        part = self._data[tuple(map(slice, start, stop))]
        return bool(part.size and (part.all() or self.holds(np.argwhere(~part.T)[:, ::-1] + start).all()))

    def holds_points(self, points: Floats) -> Mask:
        return self.holds(np.rint(self._image.to_index(points)).astype(int))

    @cached_property
    def sides(self) -> tuple[Plane, ...]:
        """The large flat sides of the data, other than the grid's own."""
        from scipy.spatial import ConvexHull, QhullError

        axis = int(np.argmax(self._data.shape))
        first, last = self._ends(axis)
        lines = np.argwhere(first < self._data.shape[axis])
        ends = np.vstack([np.insert(lines, axis, each[tuple(lines.T)], axis=1) for each in (first, last)])
        try:
            hull = ConvexHull(self._image.to_world(ends))
        except (QhullError, ValueError):  # one slice of data, or none
            return ()
        a, b, c = hull.points[hull.simplices].transpose(1, 0, 2)
        areas, normals = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2, hull.equations[:, :3]
        corners = _corners(self._image)
        sides, smallest = [], _SMALLEST_SIDE * hull.volume ** (2 / 3)
        while areas.sum() > smallest and areas.max() > smallest / 100:
            normal = normals[largest := areas.argmax()]
            alike, offset = normals @ normal > _FLAT, -hull.equations[largest, 3]
            if areas[alike].sum() > smallest and (corners @ normal).max() > offset + self._image.spacing.min() / 2:
                fade = _FADE_MM * self._fades(hull.points[hull.points @ normal > offset - _REACH_MM], normal)
                right, anterior, superior = normal.round(4).tolist()
                sides.append((right, anterior, superior, round(float(offset - fade), 2)))
            areas[alike] = 0
        return tuple(sides)

    def _fades(self, outermost: Floats, normal: Floats) -> bool:
        """Whether the data is much darker at a side than just within it."""
        image = self._image
        places = np.rint(image.to_index([outermost, outermost - (_FADE_MM + _REACH_MM) * normal])).astype(int)
        values = image.array[tuple(np.clip(places, 0, np.array(image.shape) - 1).T)] - np.float64(self._lowest)
        outer, inner = values[np.isfinite(values).all(axis=1)].sum(axis=0)
        return bool(outer < inner / 2)

    def _ends(self, axis: int) -> tuple[Array, Array]:
        """Every line's first and last voxel of data, along one axis."""
        if axis not in self._found_ends:
            data, size = self._data, self._data.shape[axis]
            first = np.where(data.any(axis), data.argmax(axis), size)
            self._found_ends[axis] = first, size - 1 - np.flip(data, axis).argmax(axis)
        return self._found_ends[axis]


def with_scan_facts(segmentation: Segmentation, image: Volume, region: ScannedRegion | None = None) -> Segmentation:
    """The segmentation with all that its record keeps of the image: where the data ends, and a sample of it."""
    labels, region = segmentation.labels, region or ScannedRegion(image)
    if not labels.array.any():
        return segmentation
    part = labels.cropped(bounding_box(labels.array))
    edge, sample = _at_padding(part, image, region), sample_of(image, region, _lattice(part))
    return replace(segmentation, scan_edge=edge, scan_sides=region.sides, scan_sample=sample)


def _at_padding(part: Volume, image: Volume, region: ScannedRegion) -> tuple[Point, ...]:
    """Points of the outline, which `part` is the box around, that have no data beyond them."""
    to_image, reach = np.linalg.inv(image.affine), np.maximum(np.rint(_REACH_MM / image.spacing), 1).astype(int)
    corners = np.rint(image.to_index(_corners(part))).astype(int)
    if region.fills(np.maximum(corners.min(axis=0) - reach, 0), corners.max(axis=0) + reach + 1):
        return ()
    inside = np.pad((part.array > 0) & (part.array != UNLABELLED), 1)
    core = inside[1:-1, 1:-1, 1:-1]
    for axis in range(3):
        core = core & np.roll(inside, 1, axis)[1:-1, 1:-1, 1:-1] & np.roll(inside, -1, axis)[1:-1, 1:-1, 1:-1]
    rim = np.argwhere(inside[1:-1, 1:-1, 1:-1] & ~core)
    places = np.rint(Volume(part.array, to_image @ part.affine).to_world(rim)).astype(int)
    at_edge = np.zeros(len(rim), bool)
    for step in np.diag(reach):
        for beyond in (places + step, places - step):
            at_edge |= ~region.holds(np.clip(beyond, 0, np.array(image.shape) - 1))
    if at_edge.sum() > _HUGGING * len(rim):
        at_edge &= depth_in_sides(region.sides, part.to_world(rim)) < _REACH_MM
    return edge_points(part, rim[at_edge])


def sample_of(image: Volume, region: ScannedRegion, lattice: Volume) -> Volume:
    """The rank, from 1 to 255, of the image's mean around each of a lattice's points; 0 where it was not scanned."""
    from scipy import ndimage

    around = (np.argwhere(np.ones((3, 3, 3))) - 1) * _SAMPLE_STEP_MM
    points = (lattice.to_world(np.argwhere(np.ones(lattice.shape)))[:, None] + around).reshape(-1, 3)
    values = ndimage.map_coordinates(image.array, image.to_index(points).T, np.float32, order=1, mode="nearest")
    seen = (region.holds_points(points) & np.isfinite(values)).reshape(-1, len(around))
    known = seen.mean(axis=1) > 0.6
    means = np.where(seen, values.reshape(seen.shape), 0).sum(axis=1)[known] / seen.sum(axis=1)[known]
    ranks = np.zeros(len(known), np.uint8)
    ranks[known] = 1 + np.searchsorted(np.sort(means), means) * 255 // max(len(means), 1)
    return lattice.with_array(ranks.reshape(lattice.shape))


def _lattice(part: Volume) -> Volume:
    """Evenly spread over a box."""
    steps = np.array(part.shape) / _SAMPLES_PER_AXIS
    to_part = np.diag([*steps, 1])
    to_part[:3, 3] = (steps - 1) / 2
    return Volume(np.zeros((_SAMPLES_PER_AXIS,) * 3, np.uint8), part.affine @ to_part)


def edge_points(labels: Volume, indices: Array) -> tuple[Point, ...]:
    """A few of these voxels for each label value, spread as widely as can be."""
    values, chosen = labels.array[tuple(indices.T)], []
    for value in np.unique(values):
        points = labels.to_world(indices[values == value])
        distances, index = np.full(len(points), np.inf), int(points.sum(axis=1).argmax())
        for _ in range(min(len(points), _POINTS_PER_LABEL)):
            chosen.append(tuple(points[index].round(2).tolist()))
            distances = np.minimum(distances, np.linalg.norm(points - points[index], axis=1))
            index = int(distances.argmax())
    return tuple(chosen)


def depth_in_sides(sides: tuple[Plane, ...], points: Floats) -> Floats:
    """Millimetres from RAS points to the nearest of a scan's flat sides; negative beyond it."""
    planes = np.reshape(sides, (-1, 4))
    return (planes[:, 3] - points @ planes[:, :3].T).min(axis=-1, initial=np.inf)


def at_sides(sides: tuple[Plane, ...], mask: Volume) -> Floats:
    """The RAS positions of the mask's voxels that lie against one of a scan's flat sides."""
    if depth_in_sides(sides, _corners(mask)).min() >= _REACH_MM:
        return np.empty((0, 3))
    points = mask.to_world(np.argwhere(mask.array))
    return points[depth_in_sides(sides, points) < _REACH_MM]


def _corners(grid: Volume) -> Floats:
    return grid.to_world(np.argwhere(np.ones((2, 2, 2))) * (np.array(grid.shape) - 1))
