"""The choice of method for one image, with what is worth keeping from one call to the next."""

import time
from dataclasses import replace
from functools import cached_property
from typing import Any

from .. import __version__
from ..bounds import cut_to_bounds
from ..errors import InputError
from ..progress import Progress, part, silent
from ..segmentation import Notice, Segmentation
from ..slicseg.parameters import PRESETS, Parameters
from ..slicseg.prior import Prior
from ..slicseg.segmenter import SlicSeg
from ..stack import acquired_axis
from ..strokes import Strokes
from ..unet.finding import Finding, find
from ..unet.loading import load_network, require_torch
from ..unet.quality import doubts, require_plausible
from ..volume import Volume
from .options import DEFAULTS, Options

Bounds = tuple[int, int] | None


class Session:
    """Scribbles may lie on any grid: 1 placenta, 2 background. Slices are numbered as in the image's file."""

    def __init__(self, image: Volume, options: Options = DEFAULTS) -> None:
        self.image, self.options = image, options
        self._slicseg = SlicSeg(image, options.slicseg)
        self._priors: dict[int, Prior] = {}

    def run(
        self,
        scribbles: Volume | None = None,
        slices: Bounds = None,
        previous: Segmentation | None = None,
        progress: Progress = silent,
    ) -> Segmentation:
        if scribbles is None:
            return previous or self.automatic(slices, progress)
        return self.correct(previous, scribbles, progress) if previous else self.segment(scribbles, slices, progress)

    def automatic(self, slices: Bounds = None, progress: Progress = silent) -> Segmentation:
        runner, began = load_network(self.options.model_path, self.options.device), time.perf_counter()
        finding: Finding = find(runner, self.image, acquired_axis(self.image), slices, part(progress, 0, 0.6))
        require_plausible(finding.evidence, finding.limits)
        result = finding.segmentation
        if runner.config.second_opinion:
            result = SlicSeg(self.image).revise(result, part(progress, 0.6, 1))
        warnings = (*result.warnings, *doubts(finding.evidence, finding.limits))
        result = replace(result, provenance={"method": "unet", **result.provenance}, warnings=warnings)
        progress(1, "Done")
        return self._finished(cut_to_bounds(result), began)

    def preview(self, scribbles: Volume, slice_index: int | None = None) -> Segmentation:
        began, strokes = self._begin(), Strokes.of(self.image, scribbles)
        strokes.require_both_kinds()
        return self._finished(self._slicseg.preview(strokes, slice_index, self._prior(strokes, silent)), began)

    def segment(self, scribbles: Volume, slices: Bounds = None, progress: Progress = silent) -> Segmentation:
        began, strokes = self._begin(), Strokes.of(self.image, scribbles)
        strokes.require_both_kinds()
        prior = self._prior(strokes, part(progress, 0, 0.5))
        return self._guided(self._slicseg.segment(strokes, slices, prior, part(progress, 0.5, 1)), began)

    def segment_from_prior(
        self, prior: Volume, scribbles: Volume | None = None, progress: Progress = silent
    ) -> Segmentation:
        began, strokes = self._begin(), Strokes.of(self.image, scribbles)
        network = self._prior(strokes, part(progress, 0, 0.5))
        return self._guided(self._slicseg.segment_from(prior, strokes, network, part(progress, 0.5, 1)), began)

    def correct(self, previous: Segmentation, scribbles: Volume, progress: Progress = silent) -> Segmentation:
        began = time.perf_counter()
        return self._finished(self._slicseg.correct(previous, Strokes.of(self.image, scribbles), progress), began)

    @cached_property
    def _guide(self) -> tuple[str, tuple[Notice, ...]]:
        if not self.options.guided:
            return "none", ()
        if self.options.guide == "default" and not self.options.model:
            try:
                require_torch()
            except InputError:
                message = (
                    "PyTorch is missing or broken, so the network did not help the scribbles. There is no cavity, and "
                    "the placenta may differ from one made with it. Install PyTorch to get both."
                )
                return "none", (Notice("no_guide", message),)
        load_network(self.options.model_path, self.options.device)
        return "unet", ()

    def _begin(self) -> float:
        _ = self._guide  # loading is not computing time
        return time.perf_counter()

    def _prior(self, strokes: Strokes, progress: Progress) -> Prior | None:
        if self._guide[0] == "unet" and strokes.slice_axis not in self._priors:
            runner = load_network(self.options.model_path, self.options.device)
            finding = find(runner, self.image, strokes.slice_axis, None, progress)
            self._priors[strokes.slice_axis] = Prior(finding.segmentation, finding.plausible)
        return self._priors.get(strokes.slice_axis)

    def _guided(self, result: Segmentation, began: float) -> Segmentation:
        guide, warnings = self._guide
        result = replace(result, provenance={**result.provenance, "guide": guide}, warnings=warnings + result.warnings)
        return self._finished(result, began)

    def _finished(self, result: Segmentation, began: float) -> Segmentation:
        provenance = {"version": __version__, **result.provenance, "scan": self.image.checksum}
        return replace(result, provenance=provenance, seconds=time.perf_counter() - began)


def segment(
    image: Volume,
    scribbles: Volume | None = None,
    *,
    slices: Bounds = None,
    previous: Segmentation | None = None,
    options: Options = DEFAULTS,
    progress: Progress = silent,
) -> Segmentation:
    """The placenta in one stack, between two optional bounding slices. Raises `RefusalError` rather than guess.

    Without `scribbles` the network works alone. With `previous`, the scribbles correct that result.
    """
    return Session(image, options).run(scribbles, slices, previous, progress)


class ScribbleSession(Session):
    """A session whose options are given one by one."""

    def __init__(
        self, image: Volume, parameters: Parameters = PRESETS["default"], guide: str = "default", **network: Any
    ) -> None:
        super().__init__(image, Options(parameters=parameters, guide=guide, **network))


def segment_scribbles(
    image: Volume, scribbles: Volume, *, slices: Bounds = None, progress: Progress = silent, **options: Any
) -> Segmentation:
    """`segment` from scribbles, with the fields of `Options` as keywords."""
    return segment(image, scribbles, slices=slices, options=Options(**options), progress=progress)


def segment_auto(image: Volume, *, slices: Bounds = None, progress: Progress = silent, **options: Any) -> Segmentation:
    """`segment` by the network, with the fields of `Options` as keywords."""
    return segment(image, slices=slices, options=Options(**options), progress=progress)
