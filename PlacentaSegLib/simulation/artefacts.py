"""From ideal signal to the image that a scanner saves. Arrays are (slice, row, column)."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from ..volume import Floats
from .fields import Waves, apply, length, log_uniform


def degrade(signal: Floats, points: Floats, pixel_mm: float, contrast: str, rng: Generator) -> Floats:
    """Add blur, coil shading, banding, jumps between slices, noise and the display window's saturation."""
    blur = np.array([0, rng.uniform(0.3, 1), rng.uniform(0.3, 1.3)]) / pixel_mm
    image = np.abs(ndimage.gaussian_filter(signal, blur, truncate=2.5))
    if rng.random() < 0.4:  # edge enhancement
        image = np.abs(image + rng.uniform(0.2, 1) * (image - ndimage.uniform_filter(image, (1, 3, 3))))

    shading = rng.uniform(0.02, 0.22) * Waves(rng, rng.uniform(300, 600))(points)
    from_middle = length(apply(np.diag(rng.uniform((0.3, 0.7, 0), (1, 1.2, 0.4))), points, rng.normal(0, 30, 3)))
    shading += rng.uniform(-0.1, 0.65) * (np.minimum(from_middle / 130, 1.4) ** 2 - 0.4)
    jumps = rng.normal(0, rng.uniform(0, 0.07), len(image)) + rng.normal(0, 0.03) * (np.arange(len(image)) % 2)
    jumps -= (rng.random(len(image)) < 0.02) * rng.uniform(0.1, 0.45, len(image))
    image *= np.exp(shading + jumps.astype(np.float32)[:, None, None])
    if contrast == "ssfp" and rng.random() < 0.5:
        off_resonance = (from_middle / rng.uniform(150, 260)) ** 3 + 0.12 * Waves(rng, 250)(points)
        image *= 1 - 0.85 * np.sin(np.pi / 2 * off_resonance) ** 40

    if rng.random() < 0.2:  # a ghost of the breathing body, along the phase direction
        image += rng.uniform(0.02, 0.1) * np.roll(image, round(rng.uniform(15, 90) / pixel_mm), rng.integers(1, 3))

    noise = rng.standard_normal((2, *image.shape), dtype=np.float32) * log_uniform(rng, 0.005, 0.045)
    image = np.sqrt(np.square(image + noise[0]) + np.square(noise[1]))
    return np.minimum(image, rng.uniform(0.75, 1.1)) if rng.random() < 0.2 else image
