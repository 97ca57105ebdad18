import numpy as np
import pytest

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.simulation import draw_scribbles
from Testing.pregnancies import small_scan


@pytest.mark.parametrize("user", range(4))
def test_both_kinds_of_stroke_are_on_one_slice_and_true(user):
    labels = small_scan().labels
    strokes = draw_scribbles(labels, user).array
    assert np.count_nonzero(strokes.any(axis=(0, 1))) == 1
    assert set(labels.array[strokes == 1]) == {1}
    assert (strokes == 2).any() and 1 not in labels.array[strokes == 2]


def test_users_differ_and_a_longer_scribble_covers_more():
    labels = small_scan().labels
    short, long, other = (
        draw_scribbles(labels, user, length_mm=mm).array for user, mm in ((0, 80), (0, 300), (1, 300))
    )
    assert np.count_nonzero(long) > 2 * np.count_nonzero(short)
    assert not np.array_equal(long, other)


def test_a_slice_without_the_structure_is_refused():
    with pytest.raises(InputError, match="no label 1"):
        draw_scribbles(small_scan().labels, 0, slice_index=0)
