"""A stack on the working grid, whose labels are filled in slice by slice."""

import numpy as np
from scipy import special

from ..volume import Floats, Labels, Mask, bounding_box
from .forest import OnlineForest, Samples
from .parameters import Parameters
from .patch import Patch, placenta_level

Box = tuple[slice, ...]
RULED_OUT = -9.0  # log-odds


class Sweep:
    def __init__(self, image: Floats, spacing: Floats, scribbles: Labels, parameters: Parameters) -> None:
        self.image, self.spacing, self.scribbles, self.parameters = image, spacing, scribbles, parameters
        self.pixel_mm = float(spacing[1:].mean())
        self.hint = np.zeros(image.shape, np.float32)
        """Log-odds of placenta from the network or from other views; zero where they say nothing."""
        self.mask = np.zeros(image.shape, bool)
        self.probability = np.zeros(image.shape, np.float32)
        self.likeness = np.full(len(image), np.nan)
        """For each slice, how much its region looks like the scribbled placenta, from 0 to 1."""

    def rng(self, index: int) -> np.random.Generator:
        return np.random.default_rng([self.parameters.seed, index])

    def box(self, mask: Mask, margin_mm: float) -> Box:
        return bounding_box(mask, margin_mm / self.spacing[1:])

    def patch(self, index: int, box: Box, placenta: Mask, reference: int | None = None) -> Patch:
        """A part of a slice, levelled by the placenta that is known on it or on a reference slice."""
        image = self.image[index][box]
        known = image if reference is None else self.image[reference][box]
        gain = np.median((image[::2, ::2] + 4) / (known[::2, ::2] + 4))  # + 4 keeps air from dividing by zero
        return Patch(image, gain * placenta_level(known, placenta, self.pixel_mm), self.spacing, self.parameters)

    def forest(self, samples: Samples) -> OnlineForest:
        return OnlineForest(samples, self.parameters.trees, self.parameters.depth, self.parameters.seed)

    def store(self, index: int, box: Box, mask: Mask, odds: Floats, where: Mask | bool = True) -> None:
        probability = special.expit(odds)
        if self.parameters.adaptive:
            probability = (probability + 2 * mask) / 3  # on the CRF's side of a half, and nearer to it where in doubt
        np.copyto(self.mask[index][box], mask, where=where)
        np.copyto(self.probability[index][box], probability, where=where)
