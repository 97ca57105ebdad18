"""One case of a batch, and the cases that a folder holds. Everything that looks like a scan becomes one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.exams import Source
from ..io.folders import is_zip, scan_files, why_unreadable
from ..io.formats import ending, is_hidden, stem
from ..io.naming import role_of
from ..io.series4d import echo_train_at
from ..io.series4d.files import echo_trains
from .layout import STATE_FOLDER


@dataclass(frozen=True)
class Case:
    name: str
    sources: tuple[Source, ...] = ()
    exam: bool = False
    """Whether its stacks are joined. Those of a zip, or of a DICOM folder with several series, are anyway."""
    weeks: float | None = None
    os: Any = None
    """The internal os: R, A and S in millimetres."""
    columns: list[dict[str, str]] = field(default_factory=list)
    """The user's own cells, for each source."""
    problem: str | None = None
    """Why it cannot be run. It still gets its row."""
    namesake: bool = False
    """Whether an earlier case has its name, and so its files and its decision."""

    @property
    def own_cells(self) -> dict[str, str]:
        """Where an exam's rows differ, all their values."""
        rows = self.columns
        return {key: "; ".join(dict.fromkeys(row[key] for row in rows if row[key])) for key in (rows or [{}])[0]}


def cases_in_folder(folder: Path, exams: bool = False) -> list[Case]:
    """Each image, zip and folder of DICOM files, with its scribbles. With `exams`, each subfolder is one case."""
    cases = [replace(case, exam=exams) for case in _cases_below(folder, (), exams)]
    if not cases:
        raise InputError(f"Found no images in {folder}. Give a folder of NIfTI, NRRD, MetaImage or DICOM scans.")
    return with_unique_names(cases)


def with_unique_names(cases: Iterable[Case], remedy: str = "Give each its own name.") -> list[Case]:
    """A name's later uses become problems, since their files would overwrite the first one's."""
    seen, unique = set(), []
    for case in cases:
        repeated = case.problem or f"An earlier case is also called '{case.name}'. {remedy}"
        unique.append(replace(case, problem=repeated, namesake=True) if case.name.casefold() in seen else case)
        seen.add(case.name.casefold())
    return unique


def _cases_below(folder: Path, parents: tuple[str, ...], exams: bool) -> Iterator[Case]:
    try:
        entries = [entry for entry in sorted(folder.iterdir()) if not is_hidden(entry.name)]
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Ask for access, or give a list.") from error
    files = [entry for entry in entries if not entry.is_dir()]
    scans, scribbles = list(filter(_is_scan_file, files)), _scribbles(files)
    cases, titles = [], {scan: stem(scan) for scan in scans}
    for train in echo_trains(scans, folder):  # a file for each echo makes one case
        kept = [file for file in train.sources if stem(file) in scribbles.values()] or [train.anatomy.path]
        titles = {scan: title for scan, title in titles.items() if scan in kept or scan not in train.sources}
        titles[kept[0]] = train.name
    for scan, title in titles.items():
        alone = len(titles) == 1
        name = parents if alone and title.lower() == "image" else (*parents, title)
        own = [file for file, owner in scribbles.items() if owner in (stem(scan), title) or (alone and not owner)]
        cases.append(_case("_".join(name) or folder.resolve().name, scan, own))
    above = {folder.resolve(), *folder.resolve().parents}
    for below in entries:
        if below.is_dir() and below.resolve() not in above:
            cases += _cases_of_subfolder(below, parents, exams, [f for f, o in scribbles.items() if o == below.name])
    if _holds_dicom(files) and any(case.sources for case in cases):
        cases += _loose_series(files, parents)
    elif _holds_dicom(files):
        cases = [_case(folder.resolve().name, folder, [file for file, owner in scribbles.items() if not owner])]
    yield from cases


def _cases_of_subfolder(folder: Path, parents: tuple[str, ...], exams: bool, scribbles: list[Path]) -> list[Case]:
    name = "_".join((*parents, folder.name))
    try:
        if (folder / STATE_FOLDER).is_dir():  # an earlier batch's output
            return []
        files = [*scan_files(folder), *(entry for entry in folder.iterdir() if why_unreadable(entry))]
        holds_files = any(map(_is_scan_file, files))
        if holds_files and not exams:
            return list(_cases_below(folder, (*parents, folder.name), False))
        if holds_files or _holds_dicom(files):
            # Those that are named after a series are found when the exam is read.
            within = [file for file, owner in _scribbles(files).items() if not owner.startswith("series-")]
            return [_case(name, folder, scribbles if exams else [*scribbles, *within])]
    except OSError as error:
        return [Case(name, problem=f"Cannot list {folder}: {error.strerror}. Ask for access to it.")]
    except InputError as error:
        return [Case(name, problem=str(error))]
    empty = Case(name, problem="Its folder holds no image. Add the scan, or remove the folder.")
    return [] if parents or any(map(ending, files)) else [empty]


def _case(name: str, path: Path, scribbles: list[Path]) -> Case:
    several = "It has several scribble files. Keep one, or give a case list." if len(scribbles) > 1 else None
    return Case(name, (Source(path, next(iter(scribbles), None)),), problem=why_unreadable(path) or several)


def _is_scan_file(file: Path) -> bool:
    return bool(ending(file) or is_zip(file) or why_unreadable(file)) and role_of(file)[1] == "image"


def _scribbles(files: list[Path]) -> dict[Path, str]:
    return {file: role_of(file)[0] for file in files if ending(file) and role_of(file)[1] == "scribbles"}


def _dicom_files(files: list[Path]) -> Iterator[Path]:
    from ..io.dicom.frames import is_dicom_file

    for file in files:
        if file.is_file() and not ending(file) and file.name.upper() != "DICOMDIR" and is_dicom_file(file):
            yield file


def _holds_dicom(files: list[Path]) -> bool:
    return not all(map(ending, files)) and any(_dicom_files(files))


def _loose_series(files: list[Path], parents: tuple[str, ...]) -> Iterator[Case]:
    """DICOM files that share their folder with other cases. One file stands for its series."""
    from ..io.dicom.series import all_series

    done = set[Path]()
    for file in _dicom_files(files):
        try:
            for series in all_series(file) if file not in done else ():
                done |= {frame.path for frame in series.frames}
                train = echo_train_at(file, series.label) if "." in series.label else None
                if train is None or train.anatomy.series == series.label:  # its echoes make one case
                    name = train.name if train else f"series-{series.label}"
                    yield Case("_".join((*parents, name)), (Source(file, series=series.label),))
        except InputError as error:
            yield Case("_".join((*parents, file.name)), problem=str(error))
