"""Sound files that other programs write in unusual ways."""

import gzip
import struct

import highdicom as hd
import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import read_image, read_segmentation, write_image, write_segmentation
from PlacentaSegLib.io.dicom.algorithm import algorithm_of
from PlacentaSegLib.segmentation import Segmentation
from Testing.commands import run, run_json
from Testing.dicom_files import classic_slices, enhanced_file, noise_volume, save

VOLUME = noise_volume((16, 8, 9))
MASK = VOLUME.with_array(np.pad(np.ones((6, 4, 5), np.uint8), [(5, 5), (2, 2), (2, 2)]))
MASK_ML = pytest.approx(120 * VOLUME.voxel_ml, rel=0.01)
CODES = pydicom.sr.codedict.codes.SCT


@pytest.mark.parametrize(
    ("ending", "before", "line", "factor"),
    [
        (".nrrd", b"encoding", b'space units: "cm" "cm" "cm"', 10),
        (".nrrd", b"encoding", b'space units: "millimeters" "millimeters" "millimeters"', 1),
        (".nrrd", b"encoding", b'space units: "m" "m" "m"', 1000),
        (".mha", b"DimSize", b"DistanceUnits = cm", 10),
        (".nrrd", b"encoding", b'space units: "inch" "inch" "inch"', None),
    ],
)
def test_units_are_converted_or_named(tmp_path, ending, before, line, factor):
    write_image(VOLUME, path := tmp_path / f"a{ending}")
    path.write_bytes(path.read_bytes().replace(before, line + b"\n" + before, 1))
    if factor:
        assert read_image(path).affine[:3] == pytest.approx(factor * VOLUME.affine[:3])
    else:
        with pytest.raises(InputError, match="inch"):
            read_image(path)


@pytest.mark.parametrize("code", ["scanner", "aligned", "mni"])
def test_a_nifti_with_two_forms_lies_where_itk_puts_it(tmp_path, code):
    image, moved = nib.Nifti1Image(VOLUME.array, None), VOLUME.affine.copy()
    moved[:3, 3] += (12, -9, 0)
    image.set_qform(VOLUME.affine, "scanner")
    image.set_sform(moved, code)
    image.to_filename(tmp_path / "a.nii")
    write_image(read_image(tmp_path / "a.nii"), tmp_path / "b.nrrd")
    ours, theirs = (sitk.ReadImage(tmp_path / name).GetOrigin() for name in ("b.nrrd", "a.nii"))
    assert ours == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("name", ["O.Nii.gz", "O.NII.GZ", "O.nii.Gz", "O.Seg.Nrrd", "O.Mha"])
