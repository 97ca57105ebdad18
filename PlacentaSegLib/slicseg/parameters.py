"""The settings of Slic-Seg. Imports nothing heavy, so that the command line's help stays quick."""

from dataclasses import dataclass
from typing import Literal, get_args

from ..errors import InputError
from ..graphcut.energy import CutSettings, Energy

Refinement = Literal["3d", "none"]
REFINEMENTS = get_args(Refinement)


@dataclass(frozen=True)
class Parameters:
    pixel_mm: float = 1.5
    """Finer slices are reduced to this pixel size while they are worked on."""
    correct_motion: bool = True
    adaptive: bool = True
    """Chooses the auto-context strategy. Without it, the strategy is the paper's."""

    features: Literal["intensity", "texture", "multiscale"] = "multiscale"
    window_mm: float = 6.7
    """The side of the window for the intensity and texture features."""
    trees: int = 12
    depth: int = 10
    online: bool = True
    """Whether the forest learns from each new slice."""
    seed: int = 0

    crf: bool = True
    """Without it, a slice is thresholded, opened and closed."""
    refine: Refinement = "3d"
    refine_on: Literal["probability", "intensity"] = "probability"
    lambda1: float = 7.0
    sigma1: float = 12.0
    """In grey levels from 0 to 255."""
    lambda2: float = 4.0
    sigma2: float = 0.3
    """In units of probability. Refinement on intensity compares intensities from 0 to 1."""
    lambda3: float = 3.0
    sigma3: float = 0.08

    def __post_init__(self) -> None:
        if self.refine not in REFINEMENTS:
            raise InputError(f"There is no refinement called {self.refine!r}. Choose one of {REFINEMENTS}.")
        if min(self.pixel_mm, self.window_mm, self.trees, self.depth, self.sigma1, self.sigma2, self.sigma3) <= 0:
            raise InputError("Sizes, the forest's trees and depth, and every σ must be above zero.")
        if min(self.lambda1, self.lambda2, self.lambda3) < 0:
            raise InputError("A λ cannot be negative. Use zero to leave its term out.")

    @property
    def energy(self) -> Energy:
        # The cut sees intensities from 0 to 1, on the scale of the probabilities that they can stand in for.
        weights = self.lambda1, self.sigma1 / 255, self.lambda2, self.sigma2, self.lambda3, self.sigma3
        return Energy(*weights, on_intensity=self.refine_on == "intensity")

    @property
    def cut(self) -> CutSettings:
        return CutSettings(self.energy, self.pixel_mm, as_published=not self.adaptive)


PRESETS = {
    "default": Parameters(),
    "paper": Parameters(
        pixel_mm=0.74,
        adaptive=False,
        features="texture",
        trees=20,
        lambda1=40.0,
        sigma1=2.5,
        lambda2=10.0,
        sigma2=0.005,
        lambda3=3.0,
        sigma3=0.08,
    ),
}
