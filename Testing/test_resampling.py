import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from PlacentaSegLib.resampling import Resampling

sizes = st.tuples(st.integers(1, 40), st.integers(1, 40))


@given(sizes, sizes)
def test_slices_come_out_as_pillow_resizes_them(old, new):
    plane = np.random.default_rng(0).random(old, np.float32)
    expected = np.asarray(Image.fromarray(plane).resize(new[::-1], Image.Resampling.BILINEAR))
    assert Resampling(old, new)(plane[None])[0] == pytest.approx(expected, abs=1e-5)


@given(sizes, sizes, st.integers(0, 99))
def test_the_occupied_box_holds_all_that_is_not_zero(old, new, seed):
    resampling, stacks = Resampling(old, new), np.random.default_rng(seed).random((2, 4, *old)) > 0.998
    for stack in stacks:
        box, part = resampling.occupied(stack)
        whole = np.zeros((4, *new), np.float32)
        whole[box] = part
        np.testing.assert_array_equal(whole, resampling(stack))


def test_labels_keep_their_values():
    labels = np.uint8([[[0, 255], [1, 2]]])
    np.testing.assert_array_equal(Resampling((2, 2), (6, 4)).nearest(labels), labels.repeat(3, 1).repeat(2, 2))
