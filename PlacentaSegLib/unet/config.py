"""All that a model file says about itself besides its weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError
from ..limits import PLACENTA_ML

DEVICES = ("auto", "cpu", "cuda", "mps")
THIN_SLICE_MM = 4.6  # thicker slices are too coarse to cut in another plane
PLAIN_UNET: dict[str, Any] = {
    "context_dilations": (),
    "attention_layers": 0,
    "channels": ("intensity",),
    "structures": ("placenta", "cavity"),
}
"""The paper's kind of network, which is also what model formats 1 and 2 hold."""


@dataclass(frozen=True)
class Architecture:
    widths: tuple[int, ...] = (32, 48, 64, 96, 128)
    kernel_depths: tuple[tuple[int, ...], ...] = ((1, 1), (1, 3), (1, 3), (1, 3), (1, 3))
    """For each level, how many slices each of its 3×3 convolutions spans."""
    fold: int = 2
    """Squares of this many pixels a side become channels, so the first level runs on a coarser grid."""
    batch_norm: bool = True
    dropout: float = 0.0
    context_dilations: tuple[tuple[int, ...], ...] = ((), (), (1, 2), (2, 4, 1), (3, 6))
    """For each level, the reach in slices of each residual block. The way up repeats the first."""
    attention_layers: int = 2
    channels: tuple[str, ...] = ("intensity", "local_contrast", "placenta_scribble", "background_scribble")
    structures: tuple[str, ...] = ("placenta", "cavity", "fetus", "fluid")
    """The classes after the background, in the order of their label values."""

    @property
    def size_multiple(self) -> int:
        return self.fold * 2 ** (len(self.widths) - 1)


@dataclass(frozen=True)
class Preprocessing:
    pixel_mm: float | None = 2.0
    """None keeps the scan's own pixels."""
    percentiles: tuple[float, float] = (0.5, 99.5)
    median_size: int = 1
    slice_gap_mm: float | None = 5.5
    """A block takes every n-th slice, to come close to this spacing. None takes adjacent slices."""
    window_on_uterus: bool = True
    """Whether, once the uterus is found, white is set by its brightest voxels instead of the stack's."""

    @property
    def finds_coarsely(self) -> bool:
        """A network that is windowed on the uterus was also trained to find it on fewer slices and pixels."""
        return self.window_on_uterus

    def slice_step(self, slice_mm: float) -> int:
        return max(round(self.slice_gap_mm / slice_mm), 1) if self.slice_gap_mm else 1


@dataclass(frozen=True)
class Blocks:
    slices: int | None = None
    """None runs from one end of the uterus to the other."""
    stride: int = 1
    centre_weight: float = 1.0
    """How much more a block's middle slice counts than its outer ones, where blocks overlap."""
    mirror: bool = True
    turn: bool = True
    """Whether a further pass sees the block turned by a right angle, for a network that was trained so."""

    reformat: bool = True
    """Whether a stack of nearly cubic voxels is also seen in the other two planes, likewise."""

    def reformats(self, spacing: Sequence[float]) -> bool:
        """For a stack's spacing as acquired, slices first."""
        return self.reformat and self.turn and spacing[0] <= THIN_SLICE_MM and spacing[0] <= 1.6 * min(spacing[1:])

    def weights(self, count: int) -> list[float]:
        half = (count - 1) / 2
        return [self.centre_weight ** (1 - ((index - half) / max(half, 1)) ** 2) for index in range(count)]


@dataclass(frozen=True)
class Plausibility:
    """A result outside these limits is refused."""

    placenta_ml: tuple[float, float] = PLACENTA_ML
    cavity_ml: tuple[float, float] = (50, 13000)
    placenta_share: tuple[float, float] = (0.03, 0.8)
    min_confidence: float = 0.72
    """The mean probability of placenta, inside the placenta."""
    min_cavity_confidence: float = 0.86
    min_stability: float = 0.62
    """The mean Dice between the placentas of the passes."""
    one_piece: bool = True
    """Whether both structures together form one connected body, so that other pieces are mistakes."""


