import numpy as np
import pytest
from scipy import ndimage, stats

from PlacentaSegLib import InputError, Segmentation, Volume, measure_signal

AFFINE = np.diag([2.0, 2.0, 4.0, 1.0])
BALL = np.linalg.norm((np.moveaxis(np.indices((40, 40, 20)), 0, -1) - (19.5, 19.5, 9.5)) * (2, 2, 4), axis=-1) < 30
OUTLINE = Segmentation(Volume(BALL.astype(np.uint8), AFFINE), 2)
VALUES = np.random.default_rng(0).gamma(4, 3e-4, BALL.shape).astype(np.float32)


def test_the_statistics_are_of_the_voxels_that_are_wholly_placenta():
    core = ndimage.binary_erosion(BALL)
    found = measure_signal(Volume(np.where(core, VALUES, 1), AFFINE), OUTLINE, name="adc")
    used = found.used.array == 1
    assert not (used & ~core).any() and used.sum() > 0.95 * core.sum()
    own, row = VALUES[used], found.row()
    keys = [row[f"adc_{key}"] for key in ("mean", "sd", "p10", "median", "p90")]
    assert keys == pytest.approx([own.mean(), own.std(ddof=1), *np.percentile(own, (10, 50, 90))], rel=1e-5)
    assert row["adc_skewness"] == pytest.approx(stats.skew(own), abs=1e-3)


@pytest.mark.parametrize("missing", [0, np.nan, "cropped"])
def test_a_map_of_half_the_placenta_says_so(missing):
    half = Volume(np.full((40, 40, 10), 7.0), AFFINE)
    if missing != "cropped":
        half = Volume(np.pad(half.array, ((0, 0), (0, 0), (0, 10)), constant_values=missing), AFFINE)
    found = measure_signal(half, OUTLINE)
    assert (found.statistics.mean, found.covered_percent) == (7, pytest.approx(50))
    assert "partial_coverage" in [notice.code for notice in found.warnings]


def test_zero_is_a_value_in_a_map_with_both_signs():
    values = np.random.default_rng(0).integers(-3, 4, BALL.shape)
    assert measure_signal(Volume(values, AFFINE), OUTLINE).covered_percent == 100


def test_one_slice_samples_the_placenta():
    found = measure_signal(Volume(VALUES, AFFINE).cropped(np.s_[:, :, 9:10]), OUTLINE)
    assert found.statistics.mean == pytest.approx(12e-4, rel=0.06)
    assert found.covered_percent == pytest.approx(100 * BALL[:, :, 9].sum() / BALL.sum())


def test_an_outline_with_no_inside_is_refused():
    flat = BALL & (np.arange(20) == 9)
    with pytest.raises(InputError, match="too few slices"):
        measure_signal(Volume(VALUES, AFFINE), Segmentation(Volume(flat.astype(np.uint8), AFFINE), 2))
