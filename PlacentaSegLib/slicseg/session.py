"""Slic-Seg on one image: once, or again and again while the user draws."""

import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from ..bounds import cut_to_bounds
from ..errors import InputError
from ..progress import Progress, part, silent
from ..registration.slices import Alignment, slice_shifts
from ..segmentation import PLACENTA, Segmentation
from ..unet.finding import Finding, find
from ..unet.loading import load_network
from ..volume import Array, Floats, Volume
from . import guide as guides
from .correction import correct
from .judge import shipped_judges
from .labelling import smooth_outline, with_placenta
from .parameters import PRESETS, Guide, Parameters
from .propagation import propagate
from .refinement import CutView, refine_3d
from .review import require_no_flood, slices_to_review, warnings_for
from .start import label_start
from .strokes import Strokes
from .sweep import Sweep
from .workspace import Workspace

PAST_BOUNDS_MM = 12  # the placenta is followed this far past the user's bounds, to see whether they cut it


@dataclass(eq=False)
class _Prepared:
    """What does not depend on the scribbles, for one choice of slice axis."""

    workspace: Workspace
    alignment: Alignment
    image: Floats
    network: Finding | None = None
    network_placenta: Floats | None = None

    def working(self, values: Array) -> Floats:
        """Values on the image's grid, on the aligned working grid."""
        return self.alignment.aligned(self.workspace.reduced(values))


