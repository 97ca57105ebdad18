"""Scribbles as the user gave them: put on the image's grid, and checked."""

from dataclasses import dataclass

import numpy as np

from .errors import InputError
from .segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from .stack import acquired_axis
from .volume import Array, Labels, Mask, Volume, bounding_box


@dataclass(frozen=True, eq=False)
class Strokes:
    """The scribbled voxels of an image's grid. They are few, so they are kept as a list."""

    indices: Array
    values: Labels
    slice_axis: int

    @classmethod
    def none(cls, slice_axis: int) -> "Strokes":
        return cls(np.empty((0, 3), int), np.empty(0, np.uint8), slice_axis)

    @classmethod
    def of(cls, image: Volume, scribbles: Volume | None) -> "Strokes":
        if scribbles is None or not scribbles.array.any():
            return cls.none(acquired_axis(image))
        drawn = scribbles.cropped(bounding_box(scribbles.array))
        if not np.isin(drawn.array, (0, PLACENTA, BACKGROUND_SCRIBBLE)).all():
            raise InputError(
                "The scribbles hold values other than 0, 1 and 2. Draw 1 in the placenta and 2 in the background."
            )
        box = _box_around(drawn, image)
        if any(side.start == side.stop for side in box) or not (labels := _on_grid(drawn, image.cropped(box))).any():
            raise InputError("The scribbles lie outside the image. Check that they were drawn on this scan.")
        indices = np.argwhere(labels) + np.array([side.start for side in box])
        return cls(indices, labels[labels > 0], acquired_axis(image, labels))

    def on_slice(self, index: int) -> "Strokes":
        return self._only(self.indices[:, self.slice_axis] == index)

    def against(self, placenta: Mask) -> "Strokes":
        """Those that a mask on the image's grid does not obey."""
        return self._only(placenta[tuple(self.indices.T)] != (self.values == PLACENTA))

    def slices(self, axis: int, value: int) -> list[int]:
        return np.unique(self.indices[self.values == value, axis]).tolist()

    def require_any(self) -> None:
        if not self.values.size:
            raise InputError("The scribbles are empty. Draw a stroke in the placenta (1) and one outside it (2).")

    def require_both_kinds(self) -> None:
        self.require_any()
        if PLACENTA not in self.values:
            raise InputError("There are only background scribbles. Add a stroke along the middle of the placenta (1).")
        if BACKGROUND_SCRIBBLE not in self.values:
            raise InputError("There are only placenta scribbles. Add a background stroke (2) on each side of it.")

    def require_within(self, axis: int, slices: tuple[int, int] | None) -> None:
        outside = [index for index in self.slices(axis, PLACENTA) if slices and not min(slices) <= index <= max(slices)]
        if slices and outside:
            raise InputError(
                f"The bounding slices {min(slices)} and {max(slices)} exclude the placenta scribbles on slice "
                f"{outside[0]}. Widen the bounds or erase those scribbles."
            )

    def _only(self, chosen: Mask) -> "Strokes":
        return Strokes(self.indices[chosen], self.values[chosen], self.slice_axis)


def _box_around(drawn: Volume, image: Volume) -> tuple[slice, ...]:
    corners = image.to_index(drawn.to_world(np.array(list(np.ndindex(2, 2, 2))) * drawn.shape - 0.5))
    low, high = (np.clip(end, 0, image.shape) for end in (np.floor(corners.min(0)), np.ceil(corners.max(0)) + 1))
    return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))


def _on_grid(drawn: Volume, grid: Volume) -> Labels:
    labels = drawn.resampled_to(grid).array.astype(np.uint8)
    # A stroke from a finer grid can pass between the voxel centres, so each of its voxels also marks the nearest one.
    nearest = np.round(grid.to_index(drawn.to_world(np.argwhere(drawn.array)))).astype(int)
    inside = ((nearest >= 0) & (nearest < grid.shape)).all(axis=1)
    where = tuple(nearest[inside].T)
    labels[where] = np.where(labels[where] > 0, labels[where], drawn.array[drawn.array > 0][inside])
    return labels
