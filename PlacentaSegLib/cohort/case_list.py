"""The cases in a CSV list, as people type it and spreadsheets save it."""

import difflib
import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..io.exams import Source, exam_name
from ..io.tables import column_key, read_table
from ..measure import parse_weeks
from ..segmentation import Notice
from .cases import Case, with_unique_names

COLUMNS = {
    "case": ("case_id", "case_name"),
    "image": ("image_path", "image_file", "scan"),
    "scribbles": ("scribble",),
    "segmentation": (),
    "series": ("series_number",),
    "frame": (),
    "first_slice": (),
    "last_slice": (),
    "weeks": ("ga", "ga_weeks", "gestational_age", "gestational_age_weeks"),
    "os_r": (),
    "os_a": (),
    "os_s": (),
}
_BY_KEY = {column_key(name): column for column, others in COLUMNS.items() for name in (column, *others)}
_NOT_KNOWN = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?")
_ALIKE = 0.8


def read_case_list(path: Path, exams: bool = False) -> tuple[list[Case], list[Notice]]:
    """The cases, with paths taken from the list's own folder. A row that makes no sense becomes a case's problem.

    With `exams`, the rows that share a case are one exam.
    """
    table = read_table(path, ["image", *COLUMNS["image"]])
    columns = [_BY_KEY.get(column_key(name)) for name in table.columns]
    if twice := [column for column, count in Counter(columns).items() if column and count > 1]:
        raise InputError(f"{path} has two columns for '{twice[0]}'. Remove or rename one.")
    own = _own_columns(table.columns, columns)
    cases = []
    for line, cells in table.rows.items():
        if cells == table.columns:  # where two lists were joined
            continue
        values = {column: cell.strip() for column, cell in zip(columns, cells, strict=False) if column}
        name = " ".join(unicodedata.normalize("NFC", values.pop("case", "")).split())
        values = {column: text for column, text in values.items() if text and text.casefold() not in _NOT_KNOWN}
        try:
            if "".join(cells[len(columns) :]).strip():
                raise InputError("It has more cells than the header. Put quotes around a value with a comma in it.")
            if exams and "case" in columns and not name:  # as below a merged cell: it may be the woman above's, or not
                raise InputError("It names no case. Fill in the case on each of an exam's rows.")
            case = _case(name, values, path.parent)
        except InputError as error:
            case = Case(name or f"line {line}", problem=f"Line {line} of {path.name}: {error}")
        kept = {
            column: unicodedata.normalize("NFC", cells[place].strip()) if place < len(cells) else ""
            for place, column in own.items()
        }
        cases.append(replace(case, exam=exams, columns=[kept]))
    if not cases:
        raise InputError(f"{path} lists no cases. Add a row for each below the header.")
    cases = _as_exams(cases) if exams and "case" in columns else _named(cases)
    remedy = "Give each its own name, or join a woman's stacks with --exams."
    return with_unique_names(cases, remedy), _misspelt(own.values(), columns)


def _case(name: str, values: dict[str, str], folder: Path) -> Case:
    if "image" not in values:
        raise InputError("It names no image. Fill in the image column.")
    files = {key: _path(values[key], folder) for key in ("image", "scribbles", "segmentation") if key in values}
    bounds, series = _whole_numbers(values, ("first_slice", "last_slice")), values.get("series")
    source = Source(
        files["image"],
        files.get("scribbles"),
        files.get("segmentation"),
        series=series and series.replace(",", ".").removesuffix(".0"),
        slices=(bounds[0], bounds[1]) if bounds else None,
        frame=next(iter(_whole_numbers(values, ("frame",))), None),
    )
    weeks = parse_weeks(values["weeks"]) if "weeks" in values else None
    return Case(name, (source,), weeks=weeks, os=_numbers(values, ("os_r", "os_a", "os_s")) or None)


def _own_columns(names: list[str], known: list[str | None]) -> dict[int, str]:
    """The user's columns by their place. Namesakes are numbered."""
    own: dict[int, str] = {}
    for place, (name, column) in enumerate(zip(names, known, strict=True)):
        if name and not column:
            own[place] = f"{name}_{place + 1}" if name in own.values() else name
    return own


def _misspelt(own: Iterable[str], used: list[str | None]) -> list[Notice]:
    unused = [key for key, column in _BY_KEY.items() if column not in used]
    return [
        Notice(
            "unused_columns",
            f"The column '{name}' is only copied into the table. If it means '{_BY_KEY[near[0]]}', rename it.",
        )
        for name in own
        if (near := difflib.get_close_matches(column_key(name), unused, 1, _ALIKE))
    ]


def _as_exams(rows: list[Case]) -> list[Case]:
    by_name: dict[str, list[Case]] = {}
    for row in rows:
        by_name.setdefault(row.name.casefold(), []).append(row)
    return [_joined(own) for own in by_name.values()]


def _joined(rows: list[Case]) -> Case:
    ages = {round(row.weeks, 1): row.weeks for row in rows if row.weeks is not None}
    points = {row.os for row in rows if row.os}
    problems = [row.problem for row in rows if row.problem]
    if len(ages) > 1:
        problems.append("Its rows give different gestational ages. Give each examination its own case.")
    if len(points) > 1:
        problems.append("Its rows give different places for the internal os. Give it on one row.")
    return replace(
        rows[0],
        sources=tuple(source for row in rows for source in row.sources),
        weeks=next(iter(ages.values()), None),
        os=next(iter(points), None),
        columns=[cells for row in rows for cells in row.columns],
        problem=" ".join(problems) or None,
    )


def _path(text: str, folder: Path) -> Path:
    """Windows writes backslashes, and its 'Copy as path' adds quotes. Names on disk are UTF-8 whatever the locale."""
    if "\0" in text:
        raise InputError("A file's name has a NUL character in it. Type it again.")
    name = os.fsdecode(text.strip('"').replace("\\", "/").encode())
    return Path(name).expanduser() if name.startswith("~/") else folder / name


def _numbers(values: dict[str, str], columns: Sequence[str]) -> tuple[float, ...]:
    """All of these columns, or none."""
    if not any(column in values for column in columns):
        return ()
    numbers = []
    for column in columns:
        text = values.get(column, "")
        try:
            numbers.append(float(text.replace(",", ".").replace("−", "-")))
        except ValueError:
            numbers.append(math.nan)
        if not math.isfinite(numbers[-1]):
            raise InputError(f"{column} is '{text}', which is not a number. Fill in {', '.join(columns)}, or none.")
    return tuple(numbers)


def _whole_numbers(values: dict[str, str], columns: Sequence[str]) -> tuple[int, ...]:
    numbers = _numbers(values, columns)
    if not all(number.is_integer() for number in numbers):
        raise InputError(f"Give whole numbers for {' and '.join(columns)}.")
    return tuple(map(int, numbers))


def _named(cases: list[Case]) -> list[Case]:
    """A case without a name takes its image's and series', and also its folder's where those are not enough."""

    def candidates(case: Case) -> list[str]:
        if case.name:
            return [case.name] * 2
        (source,) = case.sources
        own = exam_name(source.path) + (f"_{source.series}" if source.series else "")
        own += "" if source.frame is None else f"_frame-{source.frame}"
        folder = source.path.absolute().parent.name
        return [folder] * 2 if own.lower() == "image" else [own, f"{folder}_{own}"]

    options = [candidates(case) for case in cases]
    uses = Counter(short for short, _ in options)
    return [
        replace(case, name=short if uses[short] == 1 else long)
        for case, (short, long) in zip(cases, options, strict=True)
    ]
