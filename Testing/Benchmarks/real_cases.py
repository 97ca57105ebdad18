"""The real, model-labelled cases."""

import os
from pathlib import Path

import numpy as np

from PlacentaSegLib.io import read_image, read_labels, read_scribbles

DATA = Path(os.environ.get("PLACENTASEG_DATA", Path(__file__).parents[3] / "shared" / "data"))
# For boxed Grow from seeds: 15 mm around the uterus.
BOXES = {
    "ssfse-axial": np.s_[242:443, 97:349, :],
    "haste-sagittal": np.s_[103:217, 108:294, :],
    "haste-axial": np.s_[108:293, 94:203, :],
}


def real_case(name):
    """Image, scribbles and model-labelled reference."""
    readers = {"image": read_image, "scribbles": read_scribbles, "reference": read_labels}
    return [read(DATA / name / f"{file}.nii.gz") for file, read in readers.items()]
