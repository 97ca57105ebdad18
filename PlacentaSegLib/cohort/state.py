"""What a batch's folder remembers: its cases in their order, and what became of each. It imports nothing heavy."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.atomic import write_text
from ..io.exams import Source
from ..io.tables import read_table, unescaped
from .cases import Case
from .fingerprints import file_digest
from .layout import STATE_FOLDER, TABLE, CaseFiles

STATE_VERSION = 2
BY_BYTES = "file:"
"""Begins an `Outcome.outline` that is the checksum of a file which has not been read yet."""
_CASES = "cases.list.json"  # no case's file has two dots
# Stand-ins for an interval, and what each warning adds to it. They only order the cases.
_DOUBT = {"edited": 0.03, "no_interval": 0.1, "truncated": 0.05, "uncertain": 0, "other": 0.1}


@dataclass(frozen=True)
class StackOutcome:
    name: str
    image: Path | None
    """With `series` and `frame`, what `io.exams.read_stack_image` takes. None if unknown or unreadable."""
    series: str | None = None
    frame: int | None = None
    segmentation: Path | None = None
    used: bool = True
    reason: str = ""
    doubtful_slices: tuple[int, ...] = ()
    """Acquired slices, worst first."""
    cells: dict[str, Any] = field(default_factory=dict)
    """Its row in the table of stacks."""
    source: int = 0
    """Its place among the case's sources."""

    @property
    def doubt(self) -> float:
        return _doubt(self.cells) if self.cells.get("placenta_ml") else 0


@dataclass(frozen=True)
class Outcome:
    case: Case
    status: str
    """`ok`, `failed` (bad input), `refused` (no trustworthy segmentation) or `pending` (the run was stopped first)."""
    message: str = ""
    exam: bool = False
    stacks: tuple[StackOutcome, ...] = ()
    segmentation: Path | None = None
    """The file that was measured."""
    cells: dict[str, Any] = field(default_factory=dict)
    measurements: dict[str, Any] = field(default_factory=dict)
    """As JSON values."""
    warnings: list[str] = field(default_factory=list)
    outline: str = ""
    """The checksum of all its outlines' contents, which a decision holds for."""
    options: dict[str, Any] = field(default_factory=dict)
    inputs: str = ""
    """The checksum of what its outline depends on."""
    fingerprint: str = ""
    """The checksum of all that its row depends on, but for the `watched` files."""
    watched: tuple[tuple[Path, str], ...] = ()
    """The files that may be corrected, each with its checksum when it was measured."""
    origin: dict[str, Any] = field(default_factory=dict)
    """The batch's entries in the outline's record, in case another program saves the file without it."""
    reused: bool = False

    @property
    def name(self) -> str:
        return self.case.name

    @property
    def doubt(self) -> float:
        """Roughly the share of the volume that may be wrong. Without a result it is all in doubt."""
        return _doubt(self.cells) if self.status == "ok" else math.inf

    @property
    def notices(self) -> list[tuple[str, str]]:
        """Each warning's code and message. Version 1 kept only the messages."""
        coded = [(each["code"], each["message"]) for each in self.measurements.get("warnings", ())]
        return coded or [("", message) for message in self.warnings]

    @property
    def out_of_date(self) -> bool:
        """Whether an outline was saved since it was measured."""
        return any(file_digest(file) != digest for file, digest in self.watched)


def _doubt(cells: Mapping[str, Any]) -> float:
    volume, low = cells["placenta_ml"], cells.get("placenta_low_ml")
    width = 1 - low / volume if low else _DOUBT["edited" if cells.get("edited") else "no_interval"]
    return float(width + sum(_DOUBT.get(code, _DOUBT["other"]) for code in cells["warnings"].split()))


def write_cases(cases: Sequence[Case], folder: Path) -> None:
    _write({"cases": [asdict(case) for case in cases]}, folder / STATE_FOLDER / _CASES, folder)


def read_cases(folder: Path) -> list[Case]:
    path = folder / STATE_FOLDER / _CASES
    if not path.parent.is_dir():
        raise InputError(f"{folder} is not the output folder of a batch or an exam. Give the folder with {TABLE}.")
    with suppress(OSError, ValueError, LookupError, TypeError):
        return [_case(each) for each in _read(path, folder)["cases"]]
    return _unlisted_cases(folder)


def write_outcome(outcome: Outcome, folder: Path, path: Path | None = None) -> None:
    _write({"outcome": asdict(outcome)}, path or CaseFiles(folder, outcome.name).state, folder)


