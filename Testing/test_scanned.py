from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from PlacentaSegLib.io import read_image, read_segmentation, write_image, write_segmentation
from PlacentaSegLib.io.record import from_record, to_record
from PlacentaSegLib.measure import measure
from PlacentaSegLib.measure.surface import padded
from PlacentaSegLib.scanned import with_scan_facts
from PlacentaSegLib.volume import Volume
from Testing.commands import run_json
from Testing.shapes import small_case

_, WHOLE = small_case()
WHOLE = replace(WHOLE, labels=padded(WHOLE.labels, np.ones(3, int), np.ones(3, int)))  # NaN eats a slice on resampling
IMAGE = WHOLE.labels.with_array(
    np.array([100, 400, 900])[WHOLE.labels.array] + np.random.default_rng(0).normal(0, 8, WHOLE.labels.shape)
)
MIDDLE = int(np.median(np.nonzero(WHOLE.labels.array == 1)[2]))
HALF = np.s_[:, :, :MIDDLE]


def pad(volume, fill=0):
    margin = np.array([3, 0, 4])
    grown, inside = (padded(each, margin, margin) for each in (volume, volume.with_array(np.ones(volume.shape, bool))))
    return grown.with_array(np.where(inside.array, grown.array, fill))


def straight(volume, mm=2.0):
    corners = volume.to_world(np.argwhere(np.ones((2, 2, 2))) * volume.shape)
    affine = np.diag([mm, mm, mm, 1])
    affine[:3, 3] = corners.min(axis=0) - 4
    return Volume(np.zeros((np.ptp(corners, axis=0) / mm + 4).astype(int), np.uint8), affine)


def shifted_and_undershot(image):
    array = pad(image).array + 500.0
    array[10, 10, 10] = 480
    return pad(image).with_array(array)


CHANGES = {
    "zeros": pad,
    "nan": lambda image: pad(image, np.nan),
    "lowest": lambda image: pad(image, -1024),
    "shifted": shifted_and_undershot,
    "standardised": lambda image: pad(image.with_array((image.array - 300) / 200)),
    "straight": lambda image: image.resampled_to(straight(image), linear=True),
    "straight, nan": lambda image: image.resampled_to(straight(image), linear=True, outside=np.nan),
    "straight, coarse": lambda image: image.resampled_to(straight(image, 3.5)),
}


def truncated(labels, image):
    made = with_scan_facts(replace(WHOLE, labels=labels.resampled_to(image)), image)
    return measure(from_record(made.labels, to_record(made)), shape=False).truncated


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_edge_is_where_the_data_ends_however_the_grid_goes_on(change):
    assert truncated(WHOLE.labels.cropped(HALF), change(IMAGE.cropped(HALF))) == ("placenta", "cavity")
    assert truncated(WHOLE.labels, change(IMAGE)) == ()


@pytest.mark.parametrize("margin", [0, 1, 3])
@pytest.mark.parametrize("fill", [0, np.nan])
def test_a_masked_background_is_no_edge_and_hides_none(margin, fill):
    kept = ndimage.maximum_filter(WHOLE.labels.array > 0, 2 * margin + 1)
    masked = IMAGE.with_array(np.where(kept, IMAGE.array, fill))
    assert truncated(WHOLE.labels, masked) == ()
    assert truncated(WHOLE.labels.cropped(HALF), pad(masked.cropped(HALF), fill)) == ("placenta", "cavity")


def test_dark_voxels_within_the_scan_are_no_edge():
    holes = np.random.default_rng(0).random(IMAGE.shape) < 0.05
    assert truncated(WHOLE.labels, IMAGE.with_array(IMAGE.array * ~holes * (WHOLE.labels.array != 2))) == ()


def test_an_outline_that_is_edited_up_to_the_padding_becomes_truncated():
    image, full = pad(IMAGE.cropped(HALF)), pad(WHOLE.labels.cropped(HALF))
    short = WHOLE.labels.cropped(np.s_[:, :, : MIDDLE - 2]).resampled_to(image)
    text = to_record(with_scan_facts(replace(WHOLE, labels=short), image))
    assert measure(from_record(short, text), shape=False).truncated == ()
    assert "placenta" in measure(from_record(full, text), shape=False).truncated


@pytest.mark.parametrize("change", ["zeros", "straight"])
def test_a_report_finds_the_edge_for_a_mask_without_a_record_and_gives_no_centile(tmp_path, change):
    image = CHANGES[change](IMAGE.cropped(HALF))
    write_image(image, tmp_path / "image.nii")
    write_image(WHOLE.labels.cropped(HALF).resampled_to(image), tmp_path / "mask.nii")
    found = run_json("report", tmp_path / "image.nii", tmp_path / "mask.nii", "-o", tmp_path / "r.html", "--weeks", 27)
    assert ("placenta" in found["truncated"], found["references"]) == (True, [])


@pytest.mark.parametrize("change", ["zeros", "straight", "straight, nan"])
def test_a_real_stack_stays_truncated_in_its_file(tmp_path, real_data, change):
    image = read_image(real_data / "haste-sagittal" / "image.nii.gz")
    reference = read_segmentation(real_data / "haste-sagittal" / "reference.nii.gz").labels.array
    plane = reference[:, :, np.flatnonzero((reference == 1).any(axis=(0, 1)))[1], None]
    changed = CHANGES[change](image)
    labels = image.with_array(np.broadcast_to(plane, image.shape)).resampled_to(changed)
    write_segmentation(with_scan_facts(replace(WHOLE, labels=labels), changed), tmp_path / "a.nii")
    assert "placenta" in measure(read_segmentation(tmp_path / "a.nii"), shape=False).truncated
