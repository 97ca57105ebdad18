"""Reading every stack of an exam: from a folder of DICOM series or image files, a DICOMDIR or a zip."""

import hashlib
import os
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from ..errors import InputError
from ..exam import Exam, Stack
from ..segmentation import Point
from ..volume import Volume
from . import formats
from .atomic import PathLike
from .naming import role_of
from .reading import existing, read_image, read_scribbles, read_segmentation
from .recognition import SegmentNames
from .series4d.files import echo_trains, related_files

if TYPE_CHECKING:
    from pydicom import Dataset

    from .dicom.series import DicomSeries

RESULTS_MARK = ".batch"
"""A folder with this in it holds results, not scans."""
LARGEST_ZIP_BYTES = 8 * 2**30
_OTHER_SCANS = (".hdr", ".hdr.gz", ".mgz", ".mgh", ".mnc", ".par", ".gipl", ".gipl.gz", ".nii.bz2", ".tif", ".tiff")
_OTHER_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".7z", ".rar", ".iso")
NOT_ANATOMY = {"DIFFUSION", "ADC", "TRACEW", "P", "PHASE", "PROJECTION IMAGE", "MIP"}  # values of Image Type
_ANOTHER_ECHO = "It is another echo"
_MOST_LOCALISER_SLICES = 12  # in each plane


@dataclass(frozen=True)
class Source:
    """Where one stack or several lie, and what the user gives for a single one."""

    path: Path
    scribbles: Path | None = None
    segmentation: Path | None = None
    series: str | None = None
    slices: tuple[int, int] | None = None
    frame: int | None = None
    segments: SegmentNames | None = None
    """The names or values that `segmentation` uses."""
    same_scan: bool = False
    """Whether the user vouches that `segmentation` is of this image."""


def read_exam(path: PathLike, *, weeks: float | None = None, os: Point | None = None) -> Exam:
    """A stack that cannot be read is listed with its problem. Two patients, or two dates, are refused."""
    return Exam(tuple(stack for stack, _ in read_stacks([Source(Path(path))])), exam_name(Path(path)), weeks, os)


def exam_name(path: Path) -> str:
    return formats.stem(Path(os.path.normpath(_folder_of_dicomdir(path).absolute())))


def read_stacks(sources: Sequence[Source]) -> list[tuple[Stack, int]]:
    """The stacks of one examination, each under a name of its own and with the number of its source."""
    headers: list[Dataset] = []
    found, taken = [], set[str]()
    for number, source in enumerate(sources):
        path = _folder_of_dicomdir(existing(source.path))
        stacks = _stacks_in(path, source, headers, {path.resolve()})
        if not stacks:
            what = f"series {source.series}" if source.series else "scans"
            raise InputError(f"Found no {what} in {path}. Give a folder or a zip of DICOM series or of image files.")
        for stack in _with_users_work(stacks, source):
            name = stack.name if len(sources) == 1 or formats.ending(path) else f"{formats.stem(path)}_{stack.name}"
            longer = f"{path.resolve().parent.name}_{name}" if len(sources) > 1 else name
            names = (name, longer, *(f"{name}-{n + 2}" for n in range(len(taken))))
            name = next(each for each in names if each.casefold() not in taken)
            taken.add(name.casefold())
            found.append((replace(stack, name=name), number))
    _require_one_examination(headers)
    return found


def read_stack_image(source: Path, series: str | None = None, frame: int | None = None) -> Volume:
    """One image again, from its `Stack`'s fields of these names."""
    with _opened(existing(source)) as path:
        if is_zip(source) and series and (path / series).is_file():
            return read_image(path / series, frame=frame)
        if not formats.ending(path) and frame is None:
            from .dicom.stacking import read_series

            if same := [each for each in _dicom_series(path) if each.label == series]:
                return read_series(same[0])
        return read_image(path, series, frame)


