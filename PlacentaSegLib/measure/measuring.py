"""Taking every measure that a segmentation supports, and giving the reason for each that it does not."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..limits import PLACENTA_ML
from ..segmentation import CAVITY, PLACENTA, Notice, Segmentation
from ..stack import check_scale
from ..structures import PLACENTA_SEGMENT, result_segments
from . import checks
from .internal_os import relate_to_os
from .references import checked_weeks, compare_with_references
from .results import Measurements
from .shape import ThicknessMap, fetal_side
from .surface import Surface

_NO_CAVITY = "The uterine cavity was not segmented."
_TRUNCATED = "The placenta is truncated."
_FEWEST_SLICES_ACROSS = 2.5
_SIDES = ("maternal_area_cm2", "fetal_area_cm2")
_SHAPE = ("mean_thickness_mm", "max_thickness_mm", "surface_area_cm2", *_SIDES)


@dataclass
class _Findings:
    values: dict[str, Any] = field(default_factory=dict)
    omitted: dict[str, str] = field(default_factory=dict)
    warnings: list[Notice | None] = field(default_factory=list)
    truncated: list[str] = field(default_factory=list)

    @property
    def placenta_truncated(self) -> bool:
        return PLACENTA_SEGMENT.id in self.truncated

    def omit(self, reason: str, *keys: str) -> None:
        self.omitted |= dict.fromkeys(keys, reason)


def measure(
    segmentation: Segmentation, *, os: ArrayLike | None = None, weeks: float | None = None, shape: bool = True
) -> Measurements:
    """Measure the labels. `os` is the internal os in RAS mm; without `shape`, thickness and areas are skipped."""
    point = None if os is None else np.asarray(os, dtype=float)
    if point is not None and (point.shape != (3,) or not np.isfinite(point).all()):
        raise InputError("The internal os needs three numbers: R, A and S in millimetres.")
    labels = segmentation.labels
    check_scale(labels)
    placenta = labels.with_array(labels.array == PLACENTA)
    found = _Findings(warnings=[checks.missing_spacing(labels)])
    _volumes(segmentation, found)
    found.warnings += [*segmentation.warnings, checks.other_labels(labels), checks.pieces(placenta.array)]
    if not found.placenta_truncated or found.values["placenta_ml"] > PLACENTA_ML[1]:
        found.warnings.append(checks.implausible_volume(found.values["placenta_ml"]))
    if found.values["placenta_ml"] and (shape or point is not None):
        surface = Surface.of(placenta)
        if shape:
            _shape(segmentation, surface, found)
        if point is not None:
            _os(segmentation, surface, point, found)
    if weeks is not None:
        _for_age(segmentation, checked_weeks(weeks), found)
    return Measurements(
        **found.values,
        truncated=tuple(found.truncated),
        omitted=found.omitted,
        warnings=tuple(dict.fromkeys(notice for notice in found.warnings if notice)),
    )


def _volumes(segmentation: Segmentation, found: _Findings) -> None:
    labels, millilitres = segmentation.labels, {}
    for structure in result_segments(segmentation.has_cavity):
        mask = labels.array == structure.label
        millilitres[structure.label] = int(np.count_nonzero(mask)) * labels.voxel_ml
        if notice := checks.truncation(segmentation, structure, mask):
            found.truncated.append(structure.id)
            found.warnings.append(notice)
    found.values["placenta_ml"] = millilitres[PLACENTA]
    if not millilitres.get(CAVITY):
        found.omit(_NO_CAVITY, "cavity_ml", "total_ml", "placenta_share_percent")
        return
    total = sum(millilitres.values())
    found.values |= {"cavity_ml": millilitres[CAVITY], "total_ml": total}
    if found.truncated:
        found.omit("A truncated volume gives no ratio.", "placenta_share_percent")
    else:
        found.values["placenta_share_percent"] = 100 * millilitres[PLACENTA] / total


def _shape(segmentation: Segmentation, surface: Surface, found: _Findings) -> None:
    thickness = ThicknessMap.of(surface)
    if thickness is None or thickness.millimetres.max() < _FEWEST_SLICES_ACROSS * segmentation.labels.spacing.max():
        found.omit("The placenta is too thin for slices this thick to show its shape.", *_SHAPE)
        return
    found.values["max_thickness_mm"] = float(thickness.millimetres.max())
    if found.placenta_truncated:
        found.omit(_TRUNCATED, "mean_thickness_mm", "surface_area_cm2", *_SIDES)
        return
    whole_cm2 = float(surface.areas.sum()) / 100
    found.values |= {"mean_thickness_mm": thickness.mean(surface), "surface_area_cm2": whole_cm2}
    if "cavity_ml" not in found.values:
        found.omit(_NO_CAVITY, *_SIDES)
        return
    fetal_cm2 = float(surface.areas[fetal_side(segmentation.labels, surface)].sum()) / 100
    if 0.15 < fetal_cm2 / whole_cm2 < 0.85:
        found.values |= {"maternal_area_cm2": whole_cm2 - fetal_cm2, "fetal_area_cm2": fetal_cm2}
    else:
        found.omit("The cavity does not lie against one side of the placenta, so the sides are unknown.", *_SIDES)


def _os(segmentation: Segmentation, surface: Surface, point: np.ndarray, found: _Findings) -> None:
    finding = relate_to_os(segmentation, surface, point, found.placenta_truncated)
    found.warnings.append(finding.warning)
    found.values |= {
        "os_relation": finding.relation,
        "os_distance_mm": finding.distance_mm,
        "os_overlap_mm": finding.overlap_mm,
    }
    if finding.relation is None and finding.warning:
        found.omit(finding.warning.message, "os_relation", "os_distance_mm")


def _for_age(segmentation: Segmentation, weeks: float, found: _Findings) -> None:
    found.values["weeks"] = float(weeks)
    references, left_out = compare_with_references(found.values["placenta_ml"], weeks)
    found.omitted |= left_out
    if found.placenta_truncated or checks.missing_spacing(segmentation.labels):
        reason = _TRUNCATED if found.placenta_truncated else "The voxel size is in doubt."
        found.omit(reason, *(reference.id for reference in references))
    else:
        found.values["references"] = tuple(references)
