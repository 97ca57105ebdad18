"""The distribution of a map's values in the placenta."""

from dataclasses import dataclass

import numpy as np

from ..volume import Array, Mask


@dataclass(frozen=True)
class Statistics:
    mean: float
    sd: float
    median: float
    p10: float
    p90: float
    skewness: float
    """Fisher's moment coefficient; 0 for equal values."""
    voxels: int

    @classmethod
    def of(cls, values: Array) -> "Statistics":
        values = values.astype(np.float64)
        p10, median, p90 = np.percentile(values, (10, 50, 90)).tolist()
        skewness = np.mean(((values - values.mean()) / values.std()) ** 3) if np.ptp(values) else 0
        return cls(float(values.mean()), float(values.std(ddof=1)), median, p10, p90, float(skewness), len(values))


def has_value(values: Array) -> Mask:
    """Maps mark voxels that were masked or not fitted with NaN or with 0. Where they have both signs, 0 is a value."""
    finite = np.isfinite(values)
    zeros, negatives, positives = (np.count_nonzero(each) for each in (values == 0, values < 0, values > 0))
    return finite if zeros < min(negatives, positives) else finite & (values != 0)
