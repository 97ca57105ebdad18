"""What every method returns, and the label values that all of them share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .structures import CAVITY_SEGMENT, FETUS_SEGMENT, FLUID_SEGMENT, PLACENTA_SEGMENT, UNLABELLED_SEGMENT, Structure
from .volume import Mask, Volume

PLACENTA = PLACENTA_SEGMENT.label
CAVITY = CAVITY_SEGMENT.label  # the uterine cavity without the placenta; where it is split, what is left of it
FETUS, FLUID = FETUS_SEGMENT.label, FLUID_SEGMENT.label
BACKGROUND_SCRIBBLE = 2  # in scribbles
UNLABELLED = UNLABELLED_SEGMENT.label  # in references

Point = tuple[float, float, float]
Plane = tuple[float, float, float, float]
"""A unit normal in RAS that points outwards, and the plane's distance from the origin along it."""


@dataclass(frozen=True)
class Notice:
    """A warning: `code` is for programs, `message` for people. The message's first sentence can stand alone."""

    code: str
    message: str


@dataclass(frozen=True)
class Estimate:
    """The placenta's volume and its 90 % interval, as factors on the outline's volume. An edit ends it."""

    low: float
    high: float
    best: float = 1.0
    """Other than 1 where stacks that could not be registered were combined by their volumes."""

    @classmethod
    def within(cls, log_half_width: float, best: float = 1.0) -> "Estimate":
        return cls(best * float(np.exp(-log_half_width)), best * float(np.exp(log_half_width)), best)

    @property
    def log_half_width(self) -> float:
        return float(np.log(self.high / self.low)) / 2

    @property
    def in_words(self) -> str:
        return f"{1 - self.low / self.best:.0%} less to {self.high / self.best - 1:.0%} more"


@dataclass(frozen=True, eq=False)
class OtherSegment:
    """A file's segment that is none of our structures. It is carried along unchanged, and may overlap anything."""

    name: str
    mask: Volume
    """The box around it."""
    value: int | None = None
    """Its label value in the file, which it keeps where that is free."""
    colour: tuple[float, ...] = (0.6, 0.6, 0.6)
    tags: Mapping[str, str] = field(default_factory=dict)
    cut_from: int | None = None
    """The label that it was cut out of, as a cord is out of the cavity. `labels` has that label in its place."""


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels on the image's grid, with all that is needed to judge a volume taken from them."""

    labels: Volume
    slice_axis: int
    structures: tuple[Structure, ...] = (PLACENTA_SEGMENT,)
    """Those that were looked for. The volume of any other is unknown rather than zero."""
    bounds: tuple[int, int] | None = None
    """The user's bounding slices, lowest first."""
    cut_by_bounds: tuple[int, ...] = ()
    """The label values of the structures that go on past those bounds."""
    scan_edge: tuple[Point, ...] = ()
    """RAS points of the outline where the scanned data ends within the grid, as it does beside padding."""
    estimate: Estimate | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """How it was made, as JSON values: `method`, `scan`, and where they apply `guide`, `model`, `parameters`."""
    warnings: tuple[Notice, ...] = ()
    """The method's own. Those that follow from the labels, such as `truncated`, come from measuring."""
    review_slices: tuple[int, ...] = ()
    """The slices that most need a look, worst first."""
    probability: Volume | None = None
    """The method's probability of placenta, for later refinement. Not stored in files."""
    seconds: float | None = None
    others: tuple[OtherSegment, ...] = ()
    scan_sides: tuple[Plane, ...] = ()
    """The flat sides of the scanned data that lie within the grid."""
    scan_sample: Volume | None = None
    """The image's brightness at a few hundred places, by which it is known again after rescaling or resampling."""

    @property
    def has_cavity(self) -> bool:
        return CAVITY_SEGMENT in self.structures

    @property
    def corrected(self) -> bool:
        """By hand, or by strokes."""
        return bool(self.provenance.get("edited") or self.provenance.get("corrections"))

    @property
    def automatic(self) -> bool:
        """The network's alone, joined with other views or not."""
        return self.provenance.get("started_by", self.provenance.get("method")) == "unet" and not self.corrected

    def labels_of(self, structure: Structure) -> list[int]:
        """Its own label value and those of its parts."""
        return [structure.label, *(each.label for each in self.structures if each.part_of == structure.id)]

    def mask(self, structure: Structure) -> Mask:
        own, *parts = self.labels_of(structure)
        mask = self.labels.array == own
        for label in parts:
            mask |= self.labels.array == label
        return mask

    @cached_property
    def merged(self) -> "Segmentation":
        """The same with every part given its whole's label, so that 2 is all of the cavity."""
        wholes = tuple(each for each in self.structures if each.part_of is None)
        if wholes == self.structures:
            return self
        table = np.arange(256, dtype=np.uint8)
        table[[each.label for each in self.structures]] = 0  # a fetus alone is no cavity
        for whole in wholes:
            table[self.labels_of(whole)] = whole.label
        cut = tuple(sorted({int(table[label]) for label in self.cut_by_bounds} - {0}))
        return replace(
            self, labels=self.labels.with_array(table[self.labels.array]), structures=wholes, cut_by_bounds=cut
        )
