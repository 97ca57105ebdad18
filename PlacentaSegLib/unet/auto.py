"""Segmentation by the network. torch is imported only when it is needed."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..bounds import cut_to_bounds
from ..errors import InputError
from ..progress import Progress, part, silent
from ..segmentation import Notice, Segmentation
from ..stack import StackOrder, acquired_axis
from ..volume import Volume
from .prediction import labels_from
from .verdict import judge, objection

if TYPE_CHECKING:
    from .runner import Runner


@dataclass(frozen=True, eq=False)
class NetworkProbabilities:
    """On the image's grid. They are never refused, so that they can guide another method."""

    placenta: Volume
    cavity: Volume
    plausible: bool
    """Whether `segment_auto` would have accepted them."""
    provenance: dict[str, str]
    warnings: tuple[Notice, ...]


def require_torch() -> None:
    try:
        import torch  # noqa: F401
    except (ImportError, OSError, RuntimeError) as error:
        raise InputError(
            f"The network needs PyTorch, which is missing or broken ({error}). Install it with 'pip install torch', "
            "or use scribbles without the network ('--guide none')."
        ) from error


def load_network(model: Path | None = None, device: str = "auto") -> "Runner":
    """Import torch and load the model, which stays cached. The other calls do this themselves when they must."""
    require_torch()
    from .runner import runner_for

    return runner_for(model, device)


def segment_auto(
    image: Volume,
    *,
    slices: tuple[int, int] | None = None,
    model: Path | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Segmentation:
    """The placenta and the cavity between two optional bounding slices. Raises `RefusalError` rather than guess.

    The network also sees the slices beyond the bounds: they are context, and they show what the bounds cut off.
    """
    order = StackOrder.of(image, acquired_axis(image))
    allowed = order.stack_range(slices)
    runner, began = load_network(model, device), time.perf_counter()
    prediction = runner.run(order.to_stack(image), part(progress, 0, 0.9))
    progress(0.9, "Checking the result")
    structures = prediction.cleaned(allowed)
    warnings = judge(prediction.evidence(structures, allowed), prediction.plausibility)
    placenta, cavity = map(prediction.on_stack, structures)
    whole = Segmentation(
        image.with_array(order.from_stack(labels_from(placenta, cavity))),
        order.slice_axis,
        has_cavity=True,
        bounds=(min(slices), max(slices)) if slices else None,
        provenance={"method": "unet", **prediction.provenance},
        warnings=(*prediction.warnings, *warnings),
        review_slices=tuple(map(order.renumber, prediction.slices_to_review(structures, allowed))),
        probability=image.with_array(order.from_stack(placenta)),
    )
    progress(1, "Done")
    return replace(cut_to_bounds(whole), seconds=time.perf_counter() - began)


def network_probabilities(
    image: Volume, slice_axis: int, *, model: Path | None = None, device: str = "auto", progress: Progress = silent
) -> NetworkProbabilities:
    order = StackOrder.of(image, slice_axis)
    prediction = load_network(model, device).run(order.to_stack(image), progress)
    every_slice = order.stack_range(None)
    structures = prediction.cleaned(every_slice)
    placenta, cavity = (image.with_array(order.from_stack(prediction.on_stack(values))) for values in structures)
    plausible = objection(prediction.evidence(structures, every_slice), prediction.plausibility) is None
    return NetworkProbabilities(placenta, cavity, plausible, dict(prediction.provenance), prediction.warnings)
