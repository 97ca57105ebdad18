"""What tasks take and return. Nothing here needs more than numpy, so the parent's Python can be bare."""

from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError
from ..segmentation import Notice
from ..slicseg.parameters import GUIDES, PRESETS, REFINEMENTS, Refinement
from ..unet.config import DEVICES
from ..volume import Volume

OPTIONS = {
    "device": DEVICES,
    "preset": tuple(PRESETS),
    "refine": REFINEMENTS,
    "guide": GUIDES,
}


@dataclass(frozen=True)
class Settings:
    """The command line's options of the same names."""

    model: str = ""
    """Empty for the shipped one."""
    device: str = "auto"
    preset: str = "default"
    refine: Refinement = "3d"
    guide: str = "default"
    """By default the command line's, but none where there is no PyTorch."""

    def __post_init__(self) -> None:
        for name, options in OPTIONS.items():
            if getattr(self, name) not in options:
                raise InputError(f"There is no {name} called {getattr(self, name)!r}. Choose one of {options}.")


@dataclass(frozen=True, eq=False)
class Outline:
    """A segmentation made small: the box around its labels, and `io.record`'s text for the rest."""

    labels: Volume
    record: str | None


@dataclass(frozen=True, eq=False)
class StartingView:
    """One view's part in a co-segmentation."""

    name: str
    outline: Outline | None
    scribbles: Volume | None
    uncorrected: bool
    """Whether some of the scribbles are newer than the outline."""


@dataclass(frozen=True, eq=False)
class MeasuredView:
    name: str
    outline: Outline
    warnings: tuple[Notice, ...] = ()
    """What only the parent knows about it."""


@dataclass(frozen=True, eq=False)
class CaseFacts:
    """One pregnancy: a view for each of the task's images, and what they share."""

    name: str
    views: list[MeasuredView]
    weeks: str = ""
    """As the user typed it."""
    os: tuple[float, ...] | None = None
    combined: dict[str, Any] = field(default_factory=dict)
    """What the co-segmentation of these very outlines found, if there was one."""
