"""A stack on the working grid, whose labels are filled in slice by slice."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from ..volume import Floats, Labels, Mask, bounding_box
from .forest import OnlineForest, Samples
from .parameters import Parameters
from .patch import Patch

if TYPE_CHECKING:
    from .strategy import Strategy

Box = tuple[slice, ...]
RULED_OUT = -9.0  # log-odds
REACH_MM = 85  # from the placenta stroke, on its slice
SHADING_WINDOW_MM = 40
DARKEST_GREY = 4.0  # keeps ratios finite in air


class Sweep:
    def __init__(
        self, image: Floats, spacing: Floats, scribbles: Labels, parameters: Parameters, strategy: "Strategy"
    ) -> None:
        self.image, self.spacing, self.scribbles = image, spacing, scribbles
        self.parameters, self.strategy = parameters, strategy
        self.pixel_mm = float(spacing[1:].mean())
        self.prior = np.zeros(image.shape, np.float32)
        """Log-odds of placenta from the network or from other views; zero where they say nothing."""
        self.mask = np.zeros(image.shape, bool)
        self.probability = np.zeros(image.shape, np.float32)
        self.odds = np.full(image.shape, RULED_OUT, np.float32)
        """The classifiers' log-odds, before the CRF."""
        self.likeness = np.zeros(image.shape, np.float32)
        """The probability given by the forest that knows only the scribbled slice."""
        self.level = np.zeros(image.shape, np.float32)
        """The grey level, relative to the placenta's."""
        self.roughness = np.zeros(image.shape, np.float32)
        """The grey level's slope, relative to the placenta's."""
        self._gains: dict[tuple[int, int], float] = {}

    def single_slice(self, index: int, scribbles: Labels) -> "Sweep":
        """One slice, unlabelled and with other scribbles."""
        return Sweep(self.image[index][None], self.spacing, scribbles[None], self.parameters, self.strategy)

    def rng(self, index: int) -> np.random.Generator:
        return np.random.default_rng([self.parameters.seed, index])

    def box(self, mask: Mask, margin_mm: float) -> Box:
        return bounding_box(mask, margin_mm / self.spacing[1:])

    def grey_level(self, index: int, box: Box, placenta: Mask) -> float:
        return max(float(np.median(self.image[index][box][placenta])), DARKEST_GREY)

    def shading(self, index: int, box: Box, placenta: Mask, typical: float) -> Floats:
        """The grey level that the placenta has, or would have, at each pixel: coil shading as the placenta shows it."""
        image = np.clip(self.image[index][box], typical / 1.35, typical * 1.35)
        sums = np.stack([image * placenta, placenta], dtype=np.float32)
        for _ in range(2):
            sums = ndimage.uniform_filter(
                sums, round(SHADING_WINDOW_MM / self.pixel_mm) | 1, axes=(1, 2), mode="constant"
            )
        far = 0.05 * sums[1].max()
        return (sums[0] + far * typical) / (sums[1] + far)

    def gain(self, index: int, reference: int) -> float:
        """How much brighter a slice is than another, as a whole."""
        if (index, reference) not in self._gains:
            one, other = self.image[[index, reference], ::3, ::3]
            tissue = np.minimum(one, other) > max(0.5 * other.mean(), DARKEST_GREY)
            self._gains[index, reference] = float(np.median(one[tissue] / other[tissue])) if tissue.any() else 1.0
        return self._gains[index, reference]

    def patch(self, index: int, box: Box, shading: Floats) -> Patch:
        return self.strategy.patch(self, self.image[index][box], shading)

    def corrected_patch(self, index: int, box: Box, placenta: Mask) -> Patch:
        return self.patch(index, box, self.shading(index, box, placenta, self.grey_level(index, box, placenta)))

    def forest(self, samples: Samples, share: float = 1) -> OnlineForest:
        p = self.parameters
        return OnlineForest(samples, round(share * p.trees), p.depth, p.seed, self.strategy.splits_by_entropy)

    def store(self, index: int, box: Box, mask: Mask, odds: Floats, where: Mask | bool = True) -> None:
        probability = self.strategy.probability(odds, mask)
        np.copyto(self.odds[index][box], odds, where=where)
        np.copyto(self.mask[index][box], mask, where=where)
        np.copyto(self.probability[index][box], probability, where=where)
