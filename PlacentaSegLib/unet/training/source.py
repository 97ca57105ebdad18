"""What the training loop asks of its data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from ...segmentation import CAVITY, FETUS, FLUID
from ...volume import Floats, Labels
from ..config import ModelConfig

TISSUE_CLASSES = 16
CORD = 5
"""Within training: a voxel of the cavity that is known to be neither fetus nor fluid."""


@dataclass(frozen=True, eq=False)
class Example:
    """A prepared stack with its labels. Both are (slice, row, column) over one field of view, at any pixel size."""

    image: Floats
    labels: Labels
    """The cavity's own label leaves open whether a voxel is fetus, fluid or `CORD`."""
    spacing: Floats
    """Of the labels' voxels, in mm."""
    tissues: Labels | None = None
    """Finer classes below `TISSUE_CLASSES`, which only simulation knows. Naming them too speeds up learning."""

    @property
    def simulated(self) -> bool:
        return self.tissues is not None


def with_cord(labels: Labels) -> Labels:
    """On a slice where the cavity is split, what is left of it is neither fetus nor fluid."""
    split = ((labels == FETUS) | (labels == FLUID)).any(axis=(1, 2), keepdims=True)
    return np.where(split & (labels == CAVITY), np.uint8(CORD), labels)


class Source(Protocol):
    description: dict[str, Any]
    """Goes into the model file, so it names no patient. A run resumes only if this is unchanged."""
    config: ModelConfig
    """For the model that is trained on it."""
    blocks_per_epoch: int

    @property
    def validation(self) -> Sequence[Example]: ...

    def example(self, rng: Generator, position: int) -> Example:
        """`position` counts the examples asked for so far."""


class MixedSource:
    """Labelled scans among simulated ones, so that the network forgets nothing that the scans do not show."""

    def __init__(self, real: Source, simulated: Source, real_share: float) -> None:
        self._real, self._simulated, self._real_share = real, simulated, real_share
        self.description = {**real.description, "data": "labelled scans and simulation"}
        self.config, self.blocks_per_epoch = real.config, real.blocks_per_epoch

    @property
    def validation(self) -> Sequence[Example]:
        return self._real.validation or self._simulated.validation

    def example(self, rng: Generator, position: int) -> Example:
        before, after = (int(count * self._real_share) for count in (position, position + 1))
        return self._real.example(rng, before) if after > before else self._simulated.example(rng, position - before)
