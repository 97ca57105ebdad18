"""The part of one slice that is being labelled: its features, its samples and its CRF."""

from functools import cached_property

import numpy as np
from scipy import ndimage, special

from ..graphcut import Energy, Grid, minimum_cut
from ..segmentation import PLACENTA
from ..volume import Floats, Labels, Mask
from .features import pixel_features
from .forest import OnlineForest, Samples
from .parameters import Parameters
from .regions import distance_to, largest_part, skeleton, travel_cost, without_holes

PLACENTA_GREY = 128  # levelling brings the placenta to this grey level
LEVEL_WINDOW_MM = 40
FOREST_FLOOR = 0.04  # the forest alone is never surer than this
PAPER_EROSION_MM = 7.4  # the paper's 10 pixels
LARGEST_HOLE_MM2 = 150
SAMPLES_PER_CLASS = 150
NEAR_MM = 12
GAP_MM = 0
TEXTURE = 0.5


def energy_of(parameters: Parameters) -> Energy:
    p = parameters
    on_intensity = p.refine_on == "intensity"
    # The cut sees intensities from 0 to 1, on the scale of the probabilities that they can stand in for.
    return Energy(p.lambda1, p.sigma1 / 255, p.lambda2, p.sigma2, p.lambda3, p.sigma3, on_intensity)


def placenta_level(image: Floats, placenta: Mask, pixel_mm: float) -> Floats:
    """The grey level that the placenta has, or would have, at each pixel: coil shading as the placenta shows it."""
    typical = max(float(np.median(image[placenta])), 4.0)
    sums = np.stack([np.clip(image, typical / 1.6, typical * 1.6) * placenta, placenta], dtype=np.float32)
    for _ in range(2):
        sums = ndimage.uniform_filter(sums, round(LEVEL_WINDOW_MM / pixel_mm) | 1, axes=(1, 2), mode="constant")
    far = 0.05 * sums[1].max()
    return (sums[0] + far * typical) / (sums[1] + far)


class Patch:
    def __init__(self, image: Floats, level: Floats, spacing: Floats, parameters: Parameters) -> None:
        """`image` is already cropped, `level` is its `placenta_level`, and `spacing` has all three axes."""
        self.grey = image * (PLACENTA_GREY / level) if parameters.adaptive else image
        self.spacing = spacing[1:]
        self._stack_spacing = spacing
        self._parameters = parameters

    @cached_property
    def _features(self) -> Floats:
        return np.moveaxis(pixel_features(self.grey, float(self.spacing.mean()), self._parameters), 0, -1)

    def samples(self, foreground: Mask, background: Mask, rng: np.random.Generator, count: int = 0) -> Samples:
        """The same number of samples from each of two regions, as far as they have them."""
        picks = [
            rng.permutation(np.argwhere(region))[: count or SAMPLES_PER_CLASS] for region in (foreground, background)
        ]
        features = np.ascontiguousarray(self._features[tuple(np.vstack(picks).T)])
        return Samples(features, np.repeat([True, False], [len(pick) for pick in picks]))

    def lesson(self, mask: Mask, rng: np.random.Generator, count: int = 0) -> Samples:
        """The samples that a labelled slice gives."""
        outside = distance_to(mask, self.spacing)
        if not self._parameters.adaptive:
            return self.samples(skeleton(mask, self.spacing), outside > PAPER_EROSION_MM, rng, count)
        # A forest that never sees the rim takes it for background, and then loses more on each slice.
        return self.samples(mask, (outside > GAP_MM) & (outside < NEAR_MM), rng, count)

    def travel_costs(self, seeds: Mask, rivals: Mask) -> tuple[Floats, Floats]:
        """How hard each pixel is to reach from either set: about its distance in mm, through tissue like the seeds'."""
        fine = ndimage.gaussian_filter(self.grey, 1.0 / self.spacing)
        slope = np.hypot(
            *(ndimage.correlate1d(fine, np.array([-0.5, 0, 0.5]) / self.spacing[axis], axis) for axis in (0, 1))
        )
        edges = (slope / max(np.percentile(slope[seeds], 75), 0.3)) ** 2
        unlike = ((fine - np.median(fine[seeds])) / max(3 * np.std(fine[seeds]), 8)) ** 2
        cost = 0.5 + TEXTURE * np.minimum(edges, 60) + np.minimum(unlike, 30)
        return travel_cost(seeds, cost, self.spacing), travel_cost(rivals, cost, self.spacing)

    def evidence(self, forest: OnlineForest, zone: Mask) -> Floats:
        """The forest's log-odds of placenta within the zone."""
        probability = np.zeros(zone.shape)
        probability[zone] = forest.predict(np.ascontiguousarray(self._features[zone]))
        floor = FOREST_FLOOR if self._parameters.adaptive else 1e-3
        return special.logit(floor + (1 - 2 * floor) * probability)

    def label(self, odds: Floats, zone: Mask, scribbles: Labels) -> Mask:
        """The CRF's labels. Outside the zone they follow the sign of the log-odds."""
        if self._parameters.crf:
            arrays = special.expit(odds)[None], self.grey[None] / 255
            grid = Grid(*arrays, self._stack_spacing, scribbles[None], zone[None])
            mask = minimum_cut([grid], energy_of(self._parameters))[0][0]
        else:
            mask = ndimage.grey_closing(ndimage.grey_opening(largest_part(odds > 0), 3), 3)
        if self._parameters.adaptive:
            mask = without_holes(mask, LARGEST_HOLE_MM2 / self.spacing.prod())
        return np.where(scribbles > 0, scribbles == PLACENTA, mask)
