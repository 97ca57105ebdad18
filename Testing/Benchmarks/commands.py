"""The whole wait for each command, imports and files included: python -m Testing.Benchmarks.commands"""

import tempfile
import timeit
from functools import partial
from pathlib import Path

from PlacentaSegLib.io import write_image
from PlacentaSegLib.simulation import draw_scribbles, simulate
from Testing.Benchmarks.tables import row, table_head
from Testing.commands import run_process

STACKS = {"256×256×40": ((256, 256, 40), 1.4, 5.5), "512×448×60": ((512, 448, 60), 0.74, 3.6)}
SEED = 4100
COMMANDS = {
    "scribble": "axial.nii.gz strokes.nii.gz -o a.seg.nrrd",
    "scribble --guide none": "axial.nii.gz strokes.nii.gz -o a.seg.nrrd",
    "auto": "axial.nii.gz -o a.seg.nrrd",
    "coseg": "--view axial.nii.gz strokes.nii.gz a.seg.nrrd --view sagittal.nii.gz auto s.seg.nrrd",
    "convert": "axial.nii.gz -o axial.nrrd",
    "evaluate": "a.seg.nrrd truth.nii.gz",
}


def seconds(shape, pixel_mm, slice_mm):
    options = {"weeks": 26, "twins": False, "shape": shape, "pixel_mm": pixel_mm, "slice_mm": slice_mm}
    axial, sagittal = (simulate(SEED, view=n, plane=plane, **options) for n, plane in enumerate(("axial", "sagittal")))
    files = {"axial": axial.image, "sagittal": sagittal.image, "truth": axial.labels}
    with tempfile.TemporaryDirectory() as folder:
        for name, volume in (files | {"strokes": draw_scribbles(axial.labels, SEED)}).items():
            write_image(volume, Path(folder, f"{name}.nii.gz"))
        runs = (
            partial(run_process, *f"{name} {rest}".split(), cwd=folder, check=True) for name, rest in COMMANDS.items()
        )
        return [f"{min(timeit.repeat(run, number=1, repeat=2)):.1f}" for run in runs]


if __name__ == "__main__":
    columns = [seconds(*stack) for stack in STACKS.values()]
    table_head("Whole command, s", *STACKS)
    for name, *cells in zip(COMMANDS, *columns, strict=True):
        row(f"`{name}`", *cells)
