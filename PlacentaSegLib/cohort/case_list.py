"""The cases in a CSV list, as people type it and spreadsheets save it."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..io.formats import stem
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
    "first_slice": (),
    "last_slice": (),
    "weeks": ("ga", "ga_weeks", "gestational_age", "gestational_age_weeks"),
    "os_r": (),
    "os_a": (),
    "os_s": (),
}
_BY_KEY = {column_key(name): column for column, others in COLUMNS.items() for name in (column, *others)}
_NOT_KNOWN = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?")


def read_case_list(path: Path) -> tuple[list[Case], list[Notice]]:
    """The cases, with paths taken from the list's own folder. A row that makes no sense becomes a case's problem."""
    table = read_table(path, ["image", *COLUMNS["image"]])
    columns = [_BY_KEY.get(column_key(name)) for name in table.columns]
    if twice := [column for column, count in Counter(columns).items() if column and count > 1]:
        raise InputError(f"{path} has two columns for '{twice[0]}'. Remove or rename one.")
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
            cases.append(_case(name, values, path.parent))
        except InputError as error:
            cases.append(Case(name or f"line {line}", None, problem=f"Line {line} of {path.name}: {error}"))
    if not cases:
        raise InputError(f"{path} lists no cases. Add a row for each below the header.")
    unused = [name for name, column in zip(table.columns, columns, strict=True) if name and not column]
    message = f"These columns were not used: {', '.join(unused)}. The known ones are {', '.join(COLUMNS)}."
    return with_unique_names(_named(cases)), [Notice("unused_columns", message)] if unused else []


def _case(name: str, values: dict[str, str], folder: Path) -> Case:
    if "image" not in values:
        raise InputError("It names no image. Fill in the image column.")
    files = {key: _path(values[key], folder) for key in ("image", "scribbles", "segmentation") if key in values}
    bounds, series = _whole_numbers(values, ("first_slice", "last_slice")), values.get("series")
    return Case(
        name,
        files["image"],
        files.get("scribbles"),
        files.get("segmentation"),
        series=series and series.replace(",", ".").removesuffix(".0"),
        slices=(bounds[0], bounds[1]) if bounds else None,
        weeks=parse_weeks(values["weeks"]) if "weeks" in values else None,
        os=_numbers(values, ("os_r", "os_a", "os_s")) or None,
    )


def _path(text: str, folder: Path) -> Path:
    """Windows writes backslashes, and its 'Copy as path' adds quotes. Names on disk are UTF-8 whatever the locale."""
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
        raise InputError(f"{' and '.join(columns)} count slices. Give whole numbers.")
    return tuple(map(int, numbers))


def _named(cases: list[Case]) -> list[Case]:
    """A case without a name takes its image's and series', and also its folder's where those are not enough."""

    def candidates(case: Case) -> list[str]:
        if case.name or case.image is None:
            return [case.name] * 2
        own = stem(case.image) + (f"_{case.series}" if case.series else "")
        folder = case.image.absolute().parent.name
        return [folder] * 2 if own.lower() == "image" else [own, f"{folder}_{own}"]

    options = [candidates(case) for case in cases]
    uses = Counter(short for short, _ in options)
    return [
        replace(case, name=short if uses[short] == 1 else long)
        for case, (short, long) in zip(cases, options, strict=True)
    ]
