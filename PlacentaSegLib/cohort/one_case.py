"""Taking one case from its files to its row and its report, without repeating what an earlier run finished."""

import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .. import __version__
from ..errors import CancelledError, InputError, PlacentaSegError, RefusalError
from ..io import write_segmentation
from ..io.atomic import make_folder, write_text
from ..io.exams import holds_several_series
from ..io.folders import is_zip
from ..measure import Measurements, measure
from ..pipeline.options import Options
from ..pipeline.row import result_row, stack_facts
from ..progress import Progress, silent
from ..report import write_picture
from ..report.overlay import doubtful_slices, thumbnail
from ..report.page import write_exam_report, write_report
from ..segmentation import Segmentation
from .cases import Case
from .decisions import settle
from .fingerprints import file_digest, fingerprint, of_sources
from .joined import work_on_exam
from .layout import CaseFiles
from .maps import write_maps
from .single import work_on_stack, work_without_image
from .state import STATE_VERSION, Outcome, StackOutcome, read_outcome, write_outcome
from .storage import set_aside, transaction
from .work import CaseWork, ListedStack

_STACK_COLUMNS = (
    "placenta_ml", "truncated", "placenta_low_ml", "placenta_high_ml", "cavity_ml", "fetus_ml", "fluid_ml",
    "warnings", "method", "edited", "file", "scan",
)  # fmt: skip


def run_case(case: Case, folder: Path, options: Options, *, same_inputs: bool = False) -> Outcome:
    """Never raises for the case's own sake. With `same_inputs`, only its outlines are looked at for changes."""
    files, earlier = CaseFiles(folder, case.name), read_outcome(case, folder)
    if case.problem:
        return earlier
    work = CaseWork(earlier.exam, earlier.inputs) if same_inputs else CaseWork()
    try:
        current = earlier.fingerprint if same_inputs else case_fingerprint(case, options)
        if not same_inputs and is_finished(earlier, current, files):
            return replace(earlier, case=case, reused=True)
        compute(work, case, files, options, earlier)
        return store(work, case, files, options, earlier, current)
    except RefusalError as error:
        status, message = "refused", str(error)
    except CancelledError:
        raise
    except PlacentaSegError as error:
        status, message = "failed", str(error)
    except MemoryError:
        status, message = "failed", "There is not enough memory for this case. Run fewer jobs at a time."
    except Exception as error:
        make_folder(files.log.parent)
        write_text(f"PlacentaSeg {__version__}\n{traceback.format_exc()}", files.log)
        where = files.log.relative_to(folder).as_posix()
        status, message = "failed", f"Unexpected {type(error).__name__}. The details are in {where}: report them."
    return store_failure(Outcome(case, status, message, options=vars(options)), folder, work)


def case_fingerprint(case: Case, options: Options) -> str:
    settings = replace(options, model=None, device="auto"), case.name, case.exam, case.weeks, case.os
    return of_sources(case.sources, fingerprint([options.model_path]), *settings, __version__, STATE_VERSION)


def is_finished(earlier: Outcome, current: str, files: CaseFiles) -> bool:
    same = earlier.status == "ok" and earlier.fingerprint == current and not earlier.out_of_date
    return same and files.report.exists() and files.thumbnail.exists()


def compute(
    work: CaseWork, case: Case, files: CaseFiles, options: Options, earlier: Outcome, progress: Progress = silent
) -> None:
    """Writes nothing."""
    if case.sources:
        first = case.sources[0]
        work.exam = (
            work.exam or case.exam or is_zip(first.path) or (not first.series and holds_several_series(first.path))
        )
        (work_on_exam if work.exam else work_on_stack)(work, case, files, options, earlier, progress)
    else:
        work_without_image(work, case, files)
    assert work.measurements
    if any(each.result.stack.echoes for each in work.stacks):
        from ..pipeline.exam_signal import measure_echoes

        progress(1, "Fitting T2*")
        work.signals, notices = measure_echoes([each.result for each in work.stacks])
        work.warnings += notices
    work.measurements = replace(work.measurements, warnings=(*work.measurements.warnings, *work.warnings))


