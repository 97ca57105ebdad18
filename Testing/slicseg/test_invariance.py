"""How a scan is stored does not change its result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.volume import Volume
from Testing.pregnancies import restored
from Testing.scribbled import case, obeys, placenta, plain_result, segment, true_dice

few = settings(max_examples=4)


def test_the_same_input_gives_the_same_output():
    again = segment()
    np.testing.assert_array_equal(again.labels.array, plain_result().labels.array)
    np.testing.assert_array_equal(again.probability.array, plain_result().probability.array)


@few
@given(st.permutations(range(3)), st.tuples(*[st.booleans()] * 3), st.tuples(*[st.floats(-500, 500)] * 3))
def test_axis_order_flips_and_origin_change_nothing(axes, flips, origin):
    move = np.eye(4)
    move[:3, 3] = origin
    image, scribbles = (restored(Volume(each.array, move @ each.affine), axes, flips) for each in case()[:2])
    result = segment(image, scribbles)
    assert result.labels.same_grid(image) and result.slice_axis == axes.index(2)
    np.testing.assert_array_equal(result.labels.array, restored(plain_result().labels, axes, flips).array)


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"), [(7, 300, np.uint16), (3, -2000, np.int16), (1e-4, 0.5, np.float64), (3.7, 0, "f4")]
)
def test_the_intensity_scale_changes_nothing(scale, offset, dtype):
    image = case()[0]
    result = segment(image.with_array((image.array.astype(float) * scale + offset).astype(dtype)))
    assert dice(placenta(result), placenta(plain_result())) > 0.999


def test_a_few_values_that_are_not_numbers_change_next_to_nothing():
    image = case()[0]
    values = image.array.astype(np.float32)
    values.flat[np.random.default_rng(0).integers(values.size, size=30)] = [np.nan, np.inf, -np.inf]
    assert dice(placenta(segment(image.with_array(values))), placenta(plain_result())) > 0.97


@few
@given(st.integers(0, 1000))
def test_even_wrong_scribbles_are_obeyed(seed):
    image, scribbles, _ = case()
    rng, strokes = np.random.default_rng(seed), scribbles.array.copy()
    for value in (1, 2, 1, 2):
        x, y, z = rng.integers(image.shape)
        strokes[x : x + rng.integers(1, 12), y : y + 2, z] = value
    assert obeys(segment(scribbles=image.with_array(strokes)), image.with_array(strokes))


def test_pixels_finer_than_the_working_grid_and_not_square_give_the_same_placenta():
    image, scribbles, _ = case()
    to_coarse = np.diag([1 / 3, 1 / 2, 1, 1])
    to_coarse[:2, 3] = -1 / 3, -1 / 4
    fine = Volume(image.array.repeat(3, 0).repeat(2, 1), image.affine @ to_coarse)
    result = segment(fine, scribbles)
    assert result.labels.same_grid(fine) and obeys(result, scribbles.resampled_to(fine))
    assert dice(result.labels.resampled_to(image).array == 1, case()[2]) > true_dice(plain_result()) - 0.05
