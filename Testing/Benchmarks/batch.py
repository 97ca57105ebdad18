"""A large batch with damaged cases and a kill halfway (Linux): python -m Testing.Benchmarks.batch [CASES] [FOLDER]

The cases are 20 small simulated pregnancies, each under many voxel sizes, so that no two rows have the same volume.

With `speed [CASES [CHECKOUT]]`, it times the network's batch on stacks of clinical size instead, reports included,
and the same batch in another checkout.
"""

import csv
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from PlacentaSegLib.io import write_image
from PlacentaSegLib.simulation import draw_scribbles, simulate
from PlacentaSegLib.volume import Volume
from Testing.commands import COMMAND
from Testing.pregnancies import PLAIN

PREGNANCIES, DAMAGED_EVERY = 20, 17


def make_cases(folder, count):
    """Each case's true millilitres, or None for a damaged one."""
    folder.mkdir(parents=True)
    truths = {}
    for seed in range(min(PREGNANCIES, count)):
        scan = simulate(seed, pregnant=True, weeks=24, pixel_mm=2.5, slice_mm=7, margin_mm=20)
        scribbles = draw_scribbles(scan.labels, seed)
        for number in range(seed, count, PREGNANCIES):
            name, affine = f"case{number:03}", scan.image.affine @ np.diag([1, 1, 1 + number / 1000, 1])
            image = folder / f"{name}.nii.gz"
            write_image(Volume(scan.image.array, affine), image)
            write_image(Volume(scribbles.array, affine), folder / f"{name}_scribbles.nii.gz")
            truths[name] = np.count_nonzero(scan.labels.array == 1) * abs(np.linalg.det(affine)) / 1000
            if number % DAMAGED_EVERY == 3:
                image.write_bytes(image.read_bytes()[: 100 * number])
                truths[name] = None
    return truths


def run_until(folder, stop_at):
    """Megabytes held by the batch and its workers, by the number of finished cases."""
    command = [*COMMAND, "batch", folder / "scans", "-o", folder / "out", "--jobs", "2", "--guide", "none"]
    memory = {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as batch:
        while batch.poll() is None:
            done = len(list(folder.glob("out/.batch/case[0-9]*.json")))
            memory[done] = max(memory.get(done, 0), _megabytes(batch.pid))
            if done >= stop_at:
                os.killpg(batch.pid, signal.SIGKILL)
            time.sleep(0.5)
    return memory


def _megabytes(session):
    listing = subprocess.run(["ps", "-o", "rss=", "-s", str(session)], capture_output=True, text=True)
    return sum(map(int, listing.stdout.split())) / 1024


def is_right(row, truth, folder):
    """Whether a damaged case failed, or a sound one's volume is that of its file as ITK reads it."""
    if truth is None or row["status"] != "ok":
        return truth is None and row["status"] == "failed" and not row["placenta_ml"]
    labels, scan = (
        sitk.ReadImage(folder / "out" / row["file"]),
        sitk.ReadImage(folder / "scans" / f"{row['case']}.nii.gz"),
    )
    counted = np.count_nonzero(sitk.GetArrayViewFromImage(labels) == 1) * np.prod(scan.GetSpacing()) / 1000
    return labels.GetSize() == scan.GetSize() and abs(counted - float(row["placenta_ml"])) < 0.01


def main(count, folder):
    truths = make_cases(folder / "scans", count)
    began = time.perf_counter()
    before = run_until(folder, count // 2)
    finished = {path: path.stat().st_mtime_ns for path in folder.glob("out/segmentations/case*")}
    after = run_until(folder, np.inf)
    seconds = time.perf_counter() - began
    rows = list(csv.DictReader((folder / "out" / "cohort.csv").read_text("utf-8").splitlines()))
    errors = [abs(float(row["placenta_ml"]) / truths[row["case"]] - 1) for row in rows if row["status"] == "ok"]
    figures = {
        "Cases, damaged among them": f"{count}, {list(truths.values()).count(None)}",
        "Rows, right among them": f"{len(rows)}, {sum(is_right(row, truths[row['case']], folder) for row in rows)}",
        "Segmented before the kill": len(finished),
        "Of those, segmented again": sum(path.stat().st_mtime_ns != when for path, when in finished.items()),
        "Median volume error against the simulated truth": f"{np.median(errors):.1%}",
        "Seconds, with 2 jobs": f"{seconds:.0f}",
    }
    for name, memory in (("first", before), ("second", after)):
        quarters = np.array_split(list(memory.values()), 4)
        figures[f"Peak MB in each quarter of the {name} run"] = ", ".join(
            f"{one.max(initial=0):.0f}" for one in quarters
        )
    print("| Batch | |\n|---|---|", *(f"| {name} | {value} |" for name, value in figures.items()), sep="\n")


def speed(folder, count="50", *checkouts):
    (folder / "scans").mkdir()
    scans = [simulate(seed, weeks=28, contrast="t2", pixel_mm=1.2, slice_mm=4, **PLAIN).image for seed in range(3)]
    for number in range(int(count)):
        write_image(scans[number % len(scans)], folder / "scans" / f"case{number:03}.nii.gz")
    print("| Checkout | Measured | CPU seconds | Seconds | Peak MB | Mean report, kB |\n|---|---|---|---|---|---|")
    for number, checkout in enumerate((".", *checkouts)):
        out, began = folder / str(number), time.perf_counter()
        command = [*COMMAND, "batch", folder / "scans", "-o", out, "--jobs", "1"]
        before, peak = sum(os.times()[2:4]), 0
        with subprocess.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL) as batch:
            while batch.poll() is None:
                status = Path(f"/proc/{batch.pid}/status").read_text().partition("VmHWM:")[2].split()
                peak = int(status[0]) / 1024 if status else peak
                time.sleep(0.2)
        sizes = [report.stat().st_size / 1000 for report in out.glob("reports/*")]
        figures = sum(os.times()[2:4]) - before, time.perf_counter() - began, peak, np.mean(sizes)
        print(f"| {checkout} | {len(sizes)} of {count} |", *(f"{figure:.0f} |" for figure in figures))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:2] == ["speed"]:
            speed(Path(scratch), *sys.argv[2:])
        else:
            main(int(sys.argv[1]) if sys.argv[1:] else 200, Path(sys.argv[2] if sys.argv[2:] else scratch))
