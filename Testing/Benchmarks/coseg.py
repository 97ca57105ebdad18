"""Co-segmentation: python -m Testing.Benchmarks.coseg [real] [registration] [speed]"""

import sys
from dataclasses import replace

import numpy as np
from scipy import ndimage

from PlacentaSegLib.coseg import View, cosegment
from PlacentaSegLib.io import read_image
from PlacentaSegLib.measure.metrics import agreement
from PlacentaSegLib.measure.surface import depth_in_grid
from PlacentaSegLib.registration.slices import slice_shifts
from PlacentaSegLib.registration.views import register_views
from PlacentaSegLib.registration.warp import Warp
from PlacentaSegLib.simulation import draw_scribbles, simulate
from PlacentaSegLib.slicseg import segment_scribbles
from PlacentaSegLib.volume import Volume, transform_points
from Testing.Benchmarks.footprint import in_new_process, peak_megabytes
from Testing.Benchmarks.real_cases import DATA, real_case
from Testing.Benchmarks.tables import row, table_head
from Testing.pregnancies import registration_error_mm, with_moved_header

SEEDS = range(8000, 8012)


def simulated_pair(seed):
    """Axial and sagittal, with motion between slices and between the stacks."""
    contrast = "ssfp" if seed % 4 == 0 else "t2"
    options = {"contrast": contrast, "pixel_mm": 1.5, "slice_mm": 4.0, "margin_mm": 30, "motion_mm": 1.0}
    planes = enumerate(("axial", "sagittal"))
    return [simulate(seed, view=view, plane=plane, deformation_mm=4 * view, **options) for view, plane in planes]


def started(image, scribbles, **options):
    return View(image, scribbles, segment_scribbles(image, scribbles, **options))


def real():
    cases = [real_case(name) for name in ("haste-axial", "haste-sagittal")]
    coronal = View(read_image(DATA / "haste-coronal" / "image.nii.gz"))

    def report(name, results, between=None):
        dices = [agreement(result.labels, case[2], 1).dice for result, case in zip(results, cases, strict=False)]
        row(name, *(f"{value:.3f}" for value in (*dices, np.mean(dices))), f"{between:.3f}" if between else "")

    for guide in ("unet", "none"):
        table_head(f"`--guide {guide}`, model-labelled", "Axial", "Sagittal", "Mean", "Between the views")
        axial, sagittal = (started(image, scribbles, guide=guide) for image, scribbles, _ in cases)
        moved, move = with_moved_header(sagittal.image, 10, 5)
        report("Each alone", (axial.start, sagittal.start), cosegment([axial, sagittal]).agreement_before)
        for name, views in {
            "Together": [axial, sagittal],
            "With the coronal stack": [axial, sagittal, coronal],
            "Scribbles on the axial only": [axial, View(sagittal.image)],
            "Scribbles on the sagittal only": [View(axial.image), sagittal],
            "Sagittal header moved": [axial, View(moved, moved.with_array(sagittal.scribbles.array))],
        }.items():
            result = cosegment(views, guide=guide)
            pairs = zip(result.segmentations, cases, strict=False)
            report(
                name,
                [replace(one, labels=case[0].with_array(one.labels.array)) for one, case in pairs],
                result.agreement,
            )

    labels = axial.start.labels
    points = labels.to_world(np.argwhere(labels.array == 1))
    points = points[depth_in_grid(sagittal.image, points) > 0]
    usual, found = (
        register_views(axial.image, labels, image).warp.forward(points) for image in (sagittal.image, moved)
    )
    error = np.linalg.norm(found - transform_points(move, usual), axis=1).mean()
    print(f"\nA header moved by 10 mm and 5° is recovered to {error:.2f} mm")


def slice_errors(seed):
    scan = simulate(seed, motion_mm=2)
    found = slice_shifts(np.moveaxis(scan.image.array, 2, 0), scan.image.spacing[[2, 0, 1]])
    return [np.linalg.norm(scan.slice_shifts_mm - shifts, axis=1).mean() for shifts in (0, found)]


def registration():
    pairs, rows = [simulated_pair(seed) for seed in SEEDS], []
    for number, (axial, sagittal) in enumerate(pairs):
        labels = axial.labels.with_array((axial.labels.array == 1).view(np.uint8))
        own, other = (register_views(axial.image, labels, scan.image) for scan in (sagittal, pairs[number - 1][1]))
        errors = [registration_error_mm(axial, sagittal, warp) for warp in (Warp(), own.warp)]
        rows.append([*errors, own.match, other.match if other else np.nan, *slice_errors(SEEDS[number])])
    table_head(f"{len(pairs)} simulated pairs", "Mean", "Lowest", "Highest")
    names = "Error from the headers, mm", "Error after registration, mm", "Match, one person", "Match, two people"
    names += "Slice shifts, mm", "Their error after correction, mm"
    for name, values in zip(names, np.transpose(rows), strict=True):
        row(name, *(f"{statistic(values):.2f}" for statistic in (np.nanmean, np.nanmin, np.nanmax)))


def timed(views):
    return f"{min(cosegment(views).seconds for _ in range(2)):.2f}", f"{peak_megabytes():.0f}"


def speed():
    def at_size(scan, shape):
        zoom = np.divide(shape, scan.image.shape)
        image, labels = (
            Volume(ndimage.zoom(volume.array, zoom, order=order), volume.affine / (*zoom, 1))
            for volume, order in ((scan.image, 1), (scan.labels, 0))
        )
        return started(image, draw_scribbles(labels, 0))

    options = {"weeks": 27, "contrast": "t2", "pixel_mm": 1.48, "on_her_side": False, "twins": False}
    axial = simulate(8100, plane="axial", slice_mm=3, shape=(256, 224, 60), **options)
    sagittal = simulate(8100, view=1, plane="sagittal", slice_mm=4, shape=(256, 256, 60), deformation_mm=4, **options)
    table_head("Registration and the cut", "Seconds", "Peak MB")
    views = [started(*real_case(name)[:2]) for name in ("haste-axial", "haste-sagittal")]
    row("The real pair", *in_new_process(timed, views))
    views = [at_size(axial, (512, 448, 60)), at_size(sagittal, (256, 256, 60))]
    row("512×448×60 with 256×256×60", *in_new_process(timed, views))


if __name__ == "__main__":
    for table in sys.argv[1:] or ("real", "registration", "speed"):
        {"real": real, "registration": registration, "speed": speed}[table]()
