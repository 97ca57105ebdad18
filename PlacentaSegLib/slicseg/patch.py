"""The part of one slice that is being labelled: its features, its samples and its CRF."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, special

from ..graphcut.cut import Grid, minimum_cut
from ..regions import largest_part, without_holes
from ..segmentation import PLACENTA
from ..volume import Array, Floats, Labels, Mask
from ..workspace import GREY_LEVELS, PLACENTA_GREY
from .features import gaussian, pixel_features
from .forest import OnlineForest, Samples
from .parameters import Parameters

SAMPLES_PER_CLASS = 150
NEAR_MM = 9  # half of the background samples lie this close to the outline
SETTLED_ODDS = 4  # the CRF leaves a classifier's surer pixels as they are


@dataclass(frozen=True)
class Variation:
    """How much this placenta varies, in corrected grey levels."""

    spread: float
    slope: float
    """Per millimetre."""


class Patch:
    def __init__(self, grey: Floats, spacing: Floats, parameters: Parameters, hole_mm2: float = 0) -> None:
        """`spacing` has all three axes. Holes of up to `hole_mm2` in the labels are filled."""
        self.grey = grey
        self.spacing = spacing[1:]
        self.pixel_mm = float(self.spacing.mean())
        self._stack_spacing = spacing
        self._parameters, self._hole_mm2 = parameters, hole_mm2

    @cached_property
    def fine(self) -> Floats:
        return self.blurred(self.grey, 1.0)

    @cached_property
    def slope(self) -> Floats:
        """In grey levels per millimetre."""
        kernels = np.array([-0.5, 0, 0.5]) / self.spacing[:, None]
        down, across = (ndimage.correlate1d(self.fine, kernel, axis) for axis, kernel in enumerate(kernels))
        return np.sqrt(down * down + across * across)

    @cached_property
    def _features(self) -> Floats:
        return pixel_features(self.grey, self.pixel_mm, self._parameters)

    def blurred(self, values: Floats | Mask, sigma_mm: float) -> Floats:
        return gaussian(values, sigma_mm / self.spacing)

    def variation(self, placenta: Mask) -> Variation:
        return Variation(max(float(self.fine[placenta].std()), 3.0), max(float(np.median(self.slope[placenta])), 0.3))

    def unlikeness(self, variation: Variation) -> tuple[Floats, Floats]:
        """How far each pixel's grey level (signed) and slope are from the placenta's, in units of its variation."""
        return (self.fine - PLACENTA_GREY) / variation.spread, self.slope / variation.slope

    def samples(self, foreground: Mask, background: Mask, rng: np.random.Generator, count: int) -> Samples:
        """`count` samples from each of two regions, as far as they have them."""
        regions = [np.flatnonzero(region) for region in (foreground, background)]
        picks = [rng.choice(region, min(count, len(region)), replace=False) for region in regions]
        return Samples(self._rows(np.concatenate(picks)), np.repeat([True, False], [len(pick) for pick in picks]))

    def region_samples(
        self, mask: Mask, rng: np.random.Generator, count: int = SAMPLES_PER_CLASS, unsure: Mask | bool = False
    ) -> Samples:
        """Samples from the whole of a labelled region, and from near and far around it."""
        near = ndimage.maximum_filter(mask, 2 * round(NEAR_MM / self.pixel_mm) + 1)
        outside = ~(mask | unsure)
        return self.samples(mask, near & outside, rng, count // 2) + self.samples(mask, outside, rng, count // 2)

    def evidence(self, forests: list[OnlineForest], zone: Mask) -> list[Floats]:
        """Each forest's probability of placenta; zero outside the zone."""
        rows = self._rows(np.flatnonzero(zone))
        maps = np.zeros((len(forests), *zone.shape), np.float32)
        for values, forest in zip(maps, forests, strict=True):
            values[zone] = forest.predict(rows)
        return list(maps)

    def label(self, odds: Floats, scribbles: Labels, zone: Mask | None = None) -> Mask:
        """The CRF's labels. Outside the zone, by default the unsure pixels, they follow the sign of the log-odds."""
        if zone is None:
            zone = np.abs(odds) < SETTLED_ODDS
        if self._parameters.crf:
            arrays = special.expit(odds)[None], self.grey[None] / GREY_LEVELS
            grid = Grid(*arrays, self._stack_spacing, scribbles[None], zone[None])
            mask = minimum_cut([grid], self._parameters.energy)[0][0]
        else:
            mask = ndimage.grey_closing(ndimage.grey_opening(largest_part(odds > 0), 3), 3)
        if self._hole_mm2:
            mask = without_holes(mask, self._hole_mm2 / self.spacing.prod())
        return np.where(scribbles > 0, scribbles == PLACENTA, mask)

    def _rows(self, pixels: Array) -> Floats:
        return np.ascontiguousarray(self._features.reshape(len(self._features), -1).take(pixels, axis=1).T)
