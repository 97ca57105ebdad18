"""A volume seen as a stack of acquired slices, in an order that does not depend on how its file was stored."""

from dataclasses import dataclass

import numpy as np

from .errors import InputError
from .volume import Array, Volume

ABOUT_EQUAL = 1.1  # spacings within this ratio do not tell which axis was acquired

# Any direction serves to order and orient axes, as long as no usual scan has two axes equally close to it.
_REFERENCE_DIRECTION = np.array([1.0, 0.3719, 0.1373])

_SPACING_MM = (0.1, 30)
_MOST_ELONGATED = 60
_LARGEST_LITRES = 1000


def check_scale(volume: Volume) -> None:
    """Refuse a voxel size that no MRI has. Its volumes would be wrong, and working in millimetres could take hours."""
    finest, coarsest = volume.spacing.min(), volume.spacing.max()
    usual = _SPACING_MM[0] <= finest and coarsest <= min(_SPACING_MM[1], _MOST_ELONGATED * finest)
    if not usual or volume.array.size * volume.voxel_ml > 1000 * _LARGEST_LITRES:
        raise InputError(
            f"By its header, this stack has voxels of {millimetres(volume.spacing)} and covers "
            f"{millimetres(volume.spacing * volume.shape)}, which is no MRI of a person. The spacing or its unit is "
            "wrong: correct it, or convert the scan again from DICOM."
        )


def millimetres(sizes: Array) -> str:
    return f"{' x '.join(f'{size:.3g}' for size in sizes)} mm"


def acquired_axis(image: Volume, scribbles: Array | None = None) -> int:
    """The axis with the largest spacing; among about equal ones, the scribbled plane's or else the last."""
    candidates = [axis for axis in (2, 1, 0) if image.spacing[axis] * ABOUT_EQUAL >= image.spacing.max()]
    if len(candidates) > 1 and scribbles is not None and scribbles.any():
        marked = np.nonzero(scribbles)
        return min(candidates, key=lambda axis: len(np.unique(marked[axis])))
    return candidates[0]


@dataclass(frozen=True)
class StackOrder:
    """Turns a grid into (slice, row, column) order and back.

    Axes are ordered and flipped by where they point in the world, so every way of storing one scan gives the same
    array. That order has no anatomical meaning.
    """

    axes: tuple[int, ...]
    flipped: tuple[bool, ...]
    slice_count: int

    @classmethod
    def of(cls, image: Volume, slice_axis: int) -> "StackOrder":
        check_scale(image)
        alignment = _REFERENCE_DIRECTION @ image.affine[:3, :3] / image.spacing
        in_plane = sorted((axis for axis in range(3) if axis != slice_axis), key=lambda axis: abs(alignment[axis]))
        axes = (slice_axis, *in_plane)
        return cls(axes, tuple(bool(alignment[axis] < 0) for axis in axes), image.shape[slice_axis])

    @property
    def slice_axis(self) -> int:
        return self.axes[0]

    def to_stack(self, volume: Volume) -> Volume:
        turned = Volume(volume.array.transpose(self.axes), volume.affine[:, [*self.axes, 3]]).cropped(self._flips)
        return turned.with_array(np.ascontiguousarray(turned.array))

    def from_stack(self, array: Array) -> Array:
        """An array in stack order, back in the order of the original grid."""
        return array[self._flips].transpose(np.argsort(self.axes))

    def as_stack(self, array: Array) -> Array:
        """A view, in stack order, of an array on the original grid."""
        return array.transpose(self.axes)[self._flips]

    def renumber(self, index: int) -> int:
        """The user's slice number as an index into the stack, or the other way round."""
        return self.slice_count - 1 - index if self.flipped[0] else index

    def check_bounds(self, slices: tuple[int, int] | None) -> None:
        if slices is not None and (min(slices) < 0 or max(slices) >= self.slice_count):
            raise InputError(
                f"The bounding slices {slices[0]} and {slices[1]} are out of range. "
                f"Choose two slices from 0 to {self.slice_count - 1}."
            )

    def stack_range(self, slices: tuple[int, int] | None) -> range:
        """The stack indices from one of the user's bounding slices to the other; all of them without bounds."""
        if slices is None:
            return range(self.slice_count)
        self.check_bounds(slices)
        first, last = sorted(self.renumber(index) for index in slices)
        return range(first, last + 1)

    @property
    def _flips(self) -> tuple[slice, ...]:
        return tuple(slice(None, None, -1 if flipped else 1) for flipped in self.flipped)
