"""What tasks take and return. Nothing here needs more than numpy, so the parent's Python can be bare."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..io.segments import Segment
from ..segmentation import Notice, Point
from ..structures import Structure
from ..volume import Floats, Volume


@dataclass(frozen=True, eq=False)
class CroppedLabelMap:
    """A segmentation made small: the box around its labels, and `io.record`'s text for the rest."""

    labels: Volume
    record: str | None
    others: tuple[tuple[Segment, Volume], ...] = ()
    """The user's own segments beside it, each with the box around its mask."""


@dataclass(frozen=True, eq=False)
class Found:
    """An outline as the scene is to hold it."""

    outline: CroppedLabelMap
    structures: tuple[Structure, ...]
    tags: dict[str, str]
    """For each of its segments: how it was made, in DICOM's terms."""


@dataclass(frozen=True, eq=False)
class Grid:
    """The voxels that a joined outline lies on, which are no scan's."""

    shape: tuple[int, ...]
    affine: Floats

    def blank(self) -> Volume:
        return Volume(np.broadcast_to(np.uint8(0), self.shape), self.affine)


@dataclass(frozen=True, eq=False)
class FoundExam:
    stacks: list[Found | None]
    """For each of the task's images, in its scan's own frame."""
    joined: Found
    grid: Grid
    facts: dict[str, Any]
    """JSON values: `stacks`, each with `name`, `used` and `reason`; and `agreement`."""


@dataclass(frozen=True, eq=False)
class StartingView:
    """One view's part in a co-segmentation or an exam, in world coordinates."""

    name: str
    outline: CroppedLabelMap | None
    scribbles: Volume | None
    uncorrected: bool
    """Whether some of the scribbles are newer than the outline."""
    from_world: Floats
    """To the scan's own frame, in which its result is kept."""
    slices: tuple[int, int] | None = None
    study: str = ""
    image_type: tuple[str, ...] = ()
    """DICOM's Image Type, where it is known."""


@dataclass(frozen=True, eq=False)
class MeasuredView:
    name: str
    outline: CroppedLabelMap
    digest: str = ""
    """Changes with the outline's voxels. With one, its measurements are kept."""
    warnings: tuple[Notice, ...] = ()
    """What only the parent knows about it."""
    number: int = 0
    """Its place among the case's scans, which an exam's facts give as `view`. Names may change, or repeat."""


@dataclass(frozen=True, eq=False)
class MeasuredExam:
    view: MeasuredView
    grid: Grid
    facts: dict[str, Any]


@dataclass(frozen=True, eq=False)
class CaseFacts:
    """One pregnancy: a view for each of the task's images, and what they share."""

    name: str
    views: list[MeasuredView]
    weeks: str = ""
    """As the user typed it."""
    os: Point | None = None
    combined: dict[str, Any] = field(default_factory=dict)
    """What the co-segmentation of these very outlines found, if there was one."""
    exam: MeasuredExam | None = None
    """Their joined outline, if there is one."""
    signal_cells: dict[str, Any] = field(default_factory=dict)
    signal_view: int | None = None
    """The view within whose outline that signal was measured."""


@dataclass(frozen=True, eq=False)
class OpenedStack:
    name: str
    image: Volume
    found: Found | None
    unsaved: bool
    """Whether that is a correction which the batch has not taken in."""


@dataclass(frozen=True, eq=False)
class OpenedCase:
    """One case of a batch."""

    name: str
    seen: str
    """As in `journal.Entry`."""
    stacks: list[OpenedStack]
    """The most doubtful first."""
    exam: FoundExam | None
    weeks: float | None
    os: tuple[float, ...] | None
    decision: str
    note: str
    problem: str
    """Why it has no outline, or no stacks to show."""
