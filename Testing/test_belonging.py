from dataclasses import replace

import numpy as np
import pytest

from PlacentaSegLib.belonging import on_image
from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import read_segmentation, write_image, write_segmentation
from PlacentaSegLib.io.record import from_record, to_record
from PlacentaSegLib.measure import measure
from PlacentaSegLib.measure.surface import padded
from PlacentaSegLib.scanned import with_scan_facts
from PlacentaSegLib.segmentation import Segmentation
from PlacentaSegLib.structures import RESULT_SEGMENTS
from PlacentaSegLib.volume import Volume, bounding_box
from Testing.commands import run, run_json
from Testing.dicom_files import classic_slices, save
from Testing.pregnancies import restored, small_scan

AFFINE = np.diag([2.0, 2, 5, 1])


@pytest.fixture(scope="module")
def image():
    return Volume(small_scan().image.array, AFFINE)


@pytest.fixture(scope="module")
def other(image):
    """Another woman, on the very same grid."""
    return Volume(small_scan(6).image.array, AFFINE).resampled_to(image)


@pytest.fixture(scope="module")
def drawn(image):
    return Segmentation(image.with_array(np.minimum(small_scan().labels.array, 2)), 2, RESULT_SEGMENTS)


@pytest.fixture(scope="module")
def ours(drawn, image):
    made = replace(with_scan_facts(drawn, image), provenance={"method": "unet", "scan": image.checksum})
    return from_record(made.labels, to_record(replace(made, bounds=(2, 35), review_slices=(9,))))


COPIES = {
    "itself": lambda image: image,
    "8 bits": lambda image: image.with_array((image.array * (255 / image.array.max())).astype(np.uint8)),
    "bias corrected": lambda image: image.with_array(
        image.array * np.linspace(0.6, 1.4, image.shape[0])[:, None, None]
    ),
    "cropped": lambda image: image.cropped(np.s_[4:-4, 3:-5, 1:]),
    "padded": lambda image: padded(image, np.array([5, 0, 4]), np.array([0, 7, 4])),
    "turned": lambda image: restored(image, (2, 0, 1), (True, False, True)),
    "resampled": lambda image: image.resampled_to(
        Volume(np.zeros((92, 76, 76)), np.diag([2.5] * 3 + [1])), linear=True
    ),
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_copy_of_its_scan_takes_a_segmentation_onto_its_grid(image, ours, drawn, copy):
    for segmentation in (ours, drawn):
        placed = on_image(segmentation, copy(image))
        found = measure(placed, shape=False)
        assert placed.labels.same_grid(copy(image))
        assert found.placenta_ml == pytest.approx(measure(drawn, shape=False).placenta_ml, rel=0.02)
        assert not found.warnings


def test_slice_numbers_follow_the_grid(image, ours):
    placed, last = on_image(ours, COPIES["turned"](image)), image.shape[2] - 1
    assert (placed.slice_axis, placed.bounds, placed.review_slices) == (0, (last - 35, last - 2), (last - 9,))


def test_another_woman_on_the_same_grid_is_refused_unless_vouched_for(other, ours, drawn):
    for segmentation in (ours, drawn):
        with pytest.raises(InputError, match="does not belong"):
            on_image(segmentation, other)
        assert on_image(segmentation, other, same_scan=True).labels.same_grid(other)


def test_its_own_voxels_mirrored_or_moved_are_refused(image, ours):
    moved = image.affine.copy()
    moved[0, 3] = 900
    for wrong in (image.with_array(image.array[::-1]), Volume(image.array, moved)):
        with pytest.raises(InputError, match="does not belong"):
            on_image(ours, wrong)


def test_a_box_around_the_labels_is_no_edge_but_the_end_of_a_shorter_scan_is(image, drawn):
    boxed = replace(drawn, labels=drawn.labels.cropped(bounding_box(drawn.labels.array)))
    assert measure(on_image(boxed, image), shape=False).truncated == ()
    middle = int(np.median(np.nonzero(drawn.labels.array == 1)[2]))
    short = replace(drawn, labels=drawn.labels.cropped(np.s_[:, :, :middle]))
    assert "placenta" in measure(on_image(short, image), shape=False).truncated


@pytest.mark.parametrize("command", ["report", "convert", "scribble"])
def test_commands_refuse_another_womans_segmentation_and_write_nothing(tmp_path, other, ours, command):
    scan, result, out = tmp_path / "other.nii", tmp_path / "a.seg.nrrd", tmp_path / "out.nii"
    write_image(other, scan)
    write_segmentation(ours, result)
    write_image(ours.labels, tmp_path / "strokes.nii")
    arguments = {
        "report": [scan, result, "-o", tmp_path / "out.html"],
        "convert": [result, "--source", scan, "-o", out],
        "scribble": [scan, tmp_path / "strokes.nii", "--from", result, "-o", out],
    }
    done = run(command, *arguments[command])
    assert (done.returncode, "does not belong" in done.stderr, list(tmp_path.glob("out*"))) == (2, True, [])


def test_a_seg_goes_by_its_patient_even_where_the_pixels_are_the_same(tmp_path, image, ours):
    scan = image.with_array((image.array * (999 / image.array.max())).clip(0))
    save(classic_slices(scan), tmp_path / "hers")
    save(classic_slices(scan, PatientID="someone else"), tmp_path / "other")
    write_segmentation(ours, tmp_path / "a.dcm", tmp_path / "hers")
    run_json("convert", tmp_path / "a.dcm", "--source", tmp_path / "hers", "-o", tmp_path / "a.nii")
    assert np.array_equal(read_segmentation(tmp_path / "a.nii").labels.array, ours.labels.array)
    done = run("convert", tmp_path / "a.dcm", "--source", tmp_path / "other", "-o", tmp_path / "b.nii")
    assert (done.returncode, "another patient" in done.stderr, "someone" in done.stderr) == (2, True, False)
