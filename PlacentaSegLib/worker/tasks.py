"""What the child process can be asked to do. A task takes its images, then its arguments and `progress` by name.

The library is imported inside each task, so that a missing package stops only the tasks that need it.
"""

from dataclasses import replace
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
from .cached import CachedImage
from .packing import boxed, unpacked
from .values import CaseFacts, CroppedLabelMap, Found, FoundExam, MeasuredExam, OpenedCase, StartingView
from .wording import with_view_names


def prepare_scribbles(
    cached: CachedImage, *, previous: CroppedLabelMap | None, options: Options, progress: Progress
) -> None:
    """Preview two made-up strokes, or correct with them, so that the user's first ones find everything loaded."""
    axis = acquired_axis(cached.image)
    middle = tuple(
        slice(size // 2, size // 2 + (1 if each == axis else 16)) for each, size in enumerate(cached.image.shape)
    )
    square = cached.image.cropped(middle)
    strokes = np.zeros(square.shape, np.uint8)
    strokes.flat[0], strokes.flat[-1] = PLACENTA, BACKGROUND_SCRIBBLE
    if previous:
        unbounded = replace(cached.unpacked(previous), bounds=None)
        cached.session(options).correct(unbounded, square.with_array(strokes), progress)
    else:
        cached.session(options).preview(square.with_array(strokes))


def prepare_network(*, options: Options, progress: Progress) -> None:
    from ..unet.runner import load_network

    load_network(options.model_path, options.device)


def automatic(cached: CachedImage, *, slices: tuple[int, int] | None, options: Options, progress: Progress) -> Found:
    progress(0, "Loading the network")
    return cached.packed(cached.session(options).automatic(slices, progress))


def preview(cached: CachedImage, *, scribbles: Volume, options: Options, progress: Progress) -> Volume:
    return boxed(cached.session(options).preview(scribbles).labels)


def propagate(
    cached: CachedImage, *, scribbles: Volume, slices: tuple[int, int] | None, options: Options, progress: Progress
) -> Found:
    return cached.packed(cached.session(options).segment(scribbles, slices, progress))


def correct(
    cached: CachedImage, *, previous: CroppedLabelMap, scribbles: Volume, options: Options, progress: Progress
) -> Found:
    return cached.packed(cached.session(options).correct(cached.unpacked(previous), scribbles, progress))


def refine(
    *images: CachedImage, views: list[StartingView], options: Options, progress: Progress
) -> tuple[list[Found], dict[str, Any]]:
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
        raise type(error)(with_view_names(str(error), names)) from error
    outlines = [
        cached.packed(segmentation, view.from_world)
        for cached, view, segmentation in zip(images, views, result.segmentations, strict=True)
    ]
    return outlines, cases.combined_values(result, names)


def exam(
    *images: CachedImage,
    views: list[StartingView],
    unusable: list[tuple[str, str]],
    options: Options,
    progress: Progress,
) -> FoundExam:
    from .exams import joined

    return joined(images, views, unusable, options, progress)


def measure(*images: CachedImage, case: CaseFacts, shape: bool, progress: Progress) -> dict[str, Any]:
    """JSON values: under `sections`, each view's `name`, `lines`, `warnings` and `values`, then those of the exam."""
    return {"shape": shape, "sections": cases.sections(images, case, shape, progress)}


def export(*images: CachedImage, case: CaseFacts, path: Path, cohort: bool, progress: Progress) -> None:
    """The case's rows: in a table of its own, or added to a cohort's."""
    from ..io.tables import add_case, check_cohort_table, write_csv

    rows = cases.rows(images, case, progress)
    progress(1, "Writing the table")
    if not cohort:
        write_csv(rows, path)
        return
    check_cohort_table(path)
    for row in rows:
        add_case(row, path)


def report(*images: CachedImage, case: CaseFacts, path: Path, progress: Progress) -> None:
    """On the exam, or else on the one view."""
    from .reports import write

    write(images, case, path, progress)


def save(cached: CachedImage, *, outline: CroppedLabelMap, path: Path, source: Path | None, progress: Progress) -> None:
    """A DICOM SEG refers to `source`, which is one file of the scan's series."""
    from ..io import write_segmentation
    from ..io.reading import is_dicom

    if path.suffix.lower() == ".dcm" and not (source and source.exists() and is_dicom(source)):
        raise InputError("A DICOM SEG refers to its scan's DICOM files, and this scan has none. Choose another format.")
    write_segmentation(cached.in_place(outline), path, source)


def save_joined(*, exam: MeasuredExam, path: Path, progress: Progress) -> None:
    from ..io import write_segmentation

    if path.suffix.lower() == ".dcm":
        raise InputError("A DICOM SEG refers to one series. Turn Joined off to save this stack's outline as one.")
    write_segmentation(unpacked(exam.view.outline, exam.grid.blank()), path)


def signal(
    cached: CachedImage,
    *,
    outline: CroppedLabelMap,
    series: list[Volume],
    echo_times_ms: list[float] | None,
    name: str,
    progress: Progress,
) -> tuple[dict[str, Any], Volume]:
    """The section for the table, with the `row` for a cohort's, and the map."""
    from ..pipeline.signal import measure_signal

    segmentation, image = cached.in_place(outline), cached.image
    own_grid = series[0].same_grid(image)
    result = measure_signal(
        series, segmentation, image=None if own_grid else image, echo_times_ms=echo_times_ms, progress=progress
    )
    result = replace(result, series=name)
    words = cases.in_words(result.lines(), result.warnings)
    return {"name": name, **words, "values": result.to_json(), "row": result.row()}, result.map


def open_batch(*, folder: Path, progress: Progress) -> tuple[dict[str, str], list[str]]:
    from . import batches

    return batches.opened(folder, progress)


def open_case(*, folder: Path, name: str, progress: Progress) -> OpenedCase:
    from . import batches

    return batches.load(folder, name, progress)


def store_case(*, folder: Path, entry: Path, progress: Progress) -> None:
    from . import batches

    batches.take_in(folder, entry)


def simulate(*, planes: list[dict[str, Any]], progress: Progress) -> list[Volume]:
    from .. import simulation

    images = []
    for index, options in enumerate(planes):
        progress(index / len(planes), "Simulating a pregnancy")
        images.append(simulation.simulate(**options).image)
    return images


def thickness(cached: CachedImage, *, outline: CroppedLabelMap, points: Floats, progress: Progress) -> Floats:
    from ..measure import thickness_at

    return thickness_at(cached.unpacked(outline).labels, points)
