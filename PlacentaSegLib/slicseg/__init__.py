"""Slic-Seg: a placenta from scribbles on one slice (Wang et al. 2016, Medical Image Analysis 34)."""

from typing import TYPE_CHECKING, Any

from .parameters import PRESETS, Parameters

if TYPE_CHECKING:
    from .session import ScribbleSession, segment_scribbles

__all__ = ["PRESETS", "Parameters", "ScribbleSession", "segment_scribbles"]


def __getattr__(name: str) -> Any:
    """Load scikit-learn and SciPy on first use, so that the parameters alone import quickly."""
    if name not in __all__:
        raise AttributeError(name)
    from . import session

    return getattr(session, name)
