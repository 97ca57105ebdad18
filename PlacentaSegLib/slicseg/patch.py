"""The part of one slice that is being labelled: its features, its samples and its CRF."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, special

from ..graphcut import Energy, Grid, minimum_cut
from ..segmentation import PLACENTA
from ..volume import Array, Floats, Labels, Mask
from .features import gaussian, pixel_features
from .forest import OnlineForest, Samples
from .parameters import Parameters
from .regions import distance_to, largest_part, skeleton, without_holes
from .workspace import GREY_LEVELS

PLACENTA_GREY = 128  # levelling brings the placenta to this grey level
PAPER_EROSION_MM = 7.4  # the paper's 10 pixels
LARGEST_HOLE_MM2 = 150  # smaller holes are lakes and septa
SAMPLES_PER_CLASS = 150
NEAR_MM = 9  # half of the background samples lie this close to the outline
SETTLED_ODDS = 4  # the CRF leaves a judge's surer pixels as they are


def energy_of(parameters: Parameters) -> Energy:
    p = parameters
    on_intensity = p.refine_on == "intensity"
    # The cut sees intensities from 0 to 1, on the scale of the probabilities that they can stand in for.
    return Energy(p.lambda1, p.sigma1 / GREY_LEVELS, p.lambda2, p.sigma2, p.lambda3, p.sigma3, on_intensity)


@dataclass(frozen=True)
class Look:
    """How much this placenta varies, in levelled grey levels."""

    spread: float
    slope: float
    """Per millimetre."""


class Patch:
    def __init__(self, grey: Floats, spacing: Floats, parameters: Parameters) -> None:
        """`spacing` has all three axes."""
        self.grey = grey
        self.spacing = spacing[1:]
        self.pixel_mm = float(self.spacing.mean())
        self._stack_spacing = spacing
        self._parameters = parameters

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

    def look(self, placenta: Mask) -> Look:
        return Look(max(float(self.fine[placenta].std()), 3.0), max(float(np.median(self.slope[placenta])), 0.3))

    def unlikeness(self, look: Look) -> tuple[Floats, Floats]:
        """How far each pixel's grey level (signed) and slope are from the placenta's, in units of its variation."""
        return (self.fine - PLACENTA_GREY) / look.spread, self.slope / look.slope

    def samples(self, foreground: Mask, background: Mask, rng: np.random.Generator, count: int) -> Samples:
        """`count` samples from each of two regions, as far as they have them."""
        regions = [np.flatnonzero(region) for region in (foreground, background)]
        picks = [rng.choice(region, min(count, len(region)), replace=False) for region in regions]
        return Samples(self._rows(np.concatenate(picks)), np.repeat([True, False], [len(pick) for pick in picks]))

    def lesson(
        self, mask: Mask, rng: np.random.Generator, count: int = SAMPLES_PER_CLASS, unsure: Mask | bool = False
    ) -> Samples:
        """The samples that a labelled slice gives."""
        if not self._parameters.adaptive:
            far = distance_to(mask, self.spacing) > PAPER_EROSION_MM
            return self.samples(skeleton(mask, self.spacing), far, rng, count)
        # A forest that never sees the rim takes it for background, and then loses more on each slice.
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
            mask = minimum_cut([grid], energy_of(self._parameters))[0][0]
        else:
            mask = ndimage.grey_closing(ndimage.grey_opening(largest_part(odds > 0), 3), 3)
        if self._parameters.adaptive:
            mask = without_holes(mask, LARGEST_HOLE_MM2 / self.spacing.prod())
        return np.where(scribbles > 0, scribbles == PLACENTA, mask)

    def _rows(self, pixels: Array) -> Floats:
        return np.ascontiguousarray(self._features.reshape(len(self._features), -1).take(pixels, axis=1).T)
