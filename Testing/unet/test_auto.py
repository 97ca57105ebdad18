from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from PlacentaSegLib.errors import CancelledError, InputError, RefusalError
from PlacentaSegLib.io import read_image, read_labels, read_segmentation, write_image
from PlacentaSegLib.measure import measure
from PlacentaSegLib.measure.metrics import compare
from PlacentaSegLib.unet.auto import segment_auto
from PlacentaSegLib.unet.config import Calibration
from PlacentaSegLib.unet.model_file import SHIPPED, read_model, write_model
from PlacentaSegLib.volume import Volume
from Testing.commands import run, run_json
from Testing.pregnancies import restored, small_scan


@cache
def plain_result():
    return segment_auto(small_scan().image)


def slices_with(labels):
    return np.flatnonzero(labels.any(axis=(0, 1)))


@pytest.mark.parametrize(
    "options",
    [{}, {"plane": "sagittal", "weeks": 36, "site": "previa"}, {"plane": "coronal", "site": "fundal", "slice_mm": 3.0}],
)
def test_the_shipped_model_finds_placenta_and_cavity(options):
    scan = small_scan(**options)
    result = segment_auto(scan.image)
    placenta, cavity = compare(result.labels, scan.labels).values()
    assert placenta.dice > 0.85 and cavity.dice > 0.92
    assert result.review_slices and set(result.review_slices) <= set(slices_with(result.probability.array))


@settings(max_examples=4)
@given(st.permutations(range(3)), st.tuples(*[st.booleans()] * 3), st.sampled_from([0.25, 8]))
def test_the_result_does_not_depend_on_storage_origin_or_intensity_scale(axes, flips, scale):
    image = restored(small_scan().image, axes, flips)
    affine = image.affine.copy()
    affine[:3, 3] += 500
    labels = segment_auto(Volume(image.array * scale + 64.0, affine)).labels
    assert np.array_equal(labels.affine, affine)
    assert np.mean(labels.array != restored(plain_result().labels, axes, flips).array) < 2e-4


def test_true_bounds_change_nothing_between_them_and_truncate_nothing():
    first, *_, last = slices_with(small_scan().labels.array)
    result = segment_auto(small_scan().image, slices=(last, first))
    assert np.array_equal(
        result.labels.array[..., first : last + 1], plain_result().labels.array[..., first : last + 1]
    )
    assert first <= slices_with(result.labels.array)[0] and slices_with(result.labels.array)[-1] <= last
    assert not measure(result, shape=False).warnings


def test_bounds_through_the_placenta_mark_it_truncated():
    result = segment_auto(small_scan().image, slices=(13, 17))
    assert slices_with(result.labels.array).tolist() == [13, 14, 15, 16, 17]
    assert "truncated" in {notice.code for notice in measure(result, shape=False).warnings}


def test_bounds_out_of_range_are_refused():
    with pytest.raises(InputError, match="out of range"):
        segment_auto(small_scan().image, slices=(0, 400))


def test_the_limits_in_the_model_file_decide_what_is_refused(tmp_path):
    model = read_model(SHIPPED)
    for words, change in {
        "unstable": {"plausibility": replace(model.config.plausibility, min_stability=0.9999)},
        "could be anything": {"calibration": Calibration(least=0.5)},
    }.items():
        write_model(model.weights, model.graph, replace(model.config, **change), tmp_path / words)
        with pytest.raises(RefusalError, match=words):
            segment_auto(small_scan().image, model=tmp_path / words)


def test_a_run_can_be_cancelled():
    def cancel(fraction, step):
        raise CancelledError

    with pytest.raises(CancelledError):
        segment_auto(small_scan().image, progress=cancel)


def test_the_command_writes_the_result_with_its_model(tmp_path):
    write_image(small_scan().image, tmp_path / "scan.nii.gz")
    printed = run_json("auto", tmp_path / "scan.nii.gz", "-o", tmp_path / "out.seg.nrrd")
    saved = read_segmentation(tmp_path / "out.seg.nrrd")
    assert np.array_equal(saved.labels.array, plain_result().labels.array)
    assert printed["cavity_ml"] == pytest.approx(np.sum(saved.labels.array == 2) * saved.labels.voxel_ml, abs=0.1)
    assert saved.provenance["model"].startswith("shipped")


@pytest.mark.parametrize("seed", range(3))
def test_a_person_who_is_not_pregnant_exits_3_without_a_file(tmp_path, seed):
    write_image(small_scan(seed, pregnant=False).image, tmp_path / "scan.nii")
    done = run("auto", tmp_path / "scan.nii", "-o", tmp_path / "out.nii")
    assert done.returncode == 3 and "scribble" in done.stderr and not (tmp_path / "out.nii").exists()


@pytest.mark.parametrize("shape", [(60, 60, 1), (3, 2, 2), (90, 70, 12)])
def test_noise_of_any_shape_is_refused(shape):
    with pytest.raises(RefusalError):
        segment_auto(Volume(np.random.default_rng(0).random(shape), np.diag([2, 2, 5, 1])))


@pytest.mark.parametrize("case", ["ssfse-axial", "haste-axial", "haste-sagittal"])
def test_real_pregnancies_are_segmented(real_data, case):
    result = segment_auto(read_image(real_data / case / "image.nii.gz"))
    placenta, cavity = compare(result.labels, read_labels(real_data / case / "reference.nii.gz")).values()
    assert placenta.dice >= 0.82 and cavity.dice >= 0.89


def test_real_people_who_are_not_pregnant_are_refused(real_data):
    scans = [*(real_data / "abdomen" / "imagesTr").iterdir(), *(real_data / "dicom" / "study").iterdir()]
    assert len(scans) == 16
    for path in scans:
        with pytest.raises(RefusalError):
            segment_auto(read_image(path))
