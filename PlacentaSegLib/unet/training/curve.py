"""The learning curve as a picture."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ...io.atomic import atomic_path


def draw_curve(history: Sequence[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    steps = [point["step"] for point in history]
    left.plot(steps, [point["loss"] for point in history], marker=".")
    left.set(xlabel="Step", ylabel="Training loss")
    for structure in ("placenta", "cavity"):
        right.plot(steps, [point[structure] for point in history], marker=".", label=structure)
    right.set(xlabel="Step", ylabel="Validation Dice", ylim=(0, 1))
    right.legend(loc="lower right")
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format="png")
