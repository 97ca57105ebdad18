"""The network on simulation: python -m Testing.Benchmarks.network [simulated] [calibration] [abdomen]

With PLACENTASEG_MODEL set, this and `real_scans` measure that model instead of the shipped one.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from PlacentaSegLib import InputError, Options, RefusalError, measure, read_image, segment
from PlacentaSegLib.io import read_labels
from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.progress import silent
from PlacentaSegLib.scanned import ScannedRegion
from PlacentaSegLib.simulation import simulate
from PlacentaSegLib.simulation.traits import SITES
from PlacentaSegLib.strokes import Strokes
from PlacentaSegLib.unet.prediction import predict_image
from PlacentaSegLib.unet.quality import reason_to_refuse
from PlacentaSegLib.unet.runner import load_network
from Testing.Benchmarks.real_cases import DATA
from Testing.Benchmarks.tables import row, table_head
from Testing.commands import run_json

MODEL = os.environ.get("PLACENTASEG_MODEL")
FRESH_SEEDS = range(6000, 6200)
CALIBRATION_SEEDS = range(7000, 7150)
SUBGROUPS = {
    "All": lambda traits, protocol: True,
    "16–23 weeks": lambda traits, protocol: traits.weeks < 24,
    "24–31 weeks": lambda traits, protocol: 24 <= traits.weeks < 32,
    "32–40 weeks": lambda traits, protocol: traits.weeks >= 32,
    **{site.capitalize(): lambda traits, protocol, site=site: traits.site == site for site in SITES},
    **{
        name.replace("_", " ").capitalize(): lambda traits, protocol, name=name: getattr(traits, name)
        for name in (
            "two_lobes",
            "twins",
            "thick_wall",
            "bright_wall",
            "fibroids",
            "on_her_side",
            "folded",
            "lobulated",
        )
    },
    "Single-shot T2": lambda traits, protocol: protocol.contrast == "t2",
    "Balanced SSFP": lambda traits, protocol: protocol.contrast == "ssfp",
    "EPI": lambda traits, protocol: protocol.contrast == "epi",
    "T2 and SSFP": lambda traits, protocol: protocol.contrast != "epi",
    **{
        plane.capitalize(): lambda traits, protocol, plane=plane: protocol.plane == plane
        for plane in ("axial", "sagittal", "coronal")
    },
    "Oblique": lambda traits, protocol: protocol.tilt_degrees > 10,
    "Slices under 4 mm": lambda traits, protocol: protocol.slice_mm < 4,
    "Slices over 6 mm": lambda traits, protocol: protocol.slice_mm > 6,
    "Motion over 1 mm": lambda traits, protocol: protocol.motion_mm > 1,
    "Tight field of view": lambda traits, protocol: protocol.margin_mm < 35,
}


def attempt(image, scribbles=None, model=MODEL):
    try:
        return segment(image, scribbles, options=Options(model, structures="all"))
    except (InputError, RefusalError):
        return None


def simulated():
    cases = []
    for seed in FRESH_SEEDS:
        scan, scores = simulate(seed), [np.nan] * 7
        if result := attempt(scan.image):
            found, truth, measured = result.labels.array, scan.structures.array, measure(result, shape=False)
            ratio, estimate = np.sum(truth == 1) / np.sum(found == 1), result.estimate
            scores = [dice(found == 1, truth == 1), dice(found > 1, truth > 1), dice(found == 3, truth == 3)]
            scores += [
                100 * (1 / ratio - 1),
                estimate.low <= ratio <= estimate.high,
                50 * (estimate.high - estimate.low),
            ]
            scores.append(any(notice.code == "uncertain" for notice in measured.warnings))
        cases.append((scan.traits, scan.protocol, scores))
    columns = "Placenta", "Cavity", "Fetus", "Bias", "Within 12 %", "Interval holds", "Half-width"
    table_head("Simulated", "Cases", "Refused", "`uncertain`", *columns)
    for name, belongs in SUBGROUPS.items():
        scores = np.array([scores for traits, protocol, scores in cases if belongs(traits, protocol)])
        *dices, error, covered, width, warned = scores[np.isfinite(scores[:, 0])].T
        counts = len(scores), len(scores) - len(error), int(warned.sum())
        shares = (f"{100 * np.mean(each):.0f} %" for each in (abs(error) < 12, covered))
        row(
            name,
            *counts,
            *(f"{each.mean():.3f}" for each in dices),
            f"{error.mean():+.1f} %",
            *shares,
            f"{np.median(width):.0f} %",
        )


def calibration():
    """The factors that make the interval hold nine times in ten, on people kept apart from the other tables."""
    runner, needed = load_network(MODEL), {False: [], True: []}
    for seed in CALIBRATION_SEEDS:
        scan = simulate(seed)
        found = predict_image(runner, scan.image, ScannedRegion(scan.image), Strokes.none(2), None, False, silent)
        if not reason_to_refuse(evidence := found.evidence, runner.config.plausibility):
            error = np.log(np.sum(found.segmentation.labels.array == 1) / np.sum(scan.labels.array == 1))
            needed[evidence.three_planes].append(abs(error) / evidence.doubt**runner.config.calibration.power)
    table_head("Passes", "Cases", "Factor")
    for name, factors in zip(("In one plane", "In three planes"), needed.values(), strict=True):
        row(name, len(factors), f"{np.quantile(factors, 0.9):.2f}")


def abdomen(steps=300):
    """`train` on ten real abdomens, with the liver as the first class and the spleen as the second."""
    images = sorted((DATA / "abdomen" / "imagesTr").iterdir())
    labels = sorted((DATA / "abdomen" / "labelsTr").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        for path in (*images[:10], *labels[:10]):
            link = Path(scratch, "set", path.parent.name, path.name)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
        model = Path(scratch, "model")
        run_json("train", Path(scratch, "set"), "-o", model, "--placenta", 1, "--cavity", 4, "--steps", steps)
        table_head(f"After {steps} steps", "Liver Dice", "Spleen Dice")
        for image, reference in zip(images[10:], labels[10:], strict=True):
            result, truth = attempt(read_image(image), model=model), read_labels(reference).array
            found = result.merged.labels.array if result else np.zeros_like(truth)
            row(reference.name, f"{dice(found == 1, truth == 1):.3f}", f"{dice(found == 2, truth == 4):.3f}")


if __name__ == "__main__":
    for table in sys.argv[1:] or ["simulated"]:
        {"simulated": simulated, "calibration": calibration, "abdomen": abdomen}[table]()