def test_an_ending_may_have_capitals(tmp_path, name):
    write_segmentation(Segmentation(MASK, 2), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert np.array_equal(read_segmentation(tmp_path / name).labels.array, MASK.array)


def test_a_download_that_was_unpacked_under_its_old_name_is_read(tmp_path):
    write_image(VOLUME, path := tmp_path / "a.nii.gz")
    path.write_bytes(gzip.decompress(path.read_bytes()))
    assert np.array_equal(read_image(path).array, VOLUME.array)


def test_one_frame_of_several_is_picked(tmp_path):
    second = noise_volume(VOLUME.shape, seed=1)
    nib.Nifti1Image(np.stack([VOLUME.array, second.array], -1), VOLUME.affine).to_filename(tmp_path / "a.nii")
    save(enhanced_file({10.0: VOLUME, 20.0: second}), tmp_path / "dicom")
    for path in (tmp_path / "a.nii", tmp_path / "dicom"):
        assert "--frame, from 0 to 1" in run("auto", path, "-o", tmp_path / "out.nii").stderr
        run_json("convert", path, "--frame", 1, "-o", tmp_path / "one.nii")
        assert np.array_equal(read_image(tmp_path / "one.nii").array, second.array)
        for wrong in (2, -1):
            with pytest.raises(InputError, match="no frame"):
                read_image(path, frame=wrong)


def test_files_without_preamble_or_meta_information_are_read(tmp_path):
    for number, dataset in enumerate(classic_slices(VOLUME)):
        del dataset.file_meta
        dataset.save_as(tmp_path / str(number), implicit_vr=True, little_endian=True)
    assert np.array_equal(read_image(tmp_path).array, VOLUME.array)


def flat_jpeg(value, rows, columns):
    """One grey value, as a 12-bit extended JPEG."""

    def marker(code, body):
        return bytes([0xFF, code]) + struct.pack(">H", len(body) + 2) + body

    level = value - 2048
    bits = f"{level.bit_length():05b}{level:b}0" + "000000" * (rows * columns // 64 - 1)
    bits += "1" * (-len(bits) % 8)
    parts = [
        marker(0xDB, bytes([0] + [8] * 64)),
        marker(0xC1, struct.pack(">BHH", 12, rows, columns) + bytes([1, 1, 0x11, 0])),
        marker(0xC4, bytes([0x00, 0, 0, 0, 0, 16, *[0] * 11, *range(16)])),
        marker(0xC4, bytes([0x10, 1, *[0] * 15, 0])),
        marker(0xDA, bytes([1, 1, 0, 0, 63, 0])),
        int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\x00"),
    ]
    return b"".join([b"\xff\xd8", *parts, b"\xff\xd9"])


def compressed(folder, syntax):
    slices = classic_slices(VOLUME, BitsStored=12, HighBit=11)
    for number, dataset in enumerate(slices):
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.PixelData = encapsulate([flat_jpeg(3000 + number, 8, 16)])
        dataset["PixelData"].VR = "OB"
    return save(slices, folder)[0].parent


def test_12_bit_jpeg_is_read(tmp_path):
    assert (read_image(compressed(tmp_path, uid.JPEGExtended12Bit)).array == 3000 + np.arange(9)).all()


def test_a_sound_file_that_cannot_be_used_is_not_called_damaged(tmp_path):
    unplaced = classic_slices(VOLUME)
    del unplaced[3].ImagePositionPatient
    save(unplaced, tmp_path / "unplaced")
    for folder, cause in (
        (compressed(tmp_path / "video", uid.MPEG2MPML), "MPEG2"),
        (tmp_path / "unplaced", "position"),
    ):
        with pytest.raises(InputError, match=cause) as error:
            read_image(folder)
        assert "damaged" not in str(error.value)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "header",
    [
        {"SpecificCharacterSet": ["", "ISO 2022 IR 87"], "PatientName": "Phantom=模型"},
        {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Fantôme^Zoé", "StudyDescription": "Utérus"},
        {"PatientSex": "U", "PatientBirthDate": "00000000", "StudyDate": "ANON", "StudyTime": "XXXX"},
        {"PatientName": "", "PatientID": "", "StudyInstanceUID": "", "FrameOfReferenceUID": "", "SeriesNumber": None},
        {"AccessionNumber": "a very long accession number", "StudyID": "a very long study ID", "PatientAge": "ANON"},
    ],
)
def test_any_header_and_slightly_uneven_positions_give_a_seg_that_is_read_again(tmp_path, header):
    slices = classic_slices(VOLUME, **header)
    for dataset, off in zip(slices[1:], [0.1, -0.1, 0] * 2, strict=False):
        dataset.ImagePositionPatient[2] = round(dataset.ImagePositionPatient[2] + off, 4)
    save(slices, tmp_path / "in")
    write_image(MASK, tmp_path / "mask.nii")
    for given, out in (("mask.nii", "a.dcm"), ("a.dcm", "b.dcm")):
        run_json("convert", tmp_path / given, "--source", tmp_path / "in", "-o", tmp_path / out)
    back = read_segmentation(tmp_path / "b.dcm").labels
    assert back.same_grid(MASK) and np.array_equal(back.array, MASK.array)
    seg = pydicom.dcmread(tmp_path / "b.dcm")
    assert (seg.PatientName, seg.get("StudyDescription")) == (slices[0].PatientName, header.get("StudyDescription"))
    assert (seg.SegmentSequence[0].SegmentAlgorithmType, "SegmentAlgorithmName" in seg.SegmentSequence[0]) == (
        "MANUAL",
        False,
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("stated_mm", [4.4, 2.2, 9])
def test_another_programs_seg_goes_by_its_positions_and_keeps_its_algorithm(tmp_path, kind, stated_mm):
    empty = dict.fromkeys(("PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"), "")
    slices = classic_slices(VOLUME, SpacingBetweenSlices=4.4, **empty)
    save(slices, tmp_path / "in")
    theirs = hd.AlgorithmIdentificationSequence("Theirs", pydicom.sr.codedict.codes.DCM.ArtificialIntelligence, "1")
    segment = hd.seg.SegmentDescription(1, "Organ", CODES.Tissue, CODES.Placenta, "AUTOMATIC", theirs)
    seg = hd.seg.Segmentation(
        slices, MASK.array.T.copy(), kind, [segment], hd.UID(), 9, hd.UID(), 1, "x", "x", "1", "1"
    )
    seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices = stated_mm
    seg.save_as(tmp_path / "a.dcm")
    assert run_json("measure", tmp_path / "a.dcm")["placenta_ml"] == MASK_ML
    found = run_json("convert", tmp_path / "a.dcm", "--source", tmp_path / "in", "-o", tmp_path / "b.dcm")
    back = read_segmentation(tmp_path / "b.dcm")
    assert (found["truncated"], back.labels.same_grid(VOLUME), algorithm_of(back)) == (
        [],
        True,
        ("AUTOMATIC", "Theirs"),
    )


@pytest.mark.parametrize(
    ("provenance", "expected"),
    [
        ({}, ("MANUAL", None)),
        ({"version": "0.2.0", "edited": True}, ("MANUAL", None)),
        ({"method": "unet"}, ("AUTOMATIC", "PlacentaSeg")),
        ({"method": "exam", "started_by": "unet"}, ("AUTOMATIC", "PlacentaSeg")),
        ({"method": "exam", "started_by": "slicseg, unet"}, ("SEMIAUTOMATIC", "PlacentaSeg")),
        ({"method": "unet", "corrections": 1}, ("SEMIAUTOMATIC", "PlacentaSeg")),
        ({"method": "unet", "edited": True}, ("SEMIAUTOMATIC", "PlacentaSeg")),
        ({"method": "unet_scribbles"}, ("SEMIAUTOMATIC", "PlacentaSeg")),
    ],
)
def test_the_algorithm_is_what_made_the_outline(provenance, expected):
    assert algorithm_of(Segmentation(MASK, 2, provenance=provenance)) == expected


@pytest.mark.parametrize(
    "name",
    [
        "suffixed-names.seg.nrrd",
        "two-lobes.seg.nrrd",
        "extra-segments.seg.nrrd",
        "other-units.nrrd",
        "wrong-spacing.dcm",
    ],
)
def test_the_phantoms_of_public_bug_reports_give_their_volume(real_data, name):
    found = run_json("measure", real_data / "odd" / name)
    assert (found["placenta_ml"], found.get("cavity_ml", 266.56)) == (102.08, 266.56)
