"""Reading every stack of an exam: from a folder of DICOM series or image files, a DICOMDIR or a zip."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ..errors import InputError
from ..exam import ANOTHER_FRAME, Exam, Stack
from ..segmentation import Point
from ..volume import Volume
from . import formats
from .atomic import PathLike
from .folders import entries_in, is_zip, unpacked, why_unreadable
from .naming import role_of
from .reading import existing, read_image, read_scribbles, read_segmentation
from .recognition import SegmentNames
from .series4d.files import echo_trains, related_files

if TYPE_CHECKING:
    from pydicom import Dataset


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
    if headers:
        from .dicom.exam import require_one_examination

        require_one_examination(headers)
    return found


def read_stack_image(source: Path, series: str | None = None, frame: int | None = None) -> Volume:
    """One image again, from its `Stack`'s fields of these names."""
    with unpacked(existing(source)) as path:
        if is_zip(source) and series and (path / series).is_file():
            return read_image(path / series, frame=frame)
        if not formats.ending(path) and frame is None:
            from .dicom.exam import series_in
            from .dicom.stacking import read_series

            if same := [each for each in series_in(path) if each.label == series]:
                return read_series(same[0])
        return read_image(path, series, frame)


def holds_several_series(path: Path) -> bool:
    """Echoes and time points of one series do not count."""
    if not path.is_dir():
        return False
    from .dicom.exam import series_in

    stacks = [series for series in series_in(path) if len(series.frames) > 1]
    return not all(stacks[0].repeated_by(other) for other in stacks[1:])


def _folder_of_dicomdir(path: Path) -> Path:
    return path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path


def _stacks_in(path: Path, source: Source, headers: list["Dataset"], seen: set[Path]) -> list[Stack]:
    with unpacked(path) as root:
        files = list(entries_in(root)) if root.is_dir() else [root]
        folder = root if root.is_dir() else root.parent
        inner = [file for file in files if is_zip(file) or file.is_dir()]
        files = [file for file in files if file not in inner]
        stacks = list(_file_stacks(files, folder, source))
        if unclaimed := [file for file in files if not formats.ending(file) and not why_unreadable(file)]:
            from .dicom.exam import dicom_stacks

            stacks += dicom_stacks(unclaimed, root, source.series, source.frame, headers)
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
            problem = f"{ANOTHER_FRAME} {_name_of(train.anatomy.path, folder)}."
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
        named = [each for each in named if not each.problem.startswith(ANOTHER_FRAME)]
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
