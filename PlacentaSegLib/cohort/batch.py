"""Running many cases in parallel, into one table and one index page."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path

import joblib

from ..errors import InputError
from ..io.atomic import PARTIAL_PREFIX, check_writable, make_folder
from ..io.tables import write_csv
from ..pipeline.options import Options
from ..progress import Progress, silent
from ..report.page import render
from ..segmentation import Notice
from .cases import Case
from .layout import FOLDERS, INDEX, STATE_FOLDER, TABLE
from .one_case import Outcome, run_case

_MOST_DEFAULT_JOBS = 4  # each holds a scan and perhaps the network
_CRASHED = "The process stopped abruptly on this case, as it does when memory runs out. Run the case alone."


def run_batch(
    cases: Sequence[Case],
    folder: Path,
    options: Options | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> list[Outcome]:
    """One outcome for each case, in their order. Cases that an earlier run finished in `folder` are not run again."""
    if jobs is not None and jobs < 1:
        raise InputError(f"Cannot run {jobs} jobs. Give 1 or more.")
    _prepare(folder)
    done: dict[int, Outcome] = {}
    progress(0, f"0 of {len(cases)} cases")
    jobs = jobs or min(joblib.cpu_count(), _MOST_DEFAULT_JOBS)
    for number, outcome in _outcomes(dict(enumerate(cases)), folder, options or Options(), jobs):
        done[number] = outcome
        progress(len(done) / len(cases), f"{len(done)} of {len(cases)} cases")
    outcomes = [done[number] for number in range(len(cases))]
    write_csv((outcome.row() for outcome in outcomes), folder / TABLE)
    measured = sorted((one for one in outcomes if one.status == "ok"), key=lambda one: -len(one.warnings))
    groups = {
        "No result": [one for one in outcomes if one.status != "ok"],
        "With warnings": [one for one in measured if one.warnings],
        "Without warnings": [one for one in measured if not one.warnings],
    }
    render("index.html", folder / INDEX, groups=groups, table=TABLE)
    return outcomes


def mixed_versions(outcomes: Sequence[Outcome]) -> Notice | None:
    """Results from before an upgrade are kept, since they may have been checked, but they differ systematically."""
    versions = sorted({made.split(",")[0] for one in outcomes if (made := one.cells.get("made_with"))})
    if len(versions) < 2:
        return None
    return Notice(
        "mixed_versions",
        f"The cases were segmented by PlacentaSeg {' and '.join(versions)}; see the column made_with. "
        "To compare them, run the whole cohort into a new folder.",
    )


def _prepare(folder: Path) -> None:
    if not (folder / STATE_FOLDER).is_dir() and (
        taken := [name for name in (TABLE, INDEX) if (folder / name).exists()]
    ):
        raise InputError(f"{folder / taken[0]} is not from a batch and would be overwritten. Choose another folder.")
    for place in (make_folder(folder / name) for name in (".", *FOLDERS)):
        for unfinished in place.glob(f"{PARTIAL_PREFIX}*"):
            unfinished.unlink(missing_ok=True)
    for name in (TABLE, INDEX):
        check_writable(folder / name)


def _outcomes(pending: dict[int, Case], folder: Path, options: Options, jobs: int) -> Iterator[tuple[int, Outcome]]:
    """A worker's death takes down the whole pool. The first open case then runs alone, to learn if it was the cause."""
    alone = False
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
                yield numbers[0], Outcome(pending.pop(numbers[0]).name, "failed", _CRASHED)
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
    return number, run_case(case, folder, options)
