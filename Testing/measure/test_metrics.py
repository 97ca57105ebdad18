import numpy as np
import pytest

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.measure.metrics import agreement, dice, fleiss_kappa
from PlacentaSegLib.volume import Volume, bounding_box
from Testing.shapes import Shape


def ball(radius):
    return Shape(lambda x, y, z: x**2 + y**2 + z**2 <= radius**2, 40, {}).on_grid(spacing=(1, 1, 2)).labels


def slab(depth):
    array = np.zeros((10, 20, 8), np.uint8)
    array[:, :depth] = 1
    return Volume(array, np.diag([1, 1.5, 4, 1]))


def test_dice_counts_the_overlap():
    assert dice(np.array([1, 1, 1, 0], bool), np.array([0, 0, 1, 0], bool)) == 0.5
    assert dice(np.zeros(3, bool), np.zeros(3, bool)) == 1


def test_concentric_balls_differ_by_their_radii_and_their_volumes():
    found = agreement(ball(36), ball(30), 1)
    assert (found.assd_mm, found.hd95_mm) == pytest.approx((6, 6), abs=0.8)
    assert found.difference_percent == pytest.approx(72.8, abs=1)
    assert found.difference_ml == pytest.approx(82.3, rel=0.02)


def test_unlabelled_slices_and_the_grids_edge_count_for_nothing():
    reference, result = slab(10).array.copy(), slab(8).array.copy()
    reference[:, :, 1::2], result[:, :, 1::2] = 255, 1
    found = agreement(slab(8).with_array(result), slab(10).with_array(reference), 1)
    assert (found.dice, found.assd_mm, found.hd95_mm, found.difference_percent) == pytest.approx((16 / 18, 3, 3, -20))


def test_a_cropped_and_flipped_reference_scores_like_a_whole_one():
    reference = ball(30)
    cropped = reference.cropped(bounding_box(reference.array)).cropped((slice(None, None, -1),) * 3)
    assert vars(agreement(ball(36), cropped, 1)) == pytest.approx(vars(agreement(ball(36), reference, 1)))


def test_an_empty_result_scores_zero_and_has_no_distances():
    found = agreement(slab(0), slab(10), 1)
    assert (found.dice, found.assd_mm, found.difference_percent) == (0, None, -100)


def test_a_result_from_another_place_is_refused():
    with pytest.raises(InputError, match="same scan"):
        agreement(Volume(slab(5).array, slab(5).affine + 500 * np.eye(4, k=3)), slab(10), 1)


def test_fleiss_kappa_matches_a_sum_done_by_hand():
    # Agreement per voxel is 1, 1/3, 1/3 and 1, and chance gives 1/2. The last voxel is not labelled.
    ratings = [np.array([1, 1, 1, 0, 1]), np.array([1, 1, 0, 0, 255]), np.array([1, 0, 0, 0, 0])]
    assert fleiss_kappa(ratings) == pytest.approx((2 / 3 - 1 / 2) / (1 - 1 / 2))
