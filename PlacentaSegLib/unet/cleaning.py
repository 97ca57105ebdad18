"""From probabilities to labels, without what lies apart from the uterus. Arrays are (slice, row, column)."""

import numpy as np
from scipy import ndimage

from ..segmentation import CAVITY, PLACENTA
from ..volume import Floats, Labels, Mask

_NECK_MM = 5  # bodies joined by a bridge thinner than twice this, such as the bladder to the uterus, are apart
_SMALLEST_LOBE = 0.08  # of the largest; smaller islands of placenta are mistakes


def labels_from(placenta: Floats, cavity: Floats, parts: list[Floats]) -> Labels:
    """`parts` hold how much likelier each part of the cavity is than the rest of it."""
    inside = placenta + cavity > 0.5
    in_cavity = inside & (cavity >= placenta)
    labels, best = inside.view(np.uint8) + in_cavity, np.zeros((), np.float32)
    for label, part in enumerate(parts, CAVITY + 1):
        np.copyto(labels, label, where=in_cavity & (part > best))
        best = np.maximum(best, part)
    return labels


def without_strays(
    placenta: Floats, cavity: Floats, slices: Mask, spacing: Floats, scribbles: Labels | None = None
) -> tuple[Floats, Floats]:
    """Both probabilities without stray pieces. The uterus is the largest body in `slices`; what is scribbled stays."""
    found = placenta + cavity > 0.5
    marked = np.zeros_like(found) if scribbles is None else scribbles == PLACENTA
    kept = _main_body(found, slices, spacing, marked)
    placenta, cavity = placenta * kept, cavity * kept
    lobes, count = ndimage.label((placenta > cavity) & found)
    if count > 1:
        sizes = np.bincount(lobes.ravel())
        small = sizes < _SMALLEST_LOBE * sizes[1:].max()
        small[0] = small[lobes[marked]] = False
        placenta[_widened(small[lobes], (0, 1, 1))] = 0
    return placenta, cavity


def _main_body(found: Mask, slices: Mask, spacing: Floats, marked: Mask) -> Mask:
    """Where the largest body may lie, with a margin that keeps its soft edge."""
    reach = np.rint(_NECK_MM / spacing).astype(int) * (0, 1, 1)
    cores, count = ndimage.label(~_widened(~found, reach))
    if count == 0:
        return np.zeros_like(found)
    chosen = np.zeros(count + 1, bool)
    chosen[1 + np.bincount(cores[slices].ravel(), minlength=count + 1)[1:].argmax()] = chosen[cores[marked]] = True
    chosen[0] = False
    own = chosen[cores]
    pieces, count = ndimage.label(found & ~_widened((cores > 0) & ~own, reach) | own)
    joined = np.zeros(count + 1, bool)
    joined[pieces[own]] = True
    return _widened(joined[pieces], (0, 1, 1))


def _widened(mask: Mask, reach: Floats | tuple[int, ...]) -> Mask:
    """Dilation by a box. On masks, shifted copies are many times quicker than SciPy's filter."""
    mask = mask.copy()
    for axis, steps in enumerate(reach):
        lines = np.moveaxis(mask, axis, 0)
        for _ in range(steps):
            before = lines.copy("K")
            lines[1:] |= before[:-1]
            lines[:-1] |= before[1:]
    return mask
