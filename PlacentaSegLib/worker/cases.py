"""The measurements of all the views of one pregnancy, for the panel and for tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..exam import Exam, Stack
from ..progress import Progress
from ..segmentation import Notice, Segmentation
from .cached import CachedImage
from .packing import algorithm_tags, unpacked
from .values import CaseFacts, MeasuredExam, MeasuredView
from .wording import for_the_panel, with_view_names

if TYPE_CHECKING:
    from ..measure import Line, Measurements
    from ..pipeline.cosegmentation import CoSegmentation

ALL_VIEWS, EXAM = "All views", "Exam"


def combined_values(result: "CoSegmentation", names: Sequence[str]) -> dict[str, Any]:
    from ..measure.results import rounded

    return {
        "combined_ml": rounded(result.combined_ml),
        "combined_truncated": bool(result.combined_truncated),
        "agreement": rounded(result.agreement),
        "warnings": [{"code": each.code, "message": with_view_names(each.message, names)} for each in result.warnings],
    }


def measured(
    cached: CachedImage, view: MeasuredView, case: CaseFacts, shape: bool = True
) -> tuple[Segmentation, "Measurements"]:
    from ..measure import measure

    segmentation, weeks = _with_notices(cached.in_place(view.outline), view, case)
    return segmentation, measure(segmentation, os=case.os, weeks=weeks, shape=shape)


def measured_exam(exam: MeasuredExam, case: CaseFacts, shape: bool = True) -> tuple[Segmentation, "Measurements"]:
    from ..measure import measure
    from ..pipeline.exam import measure_exam

    grid = exam.grid.blank()
    fused, weeks = _with_notices(unpacked(exam.view.outline, grid), exam.view, case)
    if not shape:
        return fused, measure(fused, os=case.os, weeks=weeks, shape=False)
    return fused, measure_exam(fused, Exam((Stack(EXAM, grid),), weeks=weeks, os=case.os))


def sections(images: Sequence[CachedImage], case: CaseFacts, shape: bool, progress: Progress) -> list[dict[str, Any]]:
    """One for each view, and then the exam's or the combined one. A view that has not changed is not measured again."""
    found = []
    for index, (cached, view) in enumerate(zip(images, case.views, strict=True)):
        progress(index / len(images), "Measuring")
        state = view.digest, view.name, view.outline.record, case.weeks, case.os
        if not view.digest or cached.measured.get(shape, (None,))[0] != state:
            cached.measured[shape] = state, _section(view.name, *measured(cached, view, case, shape))
        found.append(cached.measured[shape][1])
    if case.exam:
        progress(1, "Measuring")
        section = _section(EXAM, *measured_exam(case.exam, case, shape))
        return [*found, section | {"values": section["values"] | case.exam.facts}]
    return [*found, _combined_section(case.combined)] if case.combined else found


def rows(images: Sequence[CachedImage], case: CaseFacts, progress: Progress) -> list[dict[str, Any]]:
    """One for an exam, and otherwise one for each view."""
    from ..pipeline.row import result_row

    if case.exam:
        return [result_row(case.name, *measured_exam(case.exam, case)) | case.signal_cells]
    combined = {key: case.combined.get(key) for key in ("combined_ml", "combined_truncated", "agreement")}
    combined["combined_warnings"] = " ".join(notice["code"] for notice in case.combined.get("warnings", ()))
    found = []
    for index, (cached, view) in enumerate(zip(images, case.views, strict=True)):
        progress(index / len(images), "Measuring")
        row = result_row(case.name, *measured(cached, view, case))
        found.append({"case": case.name, "view": view.name} | row | combined | {"scan": cached.image.checksum})
        found[-1] |= case.signal_cells if case.signal_view in (index, None) else {}
    return found


def in_words(lines: Sequence["Line"], warnings: Sequence[Notice]) -> dict[str, Any]:
    return {
        "lines": [[line.key, line.name, line.value, for_the_panel(line.note)] for line in lines],
        "warnings": [{"code": each.code, "message": for_the_panel(each.message)} for each in warnings],
    }


def _with_notices(segmentation: Segmentation, view: MeasuredView, case: CaseFacts) -> tuple[Segmentation, float | None]:
    """Also gives the gestational age."""
    from ..measure import parse_weeks

    weeks, notices = None, [*segmentation.warnings, *view.warnings]
    try:
        weeks = parse_weeks(case.weeks) if case.weeks.strip() else None
    except InputError as error:  # a slip of the keyboard should not take the volumes away
        notices.append(Notice("weeks_unreadable", str(error)))
    return replace(segmentation, warnings=tuple(notices)), weeks


def _section(name: str, segmentation: Segmentation, found: "Measurements") -> dict[str, Any]:
    words = in_words(found.lines(), found.warnings)
    return {"name": name, **words, "values": found.to_json(), "tags": algorithm_tags(segmentation)}


def _combined_section(values: dict[str, Any]) -> dict[str, Any]:
    lines = []
    if values["combined_ml"] is not None:
        cut = values["combined_truncated"]
        volume = f"{'at least ' * cut}{values['combined_ml']:.0f} mL"
        lines.append(["combined_ml", "Placenta, views combined", volume, "truncated" * cut])
    if values["agreement"] is not None:
        lines.append(["agreement", "Agreement between views", f"{values['agreement']:.2f}", "Dice where they overlap"])
    return {"name": ALL_VIEWS, "lines": lines, "warnings": values["warnings"], "values": values}
