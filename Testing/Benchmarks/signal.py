"""T2* and time courses on simulated pregnancies: python -m Testing.Benchmarks.signal [t2star network fit bold long]"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import special
from scipy.optimize import curve_fit

from PlacentaSegLib import RefusalError, Segmentation, measure_signal, write_image
from PlacentaSegLib.functional.t2star import estimate_noise, fit_decay, fit_t2star
from PlacentaSegLib.simulation import Protocol, Subject, scan
from PlacentaSegLib.simulation.relaxometry import GradientEchoScan, magnitude
from Testing.Benchmarks.tables import row, table_head
from Testing.commands import COMMAND

T2STARS_MS = (20, 35, 60, 120, 200)
ECHO_TIMES_MS = ((10, 25, 40, 55, 70), (12, 42, 72, 102), (14, 70, 127, 184, 240))
SNR, SEED = 20, 5200
PLANES = ("coronal", "axial", "sagittal")


def pregnancy(number, t2star_ms, **protocol):
    subject = Subject(SEED + number, pregnant=True, twins=False, weeks=24 + 3 * (number % 5))
    settings = Protocol(PLANES[number % 3], "epi", 3, 3, 5, 40, 0, **protocol)
    return subject, GradientEchoScan(subject, settings, t2star_ms)


def attempt(*arguments, **options):
    try:
        return measure_signal(*arguments, **options)
    except RefusalError:
        return None


def summary(errors_by_outline):
    """The errors are by T2* and echo times, and None for a refusal."""
    table_head("Outline", "Series", "Refused", "Median error, %", "Within 3 %", "Within 5 %", "The two worst")
    for name, errors in errors_by_outline.items():
        given = [(error, *case) for case, error in errors.items() if error is not None]
        given.sort(key=lambda each: -abs(each[0]))
        own = np.array([each[0] for each in given])
        worst = "; ".join(f"{error:+.1f} % at {known} ms, last echo {times[-1]}" for error, known, times in given[:2])
        within = ((np.abs(own) < limit).sum() for limit in (3, 5))
        row(name, len(errors), len(errors) - len(own), f"{np.median(own):+.1f}", *within, worst)


def t2star():
    """The true outline, on the series' grid and on a T2 stack's, before and after the mother moved."""
    errors = {}
    for number, known in enumerate(T2STARS_MS):
        subject, made = pregnancy(number, known)
        plane = PLANES[(number + 1) % 3]
        still, moved = (scan(subject, Protocol(plane, "t2", 1.5, 2.5, 8, 30, 0, mm), 1) for mm in (0, 8))
        outlines = {
            "On the series' grid": (made.labels, None),
            "From a 1.5×1.5×2.5 mm stack": (still.labels, None),
            "The same after 8 mm of motion, by the headers": (moved.labels, None),
            "The same, by registration": (moved.labels, moved.image),
        }
        for times in ECHO_TIMES_MS:
            echoes = made.echoes(times, SNR)
            for name, (labels, image) in outlines.items():
                found = attempt(echoes, Segmentation(labels, 2), image=image, same_scan=True, echo_times_ms=times)
                errors.setdefault(name, {})[known, times] = found and 100 * (found.statistics.mean / known - 1)
    summary(errors)


def network():
    """The network's own outline."""
    errors = {}
    for number, known in enumerate(T2STARS_MS):
        made = pregnancy(number, known)[1]
        for times in ECHO_TIMES_MS:
            found = attempt(made.echoes(times, SNR), echo_times_ms=times)
            errors[known, times] = found and 100 * (found.statistics.mean / known - 1)
    summary({"The network's": errors})


