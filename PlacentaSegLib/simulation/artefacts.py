"""From ideal signal to the image that a scanner saves. Arrays are (slice, row, column)."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from ..resampling import Resampling
from ..volume import Floats
from .fields import Waves, apply, length, log_uniform, unit
from .sections import Sections
from .tissues import Tissue


def degrade(signal: Floats, sections: Sections, pixel_mm: float, contrast: str, rng: Generator) -> Floats:
    """Add blur, coil shading, dropouts, banding, ghosts, wrap-around, noise and the display window's saturation.

    `signal` covers the same field of view as `sections`, at any pixel size.
    """
    epi, phase_axis = contrast == "epi", int(rng.integers(1, 3))
    blur = np.array([0, rng.uniform(0.3, 1), rng.uniform(0.3, 1.3)]) / pixel_mm
    image = np.abs(ndimage.gaussian_filter(signal, blur, truncate=2.5))
    if rng.random() < 0.4:  # edge enhancement, or ringing
        image = np.abs(image + rng.uniform(0.2, 1) * (image - ndimage.uniform_filter(image, (1, 3, 3))))

    points = sections.places
    from_middle = length(apply(np.diag(rng.uniform((0.3, 0.7, 0), (1, 1.2, 0.4))), points, rng.normal(0, 30, 3)))
    gain = np.exp(_shading(points, from_middle, 1.3 if epi else 1, rng) + _jumps(len(image), rng))
    if contrast == "ssfp" and rng.random() < 0.5:
        off_resonance = (from_middle / rng.uniform(150, 260)) ** 3 + 0.12 * Waves(rng, 250)(points)
        gain *= 1 - 0.85 * np.sin(np.pi / 2 * off_resonance) ** 30
    if epi:
        gain *= _dropouts(sections, from_middle, rng)
    image *= Resampling(gain.shape[1:], image.shape[1:])(gain)

    if rng.random() < (0.6 if epi else 0.2):  # a ghost of the breathing body, or of parallel imaging
        shift = round(rng.uniform(15, 160 if epi else 90) / pixel_mm)
        image += rng.uniform(0.02, 0.16 if epi else 0.1) * np.roll(image, shift, phase_axis)
    if rng.random() < 0.1:  # what lies past one edge comes in at the other
        lines = np.moveaxis(image, phase_axis, 0)
        wrapped = max(round(rng.uniform(0.05, 0.2) * len(lines)), 1)
        lines[:wrapped] += rng.uniform(0.4, 1) * lines[: -wrapped - 1 : -1]

    noise = rng.standard_normal((2, *image.shape), dtype=np.float32) * log_uniform(rng, 0.005, 0.045)
    image = np.sqrt(np.square(image + noise[0]) + np.square(noise[1]))
    return np.minimum(image, rng.uniform(0.7, 1.2)) if rng.random() < 0.2 else image


def _shading(points: Floats, from_middle: Floats, strength: float, rng: Generator) -> Floats:
    """The logarithm of the coils' sensitivity."""
    shading = rng.uniform(0.02, 0.22) * Waves(rng, rng.uniform(300, 600))(points)
    shading += rng.uniform(-0.1, 0.65) * (np.minimum(from_middle / 130, 1.4) ** 2 - 0.4)
    if rng.random() < 0.3:  # one coil lies much closer than the others
        shading += rng.uniform(0.2, 0.6) * np.tanh(apply(unit(rng.normal(size=3)), points)[0] / 110)
    return strength * shading


def _jumps(count: int, rng: Generator) -> Floats:
    jumps = rng.normal(0, rng.uniform(0, 0.07), count) + rng.normal(0, 0.03) * (np.arange(count) % 2)
    jumps -= (rng.random(count) < 0.02) * rng.uniform(0.1, 0.6, count)
    return jumps.astype(np.float32)[:, None, None]


def _dropouts(sections: Sections, from_middle: Floats, rng: Generator) -> Floats:
    """The signal that a gradient echo keeps beside bowel gas, and where the shim is poor."""
    points = sections.places
    gas = Resampling(sections.labels.shape[1:], points.shape[2:])(sections.middle_tissue == Tissue.FAECES)
    loss = rng.uniform(0, 6) * ndimage.gaussian_filter(gas, (1.5, 0.5, 0.5))
    loss += rng.uniform(0, 1.5) * np.maximum(Waves(rng, rng.uniform(120, 250))(points) - 1.1, 0)
    return np.exp(-loss - np.minimum((from_middle / rng.uniform(150, 320)) ** 4, 3))
