"""Slic-Seg: a placenta from scribbles on one slice (Wang et al. 2016, Medical Image Analysis 34).

The two public entry points let the network help, so they live in the pipeline. Nothing in this package uses them.
"""

from typing import TYPE_CHECKING

from ..exports import lazily
from .parameters import PRESETS, Parameters

if TYPE_CHECKING:
    from ..pipeline.session import ScribbleSession, segment_scribbles

__all__ = ["PRESETS", "Parameters", "ScribbleSession", "segment_scribbles"]
__getattr__ = lazily({"ScribbleSession": "pipeline.session", "segment_scribbles": "pipeline.session"})
