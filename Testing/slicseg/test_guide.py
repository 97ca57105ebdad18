import numpy as np
import pytest

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.slicseg.prior import weighted
from Testing.pregnancies import small_scan
from Testing.scribbled import case, codes, obeys, placenta, segment, true_dice


def test_the_guide_counts_as_far_as_it_agrees_with_the_scribbles():
    _, scribbles, truth = case()
    right, half = truth.astype(float), truth * 0.65
    trusts = [weighted(each, True, scribbles.array).trust for each in (right, half, 0 * right, 1 + 0 * right)]
    assert trusts[0] == 1 and 0 < trusts[1] < 1 and trusts[2:] == [0, 0]
    assert weighted(right, False, scribbles.array).trust < 1


def test_with_the_network_the_result_has_a_cavity_and_names_its_guide():
    result = segment(guide="unet")
    assert true_dice(result) > 0.85 and obeys(result, case()[1])
    assert result.has_cavity and dice(result.labels.array == 2, small_scan().labels.array == 2) > 0.8
    assert result.provenance["guide"] == "unet" and result.estimate and result.provenance["model"]


def test_scribbles_win_over_a_network_that_disagrees_and_the_user_is_told():
    scribbles = case()[1]
    swapped = scribbles.with_array(np.array([0, 2, 1])[scribbles.array])
    result = segment(scribbles=swapped, guide="unet")
    assert "guide_ignored" in codes(result) and not result.has_cavity
    np.testing.assert_array_equal(placenta(result), placenta(segment(scribbles=swapped)))


def test_an_unknown_guide_is_refused():
    with pytest.raises(InputError, match="no guide called"):
        segment(guide="atlas")