class ScribbleSession:
    """Keeps the working image, its slice motion and the guide from one call to the next.

    Scribbles may lie on any grid: 1 placenta, 2 background. Slices are numbered as in the image's file.
    """

    def __init__(
        self,
        image: Volume,
        parameters: Parameters = PRESETS["default"],
        guide: Guide = "default",
        *,
        model: Path | None = None,
        device: str = "auto",
    ) -> None:
        self.image, self.parameters = image, parameters
        self.guide, self._guide_warnings = guides.load_guide(guide, parameters, model, device)
        self._model, self._device = model, device
        self._prepared: dict[int, _Prepared] = {}

    def preview(self, scribbles: Volume, slice_index: int | None = None) -> Segmentation:
        """One slice alone: the given one, or else the one with the most placenta scribbles."""
        began, strokes = time.perf_counter(), Strokes.of(self.image, scribbles)
        strokes.require_both_kinds()
        if slice_index is not None and slice_index not in strokes.slices(strokes.slice_axis, PLACENTA):
            raise InputError(f"Slice {slice_index} has no placenta scribble. Draw one on it to see a preview.")
        prepared = self._prepare(strokes.slice_axis)
        workspace, sweep = prepared.workspace, self._sweep(prepared, strokes)
        index = _start_slice(sweep) if slice_index is None else workspace.order.renumber(slice_index)
        self._take_advice(prepared, sweep, silent)
        label_start(sweep, index)
        placenta = smooth_outline(workspace, prepared.alignment.as_acquired(sweep.mask))
        on_slice = strokes.on_slice(workspace.order.renumber(index))
        return _timed(with_placenta(self._blank(workspace), placenta, on_slice), began)

    def segment(
        self, scribbles: Volume, slices: tuple[int, int] | None = None, progress: Progress = silent
    ) -> Segmentation:
        """The whole placenta, between two bounding slices if they are given."""
        began, strokes = time.perf_counter(), Strokes.of(self.image, scribbles)
        strokes.require_both_kinds()
        prepared = self._prepare(strokes.slice_axis)
        prepared.workspace.order.stack_range(slices)
        strokes.require_within(strokes.slice_axis, slices)
        return _timed(self._segment(prepared, self._sweep(prepared, strokes), strokes, slices, progress), began)

    def segment_from_prior(
        self, prior: Volume, scribbles: Volume | None = None, progress: Progress = silent
    ) -> Segmentation:
        """Start from a probability of placenta that is NaN where unknown. Scribbles, if any, are still obeyed."""
        began, strokes = time.perf_counter(), Strokes.of(self.image, scribbles)
        prepared = self._prepare(strokes.slice_axis)
        sweep = self._sweep(prepared, strokes)
        odds = prepared.working(guides.log_odds(prior.resampled_to(self.image, linear=True, outside=np.nan).array))
        sweep.hint += guides.PRIOR_WEIGHT * odds
        sweep.scribbles = np.where(sweep.scribbles > 0, sweep.scribbles, guides.scribbles_from(odds, sweep.spacing))
        return _timed(self._segment(prepared, sweep, strokes, None, progress), began)

    def revise(self, finding: Finding, progress: Progress = silent) -> Segmentation:
        """The network's result with another placenta: from strokes in its surest part, and with the rest as advice.

        The network weighs each place on its own, so it can take a thick wall for placenta although this placenta looks
        otherwise. The forest learns how this one looks.
        """
        found = finding.segmentation
        strokes, prepared = Strokes.none(found.slice_axis), self._prepare(found.slice_axis)
        sweep, odds = self._sweep(prepared, strokes), guides.log_odds(prepared.working(finding.placenta.array))
        sweep.hint += guides.PRIOR_WEIGHT * (odds + guides.REVISION_LEAN)
        sweep.scribbles = guides.scribbles_from(odds, sweep.spacing)
        start = replace(found, bounds=None)  # so that bounds only cut, and never change what lies between them
        return replace(self._followed(prepared, sweep, strokes, start, progress), bounds=found.bounds)

    def correct(self, previous: Segmentation, scribbles: Volume, progress: Progress = silent) -> Segmentation:
        """Change `previous` where the scribbles disagree with it, and on the neighbouring slices. The rest stays."""
        began, strokes = time.perf_counter(), Strokes.of(self.image, scribbles)
        if not previous.labels.same_grid(self.image):
            raise InputError("The result to correct is not on this image's grid. Check that they belong together.")
        strokes.require_any()
        strokes.require_within(previous.slice_axis, previous.bounds)
        prepared = self._prepare(previous.slice_axis)
        workspace, alignment, sweep = prepared.workspace, prepared.alignment, self._sweep(prepared, strokes)
        placenta = previous.labels.array == PLACENTA
        before = workspace.reduced(placenta) > 0.5
        sweep.mask[:] = sweep.probability[:] = alignment.aligned(before)
        wrong = strokes.against(placenta)
        new = alignment.aligned(workspace.marked(wrong.indices, wrong.values) > 0)
        correct(sweep, new, _widened(workspace, previous.bounds), progress)
        after = alignment.as_acquired(sweep.mask)
        placenta = np.where(workspace.restored(after != before, 0.0), smooth_outline(workspace, after), placenta)
        mended = wrong.indices[:, previous.slice_axis]
        result = replace(
            with_placenta(previous, placenta, strokes),
            probability=None,
            provenance={**previous.provenance, "corrections": previous.provenance.get("corrections", 0) + 1},
            review_slices=tuple(index for index in previous.review_slices if index not in mended),
        )
        progress(1.0, "Done")
        return _timed(cut_to_bounds(result), began)

    def _segment(
        self, prepared: _Prepared, sweep: Sweep, strokes: Strokes, slices: tuple[int, int] | None, progress: Progress
    ) -> Segmentation:
        waited = 0.5 if self.guide == "unet" and prepared.network is None else 0.05
        advice = self._take_advice(prepared, sweep, part(progress, 0, waited))
        result = replace(self._blank(prepared.workspace), bounds=(min(slices), max(slices)) if slices else None)
        if advice and prepared.network:
            result = _with_network(result, prepared.network, advice.trust)
        result = self._followed(prepared, sweep, strokes, result, part(progress, waited, 1))
        if self.parameters.adaptive:
            require_no_flood(result)
        progress(1.0, "Done")
        return replace(
            result,
            warnings=self._guide_warnings + warnings_for(sweep.probability, advice) + result.warnings,
            review_slices=_review_slices(prepared, sweep, slices),
        )

    def _followed(
        self, prepared: _Prepared, sweep: Sweep, strokes: Strokes, result: Segmentation, progress: Progress
    ) -> Segmentation:
        """`result` with the placenta that the sweep's scribbles and hints lead to."""
        workspace, followed = prepared.workspace, _widened(prepared.workspace, result.bounds)
        propagate(sweep, _start_slice(sweep), followed, part(progress, 0, 0.8))
        correct(sweep, sweep.scribbles > 0, followed, part(progress, 0.8, 0.85))
        probability = workspace.restored(prepared.alignment.as_acquired(sweep.probability))
        placenta = smooth_outline(workspace, prepared.alignment.as_acquired(sweep.mask))
        result = replace(with_placenta(result, placenta, strokes), probability=self.image.with_array(probability))
        result = cut_to_bounds(result)
        if self.parameters.refine == "3d":
            progress(0.85, "Refining in 3D")
            result = refine_3d(CutView(workspace, result, strokes, self.parameters), self.parameters)
        return result

    def _prepare(self, slice_axis: int) -> _Prepared:
        if slice_axis not in self._prepared:
            workspace = Workspace(self.image, slice_axis, self.parameters.pixel_mm)
            image, spacing = workspace.image.array, workspace.spacing
            shifts = slice_shifts(image, spacing) if self.parameters.correct_motion else np.zeros((len(image), 2))
            alignment = Alignment(shifts, spacing)
            self._prepared[slice_axis] = _Prepared(workspace, alignment, alignment.aligned(image, "edge"))
        return self._prepared[slice_axis]

    def _sweep(self, prepared: _Prepared, strokes: Strokes) -> Sweep:
        scribbles = prepared.alignment.aligned(prepared.workspace.marked(strokes.indices, strokes.values))
        return Sweep(prepared.image, prepared.workspace.spacing, scribbles, self.parameters, shipped_judges())

    def _take_advice(self, prepared: _Prepared, sweep: Sweep, progress: Progress) -> guides.Advice | None:
        if self.guide == "none":
            return None
        if prepared.network is None or prepared.network_placenta is None:
            runner = load_network(self._model, self._device)
            prepared.network = find(runner, self.image, prepared.workspace.order.slice_axis, None, progress)
            prepared.network_placenta = prepared.working(prepared.network.placenta.array)
        advice = guides.network_advice(prepared.network_placenta, prepared.network.plausible, sweep.scribbles)
        sweep.hint += advice.odds
        return advice

    def _blank(self, workspace: Workspace) -> Segmentation:
        return Segmentation(
            self.image.with_array(np.broadcast_to(np.uint8(0), self.image.shape)),
            workspace.order.slice_axis,
            has_cavity=False,
            provenance={"method": "slicseg", "guide": self.guide, "parameters": asdict(self.parameters)},
        )


