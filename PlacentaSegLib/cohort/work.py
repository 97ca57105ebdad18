"""A case's outlines and measures, on their way into its folder."""

from dataclasses import dataclass, field
from pathlib import Path

from ..functional.result import SignalResult
from ..measure import Measurements
from ..pipeline.exam import StackResult
from ..segmentation import Notice
from .outlines import Outline


@dataclass(frozen=True, eq=False)
class ListedStack:
    result: StackResult
    file: Path | None = None
    """Where its outline is, if it has one."""
    source: int = 0
    """Its place among the case's sources."""


@dataclass(eq=False)
class CaseWork:
    """It is filled in as the work goes on, so that a refusal still has its stacks."""

    exam: bool = False
    inputs: str = ""
    stacks: list[ListedStack] = field(default_factory=list)
    own: Path | None = None
    """Where the batch keeps the case's outline."""
    watched: list[Path] = field(default_factory=list)
    outlines: list[Outline] = field(default_factory=list)
    """The one to measure comes first."""
    unsaved: list[Outline] = field(default_factory=list)
    obsolete: list[Path] = field(default_factory=list)
    """Uncorrected outlines of earlier inputs."""
    warnings: list[Notice] = field(default_factory=list)
    measurements: Measurements | None = None
    signals: dict[str, SignalResult] = field(default_factory=dict)
    """T2* by stack, the best covered first."""
    seconds: float = 0
