import numpy as np
import pytest
from scipy import ndimage

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.segmentation import Segmentation
from PlacentaSegLib.slicseg import ScribbleSession
from PlacentaSegLib.structures import RESULT_SEGMENTS
from Testing.pregnancies import small_scan
from Testing.scribbled import case, obeys, placenta, plain_result, start_slice, true_dice, used_slices


@pytest.fixture(scope="module")
def session():
    return ScribbleSession(case()[0], guide="none")


def edited(labels, **fields):
    """A result with a cavity and no probability, as after the user's own edits."""
    return Segmentation(case()[0].with_array(labels.astype(np.uint8)), 2, structures=RESULT_SEGMENTS, **fields)


def stroke_in(region, index, value):
    depth = ndimage.distance_transform_edt(region[..., index])
    strokes = np.zeros(region.shape, np.uint8)
    strokes[..., index][depth > 0.6 * depth.max()] = value
    return case()[0].with_array(strokes)


def test_one_placenta_stroke_restores_a_missing_part_on_its_slice_and_the_next(session):
    labels, truth, index = small_scan().labels.array, case()[2], start_slice()
    missing = truth.copy()
    missing[: int(np.nonzero(truth[..., index])[0].mean())] = False
    missing[..., : index - 2] = missing[..., index + 3 :] = False
    strokes = stroke_in(missing, index, 1)
    result = session.correct(edited(np.where(missing, 2, labels), review_slices=(index, 1)), strokes)
    assert obeys(result, strokes) and result.review_slices == (1,) and result.provenance["corrections"] == 1
    for near in (index - 1, index, index + 1):
        assert placenta(result)[..., near][missing[..., near]].mean() > 0.7
    assert dice(result.labels.array == 2, labels == 2) > 0.97


def test_one_background_stroke_gives_a_leak_back_to_the_cavity_on_its_slice_and_the_next(session):
    labels, truth, index = small_scan().labels.array, case()[2], start_slice()
    touching = ndimage.binary_dilation(truth[..., index], iterations=3) & (labels[..., index] == 2)
    places = np.argwhere(touching)
    centre = places[np.linalg.norm(places - places.mean(axis=0), axis=1).argmin()]
    leak = (np.linalg.norm(np.indices(touching.shape).T - centre, axis=-1).T < 11)[..., None] & (labels == 2)
    leak[..., : index - 1] = leak[..., index + 2 :] = False
    result = session.correct(edited(np.where(leak, 1, labels)), stroke_in(leak, index, 2))
    for near in (index - 1, index, index + 1):
        assert (result.labels.array[..., near][leak[..., near]] == 2).mean() > 0.6
    assert true_dice(result) > 0.97


def test_a_stroke_past_a_premature_end_carries_on_to_the_true_one(session):
    labels, truth, index = small_scan().labels.array.copy(), case()[2], start_slice() + 2
    labels[..., index - 1 :] = 0
    result = session.correct(edited(labels), stroke_in(truth, index, 1))
    assert true_dice(result) > 0.9 > true_dice(edited(labels))


def test_a_background_stroke_on_a_stray_island_removes_all_of_it(session):
    labels, island = small_scan().labels.array, np.zeros(case()[2].shape, bool)
    island[4:12, 4:12, 2:7] = True
    result = session.correct(edited(np.where(island, 1, labels)), stroke_in(island, 4, 2))
    np.testing.assert_array_equal(placenta(result), case()[2])


def test_strokes_that_are_already_obeyed_change_nothing(session):
    np.testing.assert_array_equal(session.correct(plain_result(), case()[1]).labels.array, plain_result().labels.array)


def test_a_correction_keeps_to_the_bounds(session):
    truth, index = case()[2], start_slice()
    previous = edited(np.zeros(truth.shape), bounds=(index - 1, index))
    result = session.correct(previous, stroke_in(truth, index, 1))
    assert used_slices(placenta(result)).tolist() == [index - 1, index] and result.cut_by_bounds == (1,)
    with pytest.raises(InputError, match="Widen the bounds"):
        session.correct(previous, stroke_in(truth, index + 1, 1))
