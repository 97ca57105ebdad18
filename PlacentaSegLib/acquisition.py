"""Faults of a stack as a whole, which no method can see from within: gaps, blank slices and slices out of order."""

import numpy as np
from scipy import ndimage

from .errors import InputError, RefusalError
from .intensity import normalised
from .segmentation import Notice
from .stack import check_scale
from .volume import Floats, Mask, Volume

WIDEST_GAP_MM = 10.0
_LONGEST_BRIDGE_MM = 13.0
_BLANK_SHARE = 0.2  # of the signal on either side
_SMALL_PIXEL_MM = 4.0


def checked(image: Volume, slice_axis: int) -> tuple[Volume, tuple[Notice, ...]]:
    """The image with any blank slices bridged. Raises where no volume could be trusted."""
    check_scale(image)
    gap_mm = float(image.spacing[slice_axis])
    if gap_mm > WIDEST_GAP_MM + 0.05:
        raise RefusalError(
            f"No trustworthy segmentation: the slices are {gap_mm:.3g} mm apart, as in a localiser. A volume needs "
            f"slices at most {WIDEST_GAP_MM:g} mm apart: use another stack."
        )
    small = _small_slices(image, slice_axis)
    blank = _blank(small)
    if _out_of_order(small[~blank]):
        raise InputError(
            "The slices are not in their order in space: they resemble distant slices more than their neighbours, as "
            "when even slices are stored before odd ones. Convert the scan again from DICOM."
        )
    return _bridged(image, slice_axis, blank) if blank.any() else (image, ())


def _small_slices(image: Volume, slice_axis: int) -> Floats:
    steps = np.maximum(np.delete(_SMALL_PIXEL_MM / image.spacing, slice_axis), 1).astype(int)
    planes = np.moveaxis(image.array, slice_axis, 0)
    return normalised(planes[:, :: steps[0], :: steps[1]], (0.5, 99.9))


def _blank(small: Floats) -> Mask:
    """Slices with next to no signal that lie between others with much."""
    signal = small.std(axis=(1, 2))
    before, after = np.maximum.accumulate(signal), np.maximum.accumulate(signal[::-1])[::-1]
    return signal < _BLANK_SHARE * np.minimum(before, after)


def _bridged(image: Volume, slice_axis: int, blank: Mask) -> tuple[Volume, tuple[Notice, ...]]:
    numbers, good = np.flatnonzero(blank), np.flatnonzero(~blank)
    after = np.searchsorted(good, numbers)
    which = f"Slice{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
    if (good[after] - good[after - 1] - 1).max() * image.spacing[slice_axis] > _LONGEST_BRIDGE_MM:
        raise RefusalError(
            f"No trustworthy segmentation: over {_LONGEST_BRIDGE_MM:g} mm in the middle of the stack are blank. "
            f"{which}: export the series again, or use another stack."
        )
    array = image.array.astype(np.float32)
    planes = np.moveaxis(array, slice_axis, 0)
    for number, first, second in zip(numbers, good[after - 1], good[after], strict=True):
        planes[number] = planes[first] + (planes[second] - planes[first]) * (number - first) / (second - first)
    message = f"{which} had no signal, so the outline there is bridged from the neighbouring slices."
    return image.with_array(array), (Notice("blank_slices", message),)


def _out_of_order(small: Floats) -> bool:
    """In order, a slice's best match is near it, even where interleaved passes moved against each other."""
    detail = ndimage.uniform_filter(np.sqrt(small), 3, axes=(1, 2))
    detail = (detail - ndimage.uniform_filter(detail, 11, axes=(1, 2))).reshape(len(small), -1)
    strength = np.linalg.norm(detail, axis=1)
    used = strength > 0.3 * np.median(strength)
    detail = detail[used] / strength[used, None]
    if len(detail) < 8:
        return False
    likeness, apart = detail @ detail.T, np.abs(np.subtract.outer(*[np.arange(len(detail))] * 2))

    def best(where: Mask) -> Floats:
        return np.where(where, likeness, -1).max(axis=1)

    # The two halves of a symmetric body resemble each other too, but run in opposite directions.
    sums = np.add.outer(*[np.arange(len(detail))] * 2)
    with_partner = np.arange(len(detail)) + np.where(apart >= 4, likeness, -1).argmax(axis=1)
    mirror = np.median(with_partner)
    mirrored = (np.abs(sums - mirror) <= 3) & (np.mean(np.abs(with_partner - mirror) <= 1) > 0.5)
    first, second, far = best(apart == 1), best(apart == 2), best((apart >= 4) & ~mirrored)
    if np.mean((far > second + 0.03) & (far > 0.3)) > 0.6:  # interleaved passes stored one after the other
        return True
    if np.any((far > np.maximum(first, second) + 0.25) & (far > 0.6)):  # a slice far from its place
        return True
    # The stack begins in its middle: it has one sharp break, and its ends, full of anatomy, resemble each other.
    sharp = any(
        likeness[k - 2 : k, k : k + 2].max() < 0.5 * min(likeness[k - 2, k - 1], likeness[k, k + 1])
        for k in range(2, len(detail) - 1)
    )
    full = strength[used][[0, -1]].min() > 0.7 * strength.max()
    return bool(sharp and full and likeness[:2, -2:].max() > 0.85 * np.median(first) > 0.4)
