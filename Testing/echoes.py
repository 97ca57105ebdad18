"""Small echo trains and time series that several test files share."""

import json
from functools import cache

import nibabel as nib
import numpy as np

from PlacentaSegLib.simulation import Protocol, Subject
from PlacentaSegLib.simulation.relaxometry import GradientEchoScan
from Testing.dicom_files import classic_slices
from Testing.pregnancies import PLAIN

TIMES_MS = (12.0, 42.0, 72.0, 102.0)


@cache
def subject():
    return Subject(5, weeks=26, site="anterior", **PLAIN)


@cache
def gradient_echo_scan(t2star_ms=60):
    return GradientEchoScan(subject(), Protocol("axial", "epi", 3, 3.5, 4, 30, 0), t2star_ms)


@cache
def echoes(t2star_ms=60, snr=30):
    return gradient_echo_scan(t2star_ms).echoes(TIMES_MS, snr)


def save_4d(volumes, path, **sidecar):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(np.stack([each.array for each in volumes], axis=-1).squeeze(), volumes[0].affine), path)
    if sidecar:
        path.with_name(path.name.split(".")[0] + ".json").write_text(json.dumps(sidecar))
    return path


def echo_slices(volumes, times_ms=TIMES_MS, number=9, **attributes):
    """One classic DICOM series."""
    shared = {"SeriesInstanceUID": f"1.2.9.{number}", "SeriesDescription": "me gre", "MagneticFieldStrength": 1.5}
    shared |= {"ImageType": ["ORIGINAL", "PRIMARY", "M"], "ScanningSequence": "GR"}
    return [
        dataset
        for volume, time in zip(volumes, times_ms, strict=True)
        for dataset in classic_slices(volume, number, EchoTime=time, **shared | attributes)
    ]