@dataclass(frozen=True)
class Calibration:
    """The half-width of the volume's 90 % interval, in log units, is a factor times a power of the doubt."""

    least: float = 0.05
    power: float = 1.5
    """Above 1, since the doubt along a border evens out, and that about whole regions does not."""
    in_one_plane: float = 3.65
    in_three_planes: float = 1.86
    """Lower, since each plane doubts what it cuts face-on."""


@dataclass(frozen=True)
class ModelConfig:
    architecture: Architecture = Architecture()
    preprocessing: Preprocessing = Preprocessing()
    blocks: Blocks = Blocks()
    plausibility: Plausibility = Plausibility()
    calibration: Calibration = Calibration()
    stages: tuple[dict[str, Any], ...] = field(default=())
    """A record of each training run that led to these weights."""

    @property
    def takes_scribbles(self) -> bool:
        return "placenta_scribble" in self.architecture.channels

    @property
    def splits_cavity(self) -> bool:
        return "fetus" in self.architecture.structures

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "ModelConfig":
        """Formats 1 and 2 lack the settings that are filled in here, and have a limit that the interval replaces."""

        def section(name: str) -> dict[str, Any]:
            return {key: _frozen(value) for key, value in values.get(name, {}).items() if key != "sure_confidence"}

        return cls(
            Architecture(**PLAIN_UNET | section("architecture")),
            Preprocessing(**dict[str, Any](window_on_uterus=False) | section("preprocessing")),
            Blocks(**dict[str, Any](reformat=values["blocks"]["slices"] is None) | section("blocks")),
            Plausibility(**dict[str, Any](min_cavity_confidence=0) | section("plausibility")),
            Calibration(**section("calibration")),
            tuple(values["stages"]),
        )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class Recipe:
    steps: int | None = 1000
    """None trains for `epochs` passes over all blocks instead."""
    epochs: int | None = None
    minutes: float | None = None
    """If given, the run lasts this long instead, however many steps that makes."""
    batch: int = 4
    crop_pixels: int = 160
    """The side of a sample, for a network that takes blocks of a fixed number of slices."""
    real_share: float = 0.4
    """The share of samples that come from the labelled scans. The rest are simulated."""
    optimiser: str = "muon"
    """`muon`, with warm-up and decay to zero, or `adadelta` at a constant rate."""
    learning_rate: float = 2e-3
    cross_entropy: float = 1.5
    """Its weight beside the soft Dice loss."""
    mirror_only: bool = False
    """Augment by mirroring alone, without turns, zoom and changes of intensity."""
    validations: int = 20
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.real_share <= 1 or (self.minutes is not None and not self.minutes > 0):
            raise InputError("The minutes must be above zero, and the share of real scans above zero and at most 1.")
        if (self.steps is not None and self.steps < 1) or not self.learning_rate > 0 or self.seed < 0:
            raise InputError("The steps and the learning rate must be above zero, and the seed not below it.")


PRESETS = {
    "default": (ModelConfig(), Recipe()),
    "paper": (
        ModelConfig(
            Architecture((32, 64, 128, 256), ((3, 3),) * 4, fold=1, batch_norm=False, dropout=0.4, **PLAIN_UNET),
            Preprocessing(
                pixel_mm=None, percentiles=(5, 99.9), median_size=3, slice_gap_mm=None, window_on_uterus=False
            ),
            Blocks(slices=5, stride=1, centre_weight=1, turn=False),
        ),
        Recipe(
            steps=None,
            epochs=500,
            batch=5,
            crop_pixels=256,
            optimiser="adadelta",
            learning_rate=1.0,
            cross_entropy=0,
            real_share=1,
            mirror_only=True,
            validations=500,
        ),
    ),
}
