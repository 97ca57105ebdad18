"""Reviewing a batch's cases: listing them, and storing decisions and corrections. Listing imports nothing heavy."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path

from ..errors import InputError
from ..io.atomic import PathLike
from ..io.tables import path_cell
from ..segmentation import Notice, Segmentation
from .decisions import ACCEPTED, EXCLUDED, UNDECIDED, Decision, read_saved_decisions, write_decision
from .fingerprints import file_digest
from .layout import CaseFiles
from .listing import ReviewCase, most_doubtful_first, reviewed, reviewed_cases
from .state import Outcome, read_cases, write_outcome
from .storage import holding, transaction, unfinished_commits

__all__ = ["ACCEPTED", "EXCLUDED", "UNDECIDED", "ReviewCase", "decide", "list_cases", "update"]

SAVED_DECISIONS = "decisions*.json"
"""What the index page saves, and a browser may number."""
_WAIT_SECONDS = 20  # for another reviewer's case to be stored


def list_cases(folder: PathLike) -> list[ReviewCase]:
    """The most doubtful first, whatever has been decided. `io.exams.read_stack_image` reads a stack's image.

    A folder from 0.2.0 does not record its images until the batch is run again, so each stack's is None.
    A case whose `outcome.out_of_date` is true has a newer outline than its figures; `update` measures it.
    """
    folder = Path(folder).resolve()
    if unfinished_commits(folder):
        with holding(folder, _WAIT_SECONDS):
            pass
    return most_doubtful_first(reviewed_cases(folder))


def decide(
    folder: PathLike,
    name: str,
    decision: str,
    note: str | None = None,
    corrections: Mapping[str, Segmentation | PathLike] | None = None,
) -> ReviewCase:
    """Stores `ACCEPTED`, `EXCLUDED` or `UNDECIDED`, measures again and updates the tables, report and index.

    `corrections` are outlines, or their files, by stack name. They are stored with the decision in one step, before
    they are measured; if the process is killed after that, the next call or batch finishes the work.
    A `note` of None keeps the present one.
    """
    (case,) = decide_on(folder, {name: decision}, note, {name: corrections or {}})
    return case


def decide_on(
    folder: PathLike,
    decisions: Mapping[str, str],
    note: str | None = None,
    corrections: Mapping[str, Mapping[str, Segmentation | PathLike]] | None = None,
) -> list[ReviewCase]:
    """`decide` for several cases: for all of them, or for none if one cannot be decided so."""
    folder = Path(folder).resolve()
    read_cases(folder)
    with holding(folder, _WAIT_SECONDS):
        # A decision is about the files as they lie, whatever the last figures say.
        cases = _measured_again([case for case in reviewed_cases(folder) if case.name in decisions], folder)
        with transaction(folder) as place:
            for name, decision in decisions.items():
                case, files = _named(cases, name, folder), CaseFiles(folder, name)
                made = Decision(decision, case.note if note is None else note, case.outcome.outline)
                corrected = _staged(case, files, (corrections or {}).get(name, {}), place)
                if corrected and not case.outcome.watched:  # from version 1
                    watched = tuple((file, "not measured") for file in corrected)
                    write_outcome(replace(case.outcome, watched=watched), folder, place(files.state))
                if corrected:
                    made = replace(made, outline=None, corrected=_seen(case.outcome, corrected, files))
                elif decision == ACCEPTED and case.status != "ok":
                    raise InputError(f"The case {name} has no outline to accept. Exclude it, or give it an outline.")
                write_decision(made, place(files.decision))
        cases = refresh(folder)
    return [_named(cases, name, folder) for name in decisions]


def update(folder: PathLike, saved: Iterable[Path] = ()) -> tuple[list[ReviewCase], list[Notice]]:
    """Measures the outlines that have changed, and takes in the decisions that were `saved` from the index."""
    folder = Path(folder).resolve()
    read_cases(folder)
    with holding(folder, _WAIT_SECONDS):
        cases = _measured_again(reviewed_cases(folder), folder)
        notices = take_in(cases, folder, saved)
        return most_doubtful_first(refresh(folder)), notices


def take_in(cases: list[ReviewCase], folder: Path, saved: Iterable[Path] = ()) -> list[Notice]:
    """From these files and those that lie in the folder. The later decision wins, but not one on an earlier outline."""
    by_name = {case.name: case for case in reversed(cases)}
    given = {path: read_saved_decisions(path) for path in saved}
    notices, latest = [], dict[str, Decision]()
    for path in sorted(folder.glob(SAVED_DECISIONS)):
        try:
            given.setdefault(path, read_saved_decisions(path))
        except InputError as error:
            notices.append(Notice("decisions_unread", str(error)))
    for path, decisions in given.items():
        if unknown := [name for name in decisions if name not in by_name]:
            message = f"{path} names cases that are not in this batch: {', '.join(unknown[:8])}."
            notices.append(Notice("unknown_cases", message))
        for name, decision in decisions.items():
            if (case := by_name.get(name)) and decision.time > (
                latest[name].time if name in latest else case.decided_at
            ):
                latest[name] = decision
    lapsed = [name for name, decision in latest.items() if not decision.holds_for(by_name[name].outcome, folder)]
    for name, decision in latest.items():
        if name not in lapsed or not by_name[name].decision:
            write_decision(decision, CaseFiles(folder, name).decision)
    if lapsed:
        message = f"These outlines have changed since they were seen, so decide again: {', '.join(lapsed)}."
        notices.append(Notice("lapsed_decisions", message))
    return notices


def refresh(folder: Path) -> list[ReviewCase]:
    """For the holder of the folder's lock."""
    from .overview import publish

    cases = _measured_again(reviewed_cases(folder), folder)
    publish(cases, folder)
    return cases


