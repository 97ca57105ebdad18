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
    note: str = ""


QUANTITIES = {
    "placenta_ml": Quantity("Placenta", "mL", ("placenta",)),
    "cavity_ml": Quantity("Uterine cavity without placenta", "mL", ("cavity",)),
    "total_ml": Quantity("Both together", "mL", ("placenta", "cavity")),
    "placenta_share_percent": Quantity("Placenta's share", "%"),
    "fetus_ml": Quantity("Fetus", "mL", ("fetus",)),
    "fluid_ml": Quantity("Amniotic fluid", "mL", ("fluid",)),
    "fetal_weight_kg": Quantity("Fetal weight", "kg", note="From the volume of one fetus; tested at term only."),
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
_REFERENCE_NAMES = {
    "peterson": "Volume for age (Peterson)",
    "svrtk": "Volume for age (SVRTK)",
    "svrtk_fetus": "Fetus for age (SVRTK)",
    "svrtk_fluid": "Fluid for age (SVRTK)",
}
_DECIMALS = {"mL": 0, "cm²": 0, "kg": 2}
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
    placenta_interval_ml: tuple[float, float | None] | None = None
    """The 90 % interval. A truncated placenta has no upper end."""
    cavity_ml: float | None = None
    total_ml: float | None = None
    placenta_share_percent: float | None = None
    fetus_ml: float | None = None
    fluid_ml: float | None = None
    fetal_weight_kg: float | None = None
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
            **(
                {"placenta_interval_ml": list(map(rounded, interval))}
                if (interval := self.placenta_interval_ml)
                else {}
            ),
            "truncated": list(self.truncated),
            "references": [{key: rounded(value) for key, value in asdict(one).items()} for one in self.references],
            "omitted": dict(self.omitted),
            "warnings": [asdict(notice) for notice in self.warnings],
            "format_version": FORMAT_VERSION,
        }

    def row(self) -> dict[str, Any]:
        """Cells for `io.tables`, with the same columns for every case."""
        references = {reference.id: reference for reference in self.references}
        low, high = self.placenta_interval_ml or (None, None)
        return {
            "placenta_ml": None,  # first, with the flag that qualifies it beside it
            "truncated": " ".join(self.truncated),
            "placenta_low_ml": rounded(low),
            "placenta_high_ml": rounded(high),
            **{key: rounded(getattr(self, key)) for key in QUANTITIES},
            **{f"{key}_position": references[key].position if key in references else None for key in _REFERENCE_NAMES},
            **{
                f"{key}_z_score": rounded(references[key].z_score) if key in references else None
                for key in _REFERENCE_NAMES
                if key.startswith("svrtk")
            },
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
                text = f"{value:.{_DECIMALS.get(quantity.unit, 1)}f} {quantity.unit}"
                cut = set(quantity.lower_bound_if_truncated) & set(self.truncated)
                lines.append(
                    Line(key, quantity.name, f"at least {text}" if cut else text, "truncated" if cut else quantity.note)
                )
            if key == "placenta_ml" and self.placenta_interval_ml:
                low, high = self.placenta_interval_ml
                text = f"{low:.0f} mL or more" if high is None else f"{low:.0f} to {high:.0f} mL"
                lines.append(Line("placenta_interval_ml", "90 % interval", text, ""))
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
