"""What the child process can be asked to do. A task takes its images, then its arguments and `progress` by name.

The library is imported inside each task, so that a missing package stops only the tasks that need it.
"""

from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, RefusalError
from ..progress import Progress, part
from ..segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from ..stack import acquired_axis
from ..volume import Floats, Volume
from . import cases
from .held import HeldImage, boxed, network_options, scribble_options
from .values import CaseFacts, Outline, Settings, StartingView


def prepare_scribbles(held: HeldImage, *, settings: Settings, progress: Progress) -> None:
    """Preview two made-up strokes, so that the user's first ones find everything loaded."""
    axis = acquired_axis(held.image)
    middle = tuple(
        slice(size // 2, size // 2 + (1 if each == axis else 16)) for each, size in enumerate(held.image.shape)
    )
    square = held.image.cropped(middle)
    strokes = np.zeros(square.shape, np.uint8)
    strokes.flat[0], strokes.flat[-1] = PLACENTA, BACKGROUND_SCRIBBLE
    held.session(settings).preview(square.with_array(strokes))


def prepare_network(*, settings: Settings, progress: Progress) -> None:
    from ..unet.loading import load_network

    load_network(**network_options(settings))


def automatic(held: HeldImage, *, slices: tuple[int, int] | None, settings: Settings, progress: Progress) -> Outline:
    from ..unet.auto import segment_auto

    progress(0, "Loading the network")
    return held.packed(segment_auto(held.image, slices=slices, **network_options(settings), progress=progress))


def preview(held: HeldImage, *, scribbles: Volume, settings: Settings, progress: Progress) -> Volume:
    return boxed(held.session(settings).preview(scribbles).labels)


def propagate(
    held: HeldImage, *, scribbles: Volume, slices: tuple[int, int] | None, settings: Settings, progress: Progress
) -> Outline:
    return held.packed(held.session(settings).segment(scribbles, slices, progress))


def correct(
    held: HeldImage, *, previous: Outline, scribbles: Volume, settings: Settings, progress: Progress
) -> Outline:
    return held.packed(held.session(settings).correct(held.unpacked(previous), scribbles, progress))


def refine(
    *images: HeldImage, views: list[StartingView], settings: Settings, progress: Progress
) -> tuple[list[Outline], dict[str, Any]]:
    from ..coseg import View, cosegment

    starts = []
    for held, view in zip(images, views, strict=True):
        start = held.unpacked(view.outline) if view.outline else None
        if start and view.scribbles and view.uncorrected:
            start = held.session(settings).correct(start, view.scribbles, part(progress, 0, 0))
        starts.append(View(held.image, view.scribbles, start))
    names = [view.name for view in views]
    try:
        result = cosegment(starts, **scribble_options(settings), progress=progress)
    except (InputError, RefusalError) as error:
        raise type(error)(cases.with_view_names(str(error), names)) from error
    outlines = [held.packed(segmentation) for held, segmentation in zip(images, result.segmentations, strict=True)]
    return outlines, cases.combined_values(result, names)


def measure(*images: HeldImage, case: CaseFacts, shape: bool, progress: Progress) -> dict[str, Any]:
    """JSON values: under `sections`, each view's `name`, `lines`, `warnings` and `values`, then the views combined."""
    return {"shape": shape, "sections": cases.sections(images, case, shape, progress)}


def export(*images: HeldImage, case: CaseFacts, path: Path, cohort: bool, progress: Progress) -> None:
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


def report(held: HeldImage, *, case: CaseFacts, path: Path, progress: Progress) -> None:
    from ..report import write_report

    ((segmentation, measurements),) = cases.measured([held], case, True, progress)
    progress(0.5, "Writing the report")
    name = ": ".join(dict.fromkeys((case.name, case.views[0].name)))
    write_report(held.image, segmentation, path, measurements=measurements, name=name)


def thickness(held: HeldImage, *, outline: Outline, points: Floats, progress: Progress) -> Floats:
    from ..measure import thickness_at

    return thickness_at(held.unpacked(outline).labels, points)
