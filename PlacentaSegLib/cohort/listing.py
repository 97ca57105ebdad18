"""A batch's cases as a reviewer meets them: each with its result and its decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .decisions import UNDECIDED, Decision, read_decision
from .layout import CaseFiles
from .state import Outcome, StackOutcome, read_cases, read_outcomes


@dataclass(frozen=True)
class ReviewCase:
    name: str
    status: str
    """`ok`, `failed`, `refused`, or `pending` if the batch was stopped before it."""
    message: str
    """Why it has no result."""
    decision: str
    """`accepted`, `excluded`, or empty."""
    note: str
    lapsed: str
    """A decision that no longer holds, since the outline has changed."""
    stacks: tuple[StackOutcome, ...]
    """Those that were used come first, the most doubtful at their head."""
    segmentation: Path | None
    """The file that was measured: the one stack's, or an exam's fused outline."""
    report: Path | None
    outcome: Outcome
    """All else, such as its row in `cells`, its `warnings`, and `case.weeks` and `case.os`."""
    decided_at: float = 0

    @property
    def volume(self) -> str:
        cells = self.outcome.cells
        if self.status != "ok":
            return ""
        return f"{'at least ' * ('placenta' in cells['truncated'].split())}{cells['placenta_ml']:.0f} mL"

    @property
    def interval(self) -> str:
        low, high = (self.outcome.cells.get(f"placenta_{end}_ml") for end in ("low", "high"))
        return "" if low is None else f"{low:.0f} or more" if high is None else f"{low:.0f} to {high:.0f}"


def reviewed_cases(folder: Path) -> list[ReviewCase]:
    """In the batch's order."""
    return [reviewed(outcome, folder) for outcome in read_outcomes(read_cases(folder), folder)]


def reviewed(outcome: Outcome, folder: Path) -> ReviewCase:
    files = CaseFiles(folder, outcome.name)
    try:
        decision = Decision(time=0) if outcome.case.namesake else read_decision(files)
    except InputError as error:
        decision = Decision(note=str(error), time=0)
    holds = bool(decision.decision) and decision.holds_for(outcome, folder)
    return ReviewCase(
        outcome.name,
        outcome.status,
        outcome.message,
        decision.decision if holds else UNDECIDED,
        decision.note,
        UNDECIDED if holds else decision.decision,
        tuple(sorted(outcome.stacks, key=lambda stack: (not stack.used, -stack.doubt))),
        outcome.segmentation,
        files.report if outcome.status == "ok" and files.report.exists() else None,
        outcome,
        decision.time,
    )


def most_doubtful_first(cases: Sequence[ReviewCase]) -> list[ReviewCase]:
    return sorted(cases, key=lambda case: -case.outcome.doubt)