def _measured_again(cases: list[ReviewCase], folder: Path) -> list[ReviewCase]:
    return [reviewed(_run_again(case.outcome, folder), folder) if case.outcome.out_of_date else case for case in cases]


def _run_again(outcome: Outcome, folder: Path) -> Outcome:
    from ..pipeline.options import Options
    from .one_case import run_case

    known = {each.name for each in fields(Options)} - {"parameters", "device"}
    options = Options(**{key: value for key, value in outcome.options.items() if key in known})
    return run_case(outcome.case, folder, options, same_inputs=True)


def _named(cases: list[ReviewCase], name: str, folder: Path) -> ReviewCase:
    if found := [case for case in cases if case.name == name]:
        return found[0]
    raise InputError(f"{folder} has no case called '{name}'. 'placentaseg review' lists its cases.")


def _seen(outcome: Outcome, corrected: dict[Path, str], files: CaseFiles) -> dict[str, str]:
    """The checksums of a case's outlines as they are about to lie, without a fused one that will be made again."""
    seen = {file: file_digest(file) for file, _ in outcome.watched if file.exists()} | corrected
    if outcome.exam:
        seen.pop(files.outline(), None)
    return {path_cell(file, files.folder): digest for file, digest in seen.items()}


def _staged(
    case: ReviewCase,
    files: CaseFiles,
    corrections: Mapping[str, Segmentation | PathLike],
    place: Callable[[Path], Path],
) -> dict[Path, str]:
    """The checksum of each corrected file, by the path that it will have. An unchanged outline is no correction."""
    if not corrections:
        return {}
    from ..io import read_segmentation, write_segmentation
    from .outlines import corrected_outline

    staged = {}
    for name, given in corrections.items():
        stack = next((each for each in case.stacks if each.name == name), None)
        if stack is None:
            raise InputError(f"The case {case.name} has no stack called '{name}'.")
        new = given if isinstance(given, Segmentation) else read_segmentation(given)
        if outline := corrected_outline(new, stack, case.outcome, files):
            write_segmentation(outline.stored, place(outline.file))
            staged[outline.file] = file_digest(place(outline.file))
    return staged
