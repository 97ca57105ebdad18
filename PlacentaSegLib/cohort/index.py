"""The index page of a batch."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..report.page import render
from .layout import TABLE

if TYPE_CHECKING:
    from .overview import ReviewCase


def write_index(cases: Sequence["ReviewCase"], folder: Path, path: Path) -> None:
    from types import SimpleNamespace

    def shown(case: "ReviewCase") -> SimpleNamespace:
        report = case.report.relative_to(folder).as_posix() if case.report else ""
        picture = report.replace("reports/", "thumbnails/").replace(".html", ".jpg")
        return SimpleNamespace(
            **vars(case) | {"report": report}, thumbnail=picture, volume=case.volume, warnings=case.outcome.warnings
        )

    render("index.html", path, groups={"Cases": list(map(shown, cases))}, table=TABLE)
