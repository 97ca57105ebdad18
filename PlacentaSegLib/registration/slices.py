"""In-plane motion between the slices of one stack.

Matching neighbouring slices measures dₖ = sₖ − sₖ₊₁ + aₖ: the slices' own shifts s, and the drift a of anatomy that
runs obliquely through the stack. Drift is smooth along the stack and motion is not, least of all between interleaved
passes, so s is estimated as a Gaussian process. Motion as slow as anatomy cannot be told from it, and stays.
"""

from typing import Literal

import numpy as np
from scipy import fft, linalg, ndimage

from ..volume import Array, Floats

MATCH_PIXEL_MM = 3.0
SEARCH_MM = 18.0
PEAK_SHARE = 0.3  # of the best match; the rest of the peak counts too
MOTION_SIZES_MM = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
DRIFT_PER_MM = 0.25  # standard deviation of anatomy's drift, per mm between slices
DRIFT_LENGTH_MM = 80.0
ERROR_PER_MM = 0.07  # of one match, likewise


def slice_shifts(stack: Floats, spacing: Floats) -> Floats:
    """For a (slice, row, column) array, each slice's shift in mm, of shape (slice, 2).

    Slice k shows at (row, column) what an unmoved slice would show at (row, column) + shift k.
    """
    if len(stack) < 3:
        return np.zeros((len(stack), 2))
    steps = np.clip(np.round(MATCH_PIXEL_MM / spacing[1:]), 1, stack.shape[1:]).astype(int)
    return _motion_in(_displacements(_detail(stack, steps), spacing[1:] * steps), spacing[0])


def _detail(stack: Floats, steps: Array) -> Floats:
    """Small slices in which every part of the body has about the same say, however bright it is."""
    rows, columns = stack.shape[1:] // steps * steps
    parts = (stack[:, i : rows : steps[0], j : columns : steps[1]] for i, j in np.ndindex(*steps))
    small = sum(parts, np.zeros(1, np.float32))
    detail = small - ndimage.uniform_filter(small, 5, axes=(1, 2))
    size = np.abs(detail)
    return detail / (ndimage.uniform_filter(size, 7, axes=(1, 2)) + size.mean() + 1e-12)


def _displacements(detail: Floats, spacing: Floats) -> Floats:
    """How far the picture moves from each slice to the next, in mm."""
    reach = np.ceil(SEARCH_MM / spacing).astype(int)
    shape = [fft.next_fast_len(int(size), real=True) for size in detail.shape[1:] + 2 * reach]
    spectra = fft.rfft2(detail, shape)
    rows, columns = (np.arange(-each, each + 1) for each in reach)
    match = fft.irfft2(spectra[1:] * spectra[:-1].conj(), shape)[:, rows[:, None], columns]
    # An outline that grows or shrinks matches on a ring of shifts, so the peak's centre is used and not its top.
    match = ndimage.gaussian_filter(match, 0.8, axes=(1, 2))
    peak = np.maximum(match - PEAK_SHARE * match.max(axis=(1, 2), keepdims=True), 0)
    peak /= peak.sum(axis=(1, 2), keepdims=True) + 1e-12
    return np.column_stack([peak.sum(axis=2) @ rows, peak.sum(axis=1) @ columns]) * spacing


def _motion_in(displacements: Floats, gap_mm: float) -> Floats:
    count = len(displacements) + 1
    difference = -np.diff(np.eye(count), axis=0)
    apart = np.subtract.outer(*[np.arange(count - 1) * gap_mm] * 2)
    drift = (DRIFT_PER_MM * gap_mm) ** 2 * (1 + np.exp(-np.abs(apart) / DRIFT_LENGTH_MM))
    anatomy = drift + (0.1 + ERROR_PER_MM * gap_mm) ** 2 * np.eye(count - 1)
    passes = (-1.0) ** np.arange(count)
    motion = np.eye(count) + 0.25 * np.outer(passes, passes)

    def explained(size_mm: float) -> tuple[float, Floats]:
        """−2 log-likelihood of the displacements under this much motion, and the shifts that it implies."""
        factor = linalg.cho_factor(size_mm**2 * difference @ motion @ difference.T + anatomy)
        weights = linalg.cho_solve(factor, displacements)
        surprise = (displacements * weights).sum() + 4 * np.log(factor[0].diagonal()).sum()
        return surprise, size_mm**2 * motion @ difference.T @ weights

    return min(map(explained, MOTION_SIZES_MM), key=lambda outcome: outcome[0])[1]


class Alignment:
    """Moves slices by whole pixels, onto a canvas wide enough to lose nothing, and back."""

    def __init__(self, shifts_mm: Floats, spacing: Floats) -> None:
        pixels = np.round(shifts_mm / spacing[1:]).astype(int)
        self._before, self._after = pixels - pixels.min(axis=0), pixels.max(axis=0) - pixels

    def aligned(self, stack: Array, fill: Literal["constant", "edge"] = "constant") -> Array:
        if not self._before.any():
            return stack
        widths = np.stack([self._before, self._after], axis=2)
        return np.stack([np.pad(plane, width, fill) for plane, width in zip(stack, widths, strict=True)])

    def as_acquired(self, stack: Array) -> Array:
        if not self._before.any():
            return stack
        ends = stack.shape[1:] - self._after
        return np.stack([plane[*map(slice, *box)] for plane, *box in zip(stack, self._before, ends, strict=True)])
