"""The outline of a case with one stack: the one that was given, the one from an earlier run, or a new one."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..exam import Stack
from ..io import read_image, read_scribbles, read_segmentation
from ..io.exams import Source
from ..io.reading import existing
from ..io.series4d import echo_train_at
from ..measure import measure
from ..pipeline.exam import StackResult
from ..pipeline.options import DEFAULTS, Options
from ..pipeline.session import segment
from ..progress import Progress
from ..segmentation import PLACENTA, Notice, Segmentation
from .cases import Case
from .fingerprints import fingerprint, image_files
from .layout import CaseFiles
from .outlines import Outline, conflict, new_outline, placed, read_outline
from .state import Outcome
from .work import CaseWork, ListedStack


def work_on_stack(
    work: CaseWork, case: Case, files: CaseFiles, options: Options, earlier: Outcome, progress: Progress
) -> None:
    (source,) = case.sources
    work.own = files.outline(source.segmentation)
    only_measured = source.segmentation and not source.scribbles
    if only_measured or not work.inputs:  # a given file may itself have been corrected
        work.inputs = _inputs(source, options)
    work.watched = [work.own]
    stack = _stack(case.name, source)
    image = stack.image
    assert image
    work.stacks = [ListedStack(StackResult(stack, False, ""))]
    outline = read_outline(work.own, _origin(case, files, earlier))
    current = outline and outline.origin.get("inputs") == work.inputs
    if not current and only_measured and source.segmentation:
        if outline and outline.corrected:
            message = f"{work.own} holds a correction that is not used, since the list names another segmentation."
            work.warnings.append(Notice("correction_unused", message))
        outline = Outline(source.segmentation, _without_origin(read_segmentation(source.segmentation, source.segments)))
        work.watched.append(source.segmentation)
        work.warnings += _outside_bounds(outline, source)
    elif not (outline and current):
        if outline and (outline.corrected or "inputs" not in outline.origin):
            raise conflict(work.own, "is not known to come from this case's present files and settings")
        work.obsolete = [work.own]
        given = source.segmentation
        previous = placed(read_segmentation(given, source.segments), image, given, source.same_scan) if given else None
        scribbles = read_scribbles(source.scribbles) if source.scribbles else None
        made = segment(image, scribbles, slices=source.slices, previous=previous, options=options, progress=progress)
        outline = new_outline(work.own, made, inputs=work.inputs)
        work.unsaved, work.seconds = [outline], made.seconds or 0
    vouched = source.same_scan or (outline.file == work.own and not outline.corrected)
    segmentation = outline.segmentation if work.unsaved else placed(outline.segmentation, image, outline.file, vouched)
    work.outlines, work.stacks = [outline], [ListedStack(StackResult(stack, True, "", segmentation), outline.file)]
    if not np.isclose(_placenta_ml(segmentation), _placenta_ml(outline.stored), rtol=1e-4):  # it has a grid of its own
        segmentation = replace(outline.segmentation, warnings=segmentation.warnings)
    work.measurements = measure(segmentation, os=case.os, weeks=case.weeks)


def _stack(name: str, source: Source) -> Stack:
    """Of several echoes, the one with the usual contrast, unless the user has chosen."""
    series, frame, train = source.series, source.frame, echo_train_at(source.path, source.series)
    if train and frame is None and not any(series and series == place.series for place in train.places):
        _, series, frame = train.anatomy
    image = read_image(source.path, series, frame)
    return Stack(name, image, source=source.path, series=series, frame=frame, echoes=train.open if train else None)


def work_without_image(work: CaseWork, case: Case, files: CaseFiles) -> None:
    """For a case whose image the folder does not record."""
    work.own = files.outline()
    outline = read_outline(work.own)
    assert outline
    work.outlines, work.watched = [outline], [work.own]
    work.stacks = [ListedStack(StackResult(Stack(case.name, None), True, "", outline.segmentation), work.own)]
    work.measurements = measure(outline.segmentation, weeks=case.weeks)
    message = "The scan and the internal os are not recorded here. Run the batch again for the report and the os."
    work.warnings.append(Notice("no_image", message))


def _placenta_ml(segmentation: Segmentation) -> float:
    return np.count_nonzero(segmentation.labels.array == PLACENTA) * segmentation.labels.voxel_ml


def _inputs(source: Source, options: Options) -> str:
    """The same as 0.2.0's for whatever 0.2.0 could be asked, so that its results are recognised."""
    files = [*image_files(existing(source.path)), source.scribbles, options.model_path, source.segmentation]
    other = replace(options, model=None, device=DEFAULTS.device, guide=DEFAULTS.guide)
    if source.segmentation and not source.scribbles:
        files, other = [*files[:-2], source.segmentation], DEFAULTS
    changed = {key: value for key, value in vars(other).items() if value != getattr(DEFAULTS, key)}
    changed |= {key: value for key in ("frame", "segments") if (value := getattr(source, key))}
    return fingerprint(files, source.series, source.slices, source.scribbles and options.guide, *changed.items())


def _origin(case: Case, files: CaseFiles, earlier: Outcome) -> dict[str, Any]:
    """0.2.0 knew an outline only by two voxel counts, but its fingerprint of the case covers the file's every byte."""
    if "version_1" not in earlier.origin:
        return earlier.origin
    outline, old = read_outline(files.outline()), earlier.origin["version_1"]
    if not outline or "inputs" not in outline.origin:
        return {}
    weeks = old["weeks"]  # to three decimals
    ages = {case.weeks, weeks, weeks and int(weeks) + round(weeks % 1 * 7) / 7}
    unchanged = old["fingerprint"] in {
        fingerprint([outline.file], outline.origin["inputs"], case.name, age, point, version, 1)
        for age in ages
        for point in (case.os, None)
        for version in ("0.1.0", "0.2.0")
    }
    return outline.origin | {"as_made": outline.content if unchanged and not outline.corrected else ""}


def _without_origin(given: Segmentation) -> Segmentation:
    """Its own record says whether it was edited, as it does to `measure`."""
    return replace(given, provenance={key: value for key, value in given.provenance.items() if key != "as_made"})


def _outside_bounds(outline: Outline, source: Source) -> list[Notice]:
    if not source.slices:
        return []
    used = np.nonzero(outline.stored.labels.array == PLACENTA)[outline.stored.slice_axis]
    if min(source.slices) <= used.min() and used.max() <= max(source.slices):
        return []
    return [Notice("bounds_unused", "The given segmentation goes past the bounding slices, and is measured whole.")]
