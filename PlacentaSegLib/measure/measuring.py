"""Taking every measure that a segmentation supports, and giving the reason for each that it does not."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..limits import PLACENTA_ML
from ..segmentation import PLACENTA, Notice, Segmentation
from ..stack import check_scale
from ..structures import CAVITY_SEGMENT, FLUID_SEGMENT, PLACENTA_SEGMENT, Structure
from . import checks
from .internal_os import relate_to_os
from .references import checked_weeks, compare_with_references, fetal_weight_kg
from .results import Measurements
from .shape import ThicknessMap, fetal_side
from .surface import Surface
from .truncation import cuts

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
    merged = segmentation.merged
    labels = merged.labels
    check_scale(labels)
    placenta = labels.with_array(labels.array == PLACENTA)
    found = _Findings(warnings=[checks.missing_spacing(labels)])
    _volumes(segmentation, found)
    found.warnings += [*segmentation.warnings, *checks.about_estimate(segmentation.estimate)]
    found.warnings += [checks.other_labels(merged), checks.pieces(placenta.array)]
    if not found.placenta_truncated or found.values["placenta_ml"] > PLACENTA_ML[1]:
        found.warnings.append(checks.implausible_volume(found.values["placenta_ml"]))
    if found.values["placenta_ml"] and (shape or point is not None):
        surface = Surface.of(placenta)
        if shape:
            _shape(merged, surface, found)
        if point is not None:
            _os(merged, surface, point, found)
    if weeks is not None:
        _for_age(segmentation, checked_weeks(weeks), found)
    return Measurements(
        **found.values,
        truncated=tuple(found.truncated),
        omitted=found.omitted,
        warnings=tuple(dict.fromkeys(notice for notice in found.warnings if notice)),
    )


def _volumes(segmentation: Segmentation, found: _Findings) -> None:
    labels, causes = segmentation.labels, dict[Structure, str]()
    for structure in segmentation.structures:
        mask = segmentation.mask(structure)
        if (millilitres := int(np.count_nonzero(mask)) * labels.voxel_ml) or structure == PLACENTA_SEGMENT:
            found.values[f"{structure.id}_ml"] = millilitres
        # Fluid lies in pockets, so some may be wherever the cavity goes on.
        inherited = causes.get(CAVITY_SEGMENT) if structure == FLUID_SEGMENT else None
        if cause := next(iter(cuts(segmentation, structure)), inherited):
            causes[structure] = cause
    found.truncated = [structure.id for structure in causes]
    found.warnings.append(checks.truncation_notice(causes))
    if estimate := segmentation.estimate:
        outline_ml = found.values["placenta_ml"]
        high = None if found.placenta_truncated else outline_ml * estimate.high
        found.values |= {
            "placenta_ml": outline_ml * estimate.best,
            "placenta_interval_ml": (outline_ml * estimate.low, high),
        }
    if "fetus" in found.truncated:
        found.omit("The fetus is truncated.", "fetal_weight_kg")
    elif "fetus_ml" in found.values:
        found.values["fetal_weight_kg"] = fetal_weight_kg(found.values["fetus_ml"])
    if "cavity_ml" not in found.values:
        found.omit(_NO_CAVITY, "cavity_ml", "total_ml", "placenta_share_percent")
        return
    found.values["total_ml"] = total = found.values["placenta_ml"] + found.values["cavity_ml"]
    found.warnings.append(checks.implausible_share(found.values["placenta_ml"], total))
    if found.truncated:
        found.omit("A truncated volume gives no ratio.", "placenta_share_percent")
    else:
        found.values["placenta_share_percent"] = 100 * found.values["placenta_ml"] / total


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
    finding = relate_to_os(segmentation, surface, point)
    found.warnings.append(finding.warning)
    found.values |= {
        "os_relation": finding.relation,
        "os_distance_mm": finding.distance_mm,
        "os_overlap_mm": finding.overlap_mm,
    }
    if finding.warning:
        unknown = (key for key in ("os_relation", "os_distance_mm") if found.values[key] is None)
        found.omit(finding.warning.message, *unknown)


def _for_age(segmentation: Segmentation, weeks: float, found: _Findings) -> None:
    found.values["weeks"] = float(weeks)
    kept = []
    for structure in segmentation.structures:
        if (millilitres := found.values.get(f"{structure.id}_ml")) is None:
            continue
        references, left_out = compare_with_references(millilitres, weeks, structure.id)
        found.omitted |= left_out
        if structure.id in found.truncated:
            found.omit(f"The {structure.name.lower()} is truncated.", *(reference.id for reference in references))
        elif checks.missing_spacing(segmentation.labels):
            found.omit("The voxel size is in doubt.", *(reference.id for reference in references))
        else:
            kept += references
    found.values["references"] = tuple(kept)
