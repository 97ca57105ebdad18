"""What tasks take and return. Nothing here needs more than numpy, so the parent's Python can be bare."""

from dataclasses import dataclass, field
from typing import Any

from ..segmentation import Notice
from ..volume import Volume


@dataclass(frozen=True, eq=False)
class CroppedLabelMap:
    """A segmentation made small: the box around its labels, and `io.record`'s text for the rest."""

    labels: Volume
    record: str | None


@dataclass(frozen=True, eq=False)
class StartingView:
    """One view's part in a co-segmentation."""

    name: str
    outline: CroppedLabelMap | None
    scribbles: Volume | None
    uncorrected: bool
    """Whether some of the scribbles are newer than the outline."""


@dataclass(frozen=True, eq=False)
class MeasuredView:
    name: str
    outline: CroppedLabelMap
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
