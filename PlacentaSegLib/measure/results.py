"""The measurements of one segmentation, as JSON, as a table row and as lines for people."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from ..segmentation import Notice
from .references import Reference

FORMAT_VERSION = 1


class Quantity(NamedTuple):
    name: str
    unit: str = ""
    lower_bound_if_truncated: tuple[str, ...] = ()


QUANTITIES = {
    "placenta_ml": Quantity("Placenta", "mL", ("placenta",)),
    "cavity_ml": Quantity("Uterine cavity without placenta", "mL", ("cavity",)),
    "total_ml": Quantity("Both together", "mL", ("placenta", "cavity")),
    "placenta_share_percent": Quantity("Placenta's share", "%"),
    "mean_thickness_mm": Quantity("Mean thickness", "mm"),
    "max_thickness_mm": Quantity("Greatest thickness", "mm", ("placenta",)),
    "surface_area_cm2": Quantity("Whole surface area", "cm²"),
    "maternal_area_cm2": Quantity("Maternal surface area", "cm²"),
    "fetal_area_cm2": Quantity("Fetal surface area", "cm²"),
    "os_relation": Quantity("Placenta and internal os"),
    "os_distance_mm": Quantity("Placental edge to internal os", "mm"),
    "os_overlap_mm": Quantity("Reach past the internal os", "mm"),
    "weeks": Quantity("Gestational age", "weeks"),
}
_REFERENCE_NAMES = {"peterson": "Volume for age (Peterson)", "svrtk": "Volume for age (SVRTK)"}
_WORDING = {
    "covers": "covers the os",
    "low-lying": "within 20 mm",
    "clear": "clear of the os",
    "below": "below the 10th centile",
    "within": "10th to 90th centile",
    "above": "above the 90th centile",
}


class Line(NamedTuple):
    """One measurement in words. `value` is empty where it was left out, and `note` then says why."""

    key: str
    name: str
    value: str
    note: str


@dataclass(frozen=True)
class Measurements:
    """None stands for a measure that was not asked for, or one whose reason is in `omitted`."""

    placenta_ml: float
    cavity_ml: float | None = None
    total_ml: float | None = None
    placenta_share_percent: float | None = None
    mean_thickness_mm: float | None = None
    max_thickness_mm: float | None = None
    surface_area_cm2: float | None = None
    maternal_area_cm2: float | None = None
    fetal_area_cm2: float | None = None
    os_relation: str | None = None
    os_distance_mm: float | None = None
    os_overlap_mm: float | None = None
    weeks: float | None = None
    references: tuple[Reference, ...] = ()
    truncated: tuple[str, ...] = ()
    """The IDs of the structures whose volume is only a lower bound."""
    omitted: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[Notice, ...] = ()
    """The method's and those that follow from the labels."""

    def to_json(self) -> dict[str, Any]:
        """JSON values, without the measures that are unknown."""
        return {
            **{key: rounded(getattr(self, key)) for key in QUANTITIES if getattr(self, key) is not None},
            "truncated": list(self.truncated),
            "references": [{key: rounded(value) for key, value in asdict(one).items()} for one in self.references],
            "omitted": dict(self.omitted),
            "warnings": [asdict(notice) for notice in self.warnings],
            "format_version": FORMAT_VERSION,
        }

    def row(self) -> dict[str, Any]:
        """Cells for `io.tables`, with the same columns for every case."""
        references = {reference.id: reference for reference in self.references}
        return {
            "placenta_ml": None,  # first, with the flag that qualifies it beside it
            "truncated": " ".join(self.truncated),
            **{key: rounded(getattr(self, key)) for key in QUANTITIES},
            **{f"{key}_position": references[key].position if key in references else None for key in _REFERENCE_NAMES},
            "svrtk_z_score": rounded(references["svrtk"].z_score) if "svrtk" in references else None,
            "warnings": " ".join(dict.fromkeys(notice.code for notice in self.warnings)),
        }

    def lines(self) -> list[Line]:
        lines = []
        for key, quantity in QUANTITIES.items():
            value = getattr(self, key)
            if key in self.omitted:
                lines.append(Line(key, quantity.name, "", self.omitted[key]))
            elif isinstance(value, str):
                lines.append(Line(key, quantity.name, _WORDING[value], ""))
            elif value is not None:
                text = f"{value:.{0 if quantity.unit in ('mL', 'cm²') else 1}f} {quantity.unit}"
                cut = set(quantity.lower_bound_if_truncated) & set(self.truncated)
                lines.append(Line(key, quantity.name, f"at least {text}" if cut else text, "truncated" if cut else ""))
        lines += [_reference_line(reference) for reference in self.references]
        return lines + [
            Line(key, name, "", self.omitted[key]) for key, name in _REFERENCE_NAMES.items() if key in self.omitted
        ]


def rounded(value: Any) -> Any:
    return round(float(value), 3) if isinstance(value, float) else value


def _reference_line(reference: Reference) -> Line:
    z_score = "" if reference.z_score is None else f"; z = {reference.z_score:+.1f}"
    return Line(
        reference.id,
        _REFERENCE_NAMES[reference.id],
        _WORDING[reference.position],
        f"10th, 50th and 90th centile at {reference.weeks:.3g} weeks: {reference.p10_ml:.0f}, {reference.p50_ml:.0f} "
        f"and {reference.p90_ml:.0f} mL{z_score}. {reference.source}: {reference.standing}.",
    )
