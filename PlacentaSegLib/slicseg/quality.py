"""What the user should be told about a result."""

import numpy as np

from ..errors import RefusalError
from ..limits import PLACENTA_ML
from ..measure.metrics import dice
from ..segmentation import PLACENTA, Notice, Segmentation
from ..volume import Floats
from .prior import WeightedPrior

DOUBTFUL_SHARE = 0.2
AGREEING_DICE = 0.7

GUIDE_IGNORED = Notice(
    "guide_ignored",
    "The network disagrees with the scribbles, so it was set aside: the placenta comes from the scribbles alone, "
    "and the cavity is unknown.",
)


def doubt_by_slice(probability: Floats) -> Floats:
    """The number of pixels that each slice is expected to have wrong."""
    return np.minimum(probability, 1 - probability).sum(axis=(1, 2))


def require_no_flood(result: Segmentation) -> None:
    millilitres = np.count_nonzero(result.labels.array == PLACENTA) * result.labels.voxel_ml
    if millilitres > PLACENTA_ML[1]:
        raise RefusalError(
            "No trustworthy segmentation: the outline grew larger than any placenta. Add background strokes on the "
            "tissue beside the placenta that looks like it, or set bounding slices, and check the voxel size."
        )


def warnings_for(probability: Floats, prior: WeightedPrior | None) -> tuple[Notice, ...]:
    placenta, notices = probability > 0.5, []
    size = max(np.count_nonzero(placenta), 1)
    if (share := doubt_by_slice(probability).sum() / size) > DOUBTFUL_SHARE:
        message = (
            f"The outline is in doubt over about {min(share, 1):.0%} of its volume, so the volume may be far off. "
            "Check the slices listed for review, and add strokes where it is wrong."
        )
        notices.append(Notice("uncertain_outline", message))
    if prior and not prior.trust:
        notices.append(GUIDE_IGNORED)
    elif prior and (agreement := dice(prior.odds > 0, placenta)) < AGREEING_DICE:
        message = (
            f"The network's own placenta agrees with this one at a Dice of only {agreement:.2f}. "
            "Check for a missed lobe or a leak."
        )
        notices.append(Notice("guide_disagrees", message))
    return tuple(notices)
