"""From one slice to the next, with the step's context classifier."""

import numpy as np
from scipy import ndimage

from ...segmentation import BACKGROUND_SCRIBBLE
from ...volume import Floats, Mask
from ...workspace import PLACENTA_GREY
from ..forest import OnlineForest
from ..patch import Patch
from ..propagation import Forecast, Front, Step
from ..sweep import Box, Sweep
from .classifier import Classifier, Features
from .features import appearance_features, probability_features
from .geodesic import PixelGraph

MEMORY_MM = 20  # across slices, for tissue that only looked like placenta
LONGEST_GEODESIC = 50


class ContextFront(Front):
    def __init__(self, sweep: Sweep, start: int, direction: int, forest: OnlineForest, classifier: Classifier) -> None:
        super().__init__(sweep, start, direction, forest)
        self._classifier, box = classifier, sweep.box(sweep.mask[start], self.reach_mm)
        mask: Mask = sweep.mask[start][box]
        self._first_likeness = sweep.likeness[start][box][mask].mean()
        self._largest, self._first_grey = mask.sum(), self._grey
        self._look_alikes = np.zeros(sweep.mask.shape[1:], np.float32)
        """Where the last slices had tissue that resembled the placenta, or was scribbled on, and was not placenta."""
        self._remember(start, box)

    def advance(self, forecast: Forecast) -> None:
        self._largest = max(self._largest, self._sweep.mask[self.next][forecast.box].sum())
        self._first_grey *= self._sweep.gain(self.next, self.last)
        self._remember(self.next, forecast.box)
        super().advance(forecast)

    def _odds(self, step: Step) -> Floats:
        box, patch, previous, shading, distance, zone, first, online = step
        trust = patch.blurred(previous * (first + online), 4)
        core = previous & (trust >= 0.8 * ndimage.maximum_filter(trust, 21)) & (trust > 0.5 * trust.max())
        rim = zone & ~ndimage.minimum_filter(core, 3)  # inside the core there is no way to go
        geodesic = PixelGraph(rim, patch.spacing).geodesic_distance(1.02 - patch.blurred(online, 1.2), core) * ~core
        features = {
            **appearance_features(patch, self._variation),
            **probability_features(patch, "forest", online),
            **probability_features(patch, "first forest", first),
            **self._neighbour_features(box, patch, shading, distance),
            "geodesic through doubt": np.log1p(np.minimum(geodesic, LONGEST_GEODESIC)),
            "likeness": first[previous].mean() - self._first_likeness,
        }
        return self._classifier((self.next, *box), zone, features)

    def _remember(self, index: int, box: Box) -> None:
        sweep = self._sweep
        self._look_alikes *= np.exp(-sweep.spacing[0] / MEMORY_MM)
        marked = np.maximum(sweep.likeness[index][box], 2 * (sweep.scribbles[index][box] == BACKGROUND_SCRIBBLE))
        rejected = marked * ~ndimage.maximum_filter(sweep.mask[index][box], 3)
        np.maximum(self._look_alikes[box], rejected, out=self._look_alikes[box])

    def _neighbour_features(self, box: Box, patch: Patch, shading: Floats, distance: Floats) -> Features:
        sweep, index, gap, spread = self._sweep, self.next, self._sweep.spacing[0], self._variation.spread
        before = self.last - self._direction
        has_history = self.last != self._start
        earlier = sweep.mask[before if has_history else self.last][box]
        behind = sweep.patch(self.last, box, shading).fine
        after = int(np.clip(index + self._direction, 0, len(sweep.mask) - 1))
        ahead = sweep.patch(after, box, shading * sweep.gain(index, self.last) * sweep.gain(after, index)).fine
        area = sweep.mask[self.last].sum()
        previous = patch.blurred(distance < 0, 4)
        return {
            "outline": np.arcsinh(distance / 3),
            "previous": sweep.probability[self.last][box],
            "previous around": previous,
            "drift": previous - patch.blurred(earlier, 4),
            "previous first forest": patch.blurred(sweep.likeness[self.last][box], 2.5),
            "change": patch.blurred(np.minimum(np.abs(patch.fine - behind) / spread, 5), 2.5),
            "level behind": np.arcsinh((behind - PLACENTA_GREY) / spread),
            "level ahead": np.arcsinh((ahead - PLACENTA_GREY) / spread),
            "unlike ahead": patch.blurred(np.minimum(np.abs(ahead - PLACENTA_GREY) / spread, 5), 3),
            "look-alike": patch.blurred(self._look_alikes[box], 4),
            "shading": np.arcsinh(np.log(shading / self._first_grey) * PLACENTA_GREY / spread),
            "gap": np.log(gap / 4),
            "size": np.log(area * sweep.pixel_mm**2 / 2000) / 2,
            "share of largest": area / self._largest,
            "growth": np.clip(np.log(area / max(earlier.sum(), 1)), -1, 1),
        }