def store(work: CaseWork, case: Case, files: CaseFiles, options: Options, earlier: Outcome, current: str) -> Outcome:
    assert work.measurements
    measured = work.outlines[0]
    measurements = work.measurements
    for file in work.obsolete:
        set_aside(file, files.folder)
    if work.unsaved:
        with transaction(files.folder) as place:
            for outline in work.unsaved:
                write_segmentation(outline.stored, place(outline.file))
    watched = tuple((file, file_digest(file)) for file in dict.fromkeys(work.watched))
    _write_pages(work, case, files, measurements)
    write_maps(work.signals, files)
    signal = next((each.row() for each in work.signals.values()), {})
    outcome = Outcome(
        case,
        "ok",
        exam=work.exam,
        stacks=tuple(_stack_outcome(each, work) for each in work.stacks),
        segmentation=measured.file,
        cells=result_row(case.name, measured.segmentation, measurements, measured.file) | signal,
        measurements=measurements.to_json() | signal,
        warnings=[notice.message for notice in measurements.warnings],
        outline=fingerprint([], measured.content, sorted(each.content for each in work.outlines[1:])),
        options=vars(options),
        inputs=work.inputs,
        fingerprint=current,
        watched=watched,
        origin=measured.origin if measured.file == work.own else {},
    )
    write_outcome(outcome, files.folder)
    settle(files, earlier, outcome)
    files.log.unlink(missing_ok=True)
    return outcome


def store_failure(outcome: Outcome, folder: Path, work: CaseWork | None = None) -> Outcome:
    """An earlier result's pages go. After a refusal its outlines do too, so that nobody takes them for this run's."""
    files, work = CaseFiles(folder, outcome.name), work or CaseWork()
    earlier, refused = read_outcome(outcome.case, folder), outcome.status == "refused"
    with suppress(InputError, OSError):  # the row matters more
        for file in work.obsolete if refused else ():
            set_aside(file, folder)
        outcome = replace(
            outcome,
            exam=work.exam,
            stacks=tuple(_stack_outcome(each, work) for each in work.stacks),
            inputs=work.inputs or earlier.inputs,
            watched=tuple((file, file_digest(file)) for file in work.watched),
            origin={"inputs": work.inputs, "as_made": ""} if refused else earlier.origin,
        )
        write_outcome(outcome, folder)
        write_maps({}, files)
        for page in (files.report, files.thumbnail):
            page.unlink(missing_ok=True)
    return outcome


def _write_pages(work: CaseWork, case: Case, files: CaseFiles, measurements: Measurements) -> None:
    results = [each.result for each in work.stacks]
    shown = [(each.stack.image, each.segmentation) for each in results if each.used]
    image, segmentation = max(shown, key=lambda pair: _width(pair[1]))
    if image is None or segmentation is None:
        for page in (files.report, files.thumbnail):
            page.unlink(missing_ok=True)
        return
    for page in (files.report, files.thumbnail):
        make_folder(page.parent)
    facts = {"measurements": measurements, "name": case.name, "os": case.os, "signals": list(work.signals.values())}
    if work.exam:
        write_exam_report(results, work.outlines[0].segmentation, files.report, **facts)
    else:
        write_report(image, segmentation, files.report, **facts)
    write_picture(thumbnail(image, segmentation), files.thumbnail)


def _width(segmentation: Segmentation | None) -> float:
    return segmentation.estimate.log_half_width if segmentation and segmentation.estimate else 0


def _stack_outcome(listed: ListedStack, work: CaseWork) -> StackOutcome:
    stack, segmentation = listed.result.stack, listed.result.segmentation
    cells = {}
    if work.exam:
        own = result_row("", segmentation, measure(segmentation, shape=False) if segmentation else None, listed.file)
        cells = stack_facts(stack) | {column: own[column] for column in _STACK_COLUMNS}
        cells |= work.signals[stack.name].row() if stack.name in work.signals else {}
    return StackOutcome(
        stack.name,
        stack.source if stack.image else None,
        stack.series,
        stack.frame,
        listed.file,
        listed.result.used,
        listed.result.reason,
        doubtful_slices(segmentation) if segmentation else (),
        cells,
        listed.source,
    )
