"""Small studies, and what a batch makes of them."""

import csv
from dataclasses import replace

import numpy as np

from PlacentaSegLib.io import write_image, write_segmentation
from PlacentaSegLib.segmentation import Estimate
from Testing.commands import run_json
from Testing.shapes import small_case

IMAGE, MADE = small_case()


def rows_in(folder, table="cohort.csv"):
    with (folder / table).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def batch(cases, output, *options):
    return run_json("batch", cases, "-o", output, "--jobs", 1, "--guide", "none", *options)


def given_cases(folder, widths):
    """A case list of one scan, with a given segmentation for each name, whose interval is that wide."""
    folder.mkdir(exist_ok=True)
    write_image(IMAGE, folder / "scan.nii.gz")
    with (folder / "cases.csv").open("w", encoding="utf-8", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["case", "image", "segmentation", "weeks"])
        for number, (name, width) in enumerate(widths.items()):
            made = replace(MADE, estimate=Estimate.within(width), review_slices=(30, 26), provenance={"method": "unet"})
            write_segmentation(made, folder / f"{number}.seg.nrrd")
            table.writerow([name, "scan.nii.gz", f"{number}.seg.nrrd", 22 + number])
    return folder / "cases.csv"


def without_a_slice(segmentation):
    """With the slice of most placenta given to the cavity; and the millilitres that are left."""
    labels = segmentation.labels.array.copy()
    plane = labels[:, :, (labels == 1).sum(axis=(0, 1)).argmax()]
    plane[plane == 1] = 2 * segmentation.has_cavity
    changed = replace(segmentation, labels=segmentation.labels.with_array(labels))
    return changed, np.count_nonzero(labels == 1) * segmentation.labels.voxel_ml
