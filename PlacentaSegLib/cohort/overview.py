"""A batch's folder as a whole: its cases with their decisions, and the tables and the index made from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.tables import column_key, write_csv
from .decisions import UNDECIDED, Decision, read_decision
from .layout import INDEX, STACKS_TABLE, TABLE, CaseFiles
from .state import Outcome, StackOutcome, read_cases, read_outcomes

_ADDED_ON_WRITING = ("software_version", "table_version")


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


def publish(cases: Sequence[ReviewCase], folder: Path) -> None:
    from .index import write_index

    write_index(most_doubtful_first(cases), folder, folder / INDEX)
    if stacks := [row for case in cases for row in _stack_rows(case.outcome)]:
        write_csv(stacks, folder / STACKS_TABLE)
    elif _lists_stacks(folder / STACKS_TABLE):
        (folder / STACKS_TABLE).unlink()
    write_csv(map(_row, cases), folder / TABLE)


def own_cells(outcome: Outcome) -> dict[str, str]:
    """The user's columns. Where an exam's rows differ, all their values."""
    rows = outcome.case.columns
    return {key: "; ".join(dict.fromkeys(row[key] for row in rows if row[key])) for key in (rows[0] if rows else ())}


def _row(case: ReviewCase) -> dict[str, Any]:
    from ..pipeline.row import result_row

    outcome = case.outcome
    row = {
        "case": case.name,
        "status": case.status,
        **result_row(case.name, None, None),
        **outcome.cells,
        "message": case.message,
        "stacks": len(case.stacks) or None,
        "stacks_used": sum(stack.used for stack in case.stacks) if case.stacks else None,
        "decision": case.decision,
        "note": case.note,
        "lapsed_decision": case.lapsed,
    }
    return _with_own(row, own_cells(outcome))


def _stack_rows(outcome: Outcome) -> Iterator[dict[str, Any]]:
    for stack in outcome.stacks if outcome.exam else ():
        row = {"case": outcome.name, "stack": stack.name, "used": stack.used, "reason": stack.reason, **stack.cells}
        row |= {"image": stack.image, "series": stack.series}
        yield _with_own(row, next(iter(outcome.case.columns[stack.source :]), {}))


def _with_own(row: dict[str, Any], own: dict[str, str]) -> dict[str, Any]:
    """A user's column never takes the place of a result."""
    ours = set(map(column_key, (*row, *_ADDED_ON_WRITING)))
    return row | {f"list_{key}" if column_key(key) in ours else key: value for key, value in own.items()}


def _lists_stacks(table: Path) -> bool:
    return table.is_file() and table.read_bytes().removeprefix(b"\xef\xbb\xbf").startswith(b"case,stack,used,reason,")
