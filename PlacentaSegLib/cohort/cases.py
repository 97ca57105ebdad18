"""One case of a batch, and the cases that a folder holds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from ..io.formats import ending, is_hidden, stem, visible_files
from ..io.naming import role_of
from .layout import STATE_FOLDER


@dataclass(frozen=True)
class Case:
    """With a `segmentation` it is only measured; with `scribbles` it goes to Slic-Seg, and otherwise to the U-Net."""

    name: str
    image: Path | None
    scribbles: Path | None = None
    segmentation: Path | None = None
    series: str | None = None
    slices: tuple[int, int] | None = None
    weeks: float | None = None
    os: tuple[float, ...] | None = None
    problem: str | None = None
    """Why it cannot be run. It still gets its row."""


def cases_in_folder(folder: Path) -> list[Case]:
    """Each image file and each folder of DICOM files, with the scribbles that are named after it."""
    try:
        cases = list(_cases_below(folder, ()))
    except OSError as error:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}. Ask for access, or give a list.") from error
    if not cases:
        raise InputError(f"Found no images in {folder}. Give a folder of NIfTI, NRRD, MetaImage or DICOM scans.")
    return with_unique_names(cases)


def with_unique_names(cases: Iterable[Case]) -> list[Case]:
    """A name's later uses become problems, since their files would overwrite the first one's."""
    seen, unique = set(), []
    for case in cases:
        repeated = f"An earlier case is also called '{case.name}'. Give each its own name."
        unique.append(replace(case, problem=repeated) if case.name.casefold() in seen else case)
        seen.add(case.name.casefold())
    return unique


def _cases_below(folder: Path, parents: tuple[str, ...]) -> Iterator[Case]:
    entries = [entry for entry in sorted(folder.iterdir()) if not is_hidden(entry.name)]
    volumes = {entry: role_of(entry) for entry in entries if ending(entry) and not entry.is_dir()}
    images = [file for file, (_, role) in volumes.items() if role == "image"]
    scribbles = {file: owner for file, (owner, role) in volumes.items() if role == "scribbles"}

    def case(image: Path, name_parts: tuple[str, ...], *owners: str) -> Case:
        own = [file for file, owner in scribbles.items() if owner in owners]
        problem = "It has several scribble files. Keep one, or give a case list." if len(own) > 1 else None
        return Case("_".join(name_parts) or folder.resolve().name, image, own[0] if own else None, problem=problem)

    for image in images:
        alone = len(images) == 1
        name = parents if alone and stem(image).lower() == "image" else (*parents, stem(image))
        yield case(image, name, stem(image), *([""] if alone else []))
    if not images and not parents and _holds_dicom(entries):
        yield case(folder, (), "")
        return
    for below in entries:
        if not below.is_dir() or (below / STATE_FOLDER).is_dir():  # the second is an earlier batch's output
            continue
        files = visible_files(below)
        if any(ending(file) and role_of(file)[1] == "image" for file in files):
            yield from _cases_below(below, (*parents, below.name))
        elif not parents and _holds_dicom(files):
            scribbles |= {file: below.name for file in files if ending(file) and role_of(file)[1] == "scribbles"}
            yield case(below, (below.name,), below.name)
        elif not parents and not any(map(ending, files)):
            yield Case(below.name, below, problem="Its folder holds no image. Add the scan, or remove the folder.")


def _holds_dicom(files: list[Path]) -> bool:
    from pydicom.misc import is_dicom

    return any(file.is_file() and not ending(file) and is_dicom(file) for file in files)
