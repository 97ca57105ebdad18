"""DICOM Segmentation objects, through highdicom."""

from pathlib import Path

import highdicom as hd
import numpy as np
import pydicom
from pydicom.misc import is_dicom
from pydicom.uid import SegmentationStorage, generate_uid

from ... import __version__
from ...errors import InputError
from ...segmentation import Segmentation
from ...structures import ANATOMICAL_STRUCTURE, TERMINOLOGY_TAG, Code, Structure
from ...volume import Volume
from .. import record
from ..atomic import atomic_path
from ..formats import READ, Stored, check_size, swap_lps_ras
from .frames import Frame, parsing
from .series import DicomSeries
from .stacking import series_affine

_NAME = "PlacentaSeg"
_RECORD_GROUP, _RECORD_OFFSET = 0x0099, 0x01  # a private element, with _NAME as its creator
_SERIES_NUMBER_OFFSET = 3000
# The standard lets these be empty, and anonymisers often drop them altogether.
_MAY_BE_EMPTY = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"
)  # fmt: skip


def write(segmentation: Segmentation, path: Path, series: DicomSeries) -> None:
    first = series.frames[0]
    grid = Volume(np.zeros((*first.size, len(series.frames)), np.uint8), series_affine(series))
    labels = segmentation.labels.resampled_to(grid)
    if not np.isclose(_millilitres(labels), _millilitres(segmentation.labels), rtol=0.01):
        raise InputError(f"The segmentation is not on the grid of series {series.label}. Give the series it came from.")
    # highdicom refers each plane to the source's frame of the same number.
    order = sorted(range(len(series.frames)), key=lambda number: series.frames[number].index)
    frames = [series.frames[number] for number in order]
    sources = list({frame.path: frame.header for frame in frames}.values())
    if len(sources) > 1 and "PerFrameFunctionalGroupsSequence" in first.header:
        raise InputError(f"A DICOM SEG cannot refer to series {series.label}'s several enhanced files. Use .seg.nrrd.")
    structures = segmentation.structures
    planes = labels.array.T[order]
    with parsing(first.path, "complete enough for a DICOM SEG to refer to"):
        spacing = float(abs(np.dot(frames[0].normal, swap_lps_ras(grid.affine)[:3, 2])))
        pixel_spacing = first.value("PixelMeasuresSequence", "PixelSpacing")
        measures = hd.PixelMeasuresSequence(pixel_spacing, spacing, spacing)
        for source in sources:
            _complete(source, measures, first)
        seg = hd.seg.Segmentation(
            source_images=sources,
            pixel_array=np.stack([planes == structure.label for structure in structures], axis=-1),
            segmentation_type="BINARY",
            segment_descriptions=[_description(structure, segmentation) for structure in structures],
            series_instance_uid=hd.UID(),
            series_number=_SERIES_NUMBER_OFFSET + int(series.label.split(".")[0]),
            series_description=f"{_NAME} (research use only)",
            sop_instance_uid=hd.UID(),
            instance_number=1,
            manufacturer=_NAME,
            manufacturer_model_name=_NAME,
            software_versions=__version__,
            device_serial_number="0",
            pixel_measures=measures,
            plane_positions=[hd.PlanePositionSequence("PATIENT", frame.position.tolist()) for frame in frames],
            omit_empty_frames=False,  # the stack's extent tells a whole placenta from a truncated one
        )
        seg.private_block(_RECORD_GROUP, _NAME, create=True).add_new(
            _RECORD_OFFSET, "UT", record.to_record(segmentation)
        )
        seg.setdefault("ContentCreatorName", None)
    with atomic_path(path) as partial:
        seg.save_as(partial)


