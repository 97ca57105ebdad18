import shutil
import subprocess

import numpy as np
import pydicom
import pytest

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import read_image, read_labels, read_segmentation, write_image, write_segmentation
from PlacentaSegLib.segmentation import Segmentation
from PlacentaSegLib.structures import RESULT_SEGMENTS
from Testing.commands import run_json
from Testing.dicom_files import PRIVATE, classic_slices, enhanced_file, noise_volume, save

VOLUME = noise_volume(shape=(13, 11, 6))


def random_segmentation(image):
    labels = np.random.default_rng(2).integers(0, 3, image.shape).astype(np.uint8)
    labels[:, :, 0] = 0
    return Segmentation(
        image.with_array(labels), 2, RESULT_SEGMENTS, (1, 5), cut_by_bounds=(1,), provenance={"method": "unet"}
    )


@pytest.mark.parametrize(
    ("datasets", "series"), [(classic_slices(VOLUME), None), (enhanced_file({1.0: VOLUME, 2.0: VOLUME}), "7.2")]
)
def test_a_seg_keeps_its_voxels_its_grid_and_its_record(tmp_path, datasets, series):
    save(datasets, tmp_path)
    made = random_segmentation(VOLUME)
    write_segmentation(made, tmp_path / "seg.dcm", tmp_path, series)
    back = read_segmentation(tmp_path / "seg.dcm")
    assert back.labels.same_grid(VOLUME)
    assert np.array_equal(back.labels.array, made.labels.array)
    assert (back.bounds, back.cut_by_bounds) == ((1, 5), (1,))
    assert read_image(tmp_path, series).same_grid(VOLUME)


def test_each_frame_refers_to_the_source_slice_in_its_place(tmp_path):
    slices = classic_slices(VOLUME)
    save(slices, tmp_path / "in")
    write_segmentation(random_segmentation(VOLUME), tmp_path / "own.seg.nrrd")
    run_json("convert", tmp_path / "own.seg.nrrd", "--source", tmp_path / "in", "-o", tmp_path / "seg.dcm")
    seg = pydicom.dcmread(tmp_path / "seg.dcm")
    assert (seg.PatientID, seg.StudyInstanceUID) == (PRIVATE["PatientID"], slices[0].StudyInstanceUID)
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == slices[0].SeriesInstanceUID
    positions = {one.SOPInstanceUID: one.ImagePositionPatient for one in slices}
    for frame in seg.PerFrameFunctionalGroupsSequence:
        source = frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
        assert frame.PlanePositionSequence[0].ImagePositionPatient == positions[source]


def test_a_seg_needs_the_dicom_series_that_it_lies_on(tmp_path):
    write_image(VOLUME, tmp_path / "image.nii")
    with pytest.raises(InputError, match="Give the image as DICOM"):
        write_segmentation(random_segmentation(VOLUME), tmp_path / "seg.dcm", tmp_path / "image.nii")
    save(classic_slices(VOLUME)[:3], tmp_path / "part")
    with pytest.raises(InputError, match="not on the grid"):
        write_segmentation(random_segmentation(VOLUME), tmp_path / "seg.dcm", tmp_path / "part")
    assert not (tmp_path / "seg.dcm").exists()


def test_a_seg_never_replaces_a_slice(tmp_path):
    slice_file = save(classic_slices(VOLUME), tmp_path)[0].rename(tmp_path / "1.dcm")
    with pytest.raises(InputError, match="not a DICOM SEG"):
        write_segmentation(random_segmentation(VOLUME), slice_file, tmp_path)


@pytest.mark.skipif(not shutil.which("segimage2itkimage"), reason="dcmqi is not installed")
@pytest.mark.parametrize("series", [None, 4, 5])
def test_dcmqi_reads_the_same_voxels(tmp_path, request, series):
    if series is None:
        source = save(classic_slices(VOLUME), tmp_path / "in")[0].parent
    else:
        source = request.getfixturevalue("real_data") / "dicom" / "study"
    made = random_segmentation(read_image(source, series))
    write_segmentation(made, tmp_path / "seg.dcm", source, series)
    subprocess.run(
        ["segimage2itkimage", "--inputDICOM", tmp_path / "seg.dcm", "--outputDirectory", tmp_path], check=True
    )
    for label in (1, 2):
        theirs = read_labels(tmp_path / f"{label}.nrrd")
        assert theirs.voxel_ml == pytest.approx(made.labels.voxel_ml, rel=1e-4)
        assert np.array_equal(theirs.resampled_to(made.labels).array > 0, made.labels.array == label)
