"""The one set of options for the library, the command line, batches and Slicer. It imports nothing heavy."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..slicseg.parameters import PRESETS, REFINEMENTS, Parameters
from ..unet.config import DEVICES

GUIDES = ("default", "unet", "none")
STRUCTURE_SETS = ("default", "all")
CHOICES = {
    "device": DEVICES,
    "preset": tuple(PRESETS),
    "refine": REFINEMENTS,
    "guide": GUIDES,
}


@dataclass(frozen=True)
class Options:
    """The command line's options of the same names."""

    model: str | PathLike[str] | None = None
    """A model file from `train`, instead of the shipped one."""
    device: str = "auto"
    structures: str = "default"
    """With `all`, the cavity is split into the fetus, the amniotic fluid and the rest."""
    preset: str = "default"
    refine: str = "3d"
    guide: str = "default"
    """Whether the network helps scribbles. By default it does, except with the paper's method."""
    parameters: Parameters | None = None
    """Slic-Seg's settings, instead of those that `preset` and `refine` give."""

    def __post_init__(self) -> None:
        for name, choices in (CHOICES | {"structures": STRUCTURE_SETS}).items():
            if getattr(self, name) not in choices:
                raise InputError(f"There is no {name} called {getattr(self, name)!r}. Choose one of {choices}.")

    @property
    def model_path(self) -> Path | None:
        return Path(self.model) if self.model else None

    @property
    def slicseg(self) -> Parameters:
        refine: Any = self.refine
        return self.parameters or replace(PRESETS[self.preset], refine=refine)

    @property
    def guided(self) -> bool:
        return self.guide == "unet" or (self.guide == "default" and self.slicseg.adaptive)


DEFAULTS = Options()
