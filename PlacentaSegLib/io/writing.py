"""Writing images and segmentations. The ending picks the format, and every write is atomic."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..segmentation import Segmentation
from ..structures import SCRIBBLE_SEGMENTS
from ..volume import Volume
from . import formats, record
from .atomic import PathLike, atomic_path, check_writable
from .layers import layers_of
from .reading import Series, is_dicom
from .segments import Segment, seg_nrrd_fields


def write_image(volume: Volume, path: PathLike) -> None:
    check_image_output(path)
    _write(volume, Path(path), {})


def write_scribbles(scribbles: Volume, path: PathLike) -> None:
    check_image_output(path)
    named = formats.ending(Path(path)) == formats.SEG_NRRD
    segments = [Segment.of(each) for each in SCRIBBLE_SEGMENTS]
    _write(scribbles, Path(path), seg_nrrd_fields(scribbles, segments) if named else {})


def write_segmentation(
    segmentation: Segmentation,
    path: PathLike,
    source: PathLike | None = None,
    series: Series = None,
    frame: int | None = None,
) -> None:
    """Every segment, and the record. DICOM SEG (.dcm) needs the `source`, `series` and `frame` of the image."""
    check_segmentation_output(path, source)
    path, labels = Path(path), segmentation.labels
    if source is not None and _is_dicom_seg(path):
        from .dicom import seg_writing
        from .dicom.series import choose_series

        seg_writing.write(segmentation, path, choose_series(Path(source), series, frame))
        return
    layers, segments = layers_of(segmentation)
    text = record.to_record(segmentation, [each.value for each in segments if not each.id])
    if formats.ending(path) == formats.SEG_NRRD:
        from . import itk

        with atomic_path(path) as partial:
            itk.write(labels, partial, seg_nrrd_fields(labels, segments, text), layers)
    elif above := [each.name for each in segments if each.layer]:
        raise InputError(
            f"{path} can hold one label for each voxel, and the segment '{above[0]}' overlaps another. "
            "End the output in .seg.nrrd, which keeps both."
        )
    else:
        _write(labels.with_array(layers[..., 0]), path, {record.FIELD: text})


def check_image_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    _check_ending(Path(path), formats.WRITTEN)
    check_writable(path, inputs)


def check_segmentation_output(
    path: PathLike, source: PathLike | None = None, inputs: Iterable[PathLike | None] = ()
) -> None:
    """`check_writable`, and that the ending names a format which a segmentation of the image `source` can have."""
    path = Path(path)
    _check_ending(path, (formats.SEG_NRRD, *formats.WRITTEN, formats.DICOM))
    check_writable(path, (source, *inputs))
    if _is_dicom_seg(path):
        if source is None or not is_dicom(Path(source)):
            raise InputError(
                f"{path} would be a DICOM SEG, which refers to its source series. "
                "Give the image as DICOM, or end the output in .seg.nrrd or .nii.gz."
            )
        from .dicom import seg

        seg.check_replaceable(path)


def _is_dicom_seg(path: Path) -> bool:
    return path.suffix.lower() == formats.DICOM


def _check_ending(path: Path, endings: Sequence[str]) -> None:
    if not path.name.lower().endswith(tuple(endings)):
        raise InputError(f"Cannot tell a format from the name {path}. End it in one of {', '.join(endings)}.")


def _write(volume: Volume, path: Path, fields: Mapping[str, str]) -> None:
    if volume.array.dtype == bool:
        volume = volume.with_array(volume.array.view(np.uint8))
    with atomic_path(path) as partial:
        if formats.ending(path) in formats.NIFTI:
            from . import nifti

            nifti.write(volume, partial, fields)
        else:
            from . import itk

            itk.write(volume, partial, fields)
