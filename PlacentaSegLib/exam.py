"""One woman's examination: her stacks, and what holds for all of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import InputError
from .image_series import ImageSeries
from .segmentation import Point, Segmentation
from .stack import acquired_axis
from .volume import Volume

NOT_ANATOMY = {"DIFFUSION", "ADC", "TRACEW", "P", "PHASE", "PROJECTION IMAGE", "MIP"}  # values of DICOM's Image Type
ANOTHER_FRAME = "It is another echo or time point of"  # how the reason for passing over such a stack begins
_OBLIQUE_DEGREES = 30


@dataclass(frozen=True, eq=False)
class Stack:
    name: str
    image: Volume | None
    """None where it could not be read, or is not worth reading. `problem` then says why."""
    scribbles: Volume | None = None
    start: Segmentation | None = None
    """A result that the stack has already. Scribbles correct it."""
    slices: tuple[int, int] | None = None
    problem: str = ""
    description: str = ""
    study: str = ""
    """The same for stacks that are known to come from one examination; empty where that is unknown."""
    source: Path | None = None
    """The file or folder that it was read from."""
    series: str | None = None
    """Its DICOM series within that source, or its file within a zip."""
    frame: int | None = None
    """Its volume within a 4D file."""
    header_grid: Volume | None = None
    """Without an image: a blank of the size and place that its header gives, with the slices along the last axis."""
    echoes: Callable[[], ImageSeries] | None = None
    """Opens the multi-echo series that it stands for."""

    @property
    def grid(self) -> Volume | None:
        return self.image or self.header_grid

    @property
    def plane(self) -> str:
        """As the header has it, which need not be the mother's anatomy."""
        if self.grid is None:
            return ""
        normal = np.abs(np.linalg.inv(self.grid.affine[:3, :3])[acquired_axis(self.image) if self.image else 2])
        upright = normal.max() / np.linalg.norm(normal) > np.cos(np.radians(_OBLIQUE_DEGREES))
        return ("sagittal", "coronal", "axial")[normal.argmax()] if upright else "oblique"


@dataclass(frozen=True, eq=False)
class Exam:
    stacks: tuple[Stack, ...]
    name: str = ""
    weeks: float | None = None
    os: Point | None = None
    """The internal os, in RAS millimetres."""

    def __post_init__(self) -> None:
        """Bare volumes become stacks with numbers for names."""
        given = [Stack(str(n), each) if isinstance(each, Volume) else each for n, each in enumerate(self.stacks, 1)]
        object.__setattr__(self, "stacks", tuple(given))
        if not given:
            raise InputError("The exam has no stacks. Give at least one.")
