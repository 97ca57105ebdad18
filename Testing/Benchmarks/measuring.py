"""How right and how quick measuring is: python -m Testing.Benchmarks.measuring"""

import resource
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from PlacentaSegLib.io import write_image, write_segmentation
from PlacentaSegLib.measure import measure
from PlacentaSegLib.report import write_report
from Testing import shapes
from Testing.commands import COMMAND

GRIDS = 20
SPACINGS = ((1.1, 1.1, 4), (0.45, 0.45, 2.4))  # the second has ten times the voxels


def accuracy():
    turns = Rotation.random(GRIDS, np.random.default_rng(7)).as_euler("xyz", degrees=True)
    print(f"| Shape, on {GRIDS} oblique 1×1×4 mm grids | Measure | Median error | Worst error |\n|---|---|---|---|")
    for make in (shapes.disc, shapes.lens, shapes.lining, shapes.dome):
        shape, errors = make(), defaultdict(list)
        for degrees in turns:
            made = shape.on_grid(degrees)
            found = measure(made)
            for key, known in shape.known.items():
                errors[key, "%"].append(100 * (getattr(found, key) / known - 1))
            for past_rim in (6, 13, 30) if make is shapes.lining else ():
                distance = measure(made, os=shapes.wall_point(60 + past_rim), shape=False).os_distance_mm
                errors["os_distance_mm", "mm"].append(distance - 85 * np.sin(np.radians(past_rim)))
        for (key, unit), own in errors.items():
            print(f"| {make.__name__} | `{key}` | {np.median(own):+.1f} {unit} | {max(own, key=abs):+.1f} {unit} |")


def timed(name, work):
    """The best of three."""
    runs = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), _cpu_seconds()
        work()
        runs.append((time.perf_counter() - wall, _cpu_seconds() - cpu))
    print("| {} | {:.2f} | {:.2f} |".format(name, *np.min(runs, axis=0)))


def _cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def command(*arguments):
    return lambda: subprocess.run([*COMMAND, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def speed(folder, spacing):
    made = shapes.Shape(shapes.lining(100, 28).label_at, 140, {}).on_grid(spacing=spacing)
    noise = np.random.default_rng(0).integers(0, 60, made.labels.shape, np.int16)
    image, os = made.labels.with_array(noise + np.int16(200) * made.labels.array), shapes.wall_point(80, radius=100)
    scan, labels, page = folder / "a.nii.gz", folder / "a.seg.nrrd", folder / "a.html"
    write_image(image, scan)
    write_segmentation(made, labels)
    size, options = "×".join(map(str, image.shape)), ["--weeks", 27, "--os", *os.round()]
    timed(f"`measure()`, volumes only, {size}", lambda: measure(made, shape=False))
    timed(f"`measure()`, every measure, {size}", lambda: measure(made, os=os, weeks=27))
    timed(f"`write_report()`, {size}", lambda: write_report(image, made, page))
    timed(f"`placentaseg measure`, every measure, {size}", command("measure", labels, *options))
    timed(f"`placentaseg report`, {size}", command("report", scan, labels, "-o", page, *options))


if __name__ == "__main__":
    accuracy()
    print("\n| Work | Seconds | CPU seconds |\n|---|---|---|")
    timed("`placentaseg --help`", command("--help"))
    with tempfile.TemporaryDirectory() as scratch:
        for voxel_size in SPACINGS:
            speed(Path(scratch), voxel_size)
