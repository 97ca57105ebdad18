import numpy as np
import pytest

from PlacentaSegLib.unet.config import Plausibility
from PlacentaSegLib.unet.prediction import Evidence, Prediction
from PlacentaSegLib.unet.quality import doubts, objection
from PlacentaSegLib.volume import Volume


def cleaned(labels, one_piece=True, slices=range(10)):
    passes = np.stack([labels == value for value in range(3)])[None].astype(np.float32)
    prediction = Prediction(Volume(labels, np.diag([5, 2, 2, 1])), passes, Plausibility(one_piece=one_piece), {}, ())
    return prediction.on_stack(prediction.cleaned(slices))[0]


@pytest.fixture
def uterus():
    labels = np.zeros((10, 60, 60), np.uint8)
    labels[1:6, 5:35, 5:35] = 2
    labels[1:6, 5:15, 5:35] = 1
    return labels


def test_a_bladder_on_a_thin_bridge_is_dropped_unless_the_model_allows_several_bodies(uterus):
    found = uterus.copy()
    found[1:6, 42:56, 10:26] = found[3, 35:42, 18] = 2
    assert not cleaned(found)[:, 44:].any()
    assert np.array_equal(cleaned(found)[:, :35], uterus[:, :35])
    assert np.array_equal(cleaned(found, one_piece=False), found)


def test_a_second_lobe_stays_and_a_speck_of_placenta_goes(uterus):
    uterus[1:6, 30:35, 5:20] = uterus[3, 22, 30] = 1
    result = cleaned(uterus)
    assert result[3, 32, 10] == 1 and result[3, 22, 30] != 1


def test_bounds_choose_between_two_bodies(uterus):
    uterus[7:, 40:55, 40:55] = 2
    assert np.flatnonzero(cleaned(uterus, slices=range(7, 10)).any(axis=(1, 2))).tolist() == [7, 8, 9]


@pytest.mark.parametrize(
    ("evidence", "reason"),
    [
        (Evidence(5, 900, 0.95, 0.95), "no pregnant uterus"),
        (Evidence(9000, 9000, 0.95, 0.95), "too large"),
        (Evidence(900, 100, 0.95, 0.95), "proportions"),
        (Evidence(400, 900, 0.6, 0.95), "unsure"),
        (Evidence(400, 900, 0.95, 0.5), "unstable"),
    ],
)
def test_each_kind_of_doubt_has_its_own_reason(evidence, reason):
    assert reason in objection(evidence, Plausibility(min_confidence=0.8, min_stability=0.8))


def test_a_result_that_barely_passes_comes_with_a_warning():
    limits = Plausibility(min_confidence=0.8, sure_confidence=0.9)
    assert [notice.code for notice in doubts(Evidence(400, 900, 0.85, 0.95), limits)] == ["uncertain"]
    assert doubts(Evidence(400, 900, 0.95, 0.95), limits) == ()
