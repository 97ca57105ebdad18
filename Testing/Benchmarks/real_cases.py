"""The real, model-labelled cases."""

import csv
import os
from pathlib import Path

import numpy as np

from PlacentaSegLib.io import read_image, read_labels, read_scribbles

DATA = Path(os.environ.get("PLACENTASEG_DATA", Path(__file__).parents[3] / "shared" / "data"))
OUTLINES = Path(__file__).parents[2] / "Training" / "outlines"
# For boxed Grow from seeds: 15 mm around the uterus.
BOXES = {
    "ssfse-axial": np.s_[242:443, 97:349, :],
    "haste-sagittal": np.s_[103:217, 108:294, :],
    "haste-axial": np.s_[108:293, 94:203, :],
}
WITH_REFERENCE = ("ssfse-axial", "23", "27", "haste-axial", "haste-sagittal", "dark-posterior", "01", "14", "31", "37")


def image_path(name):
    """A name that is a number is an EPI stack's."""
    return next(DATA.glob(f"epi/exams/*/{name}.nii.gz")) if name.isdigit() else DATA / name / "image.nii.gz"


def real_case(name):
    """Image, scribbles and model-labelled reference."""
    folder = DATA / "epi" / "references" / name if name.isdigit() else DATA / name
    return (
        read_image(image_path(name)),
        read_scribbles(folder / "scribbles.nii.gz"),
        read_labels(folder / "reference.nii.gz"),
    )


def marked(name):
    """With a dagger if the shipped model learned from this stack."""
    return name + " †" * (OUTLINES / image_path(name).relative_to(DATA)).exists()


def epi_stacks():
    with (DATA / "epi" / "stacks.csv").open() as file:
        return list(csv.DictReader(file))
