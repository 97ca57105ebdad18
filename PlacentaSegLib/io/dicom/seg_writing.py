"""Writing DICOM Segmentation objects, through highdicom."""

from dataclasses import replace
from pathlib import Path

import highdicom as hd
import numpy as np
import pydicom
from pydicom import config
from pydicom.uid import generate_uid

from ... import __version__
from ...errors import InputError
from ...segmentation import Segmentation
from ...structures import ANATOMICAL_STRUCTURE, Code
from ...volume import Volume
from .. import record
from ..atomic import atomic_path
from ..formats import swap_lps_ras
from ..layers import layers_of
from ..segments import Segment
from .algorithm import NAME, Algorithm, algorithm_of
from .frames import Frame, parsing
from .seg import RECORD_GROUP, RECORD_OFFSET
from .series import DicomSeries
from .stacking import series_affine

_SERIES_NUMBER_OFFSET = 3000
_TISSUE = Code("SCT", "85756007", "Tissue")
_UTF_8 = "ISO_IR 192"
# The standard lets these be empty. Anonymisers often drop them altogether, or fill them with what they may not hold.
_MAY_BE_EMPTY = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate",
    "StudyTime", "ReferringPhysicianName",
)  # fmt: skip


def write(segmentation: Segmentation, path: Path, series: DicomSeries) -> None:
    first = series.frames[0]
    grid = Volume(np.zeros((*first.size, len(series.frames)), np.uint8), series_affine(series))
    labels = segmentation.labels.resampled_to(grid)
    if not np.isclose(_millilitres(labels), _millilitres(segmentation.labels), rtol=0.01):
        raise InputError(f"The segmentation is not on the grid of series {series.label}. Give the series it came from.")
    others = tuple(replace(other, name=_text(other.name)) for other in segmentation.others)
    segmentation = replace(segmentation, labels=labels, others=others)
    # highdicom refers each plane to the source's frame of the same number.
    order = sorted(range(len(series.frames)), key=lambda number: series.frames[number].index)
    frames = [series.frames[number] for number in order]
    sources = list({frame.path: frame.header for frame in frames}.values())
    if len(sources) > 1 and "PerFrameFunctionalGroupsSequence" in first.header:
        raise InputError(f"A DICOM SEG cannot refer to series {series.label}'s several enhanced files. Use .seg.nrrd.")
    (layers, segments), algorithm = layers_of(segmentation), algorithm_of(segmentation)
    problem = f"The header of {first.path} lacks what a DICOM SEG must copy from it. End the output in .seg.nrrd."
    with parsing(first.path, problem=problem):
        spacing = float(abs(np.dot(frames[0].normal, swap_lps_ras(grid.affine)[:3, 2])))
        pixel_spacing = first.value("PixelMeasuresSequence", "PixelSpacing")
        measures = hd.PixelMeasuresSequence(pixel_spacing, spacing, spacing)
        for source in sources:
            _complete(source, measures, first)
        seg = hd.seg.Segmentation(
            source_images=sources,
            pixel_array=np.stack([each.mask_in(layers).T[order] for each in segments], axis=-1),
            segmentation_type="BINARY",
            segment_descriptions=[
                _description(each, number, algorithm if each.id else Algorithm("MANUAL"))
                for number, each in enumerate(segments, 1)
            ],
            series_instance_uid=hd.UID(),
            series_number=_SERIES_NUMBER_OFFSET + int(series.label.split(".")[0]),
            series_description=f"{NAME if algorithm.name == NAME else 'Placenta'} (research use only)",
            sop_instance_uid=hd.UID(),
            instance_number=1,
            manufacturer=NAME,
            manufacturer_model_name=NAME,
            software_versions=__version__,
            device_serial_number="0",
            pixel_measures=measures,
            plane_positions=[hd.PlanePositionSequence("PATIENT", frame.position.tolist()) for frame in frames],
            omit_empty_frames=False,  # the stack's extent tells a whole placenta from a truncated one
        )
        seg.SpecificCharacterSet = _UTF_8
        text = record.to_record(segmentation, [each.value for each in segments if not each.id])
        seg.private_block(RECORD_GROUP, NAME, create=True).add_new(RECORD_OFFSET, "UT", text)
        seg.setdefault("ContentCreatorName", None)
        with atomic_path(path) as partial:
            seg.save_as(partial)


def _millilitres(labels: Volume) -> float:
    return np.count_nonzero(labels.array) * labels.voxel_ml


def _complete(source: pydicom.Dataset, measures: hd.PixelMeasuresSequence, first: Frame) -> None:
    """Put what highdicom needs of a source's header, in memory, where it looks for it."""
    source.decode()
    source.SpecificCharacterSet = _UTF_8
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
        element = source.setdefault(keyword, None)
        if element.VR in ("DA", "TM") and not _is_valid(element):
            element.clear()
        elif element.VR == "PN" and element.value:
            element.value = str(element.value)  # it would keep its bytes in the old character set
    if source.PatientSex not in ("F", "M", "O"):
        source.PatientSex = None
    for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
        if not source.get(keyword):
            setattr(source, keyword, generate_uid(entropy_srcs=[keyword, source.SeriesInstanceUID]))


def _is_valid(element: pydicom.DataElement) -> bool:
    try:
        pydicom.valuerep.validate_value(element.VR, element.value, config.RAISE)
        getattr(pydicom.valuerep, element.VR)(element.value)
    except (ValueError, TypeError):
        return False
    return True


def _description(segment: Segment, number: int, algorithm: Algorithm) -> hd.seg.SegmentDescription:
    category, kind = segment.codes or (ANATOMICAL_STRUCTURE, _TISSUE)
    identification = None
    if algorithm.name:
        family = _concept(Code("DCM", "123110", "Artificial Intelligence"))
        version = __version__ if algorithm.name == NAME else "unknown"
        identification = hd.AlgorithmIdentificationSequence(_text(algorithm.name), family, version)
    return hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=segment.name,
        segmented_property_category=_concept(category),
        segmented_property_type=_concept(kind),
        algorithm_type=algorithm.type,
        algorithm_identification=identification,
        display_color=hd.color.CIELabColor.from_rgb(*(round(255 * part) for part in segment.colour[:3])),
    )


def _concept(code: Code) -> hd.sr.CodedConcept:
    return hd.sr.CodedConcept(code.value, code.scheme, _text(code.meaning))


def _text(text: str) -> str:
    """As a Long String can hold it."""
    return "".join(filter(str.isprintable, text.replace("\\", "/")))[:64].strip()
