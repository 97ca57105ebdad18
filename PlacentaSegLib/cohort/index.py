"""The index page of a batch, and the decision that each report shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..report.rendering import render, show_decision
from .decisions import FORMAT_VERSION, LONGEST_NOTE
from .layout import INDEX, STACKS_TABLE, TABLE, CaseFiles
from .listing import ReviewCase, most_doubtful_first


def write_index(cases: Sequence[ReviewCase], folder: Path) -> None:
    cases = most_doubtful_first(cases)
    for case in cases:
        if case.report and case.decided_at:
            lapsed = f"Was {case.lapsed}, but the outline has changed" if case.lapsed else ""
            show_decision(case.report, ". ".join(filter(None, (case.decision.capitalize() or lapsed, case.note))))
    own = [case.outcome.case.own_cells for case in cases]
    render(
        "index.html",
        folder / INDEX,
        cases=[(case, *_links(case, folder), cells) for case, cells in zip(cases, own, strict=True)],
        own_columns=list(dict.fromkeys(column for cells in own for column in cells)),
        tables=[name for name in (TABLE, STACKS_TABLE) if name == TABLE or any(case.outcome.exam for case in cases)],
        longest_note=LONGEST_NOTE,
        data={"format_version": FORMAT_VERSION, "cases": list(map(_stored, cases))},
    )


def _links(case: ReviewCase, folder: Path) -> list[str]:
    files = CaseFiles(folder, case.name)
    return [file.relative_to(folder).as_posix() if case.report else "" for file in (files.report, files.thumbnail)]


def _stored(case: ReviewCase) -> dict[str, Any]:
    decision = {"decision": case.decision, "note": case.note, "lapsed": case.lapsed, "time": case.decided_at}
    return {"case": case.name, "outline": case.outcome.outline, **decision}
