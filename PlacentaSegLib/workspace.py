"""The grid that the work is done on: acquired slices first, with square pixels of about one size."""

import numpy as np

from .intensity import normalised
from .resampling import Resampling
from .segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from .stack import StackOrder
from .volume import Array, Floats, Labels, Volume

PERCENTILES = (1, 99.8)
GREY_LEVELS = 255
PLACENTA_GREY = 128  # bias-field correction brings the placenta to this grey level
# Whole grey levels hide the rounding errors of another intensity scale. An exact half would often be a tie.
ROUNDING = 0.4871


class Workspace:
    """Carries arrays between an image's own grid and the working grid, which covers the same space."""

    def __init__(self, image: Volume, slice_axis: int, pixel_mm: float) -> None:
        self.source = image
        self.order = StackOrder.of(image, slice_axis)
        stack = self.order.to_stack(image)
        self._stack_shape = stack.shape
        # Rounded, so that spacings which differ by a file's rounding give one grid.
        spacing = stack.spacing.round(4)
        sizes = np.array(stack.shape[1:])
        counts = np.maximum(np.round(sizes * spacing[1:] / max(pixel_mm, spacing[1:].min())), 1).astype(int)
        self._scale = sizes / counts
        self._down, self._up = Resampling(sizes.tolist(), counts.tolist()), Resampling(counts.tolist(), sizes.tolist())
        self.spacing = spacing * [1, *self._scale]
        self.pixel_mm = float(self.spacing[1:].mean())
        to_stack = np.diag([1, *self._scale, 1])
        to_stack[1:3, 3] = (self._scale - 1) / 2
        grey = normalised(stack.array, PERCENTILES)
        for plane in grey:
            np.floor(plane * GREY_LEVELS + ROUNDING, out=plane)
        self.image = Volume(self._down(grey), stack.affine @ to_stack)

    def reduced(self, array: Array) -> Floats:
        """Values on the image's grid, averaged onto the working grid."""
        result = np.zeros(self.image.shape, np.float32)
        box, values = self._down.occupied(self.order.as_stack(array))
        result[box] = values
        return result

    def marked(self, indices: Array, values: Labels) -> Labels:
        """Voxels of the image's grid, marked on the working grid. However thin a stroke is, it stays."""
        pixels = np.floor(self.image.to_index(self.source.to_world(indices)) + 0.5 + 1e-3).astype(int)
        result = np.zeros(self.image.shape, np.uint8)
        for value in (BACKGROUND_SCRIBBLE, PLACENTA):
            result[tuple(pixels[values == value].T)] = value
        return result

    def restored(self, array: Array, threshold: float | None = None) -> Array:
        """Values on the working grid, interpolated onto the image's; with `threshold`, where they exceed it."""
        result = np.zeros(self._stack_shape, np.float32 if threshold is None else bool)
        box, values = self._up.occupied(array)
        result[box] = values if threshold is None else values > threshold
        return self.order.from_stack(result)
