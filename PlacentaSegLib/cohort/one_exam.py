"""One exam into a folder of results, which is a batch's with that case added."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..pipeline.options import Options
from ..progress import Progress
from .batch import WAIT_SECONDS, check_folder
from .cases import Case
from .layout import STATE_FOLDER, CaseFiles
from .one_case import case_fingerprint, compute, store
from .review import refresh
from .state import Outcome, read_cases, read_outcome, write_cases
from .storage import holding
from .work import CaseWork


def run_exam(work: CaseWork, case: Case, folder: Path, options: Options, progress: Progress) -> Outcome:
    """Unless there is a result, nothing is written and the error is raised. `work` has the stacks either way."""
    folder = folder.resolve()
    check_folder(folder)
    files = CaseFiles(folder, case.name)
    with ExitStack() as lock:
        if known := (folder / STATE_FOLDER).is_dir():
            lock.enter_context(holding(folder, WAIT_SECONDS))
        earlier, current = read_outcome(case, folder), case_fingerprint(case, options)
        compute(work, case, files, options, earlier, progress)
        _require_same_exam(work, case, earlier)
        if not known:
            lock.enter_context(holding(folder, WAIT_SECONDS))
        cases = read_cases(folder)
        place = next((n for n, each in enumerate(cases) if each.name.casefold() == case.name.casefold()), len(cases))
        if place < len(cases):
            case = replace(case, columns=[cases[place].own_cells])
        write_cases([*cases[:place], case, *cases[place + 1 :]], folder)
        progress(1, "Writing the report")
        outcome = store(work, case, files, options, earlier, current)
        refresh(folder)
    return outcome


def _require_same_exam(work: CaseWork, case: Case, earlier: Outcome) -> None:
    """Many women's folders are called DICOM."""
    scans = {each.result.stack.image.checksum for each in work.stacks if each.result.stack.image}
    same_place = case.sources[0].path.resolve() in {source.path.resolve() for source in earlier.case.sources}
    if earlier.status == "ok" and not same_place and not scans & {each.cells.get("scan") for each in earlier.stacks}:
        raise InputError(f"The output folder has another exam called '{case.name}'. Give this one a --name.")
