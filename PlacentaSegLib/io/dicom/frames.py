"""The slices in a DICOM file, classic or enhanced, as one type."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from ...errors import InputError
from ...volume import Floats
from ..formats import MAX_SERIES_VOXELS, check_size, explained_damage

_FIRST_TAGS = {bytes([group, 0, element, 0]) for group in (2, 8) for element in (0x0, 0x1, 0x5, 0x8, 0x12, 0x16)}


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    header: pydicom.Dataset
    index: int
    """Within its file."""
    position: Floats
    """The first pixel's centre, in LPS millimetres."""
    steps: Floats
    """Two rows: from one column to the next, and from one row to the next."""

    @property
    def size(self) -> tuple[int, int]:
        return self.header.Columns, self.header.Rows

    @property
    def normal(self) -> Floats:
        normal = np.cross(*self.steps)
        return normal / np.linalg.norm(normal)

    def value(self, group: str, keyword: str) -> Any:
        return _value(self.header, self.index, group, keyword)

    def parallel_to(self, other: "Frame") -> bool:
        """Whether both have the same pixels in the same directions, but for rounding."""
        return self.size == other.size and np.abs(self.steps - other.steps).max() < 1e-3 * np.abs(self.steps).max()


@contextmanager
def parsing(path: Path, kind: str = "a DICOM image", problem: str = "") -> Iterator[None]:
    """pydicom's warnings and errors quote header values, which may be a patient's name, so none is shown."""
    with explained_damage(path, kind, problem), warnings.catch_warnings(action="ignore"):
        yield


def is_dicom_file(path: Path) -> bool:
    """With the standard's preamble, or beginning at once with its meta information or the identifying group."""
    with path.open("rb") as stream:
        start = stream.read(132)
    return start[128:] == b"DICM" or start[:4] in _FIRST_TAGS


def read_dataset(path: Path, *, pixels: bool = False) -> pydicom.Dataset:
    """With the meta information that a bare file lacks."""
    dataset = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    meta = dataset.file_meta
    if not meta.get("TransferSyntaxUID"):
        meta.TransferSyntaxUID = ImplicitVRLittleEndian if dataset.original_encoding[0] else ExplicitVRLittleEndian
    meta.MediaStorageSOPClassUID = meta.get("MediaStorageSOPClassUID") or dataset.SOPClassUID
    return dataset


def identity_of(header: pydicom.Dataset) -> tuple[str, ...]:
    """See `Volume.identity`."""
    with warnings.catch_warnings(action="ignore"):
        values = [
            str(header.get(key) or "").strip() for key in ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID")
        ]
    return tuple(value and hashlib.sha256(value.encode(errors="replace")).hexdigest() for value in values)


def frames_of(path: Path, header: pydicom.Dataset) -> list[Frame]:
    """Empty for a report, a segmentation, a screenshot or any other object that is not a slice in space."""
    kind = header.file_meta.MediaStorageSOPClassUID.name
    if not len(header):
        raise ValueError("The file ends within its meta information")
    if "Image Storage" not in kind:
        return []
    return placed_frames(path, header, required=kind.startswith(("MR ", "Enhanced MR ")))


def placed_frames(path: Path, header: pydicom.Dataset, *, required: bool) -> list[Frame]:
    """Empty if they do not say where they are, unless that is `required`."""
    count = int(header.get("NumberOfFrames") or 1)
    check_size((header.Columns, header.Rows, count), path, MAX_SERIES_VOXELS)
    if count > 1 and "PerFrameFunctionalGroupsSequence" not in header:
        return []
    frames = []
    for index in range(count):
        position = _value(header, index, "PlanePositionSequence", "ImagePositionPatient")
        cosines = _value(header, index, "PlaneOrientationSequence", "ImageOrientationPatient")
        spacing = _value(header, index, "PixelMeasuresSequence", "PixelSpacing")  # between rows, then columns
        if position is None or cosines is None or spacing is None:
            if required and "PixelRepresentation" not in header:
                raise ValueError("The file ends within its header")
            if required:
                raise InputError(
                    f"The DICOM file {path} does not give its position, orientation and pixel spacing. "
                    "Export the series again with them, or remove the file if it is not one of its slices."
                )
            return []
        directions = np.array(cosines, float).reshape(2, 3)
        steps = directions / np.linalg.norm(directions, axis=1, keepdims=True) * np.array(spacing, float)[::-1, None]
        frame = Frame(path, header, index, np.array(position, float).reshape(3), steps)
        if not np.isfinite([frame.position, frame.normal]).all():
            raise ValueError("The slice has no extent")
        frames.append(frame)
    return frames


def _value(header: pydicom.Dataset, index: int, group: str, keyword: str) -> Any:
    """An attribute from the frame's own functional group, the shared one, or the top level as in classic files."""
    for sequence, item in (("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0)):
        items = header.get(sequence)
        if items and (found := items[item].get(group)) and keyword in found[0]:
            return found[0].get(keyword)
    return header.get(keyword)
