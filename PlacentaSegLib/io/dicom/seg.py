"""Reading DICOM Segmentation objects, whichever program wrote them."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import SegmentationStorage

from ...acquisition import WIDEST_GAP_MM
from ...errors import InputError
from ...structures import TERMINOLOGY_CONTEXT, TERMINOLOGY_TAG
from ...volume import Array, Floats
from .. import record
from ..formats import READ, Stored, check_size, swap_lps_ras
from ..segments import Segment, segment_fields
from .algorithm import NAME
from .frames import Frame, identity_of, is_dicom_file, parsing, placed_frames, read_dataset
from .series import heights

RECORD_GROUP, RECORD_OFFSET = 0x0099, 0x01  # a private element, with NAME as its creator
_SAME_SLICE_MM = 0.05
_OFF_GRID = 0.15  # of the spacing: more than a series may be off, since fewer slices place the grid less well


def read(path: Path) -> Stored:
    """Its layers, described by the fields that a .seg.nrrd would have."""
    if not is_seg(path):
        raise InputError(f"{path} is not a label file. Give a DICOM SEG, or a file that ends in {', '.join(READ)}.")
    with parsing(path, "a DICOM SEG"):
        seg = read_dataset(path, pixels=True)
        if "PerFrameFunctionalGroupsSequence" not in seg or "FrameOfReferenceUID" not in seg:
            raise InputError(f"{path} does not say where its frames lie. Load it in Slicer and save it as .seg.nrrd.")
        frames = placed_frames(path, seg, required=True)
        numbers, affine = _slices(frames, path)
        is_map = seg.SegmentationType == "LABELMAP"
        described = [item for item in seg.SegmentSequence if not is_map or item.SegmentNumber != 0]
        layer_of = {item.SegmentNumber: 0 if is_map else place for place, item in enumerate(described)}
        shape = (seg.Columns, seg.Rows, numbers.max() + 1, 1 if is_map else len(described))
        check_size(shape, path)
        layers = np.zeros(shape, np.uint16 if is_map else np.uint8, order="F")
        for frame, number, plane in zip(frames, numbers, _planes(seg, path), strict=True):
            if is_map:
                layers[:, :, number, 0] = plane.T
            else:
                own = frame.value("SegmentIdentificationSequence", "ReferencedSegmentNumber")
                layers[:, :, number, layer_of[own]][plane.T > 0] = 1
        fields = segment_fields([_segment(item, layer_of[item.SegmentNumber], is_map) for item in described])
        if NAME in seg.private_creators(RECORD_GROUP) and RECORD_OFFSET in (
            block := seg.private_block(RECORD_GROUP, NAME)
        ):
            text = block[RECORD_OFFSET].value
            fields[record.FIELD] = text.decode() if isinstance(text, bytes) else text  # an archive may drop its VR
        return Stored(layers, affine, fields, identity_of(seg), _provenance(described))


def check_replaceable(path: Path) -> None:
    if path.exists() and not is_seg(path):
        raise InputError(f"{path} exists and is not a DICOM SEG; it may be one of the scan's slices. Use another name.")


def is_seg(path: Path) -> bool:
    with parsing(path, "a DICOM SEG"):
        if not path.is_file() or not is_dicom_file(path):
            return False
        kind = read_dataset(path).file_meta.MediaStorageSOPClassUID
        return kind in (SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7")  # the second is for label maps


def _slices(frames: list[Frame], path: Path) -> tuple[Array, Floats]:
    """Each frame's slice number, and the affine. Empty slices may have been left out."""
    first, along = frames[0], heights(frames)
    gaps = np.diff(np.sort(along))
    gaps = gaps[gaps > _SAME_SLICE_MM]
    stated = abs(float(first.value("PixelMeasuresSequence", "SpacingBetweenSlices") or 0))
    stated = stated or float(first.value("PixelMeasuresSequence", "SliceThickness") or 0)
    # The positions outrank the stated spacing, except where they are those of a few slices far apart.
    spacings = [float(np.median(gaps[gaps < 1.5 * gaps.min()]))] if len(gaps) else []
    spacings.insert(int(bool(spacings) and spacings[0] <= WIDEST_GAP_MM), stated)
    positions, order = np.array([frame.position for frame in frames]), np.argsort(along)
    for spacing in filter(None, spacings):
        numbers = np.zeros(len(frames), int)
        numbers[order[1:]] = np.cumsum(np.rint(np.diff(along[order]) / spacing))
        origin, last = positions[order[0]], numbers.max()
        step = (positions[order[-1]] - origin) / last if last else first.normal * spacing
        off_grid = np.linalg.norm(positions - origin - numbers[:, None] * step, axis=1).max()
        if off_grid <= _OFF_GRID * spacing and all(map(first.parallel_to, frames)):
            affine = np.eye(4)
            affine[:3] = np.column_stack([*first.steps, step, origin])
            return numbers, swap_lps_ras(affine)
    raise InputError(f"The frames of {path} lie on no even grid. Load it in Slicer and save it as .seg.nrrd.")


def _planes(seg: pydicom.Dataset, path: Path) -> Array:
    planes = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    if seg.SegmentationType == "FRACTIONAL" and ((planes > 0) & (planes < planes.max())).any():
        raise InputError(f"{path} is fractional: it holds probabilities. Threshold it, and save it as .seg.nrrd.")
    return planes


def _segment(item: pydicom.Dataset, layer: int, is_map: bool) -> Segment:
    codes = (item.get(key) for key in ("SegmentedPropertyCategoryCodeSequence", "SegmentedPropertyTypeCodeSequence"))
    parts = [
        "^".join(str(code[0].get(key, "")) for key in ("CodingSchemeDesignator", "CodeValue", "CodeMeaning"))
        for code in codes
        if code
    ]
    tags = {TERMINOLOGY_TAG: "~".join([TERMINOLOGY_CONTEXT, *parts, "^^", "", "^^", "^^"])}
    name = str(item.get("SegmentLabel") or f"Segment {item.SegmentNumber}")
    return Segment(item.SegmentNumber if is_map else 1, name, layer=layer, tags=tags)


def _provenance(described: list[pydicom.Dataset]) -> dict[str, str]:
    """Automatic only if every segment is."""
    kinds = {(str(item.get("SegmentAlgorithmType")), str(item.get("SegmentAlgorithmName") or "")) for item in described}
    names = sorted({name for kind, name in kinds if kind != "MANUAL"})
    if not names:
        return {}
    kind = "AUTOMATIC" if all(kind == "AUTOMATIC" for kind, _ in kinds) else "SEMIAUTOMATIC"
    return {"algorithm_type": kind, "algorithm_name": names[-1]}
