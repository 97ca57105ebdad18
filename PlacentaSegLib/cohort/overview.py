"""A batch's two tables and its index, made from what its folder remembers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..io.tables import column_key, write_csv
from ..pipeline.row import result_row
from .index import write_index
from .layout import STACKS_TABLE, TABLE
from .listing import ReviewCase
from .state import Outcome

_ADDED_ON_WRITING = ("software_version", "table_version")


def publish(cases: Sequence[ReviewCase], folder: Path) -> None:
    write_index(cases, folder)
    if stacks := [row for case in cases for row in _stack_rows(case.outcome)]:
        write_csv(stacks, folder / STACKS_TABLE)
    elif _lists_stacks(folder / STACKS_TABLE):
        (folder / STACKS_TABLE).unlink()
    write_csv(map(_row, cases), folder / TABLE)


def _row(case: ReviewCase) -> dict[str, Any]:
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
    return _with_own(row, outcome.case.own_cells)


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
