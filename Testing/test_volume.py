import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.intensity import normalised
from PlacentaSegLib.stack import StackOrder, acquired_axis
from PlacentaSegLib.volume import Volume, bounding_box
from Testing.pregnancies import restored, with_moved_header

NUMBERED = Volume(np.arange(120).reshape(4, 5, 6), np.diag([1, 1.5, 4, 1]))


def test_a_volume_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        NUMBERED.array[0, 0, 0] = 1


def test_shear_does_not_change_the_voxel_volume():
    sheared = NUMBERED.affine.copy()
    sheared[0, 2] = 3
    assert Volume(NUMBERED.array, sheared).voxel_ml == pytest.approx(0.006)


@pytest.mark.parametrize("affine", [np.diag([1, 1, 0, 1]), np.full((4, 4), np.nan)])
def test_a_volume_without_geometry_is_refused(affine):
    with pytest.raises(InputError, match="spacing"):
        Volume(NUMBERED.array, affine)


def test_a_crop_goes_back_where_it_came_from():
    box = (slice(1, 3), slice(2, 5), slice(3, 4))
    back = NUMBERED.cropped(box).resampled_to(NUMBERED).array
    assert bounding_box(back) == box
    assert np.array_equal(back[box], NUMBERED.array[box])


@given(st.permutations(range(3)), st.tuples(*[st.booleans()] * 3), st.integers(0, 90))
def test_every_way_of_storing_a_scan_gives_one_stack(axes, flips, degrees):
    image, _ = with_moved_header(NUMBERED, 20, degrees)
    other = restored(image, axes, flips)
    order = StackOrder.of(other, acquired_axis(other))
    stack, expected = order.to_stack(other), StackOrder.of(image, 2).to_stack(image)
    assert np.array_equal(stack.array, expected.array) and stack.same_grid(expected)
    assert np.array_equal(order.from_stack(stack.array), other.array)
    assert set(stack.array[order.renumber(1)].ravel()) == set(other.array.take(1, order.slice_axis).ravel())


def test_with_equal_spacings_the_scribbled_plane_is_the_acquired_one():
    cube, scribbles = Volume(np.zeros((5, 5, 5)), np.eye(4)), np.zeros((5, 5, 5))
    scribbles[1:4, 2, 1:4] = 1
    assert (acquired_axis(cube), acquired_axis(cube, scribbles)) == (2, 1)


def test_normalising_undoes_scale_and_shift_and_fills_missing_values():
    values = 3.0 * NUMBERED.array - 50
    values[2, 2, 2] = np.nan
    assert normalised(values, (1, 99)) == pytest.approx(normalised(NUMBERED.array, (1, 99)), abs=1e-4)


def test_a_blank_image_is_refused():
    with pytest.raises(InputError, match="blank"):
        normalised(np.ones((3, 4, 5)), (1, 99))
