"""Reading images, labels, scribbles and segmentations, whatever their format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..segmentation import BACKGROUND_SCRIBBLE, CAVITY, PLACENTA, UNLABELLED, Segmentation
from ..structures import CAVITY_SEGMENT, SCRIBBLE_SEGMENTS
from ..volume import Array, Volume
from . import formats, layers, record
from .atomic import PathLike
from .formats import Stored
from .naming import role_of
from .recognition import SegmentNames, structure_of
from .segments import record_in, segments_in, uncropped

_HIGHEST_NAMED_VALUE = 2**16 - 1

Series = int | str | None
"""A DICOM series' number, or its label in the list of series where several share a number."""


def read_image(path: PathLike, series: Series = None, frame: int | None = None) -> Volume:
    """One 3D stack from NIfTI, NRRD, MetaImage, a DICOM folder, or one file of a DICOM series.

    `frame` picks one time point or echo of several, counted from 0.
    """
    path = existing(path)
    if is_dicom(path):
        from .dicom.series import choose_series
        from .dicom.stacking import read_series

        return read_series(choose_series(path, series, frame))
    if series is not None:
        raise InputError(f"{path} is not DICOM, so it has no series to choose from. Leave out --series.")
    stored = _read_file(path)
    count = stored.array.shape[3]
    if frame is None and count > 1:
        raise InputError(
            f"{path} has {count} values for each voxel: it is 4D (frames or echoes) or RGB colour. Pick one with "
            f"--frame, from 0 to {count - 1}, or save it with 'placentaseg convert IN --frame 0 -o OUT'."
        )
    formats.check_frame(frame, count, path)
    return _volume(_frame(stored, frame or 0, path), stored, path)


def read_labels(path: PathLike, segments: SegmentNames | None = None) -> Volume:
    """Labels from 0 to 255. Of named segments, the placenta becomes 1, all of the cavity 2 and the others 0."""
    return read_structures(path, segments).merged.labels


def read_structures(path: PathLike, segments: SegmentNames | None = None) -> Segmentation:
    """Labels with their meaning and their record. A label map that names nothing keeps all its values."""
    stored = _read_file(path := existing(path))
    if segments or _says_what_it_holds(stored, path):
        return _segmentation(stored, segments or {}, path)
    return record.from_record(_volume(_label_map(stored, path).astype(np.uint8, copy=False), stored, path), None)


def read_scribbles(path: PathLike) -> Volume:
    """1 for placenta and 2 for background, on the file's own grid."""
    stored = _read_file(path := existing(path))
    with formats.explained_damage(path, "a segmentation"):
        if named := segments_in(stored.fields):
            marks = layers.scribbles_from(stored.array, named, path)
            return uncropped(_volume(marks, stored, path), stored.fields, path)
    marks = _label_map(stored, path)
    if (highest := marks.max()) > BACKGROUND_SCRIBBLE:
        raise InputError(
            f"{path} holds values up to {highest}. Scribbles are 1 for placenta, 2 for background and 0 elsewhere. "
            "Check that the image comes first and the scribbles second."
        )
    return _volume(marks.astype(np.uint8, copy=False), stored, path)


def read_segmentation(
    path: PathLike, segments: SegmentNames | None = None, *, may_be_empty: bool = False
) -> Segmentation:
    """Labels with the record of how they were made, where the file has one, and with all its other segments.

    `segments` gives the file's own names or values, as in `{"placenta": "Plazenta", "cavity": [1, 3]}`.
    """
    segmentation = _segmentation(_read_file(path := existing(path)), segments or {}, path)
    if not may_be_empty and not (segmentation.labels.array == PLACENTA).any():
        raise InputError(
            f"{path} holds no placenta. Give it the label value 1 or the segment name 'Placenta', "
            "or say which it is with --placenta."
        )
    return segmentation


def is_saved_segmentation(path: PathLike) -> bool:
    """Whether the file holds more than voxels: a DICOM SEG, named segments, or labels with their record."""
    path = existing(path)
    if is_dicom(path):
        from .dicom import seg

        return seg.is_seg(path)
    return _says_what_it_holds(_read_file(path), path)


