import numpy as np
import pytest

from PlacentaSegLib.acquisition import checked
from PlacentaSegLib.errors import InputError, RefusalError
from PlacentaSegLib.io import read_image
from PlacentaSegLib.volume import Volume
from Testing.pregnancies import restored, small_scan
from Testing.spoiling import even_then_odd, with_blank_slices


@pytest.mark.parametrize(
    "options", [{}, {"motion_mm": 5.0}, {"slice_mm": 10.0, "plane": "sagittal"}, {"contrast": "epi"}]
)
def test_a_sound_stack_passes_unchanged(options):
    image = small_scan(**options).image
    assert checked(image, 2) == (image, ())


def test_a_symmetric_phantom_and_blank_slices_at_the_ends_pass():
    ball = np.linalg.norm((np.indices((60, 60, 31)).T - (30, 30, 15)).T * np.reshape([2, 2, 4], (3, 1, 1, 1)), axis=0)
    image = Volume(np.float32(ball < 45) + (ball < 25), np.diag([2, 2, 4, 1]))
    assert checked(image, 2) == (image, ())


def test_a_localisers_gaps_are_refused():
    with pytest.raises(RefusalError, match="20 mm apart"):
        checked(small_scan().image.cropped(np.s_[:, :, ::4]), 2)


@pytest.mark.parametrize(
    "reorder",
    [
        lambda order: np.r_[order[::2], order[1::2]],
        lambda order: np.r_[order[1::2], order[::2]][::-1],
        lambda order: np.random.default_rng(0).permutation(order),
        lambda order: sorted(order, key=str),
        lambda order: np.roll(order, len(order) // 2),
    ],
)
def test_slices_out_of_order_are_refused(reorder):
    image = small_scan().image
    with pytest.raises(InputError, match="not in their order"):
        checked(image.with_array(image.array[..., reorder(np.arange(image.shape[2]))]), 2)


@pytest.mark.parametrize("noise", [0, 10])
def test_blank_slices_are_bridged_along_any_axis_and_named(noise):
    image = small_scan().image
    spoiled = with_blank_slices(image, 17)
    spoiled = spoiled.with_array(spoiled.array + np.random.default_rng(0).uniform(0, noise, image.shape))
    bridged, (notice,) = checked(restored(spoiled, (2, 0, 1), (False,) * 3), 0)
    assert notice.code == "blank_slices" and "17, 18" in notice.message
    assert np.corrcoef(bridged.array[17].ravel(), image.array[..., 17].ravel())[0, 1] > 0.8


def test_a_long_blank_run_is_refused():
    with pytest.raises(RefusalError, match="blank"):
        checked(with_blank_slices(small_scan().image, 15, 4), 2)


def test_every_real_stack_passes_and_is_refused_with_its_even_slices_first(real_data):
    for path in [
        *real_data.glob("*/image.nii.gz"),
        *real_data.glob("epi/exams/*/*"),
        *real_data.glob("abdomen/imagesTr/*"),
    ]:
        image = read_image(path)
        assert checked(image, 2) == (image, ()), path
        with pytest.raises(InputError, match="not in their order"):
            checked(even_then_odd(image), 2)
