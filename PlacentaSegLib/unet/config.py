"""All that a model file says about itself besides its weights."""

from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError
from ..limits import PLACENTA_ML

DEVICES = ("auto", "cpu", "cuda", "mps")


@dataclass(frozen=True)
class Architecture:
    widths: tuple[int, ...] = (32, 48, 64, 96, 128)
    kernel_depths: tuple[tuple[int, ...], ...] = ((1, 1), (1, 3), (1, 3), (1, 3), (1, 3))
    """For each level, how many slices each of its 3×3 convolutions spans."""
    fold: int = 2
    """Squares of this many pixels a side become channels, so the first level runs on a coarser grid."""
    batch_norm: bool = True
    dropout: float = 0.0

    @property
    def size_multiple(self) -> int:
        return self.fold * 2 ** (len(self.widths) - 1)


@dataclass(frozen=True)
class Preprocessing:
    pixel_mm: float | None = 1.75
    """None keeps the scan's own pixels."""
    percentiles: tuple[float, float] = (0.5, 99.5)
    median_size: int = 1
    slice_gap_mm: float | None = 5.5
    """A block takes every n-th slice, to come close to this spacing. None takes adjacent slices."""

    def slice_step(self, slice_mm: float) -> int:
        return max(round(self.slice_gap_mm / slice_mm), 1) if self.slice_gap_mm else 1


@dataclass(frozen=True)
class Blocks:
    slices: int = 9
    stride: int = 7
    centre_weight: float = 3.0
    """How much more a block's middle slice counts than its outer ones, where blocks overlap."""
    mirror: bool = True
    turn: bool = True
    """Whether a further pass sees the block turned by a right angle, for a network that was trained so."""

    @property
    def weights(self) -> list[float]:
        half = (self.slices - 1) / 2
        return [self.centre_weight ** (1 - ((index - half) / max(half, 1)) ** 2) for index in range(self.slices)]


@dataclass(frozen=True)
class Plausibility:
    """A result outside these limits is refused."""

    placenta_ml: tuple[float, float] = PLACENTA_ML
    cavity_ml: tuple[float, float] = (50, 13000)
    placenta_share: tuple[float, float] = (0.03, 0.8)
    min_confidence: float = 0.78
    """The mean probability of placenta, inside the placenta."""
    min_stability: float = 0.76
    """The mean Dice between the placentas of the passes: plain, mirrored and turned."""
    sure_confidence: float = 0.93
    """Below this confidence, a result that is not refused comes with a warning."""
    one_piece: bool = True
    """Whether both structures together form one connected body, so that other pieces are mistakes."""


@dataclass(frozen=True)
class ModelConfig:
    architecture: Architecture = Architecture()
    preprocessing: Preprocessing = Preprocessing()
    blocks: Blocks = Blocks()
    plausibility: Plausibility = Plausibility()
    stages: tuple[dict[str, Any], ...] = field(default=())
    """A record of each training run that led to these weights."""
    second_opinion: bool = False
    """Whether Slic-Seg revises the placenta. It helps a network that has seen only simulation."""

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "ModelConfig":
        def section(name: str) -> dict[str, Any]:
            return {key: _frozen(value) for key, value in values[name].items()}

        return cls(
            Architecture(**section("architecture")),
            Preprocessing(**section("preprocessing")),
            Blocks(**section("blocks")),
            Plausibility(**section("plausibility")),
            tuple(values["stages"]),
            values.get("second_opinion", False),  # format 1 has none
        )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class Recipe:
    steps: int | None = 2000
    """None trains for `epochs` passes over all blocks instead."""
    epochs: int | None = None
    batch: int = 3
    crop_pixels: int = 160
    optimiser: str = "muon"
    """`muon`, with warm-up and decay to zero, or `adadelta` at a constant rate."""
    learning_rate: float = 2e-3
    cross_entropy: float = 1.0
    """Its weight beside the soft Dice loss."""
    mirror_only: bool = False
    """Augment by mirroring alone, without turns, zoom and changes of intensity."""
    validations: int = 20
    seed: int = 0

    def __post_init__(self) -> None:
        if (self.steps is not None and self.steps < 1) or not self.learning_rate > 0 or self.seed < 0:
            raise InputError("The steps and the learning rate must be above zero, and the seed not below it.")


PRESETS = {
    "default": (ModelConfig(second_opinion=True), Recipe()),
    "paper": (
        ModelConfig(
            Architecture(widths=(32, 64, 128, 256), kernel_depths=((3, 3),) * 4, fold=1, batch_norm=False, dropout=0.4),
            Preprocessing(pixel_mm=None, percentiles=(5, 99.9), median_size=3, slice_gap_mm=None),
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
            mirror_only=True,
            validations=500,
        ),
    ),
}
