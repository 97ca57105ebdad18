"""Series in NIfTI, NRRD and MetaImage files: one 4D file, or a file for each echo."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ...image_series import LazyVolumes
from ...volume import Volume
from .. import formats
from ..naming import role_of
from .candidates import DIFFUSION, NOT_MAGNITUDE, SPIN_ECHO, Candidate, Place, is_magnitude, is_spin_echo
from .sidecar import Sidecar, beside, read_sidecar
from .streaming import Frames, open_frames

_ECHO = re.compile(r"(?:^|[._ -])(?:echo|te|e)[_-]?(\d+)(?:ms)?(?=$|[._ -])", re.IGNORECASE)
_OTHER_PART = re.compile(r"_(part-(phase|real|imag)|ph|phase|real|imaginary)($|_)")


def file_candidates(files: Sequence[Path], folder: Path) -> list[Candidate]:
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in sorted(files, key=_echo_number):
        if role_of(file)[1] == "image":
            groups[_family(file)].append(file)
    return [joined_files(group, folder) for _, group in sorted(groups.items())]


def echo_trains(files: Sequence[Path], folder: Path) -> list[Candidate]:
    """Those that may give T2*. Only sidecars can tell, so no other image is opened."""
    described = [file for file in files if formats.ending(file) and beside(file, ".json").is_file()]
    return [each for each in file_candidates(described, folder) if each.may_give_t2star]


def related_files(file: Path) -> list[Path]:
    """Its other echoes by name, and all their sidecars."""
    return [each for echo in _siblings(file) for each in (echo, beside(echo, ".json")) if each.is_file()]


def with_other_echoes(file: Path, echo_times_ms: Sequence[float] | None) -> list[Path]:
    """A name alone proves nothing, so the others count only where there are echo times for them."""
    family = _siblings(file)
    if echo_times_ms is not None:
        return family if len(echo_times_ms) == len(family) else [file]
    return family if len({read_sidecar(each).echo_times_ms for each in family}) > 1 else [file]


def joined_files(files: Sequence[Path], folder: Path) -> Candidate:
    """In the order given."""
    stem = formats.stem(_family(files[0]) if len(files) > 1 else files[0]) or "echoes"
    name = "_".join((*files[0].parent.relative_to(folder).parts, stem))
    found: list[Place] = []
    try:
        opened = [open_frames(file) for file in files]
        for file, frames in zip(files, opened, strict=True):
            found += [Place(file, None, index if frames.count > 1 else None) for index in range(frames.count)]
        sidecars = [read_sidecar(file) for file in files]
    except InputError as error:
        return Candidate(name, name, tuple(files), len(found), list, problem=str(error), places=found)
    places = [(frames, index) for frames in opened for index in range(frames.count)]
    times: list[float] = []
    for sidecar, frames in zip(sidecars, opened, strict=True):
        times += sidecar.echo_times_ms * (frames.count if len(sidecar.echo_times_ms) == 1 else 1)
    # One time in the sidecar of a few frames may be the first echo's alone, so it does not make them a time series.
    known = all(each.echo_times_ms for each in sidecars) and (len(set(times)) > 1 or len(places) > 16)

    def read(place: int) -> Volume:
        frames, index = places[place]
        return frames.read(index)

    problems = (_problem(*each, len(places), len(set(times))) for each in zip(files, sidecars, opened, strict=True))
    return Candidate(
        name,
        name,
        tuple(files),
        len(places),
        lambda: LazyVolumes(len(places), read),
        tuple(times) if known else None,
        sidecars[0].repetition_seconds or opened[0].seconds,
        sidecars[0].field_strength_t,
        next(filter(None, problems), ""),
        needs_echo_times=len(files) > 1 and all(_ECHO.search(formats.stem(file)) for file in files),
        places=found,
    )


def _problem(file: Path, sidecar: Sidecar, frames: Frames, volumes: int, echoes: int) -> str:
    stem = formats.stem(file)
    if volumes == 1:
        return ""  # any map
    if frames.diffusion or "DIFFUSION" in sidecar.image_type or stem.endswith("_dwi") or _has_b_values(file):
        return f"{file} {DIFFUSION}"
    if _OTHER_PART.search(stem) or not is_magnitude(sidecar.image_type):
        return f"{file} {NOT_MAGNITUDE}"
    if stem.endswith("_MESE") or (echoes > 1 and is_spin_echo(sidecar.scanning_sequence)):
        return f"{file} {SPIN_ECHO}"
    return ""


def _has_b_values(file: Path) -> bool:
    return any(beside(file, ending).is_file() for ending in (".bval", ".bvals"))


def _siblings(file: Path) -> list[Path]:
    if not _ECHO.search(formats.stem(file)):
        return [file]
    others = (each for each in file.parent.iterdir() if _ECHO.search(each.name) and formats.ending(each))
    return sorted((each for each in sorted(others) if _family(each) == _family(file)), key=_echo_number)


def _family(file: Path) -> Path:
    """The file's name without its echo's number."""
    stem = formats.stem(file)
    return file.with_name(_ECHO.sub("", stem) + file.name.removeprefix(stem))


def _echo_number(file: Path) -> int:
    match = _ECHO.search(formats.stem(file))
    return int(match[1]) if match else 0