def read(path: Path) -> Stored:
    """One layer for each segment, described by the fields that a .seg.nrrd would have."""
    if not is_seg(path):
        raise InputError(f"{path} is not a label file. Give a DICOM SEG, or a file that ends in {', '.join(READ)}.")
    with parsing(path, "a DICOM SEG"):
        seg = hd.seg.segread(path)
        geometry = seg.get_volume_geometry()
        if geometry is None or seg.segmentation_type.value == "FRACTIONAL":
            raise InputError(f"{path} is fractional or has uneven slices. Save it from Slicer as .seg.nrrd.")
        check_size((*geometry.spatial_shape, seg.number_of_segments), path)
        volume = seg.get_volume()
        stack = Volume(volume.array[..., 0].T, swap_lps_ras(volume.affine)[:, [2, 1, 0, 3]])
        ascending = slice(None, None, 1 if np.linalg.det(stack.affine) > 0 else -1)  # as its source is read
        fields: dict[str, str] = {}
        for layer, number in enumerate(seg.segment_numbers):
            segment = seg.get_segment_description(number)
            kind = segment.segmented_property_type
            fields |= {
                f"Segment{layer}_ID": str(number),
                f"Segment{layer}_Name": segment.segment_label,
                f"Segment{layer}_Tags": f"{TERMINOLOGY_TAG}:{kind.scheme_designator}^{kind.value}^",
            }
        if _NAME in seg.private_creators(_RECORD_GROUP):
            text = seg.private_block(_RECORD_GROUP, _NAME)[_RECORD_OFFSET].value
            fields[record.FIELD] = text.decode() if isinstance(text, bytes) else text  # an archive may drop its VR
        layers = volume.array.transpose(2, 1, 0, 3)[:, :, ascending]
        return Stored(layers, stack.cropped((slice(None), slice(None), ascending)).affine, fields)


def check_replaceable(path: Path) -> None:
    if path.exists() and not is_seg(path):
        raise InputError(f"{path} exists and is not a DICOM SEG; it may be one of the scan's slices. Use another name.")


def is_seg(path: Path) -> bool:
    with parsing(path, "a DICOM SEG"):
        if not path.is_file() or not is_dicom(path):
            return False
        kind = pydicom.dcmread(path, stop_before_pixels=True).SOPClassUID
        return kind in (SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7")  # the second is for label maps


def _millilitres(labels: Volume) -> float:
    return np.count_nonzero(labels.array) * labels.voxel_ml


def _complete(source: pydicom.Dataset, measures: hd.PixelMeasuresSequence, first: Frame) -> None:
    """Put what highdicom needs of a source's header, in memory, where it looks for it."""
    source.SliceThickness = source.SpacingBetweenSlices = measures[0].SpacingBetweenSlices
    cosines = first.value("PlaneOrientationSequence", "ImageOrientationPatient")
    if "PerFrameFunctionalGroupsSequence" in source:
        shared = pydicom.Dataset()
        shared.PixelMeasuresSequence = measures
        shared.PlaneOrientationSequence = hd.PlaneOrientationSequence("PATIENT", cosines)
        source.SharedFunctionalGroupsSequence = [shared]
    else:
        source.ImageOrientationPatient = cosines  # the same on every slice, where rounding made them differ
    for keyword in _MAY_BE_EMPTY:
        source.setdefault(keyword, None)
    if not source.get("FrameOfReferenceUID"):
        source.FrameOfReferenceUID = generate_uid(entropy_srcs=[source.SeriesInstanceUID])


def _description(structure: Structure, segmentation: Segmentation) -> hd.seg.SegmentDescription:
    assert structure.code is not None
    provenance = segmentation.provenance
    unaided = provenance.get("method") == "unet" and not provenance.get("edited")
    return hd.seg.SegmentDescription(
        segment_number=structure.label,
        segment_label=structure.name,
        segmented_property_category=_concept(ANATOMICAL_STRUCTURE),
        segmented_property_type=_concept(structure.code),
        algorithm_type="AUTOMATIC" if unaided else "SEMIAUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            _NAME, _concept(Code("DCM", "123110", "Artificial Intelligence")), __version__
        ),
        display_color=hd.color.CIELabColor.from_rgb(*(round(255 * part) for part in structure.colour)),
    )


def _concept(code: Code) -> hd.sr.CodedConcept:
    return hd.sr.CodedConcept(code.value, code.scheme, code.meaning)
