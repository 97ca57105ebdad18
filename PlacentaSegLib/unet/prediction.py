"""From the network's probabilities to labels, with the evidence for and against them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import ndimage

from ..measure.metrics import dice
from ..resampling import Resampling
from ..segmentation import CAVITY, PLACENTA, Notice
from ..volume import Floats, Labels, Mask, Volume, bounding_box
from .config import Plausibility

_NECK_MM = 5  # bodies joined by a bridge thinner than twice this, such as the bladder to the uterus, are apart
_SMALLEST_LOBE = 0.08  # of the largest; smaller islands of placenta are mistakes
_REVIEWED_SLICES = 5


@dataclass(frozen=True)
class Evidence:
    placenta_ml: float
    cavity_ml: float
    confidence: float
    stability: float


@dataclass(frozen=True, eq=False)
class Prediction:
    stack: Volume
    """The image, in (slice, row, column) order."""
    passes: Floats
    """Probabilities (pass, class, slice, row, column) over the same field of view, at the network's pixel size."""
    plausibility: Plausibility
    provenance: Mapping[str, str]
    warnings: tuple[Notice, ...]

    @cached_property
    def probabilities(self) -> Floats:
        return self.passes.mean(axis=0)

    @cached_property
    def spacing(self) -> Floats:
        return self.stack.spacing * self.stack.shape / self.passes.shape[2:]

    def on_stack(self, structures: Floats) -> tuple[Labels, Floats]:
        """The labels and the probability of placenta on the image's grid."""
        labels, placenta = np.zeros(self.stack.shape, np.uint8), np.zeros(self.stack.shape, np.float32)
        box, (placenta_part, cavity_part) = Resampling(structures.shape[2:], self.stack.shape[1:]).occupied(*structures)
        labels[box], placenta[box] = _labels_from(placenta_part, cavity_part), placenta_part
        return labels, placenta

    def cleaned(self, slices: range) -> Floats:
        """Probabilities of placenta and cavity without stray pieces. The uterus is the largest body in `slices`."""
        structures = self.probabilities[PLACENTA:].copy()
        found = structures.sum(axis=0) > 0.5
        if not self.plausibility.one_piece or not found.any():
            return structures
        box = bounding_box(found, (0, 2, 2))
        kept = np.zeros_like(found)
        within = slice(max(slices.start - box[0].start, 0), max(slices.stop - box[0].start, 0))
        kept[box] = _main_body(found[box], within, self.spacing)
        structures *= kept
        placenta, cavity = structures[(slice(None), *box)]
        lobes, count = ndimage.label((placenta > cavity) & found[box])
        if count > 1:
            sizes = np.bincount(lobes.ravel())
            islands = _widened((sizes < _SMALLEST_LOBE * sizes[1:].max())[lobes] & (lobes > 0), (1, 3, 3))
            placenta[islands] = 0
        return structures

    def evidence(self, structures: Floats, slices: range) -> Evidence:
        """Sizes are of the whole uterus, so that narrow bounds do not make it implausible."""
        labels, within = _labels_from(*structures), slice(slices.start, slices.stop)
        voxel_ml = self.stack.voxel_ml * self.stack.array.size / labels.size
        placenta = labels[within] == PLACENTA
        # Placenta found outside the uterus was dropped already, so it does not count against the rest.
        each = (self.passes[:, PLACENTA, within] > 0.5) & (structures[0, within] > 0)
        return Evidence(
            placenta_ml=np.count_nonzero(labels == PLACENTA) * voxel_ml,
            cavity_ml=np.count_nonzero(labels == CAVITY) * voxel_ml,
            confidence=float(structures[0, within][placenta].mean()) if placenta.any() else 0.0,
            stability=float(np.mean([dice(*pair) for pair in combinations(each, 2)] or 1)),
        )

    def slices_to_review(self, structures: Floats, slices: range) -> list[int]:
        """The slices where most placenta hangs in the balance, worst first."""
        doubt = np.count_nonzero(np.abs(structures[0] - 0.5) < 0.3, axis=(1, 2))
        return sorted((index for index in slices if doubt[index]), key=lambda index: -doubt[index])[:_REVIEWED_SLICES]


def _labels_from(placenta: Floats, cavity: Floats) -> Labels:
    """The labels that two probabilities give."""
    inside = placenta + cavity > 0.5
    return inside.view(np.uint8) + (inside & (cavity >= placenta))


def _main_body(found: Mask, within: slice, spacing: Floats) -> Mask:
    """Where the largest body may lie, with a margin that keeps its soft edge."""
    reach = np.rint(_NECK_MM / spacing).astype(int) * (0, 1, 1)
    cores, count = ndimage.label(ndimage.minimum_filter(found, 2 * reach + 1, mode="nearest"))
    if count == 0:
        return np.zeros_like(found)
    largest = 1 + np.bincount(cores[within].ravel(), minlength=count + 1)[1:].argmax()
    others = _widened((cores > 0) & (cores != largest), 2 * reach + 1)
    pieces, _ = ndimage.label(found & ~others | (cores == largest))
    return _widened(pieces == pieces[cores == largest][0], (1, 3, 3))


def _widened(mask: Mask, size: object) -> Mask:
    return ndimage.maximum_filter(mask, size)
