"""Running many cases in parallel, or one exam, into a folder with one table and one index page."""

import gc
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..io.atomic import check_writable
from ..pipeline.options import DEFAULTS, Options
from ..progress import Progress, silent
from ..segmentation import Notice
from .cases import Case
from .layout import INDEX, STACKS_TABLE, STATE_FOLDER, TABLE
from .listing import ReviewCase, reviewed
from .overview import publish
from .review import take_in
from .state import Outcome, read_cases, read_outcomes, write_cases
from .storage import clear_partial_files, holding

WAIT_SECONDS = 2  # for a reviewer's decision to be stored; another batch takes longer
_MOST_DEFAULT_JOBS = 4  # each holds a scan and perhaps the network
_CRASHED = "The process stopped abruptly on this case, as it does when memory runs out. Run the case alone."


@dataclass(frozen=True)
class BatchResult:
    cases: list[ReviewCase]
    """In the order in which they were given."""
    warnings: list[Notice]


def run_batch(
    cases: Sequence[Case],
    folder: Path,
    options: Options = DEFAULTS,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> BatchResult:
    """Cases that an earlier run finished in `folder` are not run again."""
    if jobs is not None and jobs < 1:
        raise InputError(f"Cannot run {jobs} jobs. Give 1 or more.")
    folder = folder.resolve()
    check_folder(folder)
    with holding(folder, WAIT_SECONDS):
        warnings = _left_behind(cases, folder)
        clear_partial_files(folder)
        write_cases(cases, folder)
        done: dict[int, Outcome] = {}
        progress(0, f"0 of {len(cases)} cases")
        for number, outcome in _outcomes(dict(enumerate(cases)), folder, options, jobs):
            done[number] = outcome
            progress(len(done) / len(cases), f"{len(done)} of {len(cases)} cases")
        outcomes = [done[number] for number in range(len(cases))]
        warnings += take_in([reviewed(outcome, folder) for outcome in outcomes], folder)
        results = [reviewed(outcome, folder) for outcome in outcomes]
        publish(results, folder)
    return BatchResult(results, warnings + _mixed_versions(outcomes))


def check_folder(folder: Path) -> None:
    """Refuse, before any work is done, a folder in which the tables could not be written or would replace others."""
    if not folder.exists():
        return check_writable(next(path for path in (folder, *folder.parents) if path.parent.exists()))
    if not folder.is_dir():
        raise InputError(f"The output {folder} is a file. Give a folder.")
    for path in (folder / name for name in (TABLE, STACKS_TABLE, INDEX)):
        if path.exists() and not (folder / STATE_FOLDER).is_dir():
            raise InputError(f"{path} is not from a batch and would be overwritten. Choose another folder.")
        check_writable(path)


def _left_behind(cases: Sequence[Case], folder: Path) -> list[Notice]:
    """The table is written anew, so the cases of an earlier run that are not among these leave it."""
    names, paths = {case.name for case in cases}, {each.path.resolve() for case in cases for each in case.sources}
    earlier = read_cases(folder)
    gone = [each.name for each in read_outcomes(earlier, folder) if each.status == "ok" and each.name not in names]
    related = any(case.name in names or paths & {each.path.resolve() for each in case.sources} for case in earlier)
    if gone and not related:
        raise InputError(f"{folder} holds another batch, with none of these cases. Choose another output folder.")
    listed = ", ".join(gone[:8]) + ", ..." * (len(gone) > 8)
    message = f"Cases of an earlier run have left the table, though their files are kept: {listed}."
    return [Notice("cases_left_out", message)] if gone else []


def _mixed_versions(outcomes: Sequence[Outcome]) -> list[Notice]:
    """Results from before an upgrade are kept, since they may have been checked, but they differ systematically."""
    versions = sorted({made.split(",")[0] for one in outcomes if (made := one.cells.get("made_with"))})
    message = (
        f"The cases were segmented by PlacentaSeg {' and '.join(versions)}; see the column made_with. "
        "To compare them, run the whole cohort into a new folder."
    )
    return [Notice("mixed_versions", message)] if len(versions) > 1 else []


def _outcomes(
    pending: dict[int, Case], folder: Path, options: Options, jobs: int | None
) -> Iterator[tuple[int, Outcome]]:
    """A worker's death takes down the whole pool. The first open case then runs alone, to learn if it was the cause."""
    import joblib

    jobs, alone = jobs or min(joblib.cpu_count(), _MOST_DEFAULT_JOBS), False
    while pending:
        numbers = [min(pending)] if alone else list(pending)
        tasks = [joblib.delayed(_numbered)(number, pending[number], folder, options) for number in numbers]
        try:
            pool = joblib.Parallel(
                jobs, return_as="generator_unordered", batch_size=1, initializer=_follow_parent, initargs=(os.getpid(),)
            )
            for number, outcome in pool(tasks):
                del pending[number]
                yield number, outcome
            alone = False
        except BrokenExecutor:
            if alone:
                from .one_case import store_failure

                yield numbers[0], store_failure(Outcome(pending.pop(numbers[0]), "failed", _CRASHED), folder)
            alone = not alone


def _follow_parent(parent: int) -> None:
    """End this worker when the batch is killed, or was already. It would otherwise hold its memory for minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()


def _numbered(number: int, case: Case, folder: Path, options: Options) -> tuple[int, Outcome]:
    from .one_case import run_case

    gc.collect(1)  # reference cycles hold the last case's volumes, and the collector counts objects, not bytes
    return number, run_case(case, folder, options)
