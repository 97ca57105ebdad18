"""What the forest sees of each pixel. Images hold grey levels from 0 to 255; edges are reflected."""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from ..volume import Array, Floats
from .parameters import Parameters

GLCM_STEP = 8  # grey levels in one bin of the co-occurrence matrix
HAAR_LEVELS = 2


def pixel_features(image: Floats, pixel_mm: float, parameters: Parameters) -> Floats:
    """An array of shape (feature, row, column)."""
    window = max(2 * round((parameters.window_mm / pixel_mm - 1) / 2) + 1, 3)
    features = [image, *mean_and_deviation(image, window)]
    if parameters.features != "intensity":
        features += [*co_occurrence(image, window), *haar(image, window)]
    if parameters.features == "multiscale":
        features += multiscale(image, pixel_mm)
    return np.stack(features, dtype=np.float32)


def gaussian(values: Array, sigmas: Floats) -> Floats:
    """SciPy's Gaussian filter as two matrix products, which is quicker on patches this small."""
    rows, columns = map(_gaussian_matrix, values.shape, sigmas.round(1).tolist())
    return rows @ values.astype(np.float32, copy=False) @ columns.T


@lru_cache(512)
def _gaussian_matrix(size: int, sigma: float) -> Floats:
    return ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, axis=0, truncate=2.5)


def mean_and_deviation(image: Floats, window: int) -> list[Floats]:
    mean = ndimage.uniform_filter(image, window)
    return [mean, np.sqrt(np.maximum(ndimage.uniform_filter(image * image, window) - mean * mean, 0))]


def co_occurrence(image: Floats, window: int) -> list[Floats]:
    """Contrast, homogeneity and correlation of the symmetric GLCM of each window, at one pixel along both axes.

    Each is a mean over the window's pairs, so the matrix itself is never built.
    """
    levels = np.floor(image / GLCM_STEP)
    padded = np.pad(levels, ((0, 1), (0, 1)), "edge")
    below, beside = padded[1:, :-1], padded[:-1, 1:]
    down, across = (levels - below) ** 2, (levels - beside) ** 2
    terms = [
        (down + across) / 2,
        (1 / (1 + down) + 1 / (1 + across)) / 2,
        (2 * levels + below + beside) / 4,
        (2 * levels**2 + below**2 + beside**2) / 4,
    ]
    contrast, homogeneity, mean, square = ndimage.uniform_filter(np.stack(terms), window, axes=(1, 2))
    # For a symmetric matrix, contrast = 2 · variance · (1 − correlation).
    return [contrast, homogeneity, 1 - contrast / (2 * np.maximum(square - mean * mean, 1e-2))]


def haar(image: Floats, window: int) -> list[Floats]:
    """For each level of the undecimated Haar transform, the window's mean size of the three detail coefficients."""
    features, smooth = [], image
    for level in range(HAAR_LEVELS):
        step = 2**level
        padded = np.pad(smooth, (step // 2, step - step // 2), "edge")
        a, b, c, d = padded[:-step, :-step], padded[:-step, step:], padded[step:, :-step], padded[step:, step:]
        details = np.abs(a + b - c - d) + np.abs(a - b + c - d) + np.abs(a - b - c + d)
        features.append(ndimage.uniform_filter(details / 12, window))
        smooth = (a + b + c + d) / 4
    return features


def multiscale(image: Floats, pixel_mm: float) -> list[Floats]:
    """Smoothed intensities, lines, and filters that keep an edge where it is."""
    fine, middle = (gaussian(image, np.full(2, mm / pixel_mm)) for mm in (1.2, 3.0))
    size = max(2 * round(3.0 / pixel_mm) + 1, 3)
    darkest, brightest = ndimage.minimum_filter(fine, size), ndimage.maximum_filter(fine, size)
    opened, closed = ndimage.maximum_filter(darkest, size), ndimage.minimum_filter(brightest, size)
    roughness = ndimage.uniform_filter(np.abs(image - fine), size)
    return [fine, middle, fine - middle, opened, closed, closed - opened, ndimage.minimum_filter(roughness, size)]
