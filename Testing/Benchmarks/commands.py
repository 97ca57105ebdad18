"""The whole wait for each command, beside another checkout's: python -m Testing.Benchmarks.commands [CHECKOUT]

Imports and files are included. Both sides run in this Python, in turn.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from PlacentaSegLib.io import write_image
from PlacentaSegLib.simulation import draw_scribbles, simulate
from Testing.Benchmarks.real_cases import DATA
from Testing.Benchmarks.tables import row, table_head

HERE = Path(__file__).parents[2]
STACKS = {"256×256×63": ((256, 256, 63), 1.4, 4.0), "512×448×60": ((512, 448, 60), 0.74, 3.6)}
AUTO, SCRIBBLE = "auto scan.nii.gz -o a.seg.nrrd", "scribble scan.nii.gz strokes.nii.gz -o a.seg.nrrd"
MAIN = "import sys; from PlacentaSegLib.cli.main import main; sys.exit(main())"
# Only a checkout that runs the network in PyTorch uses bfloat16. The hook waits for its own import of torch.
NO_BFLOAT16 = f"""import sys, builtins
real = builtins.__import__
def hooked(name, *arguments, **options):
    module = real(name, *arguments, **options)
    if name == "torch" and hasattr(module, "cpu"):
        module.cpu._is_avx512_bf16_supported = lambda: False
    return module
builtins.__import__ = hooked
{MAIN}"""
PLAIN = dict.fromkeys(("two_lobes", "twins", "thick_wall", "bright_wall", "fibroids", "folded", "lobulated"), False)


def seconds(checkout, command, folder, program=MAIN, repeats=3):
    times = []
    for _ in range(repeats):
        shutil.rmtree(Path(folder, "out"), ignore_errors=True)
        began, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(checkout)}
        subprocess.run(
            [sys.executable, "-c", program, *command.split()],
            cwd=folder,
            env=environment,
            check=True,
            capture_output=True,
        )
        times.append(time.perf_counter() - began)
    return sorted(times)[len(times) // 2]


def compare(name, command, folder, other, other_command=None, **options):
    own = seconds(HERE, command, folder, **options)
    theirs = other and seconds(other, other_command or command, folder, **options)
    row(name, f"{own:.2f}", *([f"{theirs:.2f}", f"{theirs / own:.1f}×"] if other else []))


def stack(seed, shape, pixel_mm, slice_mm):
    return simulate(
        seed, weeks=28, contrast="t2", plane="axial", shape=shape, pixel_mm=pixel_mm, slice_mm=slice_mm, **PLAIN
    )


def single_stacks(folder, other):
    for size, grid in STACKS.items():
        scan = stack(4200, *grid)
        write_image(scan.image, folder / "scan.nii.gz")
        write_image(draw_scribbles(scan.labels, 0), folder / "strokes.nii.gz")
        for command in (AUTO, SCRIBBLE):
            name = f"`{command.split()[0]}`, {size}"
            compare(name, command, folder, other)
            compare(f"{name}, no bfloat16", command, folder, other, program=NO_BFLOAT16)
        compare(f"`scribble --guide none`, {size}", f"{SCRIBBLE} --guide none", folder, other)
        with ExitStack() as busy:
            for _ in range(2):
                busy.callback(busy.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
            compare(f"`auto`, {size}, beside two busy processes", AUTO, folder, other)


def cohort(folder, other):
    for name in ("scans", "exam"):
        (folder / name).mkdir()
    for number, path in enumerate(sorted(DATA.glob("haste-*/image.nii.gz"))):
        shutil.copy(path, folder / "exam" / f"{number}.nii.gz")
    if number := len(list((folder / "exam").iterdir())):
        views = " ".join(f"--view exam/{view}.nii.gz auto {view}.seg.nrrd" for view in range(number))
        compare("`exam` on the four haste stacks, against `coseg`", "exam exam -o out", folder, other, f"coseg {views}")
    images = [stack(4300 + number, (256, 256, 40), 1.5, 6).image for number in range(10)]
    for number in range(50):
        write_image(images[number % 10], folder / "scans" / f"{number}.nii.gz")
    compare("`batch` of 50 stacks of 256×256×40, with reports", "batch scans -o out", folder, other, repeats=1)


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve() if sys.argv[1:] else None
    table_head("Whole command, s", "This checkout", *(["The other", "Ratio"] if checkout else []))
    with tempfile.TemporaryDirectory() as scratch:
        single_stacks(Path(scratch), checkout)
        cohort(Path(scratch), checkout)
