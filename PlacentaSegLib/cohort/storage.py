"""Changing a batch's folder: one process at a time, and several files in one step."""

import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from ..io.atomic import PARTIAL_PREFIX, make_folder
from ..io.formats import SEG_NRRD
from ..io.locks import locked
from .fingerprints import file_digest
from .layout import REPLACED, STATE_FOLDER

_COMMITTED = "committed."


@contextmanager
def holding(folder: Path, wait_seconds: float) -> Iterator[None]:
    """Keeps other processes out, and first completes whatever a killed one had committed."""
    busy = f"Another PlacentaSeg is working in {folder}. Wait until it has finished, or choose another folder."
    with locked(make_folder(folder / STATE_FOLDER) / "folder.lock", wait_seconds, busy):
        for staged in unfinished_commits(folder):
            _put_in_place(staged, folder)
        yield


def unfinished_commits(folder: Path) -> list[Path]:
    return sorted(path for path in (folder / STATE_FOLDER).glob(f"{_COMMITTED}*") if path.is_dir())


@contextmanager
def transaction(folder: Path) -> Iterator[Callable[[Path], Path]]:
    """Gives the place at which to write each of the folder's files. All of them take effect, or none does."""
    staged = make_folder(folder / STATE_FOLDER / f"{PARTIAL_PREFIX}{secrets.token_hex(6)}")

    def place(target: Path) -> Path:
        return make_folder((staged / target.relative_to(folder)).parent) / target.name

    try:
        yield place
        committed = staged.rename(staged.with_name(f"{_COMMITTED}{time.time_ns()}.{secrets.token_hex(3)}"))
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    _put_in_place(committed, folder)


def set_aside(outline: Path, folder: Path) -> None:
    """No outline is ever deleted: not every edit of an older file can be recognised."""
    if outline.exists():
        name = f"{outline.name.removesuffix(SEG_NRRD)}.{file_digest(outline)[:8]}{SEG_NRRD}"
        _move(outline, folder / REPLACED / outline.relative_to(folder).with_name(name))


def clear_partial_files(folder: Path) -> None:
    for pattern in ("", "*/", "*/*/"):
        for unfinished in list(folder.glob(f"{pattern}{PARTIAL_PREFIX}*")):
            if unfinished.parent.name == STATE_FOLDER and unfinished.is_dir():
                shutil.rmtree(unfinished, ignore_errors=True)
            elif unfinished.is_file():
                unfinished.unlink(missing_ok=True)


def _put_in_place(staged: Path, folder: Path) -> None:
    for file in sorted(path for path in staged.rglob("*") if path.is_file()):
        target = folder / file.relative_to(staged)
        if target.name.endswith(SEG_NRRD):
            set_aside(target, folder)
        _move(file, target)
    shutil.rmtree(staged, ignore_errors=True)


def _move(file: Path, target: Path) -> None:
    make_folder(target.parent)
    try:
        file.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Close any program that has it open.") from error
