import numpy as np
import pytest

from PlacentaSegLib.slicseg import Parameters
from PlacentaSegLib.slicseg.features import GLCM_STEP, co_occurrence, haar, mean_and_deviation, pixel_features

IMAGE = np.random.default_rng(0).uniform(0, 255, (24, 26))
WINDOW = 9
PIXELS = [(8, 9), (12, 15), (15, 8)]


def window_around(row, column):
    return [(r, c) for r in range(row - 4, row + 5) for c in range(column - 4, column + 5)]


@pytest.mark.parametrize("pixel", PIXELS)
def test_mean_and_deviation_are_those_of_the_window(pixel):
    values = [IMAGE[place] for place in window_around(*pixel)]
    found = [feature[pixel] for feature in mean_and_deviation(IMAGE, WINDOW)]
    assert found == pytest.approx([np.mean(values), np.std(values)])


@pytest.mark.parametrize("pixel", PIXELS)
def test_texture_matches_a_co_occurrence_matrix_counted_pair_by_pair(pixel):
    levels, matrix = (IMAGE // GLCM_STEP).astype(int), np.zeros((32, 32))
    for r, c in window_around(*pixel):
        for neighbour in ((r + 1, c), (r, c + 1)):
            matrix[levels[r, c], levels[neighbour]] += 1
            matrix[levels[neighbour], levels[r, c]] += 1
    matrix /= matrix.sum()
    i, j = np.indices(matrix.shape)
    mean = (matrix * i).sum()
    correlation = (matrix * (i - mean) * (j - mean)).sum() / (matrix * (i - mean) ** 2).sum()
    expected = [(matrix * (i - j) ** 2).sum(), (matrix / (1 + (i - j) ** 2)).sum(), correlation]
    assert [feature[pixel] for feature in co_occurrence(IMAGE, WINDOW)] == pytest.approx(expected)


@pytest.mark.parametrize("pixel", PIXELS)
@pytest.mark.parametrize("level", [0, 1])
def test_haar_features_match_the_wavelets_applied_block_by_block(pixel, level):
    half = 2**level
    flat, step = np.ones(2 * half), np.repeat([1, -1], half)
    wavelets = [np.outer(*pair) / (2 * half) ** 2 for pair in ((flat, step), (step, flat), (step, step))]
    blocks = [IMAGE[r - half + 1 : r + half + 1, c - half + 1 : c + half + 1] for r, c in window_around(*pixel)]
    expected = np.mean([abs((block * wavelet).sum()) for block in blocks for wavelet in wavelets])
    assert haar(IMAGE, WINDOW)[level][pixel] == pytest.approx(expected)


def test_each_feature_set_adds_to_the_last_and_a_flat_image_gives_numbers():
    flat = np.full((12, 12), 255, np.float32)
    sets = [pixel_features(flat, 1.5, Parameters(features=name)) for name in ("intensity", "texture", "multiscale")]
    assert len(sets[0]) < len(sets[1]) < len(sets[2])
    assert np.isfinite(sets[2]).all()
