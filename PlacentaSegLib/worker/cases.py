"""The measurements of all the views of one pregnancy, for the panel and for tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..progress import Progress
from ..segmentation import Notice, Segmentation
from .cached import CachedImage
from .values import CaseFacts

if TYPE_CHECKING:
    from ..measure import Measurements
    from ..pipeline.cosegmentation import CoSegmentation

ALL_VIEWS = "All views"


def with_view_names(message: str, names: Sequence[str]) -> str:
    """The library counts views, and the panel's user knows them by name."""
    if not re.search(r"[Vv]iews? \d", message):
        return message
    key = ", ".join(f"{number} is '{name}'" for number, name in enumerate(names, 1))
    return f"{message} (View {key}.)"


def combined_values(result: "CoSegmentation", names: Sequence[str]) -> dict[str, Any]:
    from ..measure.results import rounded

    return {
        "combined_ml": rounded(result.combined_ml),
        "combined_truncated": bool(result.combined_truncated),
        "agreement": rounded(result.agreement),
        "warnings": [{"code": each.code, "message": with_view_names(each.message, names)} for each in result.warnings],
    }


def measured(
    images: Sequence[CachedImage], case: CaseFacts, shape: bool, progress: Progress
) -> Iterator[tuple[Segmentation, "Measurements"]]:
    from ..measure import measure, parse_weeks

    weeks, notices = None, []
    try:
        weeks = parse_weeks(case.weeks) if case.weeks.strip() else None
    except InputError as error:  # a slip of the keyboard should not take the volumes away
        notices.append(Notice("weeks_unreadable", str(error)))
    for index, (cached, view) in enumerate(zip(images, case.views, strict=True)):
        progress(index / len(images), "Measuring")
        segmentation = cached.unpacked(view.outline)
        segmentation = replace(segmentation, warnings=(*segmentation.warnings, *view.warnings, *notices))
        yield segmentation, measure(segmentation, os=case.os, weeks=weeks, shape=shape)


def sections(images: Sequence[CachedImage], case: CaseFacts, shape: bool, progress: Progress) -> list[dict[str, Any]]:
    found = []
    for view, (_, measurements) in zip(case.views, measured(images, case, shape, progress), strict=True):
        values = measurements.to_json()
        lines = [list(line) for line in measurements.lines()]
        found.append({"name": view.name, "lines": lines, "warnings": values["warnings"], "values": values})
    return [*found, _combined_section(case.combined)] if case.combined else found


def rows(images: Sequence[CachedImage], case: CaseFacts, progress: Progress) -> list[dict[str, Any]]:
    from ..pipeline.row import result_row

    combined = {key: case.combined.get(key) for key in ("combined_ml", "combined_truncated", "agreement")}
    combined["combined_warnings"] = " ".join(notice["code"] for notice in case.combined.get("warnings", ()))
    return [
        {"case": case.name, "view": view.name}
        | result_row(case.name, segmentation, measurements)
        | combined
        | {"scan": cached.image.checksum}
        for cached, view, (segmentation, measurements) in zip(
            images, case.views, measured(images, case, True, progress), strict=True
        )
    ]


def _combined_section(values: dict[str, Any]) -> dict[str, Any]:
    lines = []
    if values["combined_ml"] is not None:
        cut = values["combined_truncated"]
        volume = f"{'at least ' * cut}{values['combined_ml']:.0f} mL"
        lines.append(["combined_ml", "Placenta, views combined", volume, "truncated" * cut])
    if values["agreement"] is not None:
        lines.append(["agreement", "Agreement between views", f"{values['agreement']:.2f}", "Dice where they overlap"])
    return {"name": ALL_VIEWS, "lines": lines, "warnings": values["warnings"], "values": values}
