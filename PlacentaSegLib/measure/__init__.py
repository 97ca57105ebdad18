"""Volumes, shape and the clinical measures of a segmentation; `metrics` compares two."""

import sys
from types import ModuleType

from .measuring import measure
from .references import parse_weeks
from .results import Line, Measurements
from .shape import thickness_at

__all__ = ["Line", "Measurements", "measure", "parse_weeks", "thickness_at"]


class _CallablePackage(ModuleType):
    """`PlacentaSegLib.measure` names both this package and the public function, so the package calls the function."""

    __call__ = staticmethod(measure)


sys.modules[__name__].__class__ = _CallablePackage
