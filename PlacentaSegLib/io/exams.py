"""Reading every stack of an exam: from a folder of DICOM series or image files, a DICOMDIR or a zip."""

import hashlib
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..exam import Exam, Stack
from ..segmentation import Point
from . import formats
from .atomic import PathLike
from .naming import role_of
from .reading import existing, read_image, read_scribbles

if TYPE_CHECKING:
    from pydicom import Dataset

LARGEST_ZIP_BYTES = 8 * 2**30
_NOT_ANATOMY = {"DIFFUSION", "ADC", "TRACEW", "P", "PHASE", "PROJECTION IMAGE", "MIP"}  # values of Image Type


def read_exam(path: PathLike, *, weeks: float | None = None, os: Point | None = None) -> Exam:
    """A stack that cannot be read is listed with its problem. Two patients, or two dates, are refused."""
    path = existing(path)
    with _opened(path) as folder:
        files = formats.visible_files(folder) if folder.is_dir() else [folder]
        stacks = [*_file_stacks(files, folder), *_dicom_stacks(files, folder)]
    if not stacks:
        raise InputError(f"Found no scans in {path}. Give a folder or a zip of DICOM series, NIfTI, NRRD or MetaImage.")
    if path.suffix.lower() == ".zip":
        stacks = [
            replace(stack, source=path, problem=stack.problem.replace(str(folder), str(path))) for stack in stacks
        ]
    named = path.resolve().parent if path.name.upper() == "DICOMDIR" else path.resolve()
    return Exam(tuple(stacks), formats.stem(named), weeks, os)


@contextmanager
def _opened(path: Path) -> Iterator[Path]:
    if path.is_dir() or path.suffix.lower() != ".zip":
        yield path.parent if path.name.upper() == "DICOMDIR" else path
        return
    with tempfile.TemporaryDirectory(prefix="placentaseg-") as folder:
        with formats.explained_damage(path, "a zip file without a password"), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_ZIP_BYTES:
                raise InputError(f"{path} holds over {LARGEST_ZIP_BYTES >> 30} GiB. Unpack it, and give its folder.")
            archive.extractall(folder)
        yield Path(folder)


def _file_stacks(files: list[Path], folder: Path) -> Iterator[Stack]:
    roles = {file: role_of(file) for file in files if formats.ending(file)}
    images = [file for file, (_, role) in roles.items() if role == "image"]
    for file in images:
        parents, stem = file.parent.relative_to(folder).parts if folder.is_dir() else (), formats.stem(file)
        name = "_".join(parents if parents and stem.lower() == "image" else (*parents, stem))
        beside = [other for other in images if other.parent == file.parent]
        if sum(formats.stem(other) == stem for other in beside) > 1:
            name += file.name.removeprefix(stem)
        owners = (stem, "") if len(beside) == 1 else (stem,)
        drawn = [
            each
            for each, role in roles.items()
            if each.parent == file.parent and role in ((owner, "scribbles") for owner in owners)
        ]
        if len(drawn) > 1:
            raise InputError(f"{file} has several scribble files. Keep one.")
        scribbles = read_scribbles(drawn[0]) if drawn else None
        try:
            yield Stack(name, read_image(file), scribbles, source=file)
        except InputError as error:
            yield Stack(name, None, problem=str(error), source=file)


def _dicom_stacks(files: list[Path], folder: Path) -> Iterator[Stack]:
    if all(map(formats.ending, files)):
        return
    from .dicom.series import DicomSeries, all_series
    from .dicom.stacking import read_series

    found = all_series(folder)
    _require_one_examination([series.frames[0].header for series in found])
    earlier: list[DicomSeries] = []
    for series in found:
        first = series.frames[0]
        study = hashlib.sha256(str(first.header.get("StudyInstanceUID")).encode()).hexdigest()[:12]
        stack = Stack(
            f"series-{series.label}", None, description=series.description, source=folder, series=series.label
        )
        stack = replace(stack, study=study if first.header.get("StudyInstanceUID") else "")
        if _NOT_ANATOMY & set(first.header.get("ImageType") or ()):
            yield replace(stack, problem="It is a diffusion, phase or projection image.")
        elif same := next((each for each in earlier if each.repeated_by(series)), None):
            yield replace(stack, problem=f"It is another echo or time point of series {same.label}.")
        else:
            earlier.append(series)
            try:
                yield replace(stack, image=read_series(series))
            except InputError as error:
                yield replace(stack, problem=str(error))


def _require_one_examination(headers: list["Dataset"]) -> None:
    def several(keyword: str) -> bool:
        return len({str(header.get(keyword) or "").strip(" ^").casefold() for header in headers} - {""}) > 1

    if any(map(several, ("PatientID", "PatientName", "PatientBirthDate"))):
        raise InputError("The exam's DICOM series belong to more than one patient. Give each her own folder.")
    if several("StudyInstanceUID") and several("StudyDate"):
        raise InputError("The exam's DICOM series come from examinations on different days. Give each its own folder.")