def fit(voxels=20_000, compared=1000):
    """Against curve_fit, with the same model and with a plain exponential. Both start from the true values."""
    rng, times = np.random.default_rng(0), np.array(ECHO_TIMES_MS[1], float)
    known = rng.uniform(20, 200, voxels)
    data = magnitude(1000 * np.exp(-(times - times[0])[:, None] / known), 1000 / SNR, rng)
    began = time.process_time()
    noise = estimate_noise(data, times)
    corrected = fit_t2star(data, times, noise).t2star_ms
    own_seconds = (time.process_time() - began) / voxels

    def plain(times, level, t2star_ms):
        return level * np.exp(-(times - times[0]) / t2star_ms)

    def rician(*arguments):
        x = (plain(*arguments) / noise.sigma) ** 2 / 4
        return noise.sigma * np.sqrt(np.pi / 2) * ((1 + 2 * x) * special.i0e(x) + 2 * x * special.i1e(x))

    table_head("curve_fit's model", "Least squares: median, 99th percentile, %", "Map: the same", "µs a voxel", "Ratio")
    for model in (rician, plain):
        began = time.process_time()
        theirs = [curve_fit(model, times, data[:, n], (1000, known[n]))[0][1] for n in range(compared)]
        seconds = (time.process_time() - began) / compared
        ours = 1 / fit_decay(data[:, :compared], times, noise).rate, corrected[:compared]
        apart = ("{:.3f}, {:.3f}".format(*np.nanpercentile(100 * np.abs(each / theirs - 1), (50, 99))) for each in ours)
        row(
            model.__name__,
            *apart,
            f"{1e6 * own_seconds:.1f} against {1e6 * seconds:.0f}",
            f"{seconds / own_seconds:.0f}",
        )


def bold():
    gains, followed, fixed, spoiled = [1] * 20 + [1.1] * 20, [], [], 0
    for number, known in enumerate(T2STARS_MS):
        made = pregnancy(number, known)[1]
        frames = list(made.frames(gains, 5, SNR))
        course = measure_signal(frames, Segmentation(made.labels, 2), baseline=(0, 19), response=(20, 39)).time_course
        means = np.array([frame.array[made.labels.array == 1].mean() for frame in frames])
        followed.append((course.response_percent, np.abs(course.change_percent - 100 * np.subtract(gains, 1)).max()))
        change = 100 * (means / means[:20].mean() - 1)
        fixed.append((change[20:].mean(), np.abs(change - 100 * np.subtract(gains, 1)).max()))
        spoiled += (~course.good).sum()
    table_head("A 10 % step under ±5 mm", "Step found, %", "Worst frame, points")
    for name, found in (("Followed", np.array(followed)), ("The plain mean in a fixed outline", np.array(fixed))):
        row(name, f"{found[:, 0].min():.2f} to {found[:, 0].max():.2f}", f"{found[:, 1].max():.2f}")
    print(f"{spoiled} frames were marked as spoiled.")


def long(count=300):
    """The whole command, on a .nii.gz file of 32-bit floats, which would fill 1.2 GB."""
    made = pregnancy(3, 60, shape=(110, 110, 80))[1]
    frames = [frame.array for frame in made.frames([1] * 37, 5, SNR)]
    header = nib.Nifti1Image(frames[0].astype(np.float32), made.labels.affine).header
    header.set_data_shape((*made.labels.shape, count))
    table_head(f"{count} frames of 110×110×80", "Seconds", "CPU seconds", "Peak memory, MB")
    with tempfile.TemporaryDirectory() as folder:
        with nib.openers.Opener(f"{folder}/bold.nii.gz", "wb") as file:
            header.write_to(file)
            for frame in islice(cycle(frames), count):
                file.write(frame.astype(np.float32).tobytes("F"))
        write_image(made.labels, Path(folder, "mask.nii.gz"))
        for name, extra in (("With a given outline", ["--segmentation", "mask.nii.gz"]), ("With the network's", [])):
            command, began = [*COMMAND, "signal", f"{folder}/bold.nii.gz", "-o", f"{folder}/out"], time.perf_counter()
            extra[1:] = [f"{folder}/{each}" for each in extra[1:]]
            _, status, usage = os.wait4(subprocess.Popen(command + extra, stdout=subprocess.DEVNULL).pid, 0)
            seconds = f"{time.perf_counter() - began:.0f}", f"{usage.ru_utime + usage.ru_stime:.0f}"
            row(name + " (failed)" * bool(status), *seconds, usage.ru_maxrss >> 10)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (t2star, network, fit, bold, long)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
