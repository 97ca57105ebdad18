"""What the child process can be asked to do. A task takes its images, then its arguments and `progress` by name.

The library is imported inside each task, so that a missing package stops only the tasks that need it.
"""

from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, RefusalError
from ..pipeline.options import Options
from ..progress import Progress, part
from ..segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from ..stack import acquired_axis
from ..volume import Floats, Volume
from . import cases
from .cached import CachedImage, boxed
from .values import CaseFacts, CroppedLabelMap, StartingView


def prepare_scribbles(cached: CachedImage, *, options: Options, progress: Progress) -> None:
    """Preview two made-up strokes, so that the user's first ones find everything loaded."""
    axis = acquired_axis(cached.image)
    middle = tuple(
        slice(size // 2, size // 2 + (1 if each == axis else 16)) for each, size in enumerate(cached.image.shape)
    )
    square = cached.image.cropped(middle)
    strokes = np.zeros(square.shape, np.uint8)
    strokes.flat[0], strokes.flat[-1] = PLACENTA, BACKGROUND_SCRIBBLE
    cached.session(options).preview(square.with_array(strokes))


def prepare_network(*, options: Options, progress: Progress) -> None:
    from ..unet.runner import load_network

    load_network(options.model_path, options.device)


def automatic(
    cached: CachedImage, *, slices: tuple[int, int] | None, options: Options, progress: Progress
) -> CroppedLabelMap:
    progress(0, "Loading the network")
    return cached.packed(cached.session(options).automatic(slices, progress))


def preview(cached: CachedImage, *, scribbles: Volume, options: Options, progress: Progress) -> Volume:
    return boxed(cached.session(options).preview(scribbles).labels)


def propagate(
    cached: CachedImage, *, scribbles: Volume, slices: tuple[int, int] | None, options: Options, progress: Progress
) -> CroppedLabelMap:
    return cached.packed(cached.session(options).segment(scribbles, slices, progress))


def correct(
    cached: CachedImage, *, previous: CroppedLabelMap, scribbles: Volume, options: Options, progress: Progress
) -> CroppedLabelMap:
    return cached.packed(cached.session(options).correct(cached.unpacked(previous), scribbles, progress))


def refine(
    *images: CachedImage, views: list[StartingView], options: Options, progress: Progress
) -> tuple[list[CroppedLabelMap], dict[str, Any]]:
    from ..pipeline.cosegmentation import View, cosegment

    starts = []
    for cached, view in zip(images, views, strict=True):
        start = cached.unpacked(view.outline) if view.outline else None
        if start and view.scribbles and view.uncorrected:
            start = cached.session(options).correct(start, view.scribbles, part(progress, 0, 0))
        starts.append(View(cached.image, view.scribbles, start))
    names = [view.name for view in views]
    try:
        result = cosegment(starts, options=options, progress=progress)
    except (InputError, RefusalError) as error:
        raise type(error)(cases.with_view_names(str(error), names)) from error
    outlines = [cached.packed(segmentation) for cached, segmentation in zip(images, result.segmentations, strict=True)]
    return outlines, cases.combined_values(result, names)


def measure(*images: CachedImage, case: CaseFacts, shape: bool, progress: Progress) -> dict[str, Any]:
    """JSON values: under `sections`, each view's `name`, `lines`, `warnings` and `values`, then the views combined."""
    return {"shape": shape, "sections": cases.sections(images, case, shape, progress)}


def export(*images: CachedImage, case: CaseFacts, path: Path, cohort: bool, progress: Progress) -> None:
    """A row for each view: in a table of its own, or added to a cohort's."""
    from ..io.tables import add_case, check_cohort_table, write_csv

    rows = cases.rows(images, case, progress)
    progress(1, "Writing the table")
    if not cohort:
        write_csv(rows, path)
        return
    check_cohort_table(path)
    for row in rows:
        add_case(row, path)


def report(cached: CachedImage, *, case: CaseFacts, path: Path, progress: Progress) -> None:
    from ..report import write_report

    ((segmentation, measurements),) = cases.measured([cached], case, True, progress)
    progress(0.5, "Writing the report")
    name = ": ".join(dict.fromkeys((case.name, case.views[0].name)))
    write_report(cached.image, segmentation, path, measurements=measurements, name=name)


def thickness(cached: CachedImage, *, outline: CroppedLabelMap, points: Floats, progress: Progress) -> Floats:
    from ..measure import thickness_at

    return thickness_at(cached.unpacked(outline).labels, points)
