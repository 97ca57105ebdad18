"""Reading echoes and time series: 4D files, a file for each echo, and DICOM."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ...image_series import ImageSeries
from .. import formats
from ..atomic import PathLike
from ..reading import Series, existing, is_dicom
from .candidates import Candidate
from .files import echo_trains, file_candidates, joined_files, related_files, with_other_echoes


def read_image_series(
    paths: PathLike | Sequence[PathLike], series: Series = None, echo_times_ms: Sequence[float] | None = None
) -> ImageSeries:
    """From a file, a folder, or a file for each echo. Voxels are read only as they are needed.

    One echo's file brings the others beside it, as one DICOM file brings its series.
    """
    given = [existing(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not any(map(is_dicom, given)):
        files = given if len(given) > 1 else with_other_echoes(given[0], echo_times_ms)
        found = [joined_files(files, given[0].parent)]
    elif len(given) == 1:
        found = find_image_series(given[0])
    else:
        raise InputError("Give DICOM as one folder, or as one file of the series.")
    return _chosen(found, series, given[0]).open(echo_times_ms)


def find_image_series(path: Path) -> list[Candidate]:
    """All in a folder and below it, or the one that a file belongs to."""
    files = formats.visible_files(path) if path.is_dir() else [path]
    found = file_candidates([file for file in files if formats.ending(file)], path if path.is_dir() else path.parent)
    if not all(formats.ending(file) or file.suffix.lower() == ".json" for file in files):
        from .dicom import dicom_candidates

        found += dicom_candidates(path)
    return found


def echo_train_at(path: Path, series: str | None) -> Candidate | None:
    """The multi-echo series that one image's file or DICOM series is, or is an echo of."""
    if not is_dicom(existing(path)):
        return next((each for each in echo_trains(related_files(path), path.parent) if path in each.sources), None)
    from .dicom import dicom_candidates

    found = [each for each in dicom_candidates(path) if each.may_give_t2star]
    return next((each for each in found if series is None or each.answers_to(series)), None)


def _chosen(found: list[Candidate], wanted: Series, path: Path) -> Candidate:
    if not found:
        raise InputError(f"Found no scans in {path}. Give DICOM, or NIfTI or NRRD files.")
    if wanted is None:
        usable = [each for each in found if not each.problem] or found
        matches, problem = [each for each in usable if each.volume_count > 1] or usable, "holds several series"
    else:
        matches = [each for each in found if each.answers_to(str(wanted))]
        problem = f"holds {'several scans in' if matches else 'no'} series {wanted}"
    if len(matches) != 1:
        raise InputError(f"{path} {problem}. Choose one with --series:" + "".join(f"\n  {each}" for each in found))
    return matches[0]
