"""Volumes, shape and the clinical measures of a segmentation; `metrics` compares two."""

from .measuring import measure
from .references import parse_weeks
from .results import Line, Measurements
from .shape import thickness_at

__all__ = ["Line", "Measurements", "measure", "parse_weeks", "thickness_at"]
