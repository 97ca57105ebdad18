"""The image type that crosses every boundary."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Labels = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]

GRID_TOLERANCE_MM = 0.01


@dataclass(frozen=True, eq=False)
class Volume:
    """A read-only 3D array, and the affine from its indices to RAS millimetres."""

    array: Array
    affine: Floats
    identity: tuple[str, ...] = ()
    """Of one read from DICOM: digests of its patient, study and frame of reference, each empty if the header's is."""

    def __post_init__(self) -> None:
        array, affine = np.asarray(self.array).view(), np.array(self.affine, dtype=np.float64)
        if array.ndim != 3 or array.size == 0:
            raise InputError(f"A volume needs three axes, but this one has shape {array.shape}. Give one 3D stack.")
        if affine.shape != (4, 4) or not np.isfinite(affine).all() or abs(np.linalg.det(affine[:3, :3])) < 1e-9:
            raise InputError("The volume's spacing or orientation is missing or zero. Export it again from its source.")
        array.flags.writeable = affine.flags.writeable = False
        object.__setattr__(self, "array", array)
        object.__setattr__(self, "affine", affine)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def spacing(self) -> Floats:
        """Millimetres from one voxel to the next along each axis."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @cached_property
    def checksum(self) -> str:
        """Of the values. It is the same however the axes are ordered and flipped, and whatever the data type."""
        bits = self.array.astype(np.float32).view(np.uint32)
        planes = bits.sum(axis=int(np.abs(bits.strides).argmin()), dtype=np.uint64)
        others = tuple(axis for axis in range(3) if axis != np.abs(bits.strides).argmin())
        sums = [planes.sum(axis=0), planes.sum(axis=1), bits.sum(axis=others, dtype=np.uint64)]
        digest = hashlib.sha256(np.sort(np.concatenate(sums)).astype("<u8").tobytes()).hexdigest()
        return f"s{digest[:12]}"  # a spreadsheet would take digits alone for a number

    def with_array(self, array: Array) -> "Volume":
        """Other values on the same grid."""
        if array.shape != self.shape:
            raise ValueError(f"An array of shape {array.shape} does not fit a grid of shape {self.shape}")
        return Volume(array, self.affine)

    def to_world(self, indices: ArrayLike) -> Floats:
        """RAS positions of indices; both have shape (..., 3)."""
        return transform_points(self.affine, indices)

    def to_index(self, points: ArrayLike) -> Floats:
        """Fractional indices of RAS positions; both have shape (..., 3)."""
        return transform_points(np.linalg.inv(self.affine), points)

    def same_grid(self, other: "Volume") -> bool:
        corners = np.vstack([np.zeros(3), np.diag(self.shape)])
        return self.shape == other.shape and bool(
            np.abs(self.to_world(corners) - other.to_world(corners)).max() < GRID_TOLERANCE_MM
        )

    def cropped(self, box: tuple[slice, ...]) -> "Volume":
        """The part inside `box`, in the same place in the world."""
        starts, _, steps = zip(*(side.indices(size) for side, size in zip(box, self.shape, strict=True)), strict=True)
        to_whole = np.diag([*steps, 1.0])
        to_whole[:3, 3] = starts
        return Volume(self.array[box], self.affine @ to_whole)

    def resampled_to(self, grid: "Volume", *, linear: bool = False, outside: float = 0) -> "Volume":
        """These values on another volume's grid: nearest neighbour, for labels, unless `linear`."""
        if self.same_grid(grid):
            return grid.with_array(self.array)
        from scipy import ndimage

        to_own = np.linalg.inv(self.affine) @ grid.affine
        values = self.array.astype(np.float32) if linear else self.array
        return grid.with_array(
            ndimage.affine_transform(
                values, to_own, output_shape=grid.shape, order=int(linear), mode="grid-constant", cval=outside
            )
        )


def transform_points(affine: Floats, points: ArrayLike) -> Floats:
    return np.asarray(points) @ affine[:3, :3].T + affine[:3, 3]


def bounding_box(mask: Array, margin: ArrayLike = 0) -> tuple[slice, ...]:
    """The box around a mask that is not empty, widened by `margin` voxels (one number, or one per axis)."""
    box, pads = [slice(None)] * mask.ndim, np.broadcast_to(np.ceil(margin).astype(int), mask.ndim)
    # The outermost axis in memory is the quickest to narrow, and leaves less to search along the others.
    for axis in np.argsort(np.abs(mask.strides))[::-1]:
        used = np.flatnonzero(mask[*box].any(axis=tuple(other for other in range(mask.ndim) if other != axis)))
        box[axis] = slice(int(max(used[0] - pads[axis], 0)), int(min(used[-1] + 1 + pads[axis], mask.shape[axis])))
    return tuple(box)
