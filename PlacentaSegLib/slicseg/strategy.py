"""The choices in which the default Slic-Seg departs from the paper's."""

from typing import Protocol

from numpy.random import Generator

from ..volume import Floats, Mask
from .forest import OnlineForest, Samples
from .patch import Patch
from .propagation import Front
from .sweep import Sweep


class Strategy(Protocol):
    splits_by_entropy: bool
    learning_gap_mm: float
    """The forest learns from slices at least this far apart."""

    def patch(self, sweep: Sweep, grey: Floats, shading: Floats) -> Patch:
        """A part of a slice as the forest and the CRF see it."""

    def label_start(self, sweep: Sweep, index: int) -> Samples:
        """Label a slice from its scribbles, and return the samples that describe it."""

    def samples(self, patch: Patch, mask: Mask, rng: Generator, unsure: Mask | bool = False) -> Samples:
        """What the forest learns from a labelled slice."""

    def front(self, sweep: Sweep, start: int, direction: int, forest: OnlineForest) -> Front: ...

    def crf_zone(self, odds: Floats) -> Mask | None:
        """The pixels of a new slice that the CRF decides; None for the unsure ones."""

    def probability(self, odds: Floats, mask: Mask) -> Floats:
        """What is kept of a slice for the 3D cut."""

    def finish(self, sweep: Sweep, start: int, slices: range) -> None:
        """Runs once every slice has been reached."""
