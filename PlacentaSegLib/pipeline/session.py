"""The choice of method for one image, with what is worth keeping from one call to the next."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import __version__
from ..acquisition import checked
from ..bounds import cut_to_bounds
from ..errors import InputError
from ..labelling import with_placenta
from ..progress import Progress, part, silent
from ..scanned import ScannedRegion, with_scan_facts
from ..segmentation import PLACENTA, Notice, Segmentation
from ..slicseg.parameters import PRESETS, Parameters
from ..slicseg.prior import Prior, agreement_with
from ..stack import StackOrder
from ..strokes import Strokes
from ..unet.prediction import Prediction, predict_image
from ..unet.quality import NO_PLACENTA_IN_VIEW, estimate_from, reason_to_refuse
from ..unet.runner import Runner, load_network
from ..volume import Volume
from . import quality
from .options import DEFAULTS, Options

if TYPE_CHECKING:
    from ..slicseg.segmenter import SlicSeg

Bounds = tuple[int, int] | None

_FOLLOWS_STROKES = 0.9  # with less agreement, the network has not understood them, and Slic-Seg takes over
_SLIP_MM2 = 40  # strokes that the network contradicts over less than this only change the voxels drawn on


@dataclass(eq=False)
class _Stack:
    """The image as the methods get it, for one choice of slice axis."""

    image: Volume
    warnings: tuple[Notice, ...]
    parameters: Parameters
    prior: Prior | None = None

    @cached_property
    def region(self) -> ScannedRegion:
        return ScannedRegion(self.image)

    @cached_property
    def slicseg(self) -> "SlicSeg":
        from ..slicseg.segmenter import SlicSeg  # scikit-learn takes longer to import than the network to run

        return SlicSeg(self.image, self.parameters)


class Session:
    """Scribbles may lie on any grid: 1 placenta, 2 background. Slices are numbered as in the image's file."""

    def __init__(self, image: Volume, options: Options = DEFAULTS) -> None:
        self.image, self.options = image, options
        self._stacks: dict[int, _Stack] = {}

    def run(
        self,
        scribbles: Volume | None = None,
        slices: Bounds = None,
        previous: Segmentation | None = None,
        progress: Progress = silent,
    ) -> Segmentation:
        if previous and slices:
            StackOrder.of(self.image, previous.slice_axis).check_bounds(slices)
            previous = cut_to_bounds(replace(previous, bounds=(min(slices), max(slices))))
        if scribbles is None:
            return previous or self.automatic(slices, progress)
        return self.correct(previous, scribbles, progress) if previous else self.segment(scribbles, slices, progress)

    def automatic(self, slices: Bounds = None, progress: Progress = silent) -> Segmentation:
        """The network alone."""
        runner, began, strokes = self._network, time.perf_counter(), Strokes.of(self.image, None)
        StackOrder.of(self.image, strokes.slice_axis).check_bounds(slices)
        prediction = self._predict(strokes, slices, progress)
        estimate = estimate_from(prediction.evidence, runner.config.calibration)
        reason = reason_to_refuse(prediction.evidence, runner.config.plausibility) or quality.too_wide(estimate)
        if reason == NO_PLACENTA_IN_VIEW:
            raise quality.refusal(reason, "Use a stack that covers more of the uterus.")
        if reason:
            raise quality.refusal(reason)
        result = cut_to_bounds(replace(prediction.segmentation, estimate=estimate))
        if not (result.labels.array == PLACENTA).any():
            raise quality.refusal("the placenta lies outside the bounding slices", "Widen the bounds.")
        progress(1, "Done")
        return self._finished(result, began, method="unet")

    def preview(self, scribbles: Volume, slice_index: int | None = None) -> Segmentation:
        """One slice alone, by Slic-Seg: the given one, or else the one with the most placenta scribbles."""
        began, strokes = self._begin(), Strokes.of(self.image, scribbles)
        strokes.require_both_kinds()
        result = self._stack(strokes.slice_axis).slicseg.preview(strokes, slice_index, self._prior(strokes, silent))
        return replace(result, seconds=time.perf_counter() - began)

    def segment(self, scribbles: Volume, slices: Bounds = None, progress: Progress = silent) -> Segmentation:
        """The whole placenta: by the network if it can follow the strokes, and else by Slic-Seg."""
        began, strokes = self._begin(), Strokes.of(self.image, scribbles)
        strokes.require_both_kinds()
        StackOrder.of(self.image, strokes.slice_axis).check_bounds(slices)
        strokes.require_within(strokes.slice_axis, slices)
        if result := self._by_network(strokes, slices, part(progress, 0, 0.5)):
            progress(1, "Done")
            return self._guided(result, began, method="unet_scribbles")
        prior = self._prior(strokes, part(progress, 0.5, 0.7))
        slicseg = self._stack(strokes.slice_axis).slicseg
        return self._guided(slicseg.segment(strokes, slices, prior, part(progress, 0.7, 1)), began)

    def segment_from_prior(
        self, prior: Volume, scribbles: Volume | None = None, progress: Progress = silent
    ) -> Segmentation:
        """Slic-Seg from a probability of placenta that is NaN where unknown. Scribbles, if any, are still obeyed."""
        began, strokes = self._begin(), Strokes.of(self.image, scribbles)
        network, slicseg = self._prior(strokes, part(progress, 0, 0.5)), self._stack(strokes.slice_axis).slicseg
        return self._guided(slicseg.segment_from(prior, strokes, network, part(progress, 0.5, 1)), began)

    def correct(self, previous: Segmentation, scribbles: Volume, progress: Progress = silent) -> Segmentation:
        """Change `previous` where the scribbles disagree with it, and on the neighbouring slices. The rest stays."""
        slicseg, began = self._stack(previous.slice_axis).slicseg, time.perf_counter()
        result = slicseg.correct(previous, Strokes.of(self.image, scribbles), progress)
        return self._finished(replace(result, estimate=None), began)

    def reviewed(self, result: Segmentation) -> Segmentation:
        """A result for this image, with the quality control that its present outline calls for."""
        stack = self._stack(result.slice_axis)
        result = quality.with_review_slices(with_scan_facts(result, stack.image, stack.region))
        return replace(result, warnings=tuple(dict.fromkeys((*stack.warnings, *result.warnings))))

    @property
    def guided(self) -> bool:
        return self._guide[0] == "unet"

    def load(self) -> None:
        """Load what scribbles will need, so that it does not count as computing time."""
        if not self.guided:
            import_module("..slicseg.segmenter", __package__)

    def _by_network(self, strokes: Strokes, slices: Bounds, progress: Progress) -> Segmentation | None:
        if not self.guided or not self.options.slicseg.adaptive or not self._network.config.takes_scribbles:
            return None
        prediction, config = self._predict(strokes, slices, progress), self._network.config
        result, estimate = prediction.segmentation, estimate_from(prediction.evidence, config.calibration)
        assert result.probability
        agreement = agreement_with(strokes.values, result.probability.array[tuple(strokes.indices.T)])
        if agreement < _FOLLOWS_STROKES or reason_to_refuse(prediction.evidence, config.plausibility):
            return None
        placenta = result.labels.array == PLACENTA
        wrong_mm2 = strokes.against(placenta).values.size * np.delete(self.image.spacing, strokes.slice_axis).prod()
        if wrong_mm2 > _SLIP_MM2:
            mended = self._stack(strokes.slice_axis).slicseg.correct(replace(result, bounds=None), strokes)
            placenta = mended.labels.array == PLACENTA
        result = with_placenta(result, placenta, strokes)
        return cut_to_bounds(replace(result, estimate=estimate))

    @property
    def _network(self) -> Runner:
        runner = load_network(self.options.model_path, self.options.device)
        if self.options.structures == "all" and not runner.config.splits_cavity:
            raise InputError("This model does not tell the fetus from the fluid. Ask for the default structures.")
        return runner

    @cached_property
    def _guide(self) -> tuple[str, tuple[Notice, ...]]:
        """A guide that was asked for by name, by its model or by its structures is never replaced."""
        options = self.options
        if not options.guided:
            if options.structures == "all":
                raise InputError("Only the network finds the fetus and the fluid. Choose the guide unet.")
            return "none", ()
        try:
            _ = self._network
        except InputError as error:
            if replace(options, refine=DEFAULTS.refine, parameters=None) != DEFAULTS:
                raise
            message = f"The network did not help the scribbles, so there is no cavity. {error}"
            return "none", (Notice("no_guide", message),)
        return "unet", ()

    def _begin(self) -> float:
        self.load()
        return time.perf_counter()

    def _stack(self, slice_axis: int) -> _Stack:
        if slice_axis not in self._stacks:
            self._stacks[slice_axis] = _Stack(*checked(self.image, slice_axis), self.options.slicseg)
        return self._stacks[slice_axis]

    def _predict(self, strokes: Strokes, slices: Bounds, progress: Progress) -> Prediction:
        stack, contents = self._stack(strokes.slice_axis), self.options.structures == "all"
        return predict_image(self._network, stack.image, stack.region, strokes, slices, contents, progress)

    def _prior(self, strokes: Strokes, progress: Progress) -> Prior | None:
        """What the network finds without the strokes."""
        stack = self._stack(strokes.slice_axis)
        if self.guided and stack.prior is None:
            prediction = self._predict(Strokes.none(strokes.slice_axis), None, progress)
            plausible = not reason_to_refuse(prediction.evidence, self._network.config.plausibility)
            stack.prior = Prior(prediction.segmentation, plausible)
        return stack.prior

    def _guided(self, result: Segmentation, began: float, **provenance: str) -> Segmentation:
        guide, warnings = self._guide
        return self._finished(replace(result, warnings=warnings + result.warnings), began, guide=guide, **provenance)

    def _finished(self, result: Segmentation, began: float, **provenance: str) -> Segmentation:
        made = {"version": __version__, **result.provenance, **provenance, "scan": self.image.checksum}
        return replace(self.reviewed(result), provenance=made, seconds=time.perf_counter() - began)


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
