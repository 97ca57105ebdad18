"""The series of a DICOM study as an exam's stacks, each with the reason if it is of no use."""

import hashlib
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...errors import InputError
from ...exam import ANOTHER_FRAME, NOT_ANATOMY, Stack
from ...volume import Volume
from .. import formats
from ..series4d.dicom import dicom_candidates
from .frames import frames_of, is_dicom_file, parsing, read_dataset
from .series import SAME_PLACE_MM, DicomSeries, all_series, heights
from .stacking import read_series

_MOST_LOCALISER_SLICES = 12  # in each plane


def series_in(path: Path) -> list[DicomSeries]:
    """A damaged file spoils no stack: without it, its own series either has a gap and is refused, or ends sooner."""
    try:
        return [replace(series, damaged=[]) for series in all_series(path)]
    except InputError:
        return []


def dicom_stacks(
    files: list[Path], root: Path, wanted: str | None, frame: int | None, headers: list[Dataset]
) -> Iterator[Stack]:
    """`files` are those in `root` that no other format claims. Each series' header is added to `headers`."""
    everything = series_in(root)
    found = [each for each in everything if not wanted or wanted.strip() in (each.label, each.label.split(".")[0])]
    trains = [each for each in dicom_candidates(root, found) if each.may_give_t2star]
    chosen = {each: each.anatomy if frame is None else each.places[frame % len(each.places)] for each in trains}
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
                raise InputError(f"{ANOTHER_FRAME} series {chosen[train].series}.")
            if train and (frame or 0) < len(train.places):
                stack = replace(stack, echoes=train.open)
            elif problem := _why_useless(series, found, frame or 0):
                raise InputError(problem)
            stack = replace(stack, image=read_series(series))
        except InputError as error:
            stack = replace(stack, problem=str(error))
        yield stack
    read = {each.path for series in everything for each in series.frames}
    if not wanted and (damaged := [file for file in files if file not in read and _is_damaged(file)]):
        more = f", nor can {len(damaged) - 1} more" * (len(damaged) > 1)
        problem = f"{damaged[0]} cannot be read as a DICOM slice{more}. If a stack lacks slices, export it again."
        yield Stack("unreadable-files", None, problem=problem, source=root)


def require_one_examination(headers: list[Dataset]) -> None:
    def several(keyword: str) -> bool:
        with warnings.catch_warnings(action="ignore"):  # pydicom's quote the value
            return len({str(header.get(keyword) or "").strip(" ^").casefold() for header in headers} - {""}) > 1

    if any(map(several, ("PatientID", "PatientName", "PatientBirthDate"))):
        raise InputError("The exam's DICOM series belong to more than one patient. Give each her own folder.")
    if several("StudyInstanceUID") and several("StudyDate"):
        raise InputError("The exam's DICOM series come from examinations on different days. Give each its own folder.")


def _why_useless(series: DicomSeries, found: list[DicomSeries], frame: int) -> str | None:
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
        return f"{ANOTHER_FRAME} series {volumes[frame].label}."
    return None


def _is_derived(series: DicomSeries) -> bool:
    return bool(NOT_ANATOMY & set(series.frames[0].header.get("ImageType") or ()))


def _header_grid(series: DicomSeries) -> Volume:
    first, gaps = series.frames[0], np.diff(heights(series.frames))
    gap_mm = np.median(gaps[gaps > SAME_PLACE_MM]) if (gaps > SAME_PLACE_MM).any() else 1
    affine = np.eye(4)
    affine[:3] = np.column_stack([*first.steps, first.normal * gap_mm, first.position])
    return Volume(np.broadcast_to(np.uint8(0), (*first.size, len(series.frames))), formats.swap_lps_ras(affine))


def _is_damaged(file: Path) -> bool:
    """Copies of slices, reports and other programs' files are passed over without a word."""
    try:
        with parsing(file):
            if file.name.upper() != "DICOMDIR" and (is_dicom_file(file) or file.suffix.lower() in (".dcm", ".ima")):
                frames_of(file, read_dataset(file))
    except InputError:
        return True
    return False
