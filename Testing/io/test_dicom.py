import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import JPEGLSLossless, RLELossless, generate_uid

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import read_image
from PlacentaSegLib.volume import Volume
from Testing.commands import run, run_json
from Testing.dicom_files import PRIVATE, classic_slices, enhanced_file, noise_volume, save

VOLUME, OTHER = noise_volume(), noise_volume(seed=1)


def is_same(found, expected=VOLUME):
    return found.same_grid(expected) and np.array_equal(found.array, expected.array)


def test_slices_are_sorted_and_spaced_by_position_among_stray_files_and_copies(tmp_path):
    paths = save(classic_slices(VOLUME), tmp_path / "deep" / "er")
    shutil.copy(paths[2], tmp_path / "copy.dcm")
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "empty").touch()
    assert is_same(read_image(tmp_path))


def test_several_series_are_listed_and_one_is_chosen_by_number_or_by_one_of_its_files(tmp_path):
    save(classic_slices(VOLUME, 4), tmp_path)
    paths = save(classic_slices(OTHER, 11), tmp_path)
    with pytest.raises(InputError, match=r"--series:\n  4: t2 haste \(12 x 10 x 6\)\n  11: "):
        read_image(tmp_path)
    with pytest.raises(InputError, match="no series 1"):
        read_image(tmp_path, 1)
    assert is_same(read_image(tmp_path, 4))
    assert is_same(read_image(paths[3]), OTHER)
    assert [one["series"] for one in run_json("convert", tmp_path, "--list")["series"]] == ["4", "11"]


def test_a_localiser_slice_inside_the_series_is_left_out(tmp_path):
    uid = generate_uid()
    scout = classic_slices(Volume(OTHER.array[:, :, :1], np.eye(4)), SeriesInstanceUID=uid)
    save(scout + classic_slices(VOLUME, SeriesInstanceUID=uid), tmp_path)
    assert is_same(read_image(tmp_path))


@pytest.mark.parametrize("keyword", ["EchoTime", "TemporalPositionIdentifier", "AcquisitionNumber"])
def test_echoes_and_time_points_are_offered_one_by_one(tmp_path, keyword):
    uid = generate_uid()
    for volume, value in ((OTHER, 120), (VOLUME, 80)):
        save(classic_slices(volume, SeriesInstanceUID=uid, **{keyword: value}), tmp_path)
    with pytest.raises(InputError, match=r"5\.1: t2 haste, .* 80"):
        read_image(tmp_path, 5)
    assert is_same(read_image(tmp_path, "5.2"), OTHER)


def test_interleaved_acquisitions_stay_one_stack(tmp_path):
    slices = classic_slices(VOLUME)
    for index, dataset in enumerate(slices):
        dataset.AcquisitionNumber = index % 2
    save(slices, tmp_path)
    assert is_same(read_image(tmp_path))


def test_an_enhanced_file_is_sorted_split_and_rescaled_frame_by_frame(tmp_path):
    (path,) = save(enhanced_file({10.0: VOLUME, 90.0: OTHER}), tmp_path)
    assert is_same(read_image(path, "7.1"))
    assert is_same(read_image(tmp_path, "7.2"), OTHER)


def test_a_sheared_stack_keeps_its_shear_and_its_voxel_volume(tmp_path):
    affine = VOLUME.affine.copy()
    affine[:, 2] += 2 * affine[:, 0]
    save(classic_slices(Volume(VOLUME.array, affine)), tmp_path)
    found = read_image(tmp_path)
    assert is_same(found, Volume(VOLUME.array, affine))
    assert found.voxel_ml == pytest.approx(VOLUME.voxel_ml, rel=1e-4)


def test_cosines_that_differ_by_rounding_are_one_stack(tmp_path):
    slices = classic_slices(VOLUME)
    slices[3].ImageOrientationPatient = np.round(slices[3].ImageOrientationPatient, 4).tolist()
    save(slices, tmp_path)
    assert is_same(read_image(tmp_path))


