"""The outlines in a batch's folder that a network may learn from."""

from pathlib import Path

from ..errors import InputError
from ..unet.training.dataset import Case
from .decisions import ACCEPTED, EXCLUDED
from .layout import STATE_FOLDER, CaseFiles
from .listing import ReviewCase
from .outlines import read_outline
from .review import list_cases
from .state import StackOutcome


def is_batch(folder: Path | None) -> bool:
    return folder is not None and (folder / STATE_FOLDER).is_dir()


def training_cases(folder: Path) -> list[Case]:
    """Those that were corrected, accepted or drawn elsewhere. The network's own unchecked ones teach it nothing."""
    cases = [case for case in sorted(list_cases(folder), key=lambda case: case.name) if case.decision != EXCLUDED]
    if any(case.status == "ok" and not case.outcome.case.sources for case in cases):
        raise InputError(f"{folder} does not record its images. Run its batch command once more, which keeps them all.")
    found = [each for case in cases for stack in case.stacks if (each := _labelled(case, stack, folder.resolve()))]
    if not found:
        raise InputError(
            f"No outline in {folder} has both a cavity and a person's check. Correct some, or accept them in "
            "index.html or with 'placentaseg review'."
        )
    return found


def _labelled(case: ReviewCase, stack: StackOutcome, folder: Path) -> Case | None:
    if stack.image is None or stack.segmentation is None:
        return None
    outcome, files = case.outcome, CaseFiles(folder, case.name)
    source = outcome.case.sources[stack.source]
    names = source.segments if stack.segmentation == source.segmentation else None
    outline = read_outline(stack.segmentation, None if outcome.exam else outcome.origin, names)
    if outline is None or not outline.stored.has_cavity:  # its cavity would be learnt as background
        return None
    # An exam that was accepted for its corrected fused outline says nothing for its stacks' own.
    fused = read_outline(files.outline(), outcome.origin) if outcome.exam else None
    accepted = case.decision == ACCEPTED and stack.used and not (fused and fused.corrected)
    if not (accepted or outline.segmentation.corrected or "method" not in outline.segmentation.provenance):
        return None
    name = f"{case.name.replace('/', '_')}/{stack.name}" if outcome.exam else case.name
    return Case(name, stack.image, stack.segmentation, series=stack.series, frame=stack.frame, segments=names)
