"""The files in a folder or a zip that may be scans."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from . import formats

RESULTS_MARK = ".batch"
"""A folder with this in it holds results, not scans."""
LARGEST_ZIP_BYTES = 8 * 2**30
_OTHER_SCANS = (".hdr", ".hdr.gz", ".mgz", ".mgh", ".mnc", ".par", ".gipl", ".gipl.gz", ".nii.bz2", ".tif", ".tiff")
_OTHER_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".7z", ".rar", ".iso")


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
    return [file for file in entries_in(folder, follow=True) if file.is_file()]


def entries_in(folder: Path, follow: bool = False, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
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
            yield from entries_in(entry, follow, above)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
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
