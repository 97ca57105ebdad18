"""Segmentation with no strokes: the network, then a second opinion that is learned from the scan itself."""

import time
from dataclasses import replace
from pathlib import Path

from ..bounds import cut_to_bounds
from ..progress import Progress, part, silent
from ..segmentation import Segmentation
from ..slicseg import ScribbleSession
from ..stack import acquired_axis
from ..volume import Volume
from .finding import find
from .loading import load_network
from .verdict import doubts, require_plausible


def segment_auto(
    image: Volume,
    *,
    slices: tuple[int, int] | None = None,
    model: Path | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Segmentation:
    """The placenta and the cavity between two optional bounding slices. Raises `RefusalError` rather than guess."""
    runner, began = load_network(model, device), time.perf_counter()
    finding = find(runner, image, acquired_axis(image), slices, part(progress, 0, 0.6))
    require_plausible(finding.evidence, finding.limits)
    result = finding.segmentation
    if runner.config.second_opinion:
        result = ScribbleSession(image, guide="none").revise(finding, part(progress, 0.6, 1))
    result = replace(
        result,
        provenance={"method": "unet", **result.provenance},
        warnings=(*result.warnings, *doubts(finding.evidence, finding.limits)),
    )
    progress(1, "Done")
    return replace(cut_to_bounds(result), seconds=time.perf_counter() - began)
