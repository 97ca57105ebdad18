"""What every method returns, and the label values that all of them share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .volume import Volume

PLACENTA = 1
CAVITY = 2  # in results: the uterine cavity without the placenta
BACKGROUND_SCRIBBLE = 2  # in scribbles
UNLABELLED = 255  # in references


@dataclass(frozen=True)
class Notice:
    """A warning: `code` is for programs, `message` for people."""

    code: str
    message: str


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels on the image's grid, with all that is needed to judge a volume taken from them."""

    labels: Volume
    slice_axis: int
    has_cavity: bool
    """Whether the method looked for the cavity. If not, its volume is unknown rather than zero."""
    bounds: tuple[int, int] | None = None
    """The user's bounding slices, lowest first."""
    cut_by_bounds: tuple[int, ...] = ()
    """The label values of the structures that go on past those bounds."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """How it was made, as JSON values: `method`, and where they apply `guide`, `model`, `device`, `parameters`."""
    warnings: tuple[Notice, ...] = ()
    """The method's own. Those that follow from the labels, such as `truncated`, come from measuring."""
    review_slices: tuple[int, ...] = ()
    """The slices that most need a look, worst first."""
    probability: Volume | None = None
    """The method's probability of placenta, for later refinement. Not stored in files."""
    seconds: float | None = None
