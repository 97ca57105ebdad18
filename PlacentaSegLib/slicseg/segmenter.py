"""Slic-Seg on one image: once, or again and again while the user draws."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from ..bounds import cut_to_bounds
from ..errors import InputError
from ..graphcut.refinement import CutView, refine_3d
from ..labelling import smooth_outline, with_placenta
from ..progress import Progress, part, silent
from ..registration.slices import Alignment, slice_shifts
from ..segmentation import PLACENTA, Segmentation
from ..strokes import Strokes
from ..volume import Array, Floats, Volume
from ..workspace import Workspace
from . import prior as priors
from .autocontext.classifier import shipped_classifiers
from .autocontext.strategy import AutoContextStrategy
from .correction import correct
from .paper import PaperStrategy
from .parameters import PRESETS, Parameters
from .prior import Prior, WeightedPrior
from .propagation import propagate
from .quality import require_no_flood, warnings_for
from .strategy import Strategy
from .sweep import Sweep

PAST_BOUNDS_MM = 12  # the placenta is followed this far past the user's bounds, to see whether they cut it


@dataclass(eq=False)
class _Prepared:
    """What does not depend on the scribbles, for one choice of slice axis."""

    workspace: Workspace
    alignment: Alignment
    image: Floats
    prior: tuple[Prior, Floats] | None = None

    def working(self, values: Array) -> Floats:
        """Values on the image's grid, on the aligned working grid."""
        return self.alignment.aligned(self.workspace.reduced(values))


