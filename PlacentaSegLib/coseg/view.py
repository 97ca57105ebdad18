"""One stack with its result, as co-segmentation sees it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..scanned import ScannedRegion
from ..segmentation import PLACENTA, Segmentation
from ..volume import Floats, Volume, bounding_box

_OUTLINE_BLUR_MM = 1.5
# Half-widths for outlines without an interval: one that a person mended, and any other.
_CHECKED_WIDTH, UNKNOWN_WIDTH = 0.05, 0.15


@dataclass(frozen=True, eq=False)
class SegmentedView:
    image: Volume
    result: Segmentation
    scribbles: Volume | None = None

    @property
    def half_width(self) -> float:
        """Of its volume's interval, in log units. The narrower it is, the more the view counts."""
        if self.result.corrected:
            return _CHECKED_WIDTH
        estimate = self.result.estimate
        return estimate.log_half_width if estimate else UNKNOWN_WIDTH

    @cached_property
    def placenta_ml(self) -> float:
        return int(np.count_nonzero(self.result.labels.array == PLACENTA)) * self.image.voxel_ml

    @cached_property
    def labels(self) -> Volume:
        """1 and 2 only, in the box around them."""
        labels = self.result.merged.labels
        return labels.cropped(bounding_box(labels.array, 1))

    @cached_property
    def region(self) -> ScannedRegion:
        return ScannedRegion(self.image)

    @property
    def covered(self) -> Volume:
        return self.image.cropped(self.covered_box)

    @cached_property
    def covered_box(self) -> tuple[slice, ...]:
        """The part of the grid that was scanned and segmented. A bound hides nothing if the placenta ends there."""
        box, result = list(self.region.box), self.result
        if result.bounds and result.cut_by_bounds:
            side = box[result.slice_axis]
            box[result.slice_axis] = slice(max(side.start, result.bounds[0]), min(side.stop, result.bounds[1] + 1))
        return tuple(box)

    @cached_property
    def probability(self) -> Volume:
        """It follows the labels, which may have been refined or edited since the method gave its own."""
        labels = self.result.labels
        placenta, values = labels.array == PLACENTA, np.zeros_like(labels.array, np.float32)
        if placenta.any():
            sigma = _OUTLINE_BLUR_MM / labels.spacing
            box = bounding_box(placenta, 4 * sigma + 1)
            values[box] = ndimage.gaussian_filter(placenta[box].astype(np.float32), sigma, truncate=2.5)
        if self.result.probability is not None:
            values += self.result.probability.array
            values /= 2
        return labels.with_array(values)

    def points(self, step: int, placenta_only: bool = False) -> Floats:
        """The world positions of every `step`-th labelled voxel."""
        chosen = self.labels.array == PLACENTA if placenta_only else self.labels.array > 0
        return self.labels.to_world(np.column_stack(np.unravel_index(np.flatnonzero(chosen)[::step], chosen.shape)))
