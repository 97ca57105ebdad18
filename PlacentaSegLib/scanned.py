"""Where the scanned data ends. Padding, or resampling to straight axes, puts that inside the grid."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from .segmentation import UNLABELLED, Point, Segmentation
from .volume import Array, Floats, Mask, Volume, bounding_box

_REACH_MM = 2.5  # resampling blurs the last voxels of data, so an outline may stop this far short of the padding
_POINTS_PER_LABEL = 40


class ScannedRegion:
    """All that is not padding. A dark voxel counts as scanned if data lies on both sides of it along some axis."""

    def __init__(self, image: Volume) -> None:
        self._image, array = image, image.array
        self._data = (array != 0) & (array > np.nanmin(array)) if np.isfinite(array).any() else array > 0

    @cached_property
    def box(self) -> tuple[slice, ...]:
        return bounding_box(self._data) if self._data.any() else tuple(slice(0, size) for size in self._data.shape)

    def holds(self, indices: Array) -> Mask:
        """For whole indices of shape (n, 3), which may lie beyond the grid."""
        result = np.asarray(((indices >= 0) & (indices < self._data.shape)).all(axis=1))
        dark = np.flatnonzero(result)
        dark = dark[~self._data[tuple(indices[dark].T)]]
        enclosed = np.zeros(len(dark), bool)
        for axis in range(3) if len(dark) else ():
            first, last = (ends[tuple(np.delete(indices[dark], axis, 1).T)] for ends in self._ends[axis])
            enclosed |= (first <= indices[dark, axis]) & (indices[dark, axis] <= last)
        result[dark] = enclosed
        return result

    def holds_points(self, points: Floats) -> Mask:
        return self.holds(np.rint(self._image.to_index(points)).astype(int))

    @cached_property
    def _ends(self) -> list[tuple[Array, Array]]:
        """Along each axis, every line's first and last voxel of data."""
        return [
            (
                np.where(self._data.any(axis), self._data.argmax(axis), size),
                size - 1 - np.flip(self._data, axis).argmax(axis),
            )
            for axis, size in enumerate(self._data.shape)
        ]


def with_scan_edge(segmentation: Segmentation, image: Volume, region: ScannedRegion | None = None) -> Segmentation:
    """The segmentation with the places where its outline meets the image's padding."""
    labels, region = segmentation.labels, region or ScannedRegion(image)
    if not labels.array.any():
        return segmentation
    part, to_image = labels.cropped(bounding_box(labels.array)), np.linalg.inv(image.affine)
    inside = np.pad((part.array > 0) & (part.array != UNLABELLED), 1)
    core = inside[1:-1, 1:-1, 1:-1]
    for axis in range(3):
        core = core & np.roll(inside, 1, axis)[1:-1, 1:-1, 1:-1] & np.roll(inside, -1, axis)[1:-1, 1:-1, 1:-1]
    rim = np.argwhere(inside[1:-1, 1:-1, 1:-1] & ~core)
    places = np.rint(Volume(part.array, to_image @ part.affine).to_world(rim)).astype(int)
    at_edge = np.zeros(len(rim), bool)
    for step in np.diag(np.maximum(np.rint(_REACH_MM / image.spacing), 1).astype(int)):
        for beyond in (places + step, places - step):
            at_edge |= ~region.holds(np.clip(beyond, 0, np.array(image.shape) - 1))
    return replace(segmentation, scan_edge=edge_points(part, rim[at_edge]))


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