def holds_several_series(path: Path) -> bool:
    """Echoes and time points of one series do not count."""
    stacks = [series for series in _dicom_series(path) if len(series.frames) > 1] if path.is_dir() else []
    return not all(stacks[0].repeated_by(other) for other in stacks[1:])


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def why_unreadable(file: Path) -> str | None:
    """For a file that looks like a scan by its name, but that no reader takes."""
    name = file.name.lower()
    if file.is_symlink() and not file.exists():
        return f"{file} is a link to something that is not there. Mend the link, or remove it."
    if name.endswith(_OTHER_ARCHIVES):
        return f"{file} is an archive of a kind that is not read. Unpack it, or give a zip."
    if name.endswith(_OTHER_SCANS) and not formats.ending(file):
        return f"{file} is in a format that is not read. Convert it to NIfTI or NRRD, as Slicer does on saving."
    return None


def scan_files(folder: Path) -> list[Path]:
    """The files that reading this folder looks at."""
    return [file for file in _entries(folder, follow=True) if file.is_file()]


def _entries(folder: Path, follow: bool = False, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Files and links, without hidden ones and without the results of earlier runs."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not formats.is_hidden(entry.name))
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Ask for access to it.") from error
    above |= {folder.resolve()}
    for entry in entries:
        if not entry.is_dir() or (entry.is_symlink() and not follow):
            yield entry
        elif not os.path.isdir(entry / RESULTS_MARK) and entry.resolve() not in above:  # noqa: PTH112  # never raises
            yield from _entries(entry, follow, above)


def _folder_of_dicomdir(path: Path) -> Path:
    return path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path


@contextmanager
def _opened(path: Path) -> Iterator[Path]:
    if not is_zip(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="placentaseg-") as folder:
        with formats.explained_damage(path, "a zip file without a password"), zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > min(LARGEST_ZIP_BYTES, shutil.disk_usage(folder).free):
                raise InputError(
                    f"{path} holds over {LARGEST_ZIP_BYTES >> 30} GiB, or more than the temporary folder has room "
                    "for. Unpack it, and give its folder."
                )
            archive.extractall(folder)
        yield Path(folder)


def _stacks_in(path: Path, source: Source, headers: list["Dataset"], seen: set[Path]) -> list[Stack]:
    with _opened(path) as root:
        files = list(_entries(root)) if root.is_dir() else [root]
        folder = root if root.is_dir() else root.parent
        inner = [file for file in files if is_zip(file) or file.is_dir()]
        files = [file for file in files if file not in inner]
        stacks = [*_file_stacks(files, folder, source), *_dicom_stacks(files, root, source, headers)]
        stacks = stacks if source.scribbles else _with_scribble_files(stacks, files)
        for each in inner:
            if each.resolve() not in seen and not source.series:
                seen.add(each.resolve())
                stacks += _inner_stacks(each, _name_of(each, folder), is_zip(path), headers, seen)
        return [_from_zip(stack, path, root) for stack in stacks] if is_zip(path) else stacks


def _inner_stacks(path: Path, name: str, in_zip: bool, headers: list["Dataset"], seen: set[Path]) -> list[Stack]:
    """Of a zip or a linked folder within the exam's."""
    try:
        if in_zip:
            raise InputError("It is a zip within a zip. Unpack the outer one, and give its folder.")
        return [replace(each, name=f"{name}_{each.name}") for each in _stacks_in(path, Source(path), headers, seen)]
    except InputError as error:
        return [Stack(name, None, problem=str(error), source=path)]


def _from_zip(stack: Stack, archive: Path, root: Path) -> Stack:
    member = stack.source.relative_to(root).as_posix() if stack.source and stack.source != root else stack.series
    stack = replace(stack, source=archive, series=member, problem=stack.problem.replace(str(root), str(archive)))
    if stack.echoes is None:
        return stack
    try:  # now, before the unpacked files go
        series = stack.echoes()
        return replace(stack, echoes=partial(replace, series, volumes=list(series.volumes)))
    except InputError as error:
        return replace(stack, echoes=partial(_fail, str(error).replace(str(root), str(archive))))


def _fail(message: str) -> NoReturn:
    raise InputError(message)


def _name_of(file: Path, folder: Path) -> str:
    parents, stem = file.parent.relative_to(folder).parts, formats.stem(file)
    return "_".join(parents if parents and stem.lower() == "image" else (*parents, stem))


def _file_stacks(files: list[Path], folder: Path, source: Source) -> Iterator[Stack]:
    alone = source.path in files
    trains = {
        file: each
        for each in echo_trains(related_files(source.path) if alone else files, folder)
        for file in each.sources
    }
    for file in files:
        problem, name = why_unreadable(file), _name_of(file, folder)
        is_image = formats.ending(file) and (role_of(file)[1] == "image" or file == source.path)
        if not (problem or is_image) or (source.series and file != source.path):
            continue
        stack = Stack(name, None, source=file, frame=source.frame)
        if (train := trains.get(file)) and (alone or file == train.anatomy.path):
            stack = replace(
                stack, echoes=train.open, frame=train.anatomy.frame if source.frame is None else source.frame
            )
        elif train:
            problem = f"{_ANOTHER_ECHO} of {_name_of(train.anatomy.path, folder)}."
        try:
            if problem:
                raise InputError(problem)
            yield replace(stack, image=read_image(file, source.series, stack.frame))
        except InputError as error:
            yield replace(stack, problem=str(error))


def _with_scribble_files(stacks: list[Stack], files: list[Path]) -> list[Stack]:
    """Scribbles go to the stack that they are named after, or else to the one on whose grid they lie."""
    stacks = list(stacks)
    for file in (file for file in files if formats.ending(file) and role_of(file)[1] == "scribbles"):
        owner, scribbles = role_of(file)[0], read_scribbles(file)
        beside = [each for each in stacks if each.source and not each.series and each.source.parent == file.parent]
        named = [each for each in beside if each.source and owner in ("", formats.stem(each.source))]
        named = [each for each in named if not each.problem.startswith(_ANOTHER_ECHO)]
        stack = _owner(named or [each for each in stacks if each.name == owner] or stacks, scribbles, file)
        if stack.scribbles:
            raise InputError(f"The stack {stack.name} has several scribble files. Keep one.")
        stacks[stacks.index(stack)] = replace(stack, scribbles=scribbles)
    return stacks


def _with_users_work(stacks: list[Stack], source: Source) -> list[Stack]:
    if not (source.scribbles or source.segmentation or source.slices):
        return stacks
    scribbles = read_scribbles(source.scribbles) if source.scribbles else None
    start = read_segmentation(source.segmentation, source.segments) if source.segmentation else None
    stack = _owner(stacks, start.labels if start else scribbles, source.segmentation or source.scribbles)
    if stack.image is None:
        raise InputError(stack.problem)  # a person's work is never passed over
    changed = replace(stack, scribbles=scribbles or stack.scribbles, start=start, slices=source.slices)
    return [changed if each is stack else each for each in stacks]


def _owner(stacks: list[Stack], drawn: Volume | None, file: Path | None) -> Stack:
    if len(stacks) > 1:
        stacks = [each for each in stacks if each.image and (drawn is None or each.image.same_grid(drawn))]
    if len(stacks) != 1:
        raise InputError(
            f"Cannot tell which stack {f'{file} is' if file else 'the bounding slices are'} for. Give the series in a "
            "case list, or name scribbles after their stack, as in series-5_scribbles.seg.nrrd."
        )
    return stacks[0]


def _dicom_series(path: Path) -> list["DicomSeries"]:
    """A damaged file spoils no stack: without it, its own series either has a gap and is refused, or ends sooner."""
    from .dicom.series import all_series

    try:
        return [replace(series, damaged=[]) for series in all_series(path)]
    except InputError:
        return []


def _dicom_stacks(files: list[Path], root: Path, source: Source, headers: list["Dataset"]) -> Iterator[Stack]:
    others = [file for file in files if not formats.ending(file) and not why_unreadable(file)]
    if not others:
        return
    from .dicom.stacking import read_series
    from .series4d.dicom import dicom_candidates

    everything, wanted = _dicom_series(root), source.series
    found = [each for each in everything if not wanted or wanted.strip() in (each.label, each.label.split(".")[0])]
    trains = [each for each in dicom_candidates(root, found) if each.may_give_t2star]
    chosen = {
        each: each.anatomy if source.frame is None else each.places[source.frame % len(each.places)] for each in trains
    }
    for series in found:
        train = next((each for each in trains if any(place.series == series.label for place in each.places)), None)
        header = series.frames[0].header
        headers.append(header)
        uid = header.get("StudyInstanceUID")
        study = hashlib.sha256(str(uid).encode()).hexdigest()[:12] if uid else ""
        stack = Stack(f"series-{series.label}", None, description=series.description, study=study, source=root)
        stack = replace(stack, series=series.label, header_grid=_header_grid(series))
        try:
            if train and chosen[train].series != series.label:
                raise InputError(f"{_ANOTHER_ECHO} or time point of series {chosen[train].series}.")
            if train and (source.frame or 0) < len(train.places):
                stack = replace(stack, echoes=train.open)
            elif problem := _why_useless(series, found, source.frame or 0):
                raise InputError(problem)
            stack = replace(stack, image=read_series(series))
        except InputError as error:
            stack = replace(stack, problem=str(error))
        yield stack
    read = {frame.path for series in everything for frame in series.frames}
    if not wanted and (damaged := [file for file in others if file not in read and _is_damaged(file)]):
        more = f", nor can {len(damaged) - 1} more" * (len(damaged) > 1)
        problem = f"{damaged[0]} cannot be read as a DICOM slice{more}. If a stack lacks slices, export it again."
        yield Stack("unreadable-files", None, problem=problem, source=root)


def _why_useless(series: "DicomSeries", found: list["DicomSeries"], frame: int) -> str | None:
    first = series.frames[0]
    uid, kind = first.header.get("SeriesInstanceUID"), set(first.header.get("ImageType") or ())
    siblings = [each.frames[0] for each in found if each.frames[0].header.get("SeriesInstanceUID") == uid]
    several_planes = any(abs(first.normal @ each.normal) < 0.5 for each in siblings)
    if "LOCALIZER" in kind or (several_planes and len(series.frames) <= _MOST_LOCALISER_SLICES):
        return "It is one plane of a localiser." if several_planes else "It is a localiser."
    if _is_derived(series):
        return "It is a diffusion, phase or projection image."
    volumes = [each for each in found if each.repeated_by(series) and not _is_derived(each)]
    if len(volumes) > 1 and frame >= len(volumes):
        return f"Its series has no frame {frame}."
    if len(volumes) > 1 and volumes[frame] is not series:
        return f"It is another echo or time point of series {volumes[frame].label}."
    return None


def _is_derived(series: "DicomSeries") -> bool:
    return bool(NOT_ANATOMY & set(series.frames[0].header.get("ImageType") or ()))


def _header_grid(series: "DicomSeries") -> Volume:
    from .dicom.series import SAME_PLACE_MM, heights

    first, gaps = series.frames[0], np.diff(heights(series.frames))
    gap_mm = np.median(gaps[gaps > SAME_PLACE_MM]) if (gaps > SAME_PLACE_MM).any() else 1
    affine = np.eye(4)
    affine[:3] = np.column_stack([*first.steps, first.normal * gap_mm, first.position])
    return Volume(np.broadcast_to(np.uint8(0), (*first.size, len(series.frames))), formats.swap_lps_ras(affine))


def _is_damaged(file: Path) -> bool:
    """Copies of slices, reports and other programs' files are passed over without a word."""
    from .dicom.frames import frames_of, is_dicom_file, parsing, read_dataset

    try:
        with parsing(file):
            if file.name.upper() != "DICOMDIR" and (is_dicom_file(file) or file.suffix.lower() in (".dcm", ".ima")):
                frames_of(file, read_dataset(file))
    except InputError:
        return True
    return False


def _require_one_examination(headers: list["Dataset"]) -> None:
    def several(keyword: str) -> bool:
        with warnings.catch_warnings(action="ignore"):  # pydicom's quote the value
            return len({str(header.get(keyword) or "").strip(" ^").casefold() for header in headers} - {""}) > 1

    if any(map(several, ("PatientID", "PatientName", "PatientBirthDate"))):
        raise InputError("The exam's DICOM series belong to more than one patient. Give each her own folder.")
    if several("StudyInstanceUID") and several("StudyDate"):
        raise InputError("The exam's DICOM series come from examinations on different days. Give each its own folder.")
