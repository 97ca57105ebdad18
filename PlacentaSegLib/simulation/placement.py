"""How a simulated person lies in the scanner."""

from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ..volume import Floats
from .fields import Waves, apply
from .subject import Subject


class Placement:
    """Where the person really was, against where the header says."""

    def __init__(self, rng: Generator, subject: Subject, deformation_mm: float) -> None:
        self._unroll = Rotation.from_euler("z", subject.roll_degrees, degrees=True).as_matrix()
        self._waves, self._size = Waves(rng, 350, channels=3), deformation_mm / 3**0.5
        self._shift = rng.normal(0, self._size, 3)

    def anatomical(self, world: Floats) -> Floats:
        """The person's own coordinates of world points, both (3, ...). They name the same tissue in every view."""
        points = apply(self._unroll, world, self._shift)
        return points + self._size * self._waves(points) if self._size else points

    def roughly_in_world(self, point: Floats) -> Floats:
        return self._unroll.T @ point
