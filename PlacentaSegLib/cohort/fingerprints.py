"""Checksums that tell what has changed. They are of contents, not dates, so that they outlive copying a study."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..io.exams import Source
from ..io.folders import scan_files
from ..io.formats import ending, visible_files, with_detached_data
from ..io.reading import existing, is_dicom
from ..io.series4d.files import related_files


def fingerprint(paths: Iterable[Path | None], *values: object) -> str:
    digest = hashlib.sha256(repr(values).encode())
    for path in filter(None, paths):
        for file in with_detached_data(existing(path)):
            try:
                with file.open("rb") as stream:
                    digest.update(hashlib.file_digest(stream, "sha256").digest())
            except OSError as error:
                raise InputError(f"Cannot read {file}: {error.strerror}. Ask for access to it.") from error
    return digest.hexdigest()[:16]


def file_digest(path: Path) -> str:
    """Empty if there is no such file."""
    return fingerprint([path]) if path.is_file() else ""


def of_sources(sources: Sequence[Source], *values: object) -> str:
    """Of every file that reading these could touch."""
    parts = []
    for source in sources:
        path = existing(source.path.parent if source.path.name.upper() == "DICOMDIR" else source.path)
        files = scan_files(path) if path.is_dir() else image_files(path)
        files += [file for file in related_files(path) if file != path] if ending(path) and path.is_file() else []
        names = [file.relative_to(path if path.is_dir() else path.parent).as_posix() for file in files]
        given = replace(source, path=Path(), scribbles=source.scribbles and Path(), segmentation=None)
        parts.append(fingerprint([*files, source.scribbles, source.segmentation], names, given))
    return fingerprint([], parts, *values)


def image_files(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for file in visible_files(path) if not ending(file)]
    if is_dicom(path) and path.suffix.lower() != ".zip":  # one slice stands for its series
        return sorted(file for file in path.parent.iterdir() if file.suffix == path.suffix and file.is_file())
    return [path]