def segment_scribbles(
    image: Volume,
    scribbles: Volume,
    *,
    slices: tuple[int, int] | None = None,
    parameters: Parameters = PRESETS["default"],
    guide: Guide = "default",
    model: Path | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Segmentation:
    """The placenta from scribbles on any grid: 1 placenta, 2 background. `slices` are optional bounds."""
    return ScribbleSession(image, parameters, guide, model=model, device=device).segment(scribbles, slices, progress)


def _with_network(result: Segmentation, network: Finding, trust: float) -> Segmentation:
    """The result with a record of its guide, and with the network's cavity if the network is to be believed."""
    found = network.segmentation
    provenance = {**result.provenance, **found.provenance, "guide_trust": round(trust, 2)}
    result = replace(result, provenance=provenance, warnings=found.warnings)
    return replace(result, labels=found.labels, has_cavity=True) if trust and network.plausible else result


def _review_slices(prepared: _Prepared, sweep: Sweep, slices: tuple[int, int] | None) -> tuple[int, ...]:
    order = prepared.workspace.order
    allowed = order.stack_range(slices)
    doubtful = slices_to_review(sweep.probability[allowed.start : allowed.stop])
    return tuple(order.renumber(allowed[index]) for index in doubtful)


def _widened(workspace: Workspace, slices: tuple[int, int] | None) -> range:
    allowed, extra = workspace.order.stack_range(slices), max(round(PAST_BOUNDS_MM / workspace.spacing[0]), 2)
    return range(max(allowed.start - extra, 0), min(allowed.stop + extra, workspace.order.slice_count))


def _start_slice(sweep: Sweep) -> int:
    return int((sweep.scribbles == PLACENTA).sum(axis=(1, 2)).argmax())


def _timed(result: Segmentation, began: float) -> Segmentation:
    return replace(result, seconds=time.perf_counter() - began)