def holds_only_scribbles(path: PathLike) -> bool:
    """By its segments' names, or if it has none by its own."""
    stored = _read_file(path := existing(path))
    with formats.explained_damage(path, "a segmentation"):
        segments = segments_in(stored.fields)
    if not segments:
        return role_of(path)[1] == "scribbles" and record.FIELD not in stored.fields
    kinds = {structure_of(each, SCRIBBLE_SEGMENTS) for each in segments}
    return kinds == set(SCRIBBLE_SEGMENTS) and record_in(stored.fields) is None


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


def _says_what_it_holds(stored: Stored, path: Path) -> bool:
    with formats.explained_damage(path, "a segmentation"):
        return bool(stored.fields.get(record.FIELD) or segments_in(stored.fields))


def _segmentation(stored: Stored, names: SegmentNames, path: Path) -> Segmentation:
    with formats.explained_damage(path, "a segmentation"):
        text, array = stored.fields.get(record.FIELD) or record_in(stored.fields), stored.array
        if not (segments := segments_in(stored.fields)):
            array = _label_map(stored, path, _HIGHEST_NAMED_VALUE if names else UNLABELLED)[..., None]
            segments = layers.segments_by_value(array, text, path)
        grid = _volume(array[..., 0], stored, path)
        labels, found, others = layers.labels_from(array, grid, segments, text, names, path)
        whole = replace(uncropped(grid.with_array(labels), stored.fields, path), identity=stored.identity)
    segmentation = record.from_record(whole, text, [each for each in found if each.part_of], others)
    if not names and not text and layers.goes_by_value(found):
        _check_share(segmentation, path)
    return segmentation if text else replace(segmentation, provenance=stored.provenance)


def _check_share(segmentation: Segmentation, path: Path) -> None:
    """Values alone do not say what they stand for, and other programs number the uterus first."""
    placenta, cavity = (np.count_nonzero(segmentation.labels.array == value) for value in (PLACENTA, CAVITY))
    if not cavity or placenta <= cavity:
        return
    from ..measure.checks import MOST_PLACENTA_SHARE
    from ..measure.truncation import cuts

    if placenta > MOST_PLACENTA_SHARE * (placenta + cavity) and not cuts(segmentation, CAVITY_SEGMENT):
        raise InputError(
            f"In {path}, value 1 would make the placenta {placenta / (placenta + cavity):.0%} of the uterus, which "
            "is not plausible. Say which values it uses: '--placenta 2 --cavity 1' if they are swapped, "
            "'--placenta 1 --cavity 2' if they are right, and --fetus and --fluid if the cavity is split."
        )


def _frame(stored: Stored, frame: int, path: Path) -> Array:
    if stored.array.dtype.kind not in "uif":
        raise InputError(f"{path} holds complex numbers. Save the magnitude image.")
    return stored.array[..., frame].astype(stored.array.dtype.newbyteorder("="), copy=stored.array.shape[3] > 1)


def _label_map(stored: Stored, path: Path, highest: int = UNLABELLED) -> Array:
    if (count := stored.array.shape[3]) > 1:
        raise InputError(
            f"{path} has {count} values for each voxel: it is 4D or RGB colour. Give one 3D label map, or a .seg.nrrd."
        )
    array = _frame(stored, 0, path)
    if array.dtype == np.uint8:
        return array
    whole = np.rint(array) if array.dtype.kind == "f" else array
    # Labels that were stored with a scale factor come back a rounding error off.
    if not (whole.min() >= 0 and whole.max() <= highest and np.abs(whole - array).max() < 0.01):
        raise InputError(
            f"{path} is not a label map: its values are not whole numbers from 0 to {highest}. Check the order of the "
            "files; threshold a probability map first, and resample labels with nearest-neighbour interpolation."
        )
    return whole.astype(np.min_scalar_type(highest))


def _volume(array: Array, stored: Stored, path: Path) -> Volume:
    try:
        return Volume(array, stored.affine)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
