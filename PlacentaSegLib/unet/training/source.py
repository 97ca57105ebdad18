"""What the training loop asks of its data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.random import Generator

from ...volume import Floats, Labels
from ..config import ModelConfig

TISSUE_CLASSES = 16


@dataclass(frozen=True, eq=False)
class Example:
    """A prepared image with its labels, both (slice, row, column)."""

    image: Floats
    labels: Labels
    slice_step: int = 1
    tissues: Labels | None = None
    """Finer classes below `TISSUE_CLASSES`, which only simulation knows. Naming them too speeds up learning."""


class Source(Protocol):
    description: dict[str, Any]
    """Goes into the model file, so it names no patient. A run resumes only if this is unchanged."""
    config: ModelConfig
    """For the model that is trained on it."""
    blocks_per_epoch: int

    @property
    def validation(self) -> Sequence[Example]: ...

    def block(self, rng: Generator, position: int) -> Example:
        """One block of slices. `position` counts the blocks asked for so far."""
