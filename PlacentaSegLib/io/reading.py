"""Reading images, labels, scribbles and segmentations, whatever their format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..segmentation import BACKGROUND_SCRIBBLE, CAVITY, PLACENTA, Segmentation
from ..structures import ALL_SEGMENTS, SCRIBBLE_SEGMENTS, Structure
from ..volume import Array, Labels, Volume
from . import formats, record, segments
from .atomic import PathLike
from .formats import Stored

Series = int | str | None
"""A DICOM series' number, or its label in the list of series where several share a number."""


def read_image(path: PathLike, series: Series = None) -> Volume:
    """One 3D stack from NIfTI, NRRD, MetaImage, a DICOM folder, or one file of a DICOM series."""
    path = existing(path)
    if is_dicom(path):
        from .dicom.series import choose_series
        from .dicom.stacking import read_series

        return read_series(choose_series(path, series))
    if series is not None:
        raise InputError(f"{path} is not DICOM, so it has no series to choose from. Leave out --series.")
    stored = _read_file(path)
    return _volume(_only_frame(stored, path), stored, path)


def read_labels(path: PathLike) -> Volume:
    """Labels from 0 to 255. Of named segments, the placenta becomes 1, all of the cavity 2 and the others 0."""
    return read_structures(path).merged.labels


def read_structures(path: PathLike) -> Segmentation:
    """Labels with their meaning and their record, whatever they hold."""
    labels, stored = _read_labelled(path, ALL_SEGMENTS)
    named = segments.named_in(ALL_SEGMENTS, stored.fields)
    return record.from_record(labels, _record_in(stored), [each for each in named if each.part_of])


def read_scribbles(path: PathLike) -> Volume:
    """1 for placenta and 2 for background, on the file's own grid."""
    scribbles = _read_labelled(path, SCRIBBLE_SEGMENTS)[0]
    if (highest := scribbles.array.max()) > BACKGROUND_SCRIBBLE:
        raise InputError(
            f"{path} holds values up to {highest}. Scribbles are 1 for placenta, 2 for background and 0 elsewhere. "
            "Check that the image comes first and the scribbles second."
        )
    return scribbles


def read_segmentation(path: PathLike) -> Segmentation:
    """Labels with the record of how they were made, where the file has one."""
    segmentation = read_structures(path)
    labels = segmentation.labels
    if np.count_nonzero(np.bincount(labels.array.ravel("K")[::7])) > 64:
        raise InputError(f"{path} holds many different values, as an image does. Give its segmentation instead.")
    if not (labels.array == PLACENTA).any():
        raise InputError(f"{path} holds no placenta. Give it the label value 1, or the segment name 'Placenta'.")
    return segmentation


def is_saved_segmentation(path: PathLike) -> bool:
    """Whether the file holds more than voxels: a DICOM SEG, or labels with their record."""
    path = existing(path)
    if is_dicom(path):
        from .dicom import seg

        return seg.is_seg(path)
    with formats.explained_damage(path, "an image"):
        return _record_in(_read_file(path)) is not None


def is_dicom(path: Path) -> bool:
    """DICOM files have any ending or none, so this is whatever no other format claims."""
    return path.is_dir() or formats.ending(path) is None


def existing(path: PathLike) -> Path:
    path = Path(path)
    with formats.explained_damage(path, "a usable name"):
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"There is no file or folder {path}. Check the name.")
    return path


def _read_file(path: Path) -> Stored:
    if is_dicom(path):
        from .dicom import seg

        return seg.read(path)
    if formats.ending(path) in formats.NIFTI:
        from . import nifti

        return nifti.read(path)
    from . import itk

    return itk.read(path)


def _read_labelled(path: PathLike, structures: Sequence[Structure]) -> tuple[Volume, Stored]:
    path = existing(path)
    stored = _read_file(path)
    with formats.explained_damage(path, "a segmentation"):
        if not segments.segments_in(stored.fields):
            return _volume(_as_labels(_only_frame(stored, path), path), stored, path), stored
        labels = np.zeros(stored.array.shape[:3], np.uint8, order="F")
        masks = segments.masks_of(structures, stored, path)
        for label in sorted(
            masks, key=lambda label: (label == PLACENTA, label != CAVITY, -label)
        ):  # a cavity may lie under all
            labels[masks[label]] = label
        if structures == SCRIBBLE_SEGMENTS and len(masks) == 2:
            labels[masks[PLACENTA] & masks[BACKGROUND_SCRIBBLE]] = 0  # marked as both, so as neither
        return segments.uncropped(_volume(labels, stored, path), stored.fields, path), stored


def _record_in(stored: Stored) -> str | None:
    return stored.fields.get(record.FIELD) or segments.record_in(stored.fields)


def _only_frame(stored: Stored, path: Path) -> Array:
    if (count := stored.array.shape[3]) > 1:
        raise InputError(
            f"{path} has {count} values for each voxel: it is 4D (frames or echoes) or RGB colour. Save one grey 3D "
            "volume of it, with 'fslroi IN OUT 0 1' or with Slicer's Sequences or Vector to Scalar Volume."
        )
    if stored.array.dtype.kind not in "uif":
        raise InputError(f"{path} holds complex numbers. Save the magnitude image.")
    return stored.array[..., 0].astype(stored.array.dtype.newbyteorder("="), copy=False)


def _as_labels(array: Array, path: Path) -> Labels:
    if array.dtype == np.uint8:
        return array
    whole = np.rint(array) if array.dtype.kind == "f" else array
    # Labels that were stored with a scale factor come back a rounding error off.
    if not (whole.min() >= 0 and whole.max() <= 255 and np.abs(whole - array).max() < 0.01):
        raise InputError(
            f"{path} is not a label map: its values are not whole numbers from 0 to 255. Check the order of the "
            "files; threshold a probability map first, and resample labels with nearest-neighbour interpolation."
        )
    return whole.astype(np.uint8)


def _volume(array: Array, stored: Stored, path: Path) -> Volume:
    try:
        return Volume(array, stored.affine)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
