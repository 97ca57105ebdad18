"""The Bland–Altman plot of volumes against their references."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..io.atomic import PathLike, atomic_path
from ..measure.metrics import PARTIAL, TRUNCATED, WHOLE, Agreement
from ..structures import ALL_SEGMENTS


@dataclass(frozen=True)
class Limits:
    bias_ml: float | None
    lower_limit_ml: float | None
    upper_limit_ml: float | None


def limits_of_agreement(agreements: Sequence[Agreement]) -> Limits:
    """The mean difference ± 1.96 standard deviations. One case has no limits."""
    differences = [one.difference_ml for one in agreements]
    bias = float(np.mean(differences)) if differences else None
    if bias is None or len(differences) < 2:
        return Limits(bias, None, None)
    reach = 1.96 * float(np.std(differences, ddof=1))
    return Limits(bias, bias - reach, bias + reach)


def write_bland_altman(by_structure: Mapping[str, Sequence[Agreement]], path: PathLike) -> None:
    """One panel for each structure ID. The volumes of a few labelled slices are left out."""
    from matplotlib.figure import Figure

    structures = [structure for structure in ALL_SEGMENTS if structure.id in by_structure]
    figure = Figure(figsize=(6 * len(structures), 4.5), layout="constrained")
    for axes, structure in zip(figure.subplots(1, len(structures), squeeze=False)[0], structures, strict=True):
        agreements = [one for one in by_structure[structure.id] if one.coverage != PARTIAL]
        if not agreements:
            axes.text(0.5, 0.5, f"{structure.name}: no reference is labelled throughout", ha="center")
            axes.set_axis_off()
            continue
        axes.axhline(0, color="0.85", linewidth=1)
        for coverage, face in ((WHOLE, structure.colour), (TRUNCATED, "none")):
            own = [one for one in agreements if one.coverage == coverage]
            means, differences = (
                [(one.result_ml + one.reference_ml) / 2 for one in own],
                [one.difference_ml for one in own],
            )
            axes.scatter(means, differences, facecolors=face, edgecolors=structure.colour, zorder=3, label=coverage)
        if any(one.coverage == TRUNCATED for one in agreements):
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
        limits = limits_of_agreement(agreements)
        levels = {"+1.96 SD": limits.upper_limit_ml, "bias": limits.bias_ml, "−1.96 SD": limits.lower_limit_ml}
        for name, level in levels.items():
            if level is not None:
                axes.axhline(level, color="0.3", linewidth=1, linestyle="-" if name == "bias" else "--")
                axes.text(1.01, level, f"{name}\n{level:+.0f} mL", transform=axes.get_yaxis_transform(), va="center")
        axes.set(
            title=f"{structure.name}, n = {len(agreements)}",
            xlabel="Mean of result and reference (mL)",
            ylabel="Result − reference (mL)",
        )
        axes.margins(y=0.12)
        axes.spines[["top", "right"]].set_visible(False)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=150)
