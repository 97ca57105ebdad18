"""Copies of a good stack, spoiled as exports and scanners spoil them. Slices run along the last axis."""

import numpy as np


def with_blank_slices(image, first, count=2):
    array = image.array.copy()
    array[..., first : first + count] = 0
    return image.with_array(array)


def in_a_dark_window(image):
    """Eight bits, with white at four times the usual level."""
    return image.with_array(
        np.clip(image.array / np.percentile(image.array, 99.5) * 64, 0, 255).round().astype(np.uint8)
    )


def shaded(image, axis=1):
    """Twice as bright, or half as bright, every 150 mm."""
    along = (np.indices(image.shape, sparse=True)[axis] - image.shape[axis] / 2) * image.spacing[axis]
    return image.with_array((image.array * 2 ** (along / 150)).astype(np.float32))


def even_then_odd(image):
    return image.with_array(np.concatenate([image.array[..., ::2], image.array[..., 1::2]], axis=2))
