"""Scribbles wherever the user put them, and those that cannot be used."""

import numpy as np
import pytest
from scipy import ndimage

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.simulation import draw_scribbles
from PlacentaSegLib.strokes import Strokes
from PlacentaSegLib.volume import Volume, bounding_box
from Testing.pregnancies import restored, small_scan
from Testing.scribbled import case, obeys, placenta, plain_result, segment, start_slice, true_dice, used_slices


def test_scribbles_on_a_cropped_and_turned_grid_give_the_same_result():
    scribbles = case()[1]
    other = restored(scribbles.cropped(bounding_box(scribbles.array)), (2, 0, 1), (True, False, True))
    np.testing.assert_array_equal(segment(scribbles=other).labels.array, plain_result().labels.array)


def test_a_thin_stroke_between_the_slice_centres_is_not_lost():
    image = Volume(np.zeros((8, 8, 5)), np.diag([1, 1, 6, 1]))
    fine = np.zeros((8, 8, 30), np.uint8)
    fine[2:6, 3, 14] = 1
    assert Strokes.of(image, Volume(fine, np.eye(4))).indices.tolist() == [[x, 3, 2] for x in range(2, 6)]


def test_with_equal_spacings_the_scribbled_plane_is_the_slice():
    strokes = np.zeros((9, 9, 9), np.uint8)
    strokes[2:7, 4, 2:7] = 1
    assert Strokes.of(Volume(np.zeros((9, 9, 9)), np.eye(4)), Volume(strokes, np.eye(4))).slice_axis == 1


def test_scribbles_on_a_plane_across_the_slices_give_the_placenta():
    image, _, truth = case()
    column = truth.sum(axis=(1, 2)).argmax()
    inside, outside = (ndimage.distance_transform_edt(m, image.spacing[1:]) for m in (truth[column], ~truth[column]))
    strokes = np.zeros(image.shape, np.uint8)
    strokes[column] = (inside > 0.6 * inside.max()) + 2 * (np.abs(outside - 12) < 2)
    result = segment(scribbles=image.with_array(strokes))
    assert result.slice_axis == 2 and obeys(result, image.with_array(strokes)) and true_dice(result) > 0.8


def test_scribbles_on_several_slices_are_all_used():
    image, scribbles, truth = case()
    strokes = scribbles.array.copy()
    for index in used_slices(truth)[[2, -3]]:
        strokes[..., index] = draw_scribbles(small_scan().labels, 1, slice_index=index).array[..., index]
    result = segment(scribbles=image.with_array(strokes))
    assert obeys(result, image.with_array(strokes)) and true_dice(result) > true_dice(plain_result()) - 0.02


def test_one_dot_of_each_kind_is_enough_to_run():
    image, scribbles, _ = case()
    strokes = np.zeros(image.shape, np.uint8)
    strokes[tuple(np.argwhere(scribbles.array == 1)[20])], strokes[0, 0, 0] = 1, 2
    assert obeys(segment(scribbles=image.with_array(strokes)), image.with_array(strokes))


def test_a_stack_of_one_slice_is_segmented():
    box = np.s_[:, :, start_slice() : start_slice() + 1]
    found = placenta(segment(case()[0].cropped(box)))
    assert found.sum() == pytest.approx(case()[2][box].sum(), rel=0.25)


@pytest.mark.parametrize(
    ("values", "message"),
    [((0, 0, 0), "empty"), ((0, 1, 0), "only placenta"), ((0, 0, 2), "only background"), ((0, 1, 3), "other than")],
)
def test_scribbles_without_exactly_the_two_kinds_are_refused(values, message):
    scribbles = case()[1]
    with pytest.raises(InputError, match=message):
        segment(scribbles=scribbles.with_array(np.array(values)[scribbles.array]))


def test_scribbles_that_miss_the_image_are_refused():
    scribbles = case()[1]
    affine = scribbles.affine.copy()
    affine[:3, 3] += 2000
    with pytest.raises(InputError, match="outside the image"):
        segment(scribbles=Volume(scribbles.array, affine))


@pytest.mark.parametrize(
    ("slices", "message"), [((-1, 20), "out of range"), ((3, 999), "out of range"), ((0, 1), "exclude")]
)
def test_unusable_bounds_are_refused(slices, message):
    with pytest.raises(InputError, match=message):
        segment(slices=slices)


def test_a_blank_image_is_refused():
    with pytest.raises(InputError, match="blank"):
        segment(case()[0].with_array(np.zeros(case()[0].shape)))
