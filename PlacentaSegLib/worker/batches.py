"""A batch's folder, for review in the panel."""

from pathlib import Path

from ..cohort import review
from ..cohort.fingerprints import file_digest
from ..cohort.outlines import placed
from ..cohort.review import ReviewCase
from ..cohort.state import StackOutcome
from ..errors import InputError
from ..io import read_segmentation
from ..io.exams import read_stack_image
from ..progress import Progress
from ..segmentation import Segmentation
from ..volume import Volume
from . import journal
from .cached import CachedImage
from .packing import packed
from .values import FoundExam, Grid, OpenedCase, OpenedStack
from .wording import for_the_panel


def opened(folder: Path, progress: Progress) -> tuple[dict[str, str], list[str]]:
    """Each case's decision, the most doubtful first; and why any work left from last time could not be taken in."""
    problems = []
    for path in journal.paths_in(folder):
        progress(0, "Saving the work from last time")
        try:
            take_in(folder, path)
        except InputError as error:
            problems.append(for_the_panel(str(error)))
    cases = review.list_cases(folder)
    if any(case.outcome.out_of_date for case in cases):
        cases = review.update(folder)[0]
    if not cases:
        raise InputError(f"The batch in {folder} has no cases.")
    return {case.name: case.decision for case in cases if not case.outcome.case.namesake}, problems


def load(folder: Path, name: str, progress: Progress) -> OpenedCase:
    case, path = _named(folder, name), journal.path_of(folder, name)
    unsaved = journal.read(path).corrections if path.exists() else {}
    wanted = [each for each in case.stacks if each.segmentation] or [each for each in case.stacks if each.image]
    stacks, exam, problem, seen = [], None, case.message, _seen(case)
    try:
        for index, stack in enumerate(wanted):
            progress(index / len(wanted), f"Opening {name}")
            image = _image(stack)
            found = packed(_outline(case, stack, image)) if stack.segmentation else None
            if stack.name in unsaved:
                found = packed(CachedImage(image).in_place(unsaved[stack.name]))
            stacks.append(OpenedStack(stack.name, image, found, unsaved=stack.name in unsaved))
        if case.outcome.exam and case.segmentation and not unsaved:
            fused = read_segmentation(case.segmentation)
            listed = [
                {"name": each.name, "used": each.used, "reason": each.reason}
                | ({"view": wanted.index(each)} if each in wanted else {})
                for each in case.stacks
            ]
            exam = FoundExam([], packed(fused), Grid(fused.labels.shape, fused.labels.affine), {"stacks": listed})
    except InputError as error:
        stacks, problem = [], str(error)
    facts = case.outcome.case
    return OpenedCase(name, seen, stacks, exam, facts.weeks, facts.os, case.decision, case.note, for_the_panel(problem))


def take_in(folder: Path, path: Path) -> None:
    """A decision holds only for the outlines that were seen. Corrections are kept either way."""
    entry = journal.read(path)
    case = _named(folder, entry.case)
    unchanged = entry.seen == _seen(case)
    if not unchanged and case.decided_at >= entry.time:  # it was stored, and then the process was killed
        path.unlink(missing_ok=True)
        return
    if unchanged or entry.corrections:
        corrections = {
            stack.name: CachedImage(_image(stack)).in_place(entry.corrections[stack.name])
            for stack in case.stacks
            if stack.name in entry.corrections
        }
        if missing := entry.corrections.keys() - corrections.keys():
            raise InputError(
                f"The case {case.name} no longer has the stack {min(missing)}. Its correction is in {path}."
            )
        case = review.decide(
            folder, case.name, entry.decision if unchanged else review.UNDECIDED, entry.note, corrections
        )
    path.unlink(missing_ok=True)
    if not unchanged and entry.decision:
        raise InputError(f"The outline of {case.name} was changed by someone else after it was opened. Decide again.")
    if entry.decision and case.decision != entry.decision:  # its corrected stacks no longer join
        raise InputError(f"The corrections were saved, but {case.name} is not {entry.decision}. {case.message}")


def _named(folder: Path, name: str) -> ReviewCase:
    for case in review.list_cases(folder):
        if case.name == name:
            return case
    raise InputError(f"The case {name} is no longer in {folder}.")


def _seen(case: ReviewCase) -> str:
    files = {case.segmentation, *(stack.segmentation for stack in case.stacks)}
    return " ".join(sorted(file_digest(file) for file in files if file))


def _image(stack: StackOutcome) -> Volume:
    if stack.image is None:
        raise InputError("This folder does not say where its scans are. Run the batch on it again; its outlines stay.")
    return read_stack_image(stack.image, stack.series, stack.frame)


def _outline(case: ReviewCase, stack: StackOutcome, image: Volume) -> Segmentation:
    assert stack.segmentation
    given = (source for source in case.outcome.case.sources if source.segmentation == stack.segmentation)
    names = next((source.segments for source in given), None)
    return placed(read_segmentation(stack.segmentation, names), image, stack.name)
