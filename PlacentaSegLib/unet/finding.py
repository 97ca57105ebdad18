"""What the network finds in an image, before anything has judged it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..progress import Progress
from ..segmentation import Segmentation
from ..stack import StackOrder
from ..volume import Volume
from .config import Plausibility
from .prediction import Evidence
from .quality import objection

if TYPE_CHECKING:
    from .runner import Runner


@dataclass(frozen=True, eq=False)
class Finding:
    segmentation: Segmentation
    """On every slice, also beyond the bounds."""
    placenta: Volume
    """The probability of placenta, on the image's grid."""
    evidence: Evidence
    limits: Plausibility

    @property
    def plausible(self) -> bool:
        return objection(self.evidence, self.limits) is None


def find(
    runner: "Runner", image: Volume, slice_axis: int, slices: tuple[int, int] | None, progress: Progress
) -> Finding:
    """The network also sees the slices beyond the bounds: they are context, and they show what the bounds cut off."""
    order = StackOrder.of(image, slice_axis)
    allowed = order.stack_range(slices)
    prediction = runner.run(order.to_stack(image), progress)
    structures = prediction.cleaned(allowed)
    labels, placenta = (image.with_array(order.from_stack(array)) for array in prediction.on_stack(structures))
    segmentation = Segmentation(
        labels,
        slice_axis,
        has_cavity=True,
        bounds=(min(slices), max(slices)) if slices else None,
        provenance=prediction.provenance,
        warnings=prediction.warnings,
        review_slices=tuple(map(order.renumber, prediction.slices_to_review(structures, allowed))),
        probability=placenta,
    )
    return Finding(segmentation, placenta, prediction.evidence(structures, allowed), prediction.plausibility)
