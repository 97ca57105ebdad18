from pathlib import Path

import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from PlacentaSegLib import InputError, read_image_series, write_image
from Testing.dicom_files import classic_slices, enhanced_file, noise_volume, save
from Testing.echoes import TIMES_MS, echo_slices, save_4d

VOLUMES = [noise_volume(seed=seed) for seed in range(12)]
ECHOES = VOLUMES[:4]
SECONDS = [time / 1000 for time in TIMES_MS]


def assert_holds(series, volumes, echoes_ms=TIMES_MS):
    assert series.echoes_ms == echoes_ms
    found = [volume for frame in range(series.frame_count) for volume in series.echoes(frame)]
    assert len(found) == len(volumes)
    assert all(a.same_grid(b) and np.array_equal(a.array, b.array) for a, b in zip(found, volumes, strict=True))


def test_a_4d_file_takes_its_echo_times_from_its_sidecar_or_the_user(tmp_path):
    listed = save_4d(ECHOES, tmp_path / "a.nii.gz", EchoTime=SECONDS)
    assert_holds(read_image_series(listed), ECHOES)
    assert_holds(read_image_series(listed, echo_times_ms=TIMES_MS), ECHOES)
    with pytest.raises(InputError, match="not those in the series' headers"):
        read_image_series(listed, echo_times_ms=(10, 20, 30, 40))
    merged = save_4d(ECHOES, tmp_path / "b.nii", EchoTime=SECONDS[0])
    assert_holds(read_image_series(merged, echo_times_ms=TIMES_MS), ECHOES)


@pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose])
def test_nrrd_with_its_frames_last_or_first(tmp_path, join):
    for number, volume in enumerate(ECHOES):
        write_image(volume, tmp_path / f"{number}.nrrd")
    sitk.WriteImage(join([sitk.ReadImage(tmp_path / f"{n}.nrrd") for n in range(4)]), tmp_path / "all.nrrd", True)
    assert_holds(read_image_series(tmp_path / "all.nrrd", echo_times_ms=TIMES_MS), ECHOES)


@pytest.mark.parametrize("names", [("s_echo-{}_part-mag_MEGRE", "s_echo-{}_part-phase_MEGRE"), ("s_e{}", "s_e{}_ph")])
def test_a_file_for_each_echo_with_several_time_points(tmp_path, names):
    for echo, seconds in enumerate(SECONDS):
        paths = [save_4d(VOLUMES[echo::4], tmp_path / f"{n.format(echo + 8)}.nii", EchoTime=seconds) for n in names]
    assert_holds(read_image_series(tmp_path), VOLUMES)
    assert_holds(read_image_series(paths[0]), VOLUMES)
    with pytest.raises(InputError, match="Give the magnitude"):
        read_image_series(paths[1])


def test_echo_files_without_sidecars_need_their_times(tmp_path):
    paths = [save_4d([volume], tmp_path / f"echo{8 + n}.nii") for n, volume in enumerate(ECHOES)]
    assert_holds(read_image_series(tmp_path, echo_times_ms=TIMES_MS), ECHOES)
    assert_holds(read_image_series(paths[::-1], echo_times_ms=TIMES_MS[::-1]), ECHOES)
    with pytest.raises(InputError, match="no echo times"):
        read_image_series(tmp_path)


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        ({"EchoTime": TIMES_MS}, "looks like milliseconds"),
        ({"EchoTime": SECONDS[:3]}, "3 echo times for 4 frames"),
        ({"EchoTime": "short"}, "no number"),
        ({"EchoTime": SECONDS, "ScanningSequence": "SE"}, "spin-echo"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION"]}, "diffusion"),
    ],
)
def test_a_sidecar_that_does_not_describe_gradient_echoes(tmp_path, sidecar, cause):
    with pytest.raises(InputError, match=cause):
        read_image_series(save_4d(ECHOES, tmp_path / "a.nii", **sidecar))


