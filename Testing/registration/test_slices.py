import numpy as np
import pytest
from scipy import ndimage

from PlacentaSegLib.registration.slices import Alignment, slice_shifts
from PlacentaSegLib.simulation import simulate

SPACING = np.array([4.0, 1.5, 1.5])


def texture(shape=(90, 90)):
    return ndimage.gaussian_filter(np.random.default_rng(0).random(shape), 2)


def mean_length(shifts):
    return np.linalg.norm(shifts, axis=1).mean()


@pytest.mark.parametrize("seed", [900, 901])
def test_known_shifts_are_recovered_to_under_one_and_a_half_millimetres(seed):
    scan = simulate(seed, weeks=22, motion_mm=3, pixel_mm=2, slice_mm=4, margin_mm=40)
    found = slice_shifts(np.moveaxis(scan.image.array, 2, 0), scan.image.spacing[[2, 0, 1]])
    assert mean_length(scan.slice_shifts_mm) > 2.5
    assert mean_length(found - scan.slice_shifts_mm) < 1.5


def test_a_jump_between_interleaved_passes_is_recovered():
    shifts = np.outer((-1) ** np.arange(12), [3.0, -1.5])
    stack = np.stack([ndimage.shift(texture(), -shift / SPACING[1:], mode="wrap") for shift in shifts])
    assert mean_length(slice_shifts(stack, SPACING) - shifts) < 0.5


def test_anatomy_that_drifts_and_grows_is_not_taken_for_motion():
    rows, columns = np.indices((90, 90))
    stack = np.stack([np.hypot(rows - 30 - 1.5 * k, columns - 45) < 10 + k for k in range(16)])
    assert mean_length(slice_shifts(stack.astype(np.float32), SPACING)) < 0.5


@pytest.mark.parametrize("shape", [(2, 20, 20), (6, 20, 20), (6, 1, 3)])
def test_blank_and_tiny_stacks_have_no_motion(shape):
    np.testing.assert_allclose(slice_shifts(np.ones(shape), SPACING), 0, atol=1e-6)


def test_alignment_brings_moved_slices_together_and_back():
    picture, pixels = texture((40, 40)), np.array([(0, 0), (2, -1), (-3, 4)])
    stack = np.stack([np.roll(picture, -shift, (0, 1)) for shift in pixels])
    alignment = Alignment(pixels * SPACING[1:], SPACING)
    aligned = alignment.aligned(stack)
    assert np.ptp(aligned[:, 10:30, 10:30], axis=0).max() == 0
    np.testing.assert_array_equal(alignment.as_acquired(aligned), stack)
