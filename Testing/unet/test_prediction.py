import numpy as np
import pytest

from PlacentaSegLib.unet.cleaning import labels_from, without_strays
from PlacentaSegLib.unet.config import Calibration, ModelConfig, Plausibility
from PlacentaSegLib.unet.inference import predict
from PlacentaSegLib.unet.quality import Evidence, estimate_from, reason_to_refuse


def cleaned(labels, slices=range(10), scribbles=None):
    maps = np.float32(labels == 1), np.float32(labels == 2)
    return labels_from(*without_strays(*maps, np.isin(np.arange(10), slices), np.array([5, 2, 2]), scribbles), [])


@pytest.fixture
def uterus():
    labels = np.zeros((10, 60, 60), np.uint8)
    labels[1:6, 5:35, 5:35] = 2
    labels[1:6, 5:15, 5:35] = 1
    return labels


def test_a_bladder_on_a_thin_bridge_is_dropped(uterus):
    found = uterus.copy()
    found[1:6, 42:56, 10:26] = found[3, 35:42, 18] = 2
    assert not cleaned(found)[:, 44:].any()
    assert np.array_equal(cleaned(found)[:, :35], uterus[:, :35])


def test_a_second_lobe_stays_and_a_speck_of_placenta_goes_unless_it_is_scribbled(uterus):
    uterus[1:6, 30:35, 5:20] = uterus[3, 22, 30] = 1
    result, scribbles = cleaned(uterus), np.zeros_like(uterus)
    assert result[3, 32, 10] == 1 and result[3, 22, 30] != 1
    scribbles[3, 22, 30] = 1
    assert cleaned(uterus, scribbles=scribbles)[3, 22, 30] == 1


def test_bounds_choose_between_two_bodies(uterus):
    uterus[7:, 40:55, 40:55] = 2
    assert np.flatnonzero(cleaned(uterus, slices=range(7, 10)).any(axis=(1, 2))).tolist() == [7, 8, 9]


def test_the_cavity_is_split_by_its_likeliest_part():
    ones = np.ones(4, np.float32)
    parts = [np.float32([-0.1, 0.5, 0.1, 0.5]), np.float32([-0.2, 0.1, 0.5, 0.1])]
    assert labels_from(np.float32([0, 0, 0, 0.6]), 0.55 * ones, parts).tolist() == [2, 3, 4, 1]


@pytest.mark.parametrize(
    ("evidence", "reason"),
    [
        (Evidence(5, 900, 0.95, 0.7, 0.95), "no pregnant uterus"),
        (Evidence(5, 900, 0.95, 0.99, 0.95), "no placenta is in view"),
        (Evidence(9000, 9000, 0.95, 0.99, 0.95), "too large"),
        (Evidence(900, 100, 0.95, 0.99, 0.95), "proportions"),
        (Evidence(400, 900, 0.6, 0.99, 0.95), "unsure"),
        (Evidence(400, 900, 0.95, 0.99, 0.5), "unstable"),
    ],
)
def test_each_kind_of_doubt_has_its_own_reason(evidence, reason):
    assert reason in reason_to_refuse(evidence, Plausibility(min_confidence=0.8, min_stability=0.8))


def test_the_interval_grows_faster_than_the_doubt_and_never_closes():
    def width(doubt, **evidence):
        return estimate_from(Evidence(doubt=doubt, **evidence), Calibration()).log_half_width

    assert 0 < width(0) < width(0.15) < width(0.3) / 2
    assert width(0.3, three_planes=True) < width(0.3)


def test_a_part_of_the_uterus_that_the_first_pass_misses_is_not_cut_off():
    image, blocks = np.full((30, 160, 160), 0.05, np.float32), []
    image[5:25, 30:130, 30:80] = 1

    def engine(block):
        found = block[0] > 0.5
        if not blocks:
            found[:, 50:] = False
        blocks.append(block)
        return np.float32([~found, found, *[0 * found] * 3])

    passes, found = predict(engine, ModelConfig(), image, np.array([5.0, 2, 2])), np.zeros(image.shape, bool)
    found[passes.box] = passes.probabilities[:, 1].mean(axis=0) > 0.5
    assert np.array_equal(found, image == 1)