def test_b_values_mark_diffusion(tmp_path):
    (tmp_path / "a.bval").write_text("0 100 400 800")
    with pytest.raises(InputError, match="diffusion series"):
        read_image_series(save_4d(ECHOES, tmp_path / "a.nii.gz"), echo_times_ms=TIMES_MS)


@pytest.mark.parametrize("damage", [lambda data: data[:-900], lambda data: data[:-8] + bytes(8)])
def test_a_damaged_file_is_refused(tmp_path, damage):
    path = save_4d(VOLUMES, tmp_path / "a.nii.gz")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        list(read_image_series(path).volumes)


def test_classic_dicom_with_time_points_phase_and_other_series(tmp_path):
    slices = classic_slices(VOLUMES[0], 3)
    for frame in range(3):
        clock = {"AcquisitionNumber": frame + 1, "AcquisitionTime": f"1200{10 * frame + 10}.5"}
        slices += echo_slices(VOLUMES[4 * frame :][:4], **clock)
        slices += echo_slices(ECHOES, ImageType=["ORIGINAL", "PRIMARY", "P"], **clock)
    save(slices, tmp_path)
    series = read_image_series(tmp_path)
    assert_holds(series, VOLUMES)
    assert (series.frame_seconds, series.field_strength_t, series.name) == (10, 1.5, "series-9")
    assert_holds(read_image_series(tmp_path, 3), VOLUMES[:1], ())


def test_dicom_with_a_series_for_each_echo(tmp_path):
    save([each for n in range(4) for each in echo_slices(ECHOES[n : n + 1], TIMES_MS[n : n + 1], 9 + n)], tmp_path)
    assert_holds(read_image_series(tmp_path), ECHOES)


def test_one_dicom_slice_is_as_deep_as_it_is_thick(tmp_path):
    save(echo_slices([each.cropped(np.s_[:, :, :1]) for each in ECHOES]), tmp_path)
    series = read_image_series(tmp_path)
    assert (series.echoes_ms, series.grid.shape, series.grid.spacing[2]) == (TIMES_MS, (12, 10, 1), pytest.approx(3))


def test_enhanced_dicom(tmp_path):
    (path,) = save(enhanced_file(dict(zip(TIMES_MS, ECHOES, strict=True))), tmp_path)
    assert_holds(read_image_series(path), ECHOES)


@pytest.mark.parametrize(
    ("attributes", "dropped", "cause"),
    [
        ({}, 1, "lacks some slices"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION"]}, 0, "diffusion"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P"]}, 0, "Give the magnitude"),
        ({"ScanningSequence": "SE"}, 0, "spin-echo"),
    ],
)
def test_dicom_that_is_no_whole_train_of_gradient_echoes(tmp_path, attributes, dropped, cause):
    save(echo_slices(ECHOES, **attributes)[dropped:], tmp_path)
    with pytest.raises(InputError, match=cause):
        read_image_series(tmp_path)


@pytest.mark.filterwarnings("ignore:The DICOM readers are highly experimental")
def test_a_mosaic_is_unpacked_in_place(tmp_path):
    """nibabel ships a Siemens mosaic's header. Each tile is given its number, and its first pixel a mark."""
    dataset = pydicom.dcmread(Path(nib.__file__).parent / "tests" / "data" / "0.dcm")
    dataset.ImageType, dataset.Rows, dataset.Columns = ["ORIGINAL", "PRIMARY", "M", "MOSAIC"], 7 * 4, 7 * 6
    tiles = np.kron(np.arange(49).reshape(7, 7), np.ones((4, 6), int)) + np.tile(100 * np.arange(6), (28, 7))
    dataset.PixelData = tiles.astype("<u2").tobytes()
    save([dataset], tmp_path)
    volume = read_image_series(tmp_path).grid
    assert volume.shape == (6, 4, 48) and volume.array[5, 0, 30] == 530
    along_rows = np.multiply(dataset.ImageOrientationPatient[:3], (-1, -1, 1)) * dataset.PixelSpacing[1]
    assert volume.affine[:3, 0] == pytest.approx(along_rows, abs=1e-3)
