"""A stack's slices at another pixel size, over the same field of view. Arrays are (slice, row, column)."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from .volume import Array, Floats, bounding_box


class Resampling:
    """Linear where it enlarges, and averaging where it reduces."""

    def __init__(self, old_size: Sequence[int], new_size: Sequence[int]) -> None:
        self._matrices = [_matrix(old, new) for old, new in zip(old_size, new_size, strict=True)]

    def __call__(self, slices: Array) -> Floats:
        return _resampled(slices, self._matrices)

    def occupied(self, stack: Array) -> tuple[tuple[slice, ...], Floats]:
        """The box of the new grid beyond which the stack is zero, and its values in it."""
        box = bounding_box(stack) if stack.any() else (slice(0, 1),) * 3
        place, (values,) = self.placed(box, [stack[box]])
        return place, values

    def placed(self, box: tuple[slice, ...], parts: Sequence[Array]) -> tuple[tuple[slice, ...], list[Floats]]:
        """The same for stacks that are given only within a box of the old grid."""
        columns = [matrix[:, side] for matrix, side in zip(self._matrices, box[1:], strict=True)]
        new = [bounding_box(matrix.sum(axis=1))[0] for matrix in columns]
        matrices = [matrix[side] for matrix, side in zip(columns, new, strict=True)]
        return (box[0], *new), [_resampled(part, matrices) for part in parts]

    def nearest(self, labels: Array) -> Array:
        rows, columns = (matrix.argmax(axis=1) for matrix in self._matrices)
        return labels[:, rows[:, None], columns]


def _matrix(old: int, new: int) -> sparse.csr_array:
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    weights = np.maximum(1 - np.abs(np.arange(old) - centres[:, None]) / max(old / new, 1), 0)
    return sparse.csr_array(weights / weights.sum(axis=1, keepdims=True), dtype=np.float32)


def _resampled(slices: Array, matrices: list[sparse.csr_array]) -> Floats:
    rows, columns = matrices
    result = np.empty((len(slices), rows.shape[0], columns.shape[0]), np.float32)
    for plane, values in zip(result, slices, strict=True):
        plane[:] = (columns @ (rows @ values).T).T
    return result
