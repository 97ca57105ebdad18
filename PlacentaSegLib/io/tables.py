"""CSV tables, as this program writes them and as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from .. import __version__
from ..errors import InputError
from .atomic import PathLike, check_writable, write_text
from .locks import locked

TABLE_VERSION = 2
_READ_VERSIONS = ("", "1", "2")  # 2 only adds columns

Cell = str | float | bool | Path | None
Row = Mapping[str, Cell]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"-\d+([.,]\d+)?")
_DELIMITERS = ",;\t"
_LOCK_WAIT_SECONDS = 60


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: dict[int, list[str]]
    """The cells of each row that is not empty, by its line number."""
    delimiter: str
    has_title: bool


def write_csv(rows: Iterable[Row], path: PathLike) -> None:
    """A new table with every column that any row has."""
    _write([_as_text(row, ",", Path(path)) for row in rows], path, ",")


def add_case(row: Row, path: PathLike) -> None:
    """Add a row to a cohort table, which is created if need be. It updates the row of the same result.

    Columns that people have added, and the delimiter that their spreadsheet chose, are kept.
    """
    add_cases([row], path)


def add_cases(new_rows: Iterable[Row], path: PathLike) -> None:
    check_writable(path)
    path = Path(path)
    with _table_lock(path):  # two runs at once would each drop the other's row
        rows, delimiter = _cohort_rows(path)
        for new in (_as_text(row, delimiter, path) for row in new_rows):
            if same := [old for old in rows if _same_result(old, new, path.parent)]:
                same[-1].update(new, case=same[-1].get("case") or new.get("case", ""))
            else:
                rows.append(new)
        _write(rows, path, delimiter)


def check_cohort_table(path: Path, other_files: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, a table that `add_case` could not add to."""
    check_writable(path, other_files)
    if path.suffix.lower() != ".csv":
        raise InputError(f"The table {path} would be CSV. End its name in .csv.")
    _cohort_rows(path)
    if path.exists():  # only then can its lock be another user's
        with _table_lock(path):
            pass


def read_table(path: Path, key_columns: Sequence[str]) -> Table:
    """The table whose header is the first line with one of `key_columns`; a title above it is passed over."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. In the spreadsheet, save it as 'CSV UTF-8'.") from error
    wanted = set(map(column_key, key_columns))
    lines = io.StringIO(text, newline="").readlines()
    try:
        for start, line in enumerate(lines):
            delimiter = max(_DELIMITERS, key=line.count)
            columns = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if any(column_key(column) in wanted for column in columns):
                reader = csv.reader(lines[start + 1 :], delimiter=delimiter, strict=True)
                rows = [(start + 1 + reader.line_num, cells) for cells in reader if "".join(cells).strip()]
                return Table(columns, dict(rows), delimiter, has_title=bool("".join(lines[:start]).strip()))
    except csv.Error as error:
        raise InputError(f"{path} is not a whole CSV table ({error}). Check its quotes, or save it again.") from error
    raise InputError(
        f"{path} has no header line with a column called '{key_columns[0]}'. Add one, or give another file."
    )


def column_key(name: str) -> str:
    """A column's name without the case, spaces and punctuation that people vary."""
    return "".join(filter(str.isalnum, name.casefold()))


def unescaped(cell: str) -> str:
    """A cell's text without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(text: str) -> bool:
    return text.lstrip(" ").startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text)


def _table_lock(path: Path) -> AbstractContextManager[None]:
    busy = f"Another program has held {path} for {_LOCK_WAIT_SECONDS} seconds. Try again, or give another table."
    return locked(path.resolve().with_name(f".{path.resolve().name}.lock"), _LOCK_WAIT_SECONDS, busy)


def _cohort_rows(path: Path) -> tuple[list[dict[str, str]], str]:
    if not path.exists() or not path.stat().st_size:
        return [], ","
    table = read_table(path, ["placenta_ml"])
    if table.has_title:
        raise InputError(f"{path} has lines above its header, which would be lost. Remove them, or give a new file.")
    if len(set(table.columns)) < len(table.columns) or any(len(c) > len(table.columns) for c in table.rows.values()):
        raise InputError(f"Some columns of {path} have no name, or the same one. Name them, or give a new file.")
    rows = [dict(zip(table.columns, cells, strict=False)) for cells in table.rows.values()]
    if any(row.get("table_version", "") not in _READ_VERSIONS for row in rows):
        raise InputError(f"{path} was written by a PlacentaSeg with other columns. Give a new file.")
    for row in rows:
        if row.get("table_version") == "1" and re.fullmatch("scan [0-9a-f]{12}", row.get("file", "")):
            row["file"] = ""  # Slicer's rows held a checksum here
    return rows, table.delimiter


def _same_result(old: Mapping[str, str], new: Mapping[str, str], folder: Path) -> bool:
    """A saved result is known by its file, and another by its names and its scan."""
    if old.get("file") or new.get("file"):
        first, second = (folder / row.get("file", "").removeprefix("'") for row in (old, new))
        return first.resolve() == second.resolve()
    named_alike = all(old.get(key, "") == new.get(key, "") for key in ("case", "view"))
    return named_alike and old.get("scan", "") in ("", new.get("scan", ""))


def path_cell(path: Path, folder: Path) -> str:
    """A file as a table in `folder` names it: from that folder if it lies within, so that both can be moved."""
    path, folder = path.resolve(), folder.resolve()
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)


def _as_text(row: Row, delimiter: str, table: Path) -> dict[str, str]:
    versioned = {**row, "software_version": __version__, "table_version": TABLE_VERSION}
    return {
        column: _cell_text(path_cell(value, table.parent) if isinstance(value, Path) else value, delimiter)
        for column, value in versioned.items()
    }


def _cell_text(value: Cell, delimiter: str) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return f"'{value}" if _is_formula(value) else value
    # Spreadsheets that separate by semicolons would read 12.5 as a date.
    return str(value).lower().replace(".", "," if delimiter == ";" else ".")


def _write(rows: list[dict[str, str]], path: PathLike, delimiter: str) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(column for row in rows for column in row)), delimiter=delimiter)
    writer.writerow({column: _cell_text(column, delimiter) for column in writer.fieldnames})
    writer.writerows(rows)
    # Excel takes a file for UTF-8 only if it has a byte-order mark, which other programs trip over.
    write_text(text.getvalue(), path, "utf-8" if text.getvalue().isascii() else "utf-8-sig")
