"""How quick scribbles are, beside Grow from seeds: python -m Testing.Benchmarks.scribbles_speed"""

import tracemalloc
from collections import defaultdict

import numpy as np
from scipy import ndimage

from PlacentaSegLib.segmentation import PLACENTA
from PlacentaSegLib.simulation import draw_scribbles, simulate
from PlacentaSegLib.slicseg import ScribbleSession, segment_scribbles
from PlacentaSegLib.volume import Volume
from Testing.Benchmarks.grow_from_seeds import grow_from_seeds
from Testing.Benchmarks.real_cases import BOXES, real_case
from Testing.Benchmarks.scribbles import corrected
from Testing.Benchmarks.tables import row, table_head

REPEATS = 3


def jobs(image, scribbles, reference, box):
    session = ScribbleSession(image, guide="none")
    first = session.segment(scribbles)
    found = first.labels.array == PLACENTA
    mended = corrected(scribbles, found, np.where(reference.array > 2, found, reference.array == PLACENTA))
    return {
        "`--guide none`": lambda: segment_scribbles(image, scribbles, guide="none"),
        "`--guide unet`": lambda: segment_scribbles(image, scribbles, guide="unet"),
        "Grow from seeds": lambda: grow_from_seeds(image, scribbles),
        "Grow from seeds, boxed": lambda: grow_from_seeds(image, scribbles, box),
        "Start slice, first time": lambda: ScribbleSession(image, guide="none").preview(scribbles),
        "Start slice, again": lambda: session.preview(scribbles),
        "Correction": lambda: session.correct(first, mended),
    }


def real():
    seconds = defaultdict(list)
    for case, box in BOXES.items():
        for name, job in jobs(*real_case(case), box).items():
            seconds[name].append(min(job().seconds for _ in range(REPEATS)))
    table_head(f"Seconds, best of {REPEATS}", *BOXES, "Sum")
    for name, values in seconds.items():
        row(name, *(f"{value:.2f}" for value in (*values, sum(values))))


def scaling():
    scan = simulate(5100, weeks=28, pixel_mm=1.4, slice_mm=6, shape=(256, 256, 40))
    table_head("`--guide none`, simulated", "Seconds", "Peak MB")
    for zoom in (np.ones(3), np.array([2, 2, 2.5])):
        affine = scan.image.affine @ np.diag([*(1 / zoom), 1])
        image = Volume(ndimage.zoom(scan.image.array, zoom, order=1), affine)
        scribbles = draw_scribbles(Volume(ndimage.zoom(scan.labels.array, zoom, order=0), affine), 0)
        seconds = segment_scribbles(image, scribbles, guide="none").seconds
        tracemalloc.start()
        segment_scribbles(image, scribbles, guide="none")
        row("×".join(map(str, image.shape)), f"{seconds:.2f}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
        tracemalloc.stop()


if __name__ == "__main__":
    real()
    scaling()
