"""Slic-Seg on one image: once, or again and again while the user draws."""

import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from scipy import special

from ..errors import InputError, RefusalError
from ..progress import Progress, part, silent
from ..segmentation import PLACENTA, Segmentation
from ..volume import Volume
from .correction import correct
from .parameters import DEFAULT_GUIDE, GUIDES, PRESETS, Guide, Parameters
from .propagation import propagate
from .refinement import CutView, refine_3d, smooth_outline, with_placenta
from .regions import distance_to
from .start import label_start
from .strokes import Strokes
from .sweep import Sweep
from .workspace import Workspace


class ScribbleSession:
    """Keeps what does not depend on the scribbles: the working image, its slice motion and the guide."""

    def __init__(
        self,
        image: Volume,
        parameters: Parameters = PRESETS["default"],
        guide: Guide = DEFAULT_GUIDE,
        *,
        model: Path | None = None,
        device: str = "auto",
    ) -> None:
        if guide not in GUIDES:
            raise InputError(f"There is no guide called {guide!r}. Choose one of {GUIDES}.")
        self.image, self.parameters, self.guide = image, parameters, guide
        self._model, self._device = model, device
        self._workspaces: dict[int, Workspace] = {}

    def preview(self, scribbles: Volume, slice_index: int | None = None) -> Segmentation:
        """One slice alone: the given one, or else the one with the most placenta scribbles."""
        began, strokes = time.perf_counter(), Strokes(self.image, scribbles)
        strokes.require_both_kinds()
        if slice_index is not None and slice_index not in strokes.slices(strokes.slice_axis, PLACENTA):
            raise InputError(f"Slice {slice_index} has no placenta scribble. Draw one on it to see a preview.")
        workspace, sweep = self._sweep(strokes, strokes.slice_axis)
        label_start(sweep, _start_slice(sweep) if slice_index is None else workspace.order.renumber(slice_index))
        return _timed(self._result(workspace, sweep, strokes, None), began)

    def segment(
        self, scribbles: Volume, slices: tuple[int, int] | None = None, progress: Progress = silent
    ) -> Segmentation:
        began, strokes = time.perf_counter(), Strokes(self.image, scribbles)
        strokes.require_both_kinds()
        workspace, sweep = self._sweep(strokes, strokes.slice_axis)
        allowed = workspace.order.stack_range(slices)
        strokes.require_within(strokes.slice_axis, slices)
        propagate(sweep, _start_slice(sweep), allowed, part(progress, 0.1, 0.8))
        correct(sweep, sweep.scribbles > 0, allowed, part(progress, 0.8, 0.9))
        return _timed(self._finished(workspace, sweep, strokes, slices, progress), began)

    def segment_from_prior(
        self, prior: Volume, scribbles: Volume | None = None, progress: Progress = silent
    ) -> Segmentation:
        """Start from a probability of placenta on the image's grid that is NaN where unknown."""
        began, strokes = time.perf_counter(), Strokes(self.image, scribbles)
        workspace, sweep = self._sweep(strokes, strokes.slice_axis)
        values = prior.resampled_to(self.image, linear=True, outside=np.nan).array
        sweep.hint += workspace.reduced(np.nan_to_num(special.logit(np.clip(values, 0.1, 0.9))))
        likely = sweep.hint > 1
        if not likely.any():
            raise RefusalError("The other views show no placenta within this one. Draw scribbles on it.")
        start, own = int(likely.sum(axis=(1, 2)).argmax()), sweep.scribbles
        depth = distance_to(~likely[start], workspace.spacing[1:])
        sweep.scribbles = np.zeros_like(own)
        sweep.scribbles[start] = (depth > depth.max() / 2) + 2 * (
            (sweep.hint[start] < -1) & (distance_to(likely[start], workspace.spacing[1:]) > 10)
        )
        propagate(sweep, start, range(len(own)), part(progress, 0.1, 0.8))
        sweep.scribbles = own
        correct(sweep, own > 0, range(len(own)), part(progress, 0.8, 0.9))
        return _timed(self._finished(workspace, sweep, strokes, None, progress), began)

    def correct(self, previous: Segmentation, scribbles: Volume, progress: Progress = silent) -> Segmentation:
        """Change `previous` where the scribbles disagree with it, and on the neighbouring slices. The rest stays."""
        began, strokes = time.perf_counter(), Strokes(self.image, scribbles)
        strokes.require_any()
        strokes.require_within(previous.slice_axis, previous.bounds)
        workspace, sweep = self._sweep(strokes, previous.slice_axis)
        placenta = previous.labels.array == PLACENTA
        wrong = placenta[tuple(strokes.indices.T)] != (strokes.values == PLACENTA)
        before = workspace.reduced(placenta) > 0.5
        sweep.mask[:] = before
        new_strokes = workspace.marked(strokes.indices[wrong], strokes.values[wrong]) > 0
        correct(sweep, new_strokes, workspace.order.stack_range(previous.bounds), progress)
        changed = workspace.restored(sweep.mask != before, 0.0)
        placenta = np.where(changed, smooth_outline(workspace, sweep.mask), placenta)
        return _timed(replace(with_placenta(previous, placenta, strokes), probability=None), began)

    def _sweep(self, strokes: Strokes, slice_axis: int) -> tuple[Workspace, Sweep]:
        if slice_axis not in self._workspaces:
            self._workspaces[slice_axis] = Workspace(self.image, slice_axis, self.parameters.pixel_mm)
        workspace = self._workspaces[slice_axis]
        scribbles = workspace.marked(strokes.indices, strokes.values)
        return workspace, Sweep(workspace.image.array, workspace.spacing, scribbles, self.parameters)

    def _result(
        self, workspace: Workspace, sweep: Sweep, strokes: Strokes, slices: tuple[int, int] | None
    ) -> Segmentation:
        blank = Segmentation(
            self.image,
            workspace.order.slice_axis,
            has_cavity=False,
            bounds=(min(slices), max(slices)) if slices else None,
            provenance={"method": "slicseg", "guide": self.guide, "parameters": asdict(self.parameters)},
            probability=self.image.with_array(workspace.restored(sweep.probability)),
        )
        return with_placenta(blank, smooth_outline(workspace, sweep.mask), strokes)

    def _finished(
        self, workspace: Workspace, sweep: Sweep, strokes: Strokes, slices: tuple[int, int] | None, progress: Progress
    ) -> Segmentation:
        result = self._result(workspace, sweep, strokes, slices)
        if self.parameters.refine == "3d":
            progress(0.9, "Refining in 3D")
            result = refine_3d(CutView(workspace, result, strokes, self.parameters), self.parameters)
        progress(1.0, "Done")
        return result


def segment_scribbles(
    image: Volume,
    scribbles: Volume,
    *,
    slices: tuple[int, int] | None = None,
    parameters: Parameters = PRESETS["default"],
    guide: Guide = DEFAULT_GUIDE,
    model: Path | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Segmentation:
    """The placenta from scribbles on any grid: 1 placenta, 2 background. `slices` are optional bounds."""
    return ScribbleSession(image, parameters, guide, model=model, device=device).segment(scribbles, slices, progress)


def _start_slice(sweep: Sweep) -> int:
    return int((sweep.scribbles == PLACENTA).sum(axis=(1, 2)).argmax())


def _timed(result: Segmentation, began: float) -> Segmentation:
    return replace(result, seconds=time.perf_counter() - began)
