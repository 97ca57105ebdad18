"""A mapping between the worlds of two views, applied to many points at once."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from ..volume import Floats, Volume, transform_points

_INVERSION_STEPS = 4


@dataclass(frozen=True, eq=False)
class Warp:
    """From the fixed view's world to the moving view's: a smooth displacement, then a rigid move."""

    rigid: Floats = field(default_factory=lambda: np.eye(4))
    displacement: tuple[Volume, ...] = ()
    """Its R, A and S parts in mm. Beyond their grid they keep their last value."""

    def forward(self, points: Floats) -> Floats:
        return transform_points(self.rigid, points + self._displacement_at(points))

    def backward(self, points: Floats) -> Floats:
        target = found = transform_points(np.linalg.inv(self.rigid), points)
        for _ in range(_INVERSION_STEPS if self.displacement else 0):
            found = target - self._displacement_at(found)
        return found

    def _displacement_at(self, points: Floats) -> Floats:
        if not self.displacement:
            return np.zeros(3)
        return np.column_stack([values_at(part, points) for part in self.displacement])


def values_at(volume: Volume, points: Floats) -> Floats:
    """Linear interpolation at RAS points of shape (n, 3), with the edge's values beyond the grid."""
    return ndimage.map_coordinates(volume.array, volume.to_index(points).T, np.float32, order=1, mode="nearest")