class SlicSeg:
    """Keeps the working image and its slice motion from one call to the next."""

    def __init__(self, image: Volume, parameters: Parameters = PRESETS["default"]) -> None:
        self.image, self.parameters = image, parameters
        self._strategy: Strategy = (
            AutoContextStrategy(shipped_classifiers()) if parameters.adaptive else PaperStrategy()
        )
        self._prepared: dict[int, _Prepared] = {}

    def preview(self, strokes: Strokes, slice_index: int | None, prior: Prior | None) -> Segmentation:
        """One slice alone: the given one, or else the one with the most placenta scribbles."""
        if slice_index is not None and slice_index not in strokes.slices(strokes.slice_axis, PLACENTA):
            raise InputError(f"Slice {slice_index} has no placenta scribble. Draw one on it to see a preview.")
        prepared = self._prepare(strokes.slice_axis)
        workspace, sweep = prepared.workspace, self._sweep(prepared, strokes)
        index = _start_slice(sweep) if slice_index is None else workspace.order.renumber(slice_index)
        _add_prior(prepared, sweep, prior)
        self._strategy.label_start(sweep, index)
        placenta = smooth_outline(workspace, prepared.alignment.as_acquired(sweep.mask))
        return with_placenta(self._blank(workspace), placenta, strokes.on_slice(workspace.order.renumber(index)))

    def segment(
        self, strokes: Strokes, slices: tuple[int, int] | None, prior: Prior | None, progress: Progress = silent
    ) -> Segmentation:
        """The whole placenta, between two bounding slices if they are given."""
        prepared = self._prepare(strokes.slice_axis)
        return self._segment(prepared, self._sweep(prepared, strokes), strokes, slices, prior, progress)

    def segment_from(
        self, probability: Volume, strokes: Strokes, prior: Prior | None, progress: Progress = silent
    ) -> Segmentation:
        """Start from a probability of placenta that is NaN where unknown. Strokes, if any, are still obeyed."""
        prepared = self._prepare(strokes.slice_axis)
        sweep, on_grid = (
            self._sweep(prepared, strokes),
            probability.resampled_to(self.image, linear=True, outside=np.nan),
        )
        odds = prepared.working(priors.log_odds(on_grid.array))
        sweep.prior += priors.PRIOR_WEIGHT * odds
        sweep.scribbles = np.where(sweep.scribbles > 0, sweep.scribbles, priors.scribbles_from(odds, sweep.spacing))
        return self._segment(prepared, sweep, strokes, None, prior, progress)

    def correct(self, previous: Segmentation, strokes: Strokes, progress: Progress = silent) -> Segmentation:
        """Change `previous` where the strokes disagree with it, and on the neighbouring slices. The rest stays."""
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
        changed = after != before
        outline = smooth_outline(workspace, after & changed.any(axis=(1, 2), keepdims=True))
        np.copyto(placenta, outline, where=workspace.restored(changed, 0.0))
        mended = wrong.indices[:, previous.slice_axis]
        result = replace(
            with_placenta(previous, placenta, strokes),
            probability=None,
            provenance={**previous.provenance, "corrections": previous.provenance.get("corrections", 0) + 1},
            review_slices=tuple(index for index in previous.review_slices if index not in mended),
        )
        progress(1.0, "Done")
        return cut_to_bounds(result)

    def _segment(
        self,
        prepared: _Prepared,
        sweep: Sweep,
        strokes: Strokes,
        slices: tuple[int, int] | None,
        prior: Prior | None,
        progress: Progress,
    ) -> Segmentation:
        weighted = _add_prior(prepared, sweep, prior)
        result = replace(self._blank(prepared.workspace), bounds=(min(slices), max(slices)) if slices else None)
        if prior and weighted:
            result = _with_prior(result, prior, weighted.trust)
        result = self._followed(prepared, sweep, strokes, result, progress)
        require_no_flood(result)
        progress(1.0, "Done")
        return replace(result, warnings=warnings_for(sweep.probability, weighted) + result.warnings)

    def _followed(
        self, prepared: _Prepared, sweep: Sweep, strokes: Strokes, result: Segmentation, progress: Progress
    ) -> Segmentation:
        """`result` with the placenta that the sweep's scribbles and prior lead to."""
        workspace, followed = prepared.workspace, _widened(prepared.workspace, result.bounds)
        propagate(sweep, _start_slice(sweep), followed, part(progress, 0, 0.8))
        correct(sweep, sweep.scribbles > 0, followed, part(progress, 0.8, 0.85))
        probability = workspace.restored(prepared.alignment.as_acquired(sweep.probability))
        placenta = smooth_outline(workspace, prepared.alignment.as_acquired(sweep.mask))
        result = replace(with_placenta(result, placenta, strokes), probability=self.image.with_array(probability))
        result = cut_to_bounds(result)
        if self.parameters.refine == "3d":
            progress(0.85, "Refining in 3D")
            result = refine_3d(CutView(workspace, result, strokes, self.parameters.cut), self.parameters.cut)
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
        return Sweep(prepared.image, prepared.workspace.spacing, scribbles, self.parameters, self._strategy)

    def _blank(self, workspace: Workspace) -> Segmentation:
        return Segmentation(
            self.image.with_array(np.broadcast_to(np.uint8(0), self.image.shape)),
            workspace.order.slice_axis,
            provenance={"method": "slicseg", "parameters": asdict(self.parameters)},
        )


def _add_prior(prepared: _Prepared, sweep: Sweep, prior: Prior | None) -> WeightedPrior | None:
    if prior is None or prior.segmentation.probability is None:
        return None
    if prepared.prior is None or prepared.prior[0] is not prior:
        prepared.prior = prior, prepared.working(prior.segmentation.probability.array)
    weighted = priors.weighted(prepared.prior[1], prior.plausible, sweep.scribbles)
    sweep.prior += weighted.odds
    return weighted


def _with_prior(result: Segmentation, prior: Prior, trust: float) -> Segmentation:
    """The result with a record of its prior, and with the prior's cavity if that is to be believed."""
    found = prior.segmentation
    provenance = {**result.provenance, **found.provenance, "guide_trust": round(trust, 2)}
    result = replace(result, provenance=provenance, warnings=found.warnings)
    return replace(result, labels=found.labels, structures=found.structures) if trust and prior.plausible else result


def _widened(workspace: Workspace, slices: tuple[int, int] | None) -> range:
    allowed, extra = workspace.order.stack_range(slices), max(round(PAST_BOUNDS_MM / workspace.spacing[0]), 2)
    return range(max(allowed.start - extra, 0), min(allowed.stop + extra, workspace.order.slice_count))


def _start_slice(sweep: Sweep) -> int:
    return int((sweep.scribbles == PLACENTA).sum(axis=(1, 2)).argmax())
