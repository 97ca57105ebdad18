"""Finding the stacks in a DICOM folder, and choosing one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..formats import READ, check_frame, visible_files
from .frames import Frame, frames_of, is_dicom_file, parsing, read_dataset

SAME_PLACE_MM = 0.01

# What may tell apart several volumes that lie in the same place, in the order in which it is tried.
_DIMENSIONS: dict[str, Callable[[Frame], object]] = {
    "echo time": lambda frame: frame.value("MREchoSequence", "EffectiveEchoTime") or frame.header.get("EchoTime"),
    "echo": lambda frame: frame.header.get("EchoNumbers"),
    "type": lambda frame: "/".join(
        frame.value("MRImageFrameTypeSequence", "FrameType") or frame.header.get("ImageType") or ()
    ),
    "time point": lambda frame: (
        frame.value("FrameContentSequence", "TemporalPositionIndex") or frame.header.get("TemporalPositionIdentifier")
    ),
    "b value": lambda frame: frame.value("MRDiffusionSequence", "DiffusionBValue"),
    "acquisition": lambda frame: frame.header.get("AcquisitionNumber"),
}


@dataclass(frozen=True, eq=False)
class DicomSeries:
    """One stack of parallel slices, sorted by position."""

    label: str
    """The series number, with .1, .2 and so on after it where several stacks share one."""
    description: str
    frames: list[Frame]
    damaged: list[Path]
    """Unreadable DICOM files in its folders, which may be slices of it."""

    def repeated_by(self, other: "DicomSeries") -> bool:
        """Whether both are volumes of one series in one place, as echoes and time points are."""
        first, second = self.frames[0], other.frames[0]
        one_series = first.header.get("SeriesInstanceUID") == second.header.get("SeriesInstanceUID")
        return (
            one_series
            and first.parallel_to(second)
            and np.allclose(first.position, second.position, atol=SAME_PLACE_MM)
        )

    def __str__(self) -> str:
        columns, rows = self.frames[0].size
        return f"{self.label}: {self.description} ({columns} x {rows} x {len(self.frames)})"


def all_series(path: Path, *, beside: bool = False) -> list[DicomSeries]:
    """The stacks in a folder and below it, or those that the file `path` belongs to. There may be none.

    With `beside`, also the others in that file's own folder.
    """
    files = visible_files(path) if path.is_dir() else sorted(path.parent.iterdir())
    by_series, damaged = _read_headers(file for file in files if file.is_file())
    stacks = []
    for frames in by_series.values():
        with parsing(frames[0].path):
            number = int(frames[0].header.get("SeriesNumber") or 0)
            stacks += [(number, _description(part, notes), part) for part, notes in _stacks(frames)]
    stacks.sort(key=lambda stack: stack[0])
    counts, seen, found = Counter(stack[0] for stack in stacks), Counter[int](), []
    for number, description, frames in stacks:
        seen[number] += 1
        folders = {frame.path.parent for frame in frames}
        label = str(number) if counts[number] == 1 else f"{number}.{seen[number]}"
        if path.is_dir() or beside or any(frame.path == path for frame in frames):
            found.append(DicomSeries(label, description, frames, [file for file in damaged if file.parent in folders]))
    if not found and (path in damaged or (damaged and path.is_dir())):
        raise damage_error(path if path in damaged else damaged[0])
    return found


def find_series(path: Path) -> list[DicomSeries]:
    if found := all_series(path):
        return found
    raise InputError(
        f"Found no DICOM slices in {path}. Give a folder of DICOM images, or a file that ends in {', '.join(READ[1:])}."
    )


def choose_series(path: Path, wanted: int | str | None, frame: int | None = None) -> DicomSeries:
    found = find_series(path)
    if wanted is None:
        matches = [series for series in found if len(series.frames) > 1] or found
        problem = f"{path} holds several DICOM series, or several echoes or time points of one."
    else:
        matches = [series for series in found if str(wanted).strip() in (series.label, series.label.split(".")[0])]
        problem = f"{path} holds {'several volumes in' if matches else 'no'} series {wanted}."
    one_place = bool(matches) and all(map(matches[0].repeated_by, matches[1:]))
    if not one_place or (len(matches) > 1 and frame is None):
        how = f"--frame, from 0 to {len(matches) - 1}, or with --series" if one_place else "--series"
        raise InputError(f"{problem} Choose one with {how}:" + "".join(f"\n  {series}" for series in found))
    check_frame(frame, len(matches), path)
    return matches[frame or 0]


def damage_error(path: Path) -> InputError:
    """Why a file's header could not be used."""
    damaged = (
        f"The DICOM file {path} is damaged. Export the series again, or remove the file if it is not one of its slices."
    )
    try:
        with parsing(path, problem=damaged):
            frames_of(path, read_dataset(path))
    except InputError as error:
        return error
    return InputError(damaged)


def heights(frames: list[Frame]) -> np.ndarray:
    """Millimetres along the slices' normal."""
    return np.array([frame.position for frame in frames]) @ frames[0].normal


def repeats_positions(frames: list[Frame]) -> bool:
    return bool((np.diff(np.sort(heights(frames))) < SAME_PLACE_MM).any())


def _read_headers(files: Iterable[Path]) -> tuple[dict[str, list[Frame]], list[Path]]:
    by_series: dict[str, dict[object, Frame]] = defaultdict(dict)
    damaged = []
    for file in files:
        try:
            with parsing(file):
                if is_dicom_file(file):
                    header = read_dataset(file)
                    for frame in frames_of(file, header):
                        copy_key = (str(header.get("SOPInstanceUID", file)), frame.index, *frame.position)
                        by_series[str(header.get("SeriesInstanceUID"))].setdefault(copy_key, frame)
        except InputError:
            damaged.append(file)
    return {uid: list(frames.values()) for uid, frames in by_series.items()}, damaged


def _stacks(frames: list[Frame]) -> Iterator[tuple[list[Frame], list[str]]]:
    """One series' frames, split by plane, and then by whatever tells repeated positions apart."""
    while frames:
        parallel = [frame for frame in frames if frame.parallel_to(frames[0])]
        frames = [frame for frame in frames if not frame.parallel_to(parallel[0])]
        yield from _volumes([parallel[index] for index in np.argsort(heights(parallel), kind="stable")], [])


def _volumes(frames: list[Frame], notes: list[str]) -> Iterator[tuple[list[Frame], list[str]]]:
    if repeats_positions(frames):
        for name, value_of in _DIMENSIONS.items():
            parts: dict[str, list[Frame]] = defaultdict(list)
            for frame in frames:
                parts[str(value_of(frame))].append(frame)
            # Interleaved halves of one stack also differ in such values, but lie in different places.
            places = [heights(part) for part in parts.values()]
            if len(parts) > 1 and all(
                len(own) == len(places[0]) > 1 and np.allclose(own, places[0], rtol=0, atol=SAME_PLACE_MM)
                for own in places
            ):
                for value in sorted(parts, key=lambda value: (len(value.split(".")[0]), value)):
                    yield from _volumes(parts[value], [*notes, f"{name} {value}"])
                return
    yield frames, notes


def _description(frames: list[Frame], notes: list[str]) -> str:
    header = frames[0].header
    text = "".join(filter(str.isprintable, str(header.get("SeriesDescription") or "")))
    names = str(header.get("PatientName") or "").replace("^", " ").replace("=", " ").split()
    private = [*names, str(header.get("PatientID") or ""), str(header.get("PatientBirthDate") or "")]
    if not text or any(len(word) > 1 and word.casefold() in text.casefold() for word in private):
        text = "no description"
    return ", ".join([text, *notes])
