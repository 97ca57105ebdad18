"""The folder that holds a signal result: its outline, map, numbers, pictures and page."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..functional.result import SignalResult
from ..io import atomic_path, check_writable, write_image, write_segmentation
from ..io.atomic import PathLike, make_folder, write_text
from ..io.tables import write_csv
from .rendering import render
from .signal_figures import MAP_PICTURE, PLOT, pictures, section

OUTLINE, NUMBERS, REPORT = "outline.seg.nrrd", "signal.json", "report.html"
_T2STAR, _MEAN, _USED = "t2star.nii.gz", "mean.nii.gz", "voxels_used.nii.gz"
_TABLE = "time_course.csv"
_DERIVED = (NUMBERS, REPORT, _T2STAR, _MEAN, _USED, _TABLE, MAP_PICTURE, PLOT)


def check_signal_folder(
    folder: Path, inputs: Iterable[PathLike | None] = (), segmentation: PathLike | None = None
) -> None:
    """Refuse, before any work is done, a folder where something of the user's would be lost."""
    if not folder.is_dir():
        if folder.exists():
            raise InputError(f"The output {folder} is a file. Give a folder.")
        return
    given = (*inputs, segmentation)
    for name in _DERIVED:
        check_writable(folder / name, given)
    if _is_outline(segmentation, folder):
        return
    check_writable(folder / OUTLINE, given)
    if taken := [name for name in (OUTLINE, *_DERIVED) if (folder / name).exists()]:
        if not (folder / NUMBERS).exists():
            raise InputError(f"{folder} holds a {taken[0]} that is not from this command. Choose another folder.")
        if corrected_outline(folder):
            raise InputError(
                f"{folder / OUTLINE} has been corrected since it was written. Give it as --segmentation, or choose "
                "another folder."
            )


def corrected_outline(folder: Path) -> Path | None:
    """The outline's file, if it no longer holds what was written."""
    if not (folder / OUTLINE).exists():
        return None
    try:
        written = json.loads((folder / NUMBERS).read_bytes())["outline_checksum"]
    except (OSError, ValueError, LookupError, TypeError):
        written = None
    return None if written == _checksum(folder / OUTLINE) else folder / OUTLINE


def write_signal(result: SignalResult, folder: PathLike, segmentation: PathLike | None = None) -> None:
    """`segmentation` is the file that the outline came from. If that is the folder's own, it stays as it is."""
    check_signal_folder(Path(folder), segmentation=segmentation)
    drawn, folder = pictures(result), make_folder(folder)
    for name in _DERIVED[1:]:
        (folder / name).unlink(missing_ok=True)  # an earlier run may have been of another kind
    numbers = result.to_json()
    if not _is_outline(segmentation, folder):
        write_segmentation(result.outline, folder / OUTLINE)
        numbers["outline_checksum"] = _checksum(folder / OUTLINE)
    write_text(json.dumps(numbers, indent=2), folder / NUMBERS)
    write_image(result.used, folder / _USED)
    if result.relaxometry or result.time_course:
        write_image(result.map, folder / (_T2STAR if result.relaxometry else _MEAN))
    if result.time_course:
        write_csv(result.time_course.rows(result.column("mean")), folder / _TABLE)
    for name, picture in drawn.items():
        with atomic_path(folder / name) as partial:
            partial.write_bytes(picture)
    render("signal.html", folder / REPORT, signal=section(result, drawn))


def _is_outline(file: PathLike | None, folder: Path) -> bool:
    return file is not None and Path(file).resolve() == (folder / OUTLINE).resolve()


def _checksum(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