def read_outcome(case: Case, folder: Path) -> Outcome:
    """A damaged file only costs measuring again."""
    if case.problem:
        return Outcome(case, "failed", case.problem)
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        outcome = _outcome(CaseFiles(folder, case.name).state, folder)
        return replace(outcome, case=replace(outcome.case, columns=case.columns))
    return Outcome(case, "pending", "The batch was stopped before this case. Run it again.")


def read_outcomes(cases: Sequence[Case], folder: Path) -> list[Outcome]:
    """Version 1 kept the cases without a result only in its table, and did not forget their earlier results."""
    outcomes = [read_outcome(case, folder) for case in cases]
    statuses = {} if (folder / STATE_FOLDER / _CASES).exists() else _statuses(folder)
    return [
        Outcome(each.case, *statuses[each.name])
        if statuses.get(each.name, ("ok",))[0] != "ok" and not each.watched
        else each
        for each in outcomes
    ]


def _outcome(path: Path, folder: Path) -> Outcome:
    saved = _read(path, folder)
    if saved["format_version"] == 1:
        return _upgraded(saved, folder)
    values = saved["outcome"]
    stacks = (StackOutcome(**each | {"doubtful_slices": tuple(each["doubtful_slices"])}) for each in values["stacks"])
    return Outcome(**values | {"case": _case(values["case"]), "stacks": tuple(stacks)})


def _upgraded(saved: Mapping[str, Any], folder: Path) -> Outcome:
    """Version 1 knows neither a case's image nor its os."""
    old = saved["outcome"]
    cells, own = old["cells"], CaseFiles(folder, old["name"]).outline()
    places = [start / cells["file"] for start in (folder, folder.parent, Path.cwd())]  # from where the batch was run
    file = next((place for place in places if place.exists()), places[0])
    measured_by = {"fingerprint": saved["fingerprint"], "weeks": cells.get("weeks")}
    return Outcome(
        Case(old["name"], weeks=cells.get("weeks")),
        "ok",
        stacks=(StackOutcome(old["name"], None, segmentation=file),),
        segmentation=file,
        cells=cells | {"file": file},
        warnings=old["warnings"],
        outline=f"{BY_BYTES}{file_digest(file)}",
        origin={"version_1": measured_by} if file == own else {},
    )


def _unlisted_cases(folder: Path) -> list[Case]:
    """Version 1 kept no list."""
    cases = {name: Case(name) for name in _statuses(folder)}
    for path in () if cases else sorted((folder / STATE_FOLDER).glob("[!.]*.json")):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            case = _outcome(path, folder).case
            cases[case.name] = case
    return list(cases.values())


def _statuses(folder: Path) -> dict[str, tuple[str, str]]:
    statuses: dict[str, tuple[str, str]] = {}
    with suppress(InputError, LookupError):
        table = read_table(folder / TABLE, ["placenta_ml"])
        for cells in table.rows.values():
            row = dict(zip(table.columns, map(unescaped, cells), strict=False))
            statuses.setdefault(row["case"], (row["status"], row["message"]))
    return statuses


def _case(values: dict[str, Any]) -> Case:
    sources = (Source(**each | {"slices": each["slices"] and tuple(each["slices"])}) for each in values["sources"])
    return replace(Case(**values), sources=tuple(sources), os=values["os"] and tuple(values["os"]))


def _write(values: dict[str, Any], path: Path, folder: Path) -> None:
    """A path is stored both ways, so that the folder can be moved with its scans or without them."""

    def stored(value: Any) -> Any:
        if not isinstance(value, Path):
            return value.tolist() if hasattr(value, "tolist") else asdict(value)
        whole, root = Path(os.path.normpath(value.absolute())), Path(os.path.normpath(folder.absolute()))
        relative = os.path.relpath(whole, root) if whole.drive == root.drive else whole
        return {"$path": [Path(relative).as_posix(), *([] if whole.is_relative_to(root) else [str(whole)])]}

    write_text(json.dumps({"format_version": STATE_VERSION, **values}, default=stored), path)


def _read(path: Path, folder: Path) -> dict[str, Any]:
    def found(value: dict[str, Any]) -> Any:
        if not isinstance(value.get("$path"), list):
            return value
        places = [Path(os.path.normpath(folder.absolute() / each)) for each in value["$path"]]
        return next((place for place in places[:-1] if place.exists()), places[-1])

    saved = json.loads(path.read_bytes(), object_hook=found)
    if saved["format_version"] > STATE_VERSION:
        raise InputError(f"{folder} was written by a later PlacentaSeg. Update PlacentaSeg.")
    return dict(saved)