def test_compressed_slices_are_decoded(tmp_path):
    volume = noise_volume((64, 48, 6))
    slices = classic_slices(volume)
    slices[0].compress(RLELossless)
    slices[1].compress(JPEGLSLossless)
    for index, compressor in ((2, "JPEG"), (3, "JPEG2000")):
        plane = sitk.GetImageFromArray(volume.array[:, :, index].T)
        sitk.WriteImage(plane, tmp_path / "a.dcm", True, compressor=compressor)
        packed = pydicom.dcmread(tmp_path / "a.dcm")
        slices[index]["PixelData"] = packed["PixelData"]
        slices[index].file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID
    assert len({one.file_meta.TransferSyntaxUID for one in slices}) == 5
    save(slices, tmp_path / "series")
    assert is_same(read_image(tmp_path / "series"), volume)


def _uneven(slices):
    slices[2].ImagePositionPatient = (VOLUME.to_world((0, 0, 2.2)) * (-1, -1, 1)).round(4).tolist()
    return slices


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda slices: slices[:2] + slices[3:], "missing or uneven slices: they are 4.40 to 8.80 mm apart"),
        (_uneven, "missing or uneven"),
        (lambda slices: slices[:1], "one slice"),
        (lambda slices: slices + classic_slices(OTHER, SeriesInstanceUID=slices[0].SeriesInstanceUID), "repeated"),
        (lambda _: classic_slices(VOLUME, PhotometricInterpretation="RGB"), "RGB"),
        (lambda _: classic_slices(VOLUME, ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"]), "mosaic"),
        (lambda _: classic_slices(VOLUME, PixelSpacing=None), "pixel spacing"),
        (lambda _: classic_slices(VOLUME, Rows=16000, Columns=16000), "over the limit"),
        (lambda _: [], "no DICOM slices"),
    ],
)
def test_a_series_that_would_give_wrong_volumes_is_refused(tmp_path, change, cause):
    save(change(classic_slices(VOLUME)), tmp_path)
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path)


def test_an_end_slice_cut_short_anywhere_is_never_silently_dropped(tmp_path):
    last = save(classic_slices(VOLUME), tmp_path)[-1]
    whole = last.read_bytes()
    for length in range(132, len(whole), 23):
        last.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            read_image(tmp_path)


def test_no_patient_field_reaches_a_message_or_a_converted_file(tmp_path):
    save(classic_slices(VOLUME, 1, SeriesDescription="t2 SECRETSURNAME"), tmp_path / "in")
    save(classic_slices(VOLUME, 2), tmp_path / "in")
    refused = run("convert", tmp_path / "in", "-o", tmp_path / "out.nii")
    assert refused.returncode == 2
    seen = refused.stderr.encode()
    for name in ("out.nii", "out.nrrd"):
        seen += run("convert", tmp_path / "in", "-o", tmp_path / name, "--series", 1).stdout.encode()
        seen += (tmp_path / name).read_bytes()
    assert b"secret" not in seen.lower()
    assert PRIVATE["PatientBirthDate"].encode() not in seen


@pytest.mark.parametrize("vendor", ["ge", "hitachi", "philips", "siemens", "philips-enhanced", "siemens-multiframe"])
def test_each_vendors_series_converts_to_its_expected_image(real_data, tmp_path, vendor):
    run_json("convert", real_data / "dicom" / vendor, "-o", tmp_path / "out.nii.gz")
    found, expected = read_image(tmp_path / "out.nii.gz"), read_image(real_data / "dicom" / f"{vendor}.expected.nii.gz")
    places = expected.to_index(found.to_world(np.argwhere(np.ones(np.minimum(found.shape, 2))) * found.shape))
    assert np.abs(places - places.round()).max() < 0.02
    assert np.allclose(found.resampled_to(expected).array, expected.array)


def test_either_series_of_a_real_study_can_be_chosen(real_data):
    study = real_data / "dicom" / "study"
    assert [read_image(study, number).shape for number in (4, 5)] == [(320, 320, 23), (320, 320, 20)]
