"""How right `auto` is: python -m Testing.Benchmarks.network [real] [simulated] [limits] [abdomen]"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from PlacentaSegLib.errors import RefusalError
from PlacentaSegLib.io import read_image, read_labels
from PlacentaSegLib.measure.metrics import agreement, dice
from PlacentaSegLib.progress import silent
from PlacentaSegLib.simulation import simulate
from PlacentaSegLib.simulation.traits import SITES
from PlacentaSegLib.unet.auto import segment_auto
from PlacentaSegLib.unet.finding import find
from PlacentaSegLib.unet.loading import load_network
from Testing.Benchmarks.real_cases import BOXES, DATA, real_case
from Testing.Benchmarks.tables import row, table_head
from Testing.commands import run_json

FRESH_SEEDS = range(6000, 6100)
LIMIT_SEEDS = range(7000, 7060)
SUBGROUPS = {
    "All": lambda traits, protocol: True,
    "16–23 weeks": lambda traits, protocol: traits.weeks < 24,
    "24–31 weeks": lambda traits, protocol: 24 <= traits.weeks < 32,
    "32–40 weeks": lambda traits, protocol: traits.weeks >= 32,
    **{site.capitalize(): lambda traits, protocol, site=site: traits.site == site for site in SITES},
    **{
        name.replace("_", " ").capitalize(): lambda traits, protocol, name=name: getattr(traits, name)
        for name in ("two_lobes", "twins", "thick_wall", "bright_wall", "fibroids", "on_her_side")
    },
    "Single-shot T2": lambda traits, protocol: protocol.contrast == "t2",
    "Balanced SSFP": lambda traits, protocol: protocol.contrast == "ssfp",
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


def attempt(image, **options):
    try:
        return segment_auto(image, **options)
    except RefusalError:
        return None


def real():
    table_head("Model-labelled", "Placenta Dice", "Cavity Dice", "Placenta volume", "With true bounds", "Warnings")
    for case in BOXES:
        image, _, reference = real_case(case)
        # The uterus runs past both ends of the other two stacks.
        bounds = (3, 49) if case == "ssfse-axial" else (0, image.shape[2] - 1)
        if (result := attempt(image)) is None:
            row(case, *["refused"] * 5)
            continue
        free, bounded = (
            [agreement(each.labels, reference, label) for label in (1, 2)]
            for each in (result, segment_auto(image, slices=bounds))
        )
        row(
            case,
            *(f"{score.dice:.3f}" for score in free),
            f"{free[0].difference_percent:+.0f} %",
            ", ".join(f"{score.dice:.3f}" for score in bounded),
            ", ".join(notice.code for notice in result.warnings) or "none",
        )
    others = [*(DATA / "abdomen" / "imagesTr").iterdir(), *(DATA / "dicom" / "study").iterdir()]
    print(f"\nNot pregnant: {sum(attempt(read_image(path)) is None for path in others)} of {len(others)} refused")


def simulated():
    cases = []
    for seed in FRESH_SEEDS:
        scan, scores = simulate(seed), [np.nan] * 4
        if result := attempt(scan.image):
            found, truth = result.labels.array, scan.labels.array
            error = 100 * (np.sum(found == 1) / np.sum(truth == 1) - 1)
            scores = [dice(found == 1, truth == 1), dice(found == 2, truth == 2), error, bool(result.warnings)]
        cases.append((scan.traits, scan.protocol, scores))
    table_head("Simulated", "Cases", "Refused", "Warned", "Placenta Dice", "Cavity Dice", "Bias", "Error under 12 %")
    for name, belongs in SUBGROUPS.items():
        scores = np.array([scores for traits, protocol, scores in cases if belongs(traits, protocol)])
        placenta, cavity, error, warned = scores[np.isfinite(scores[:, 0])].T
        counts = len(scores), len(scores) - len(error), int(warned.sum())
        means = f"{placenta.mean():.3f}", f"{cavity.mean():.3f}", f"{error.mean():+.1f} %"
        row(name, *counts, *means, f"{np.sum(abs(error) < 12)} of {len(error)}")
    *_, error, warned = np.array([scores for *_, scores in cases]).T
    for name, chosen in (("with", warned == 1), ("without", warned == 0)):
        errors = abs(error[chosen])
        print(
            f"{len(errors)} {name} a warning: {np.sum(errors < 12)} within 12 %, the worst off by {errors.max():.0f} %"
        )


def limits():
    """The evidence behind the refusal limits, on people kept apart from the other tables."""
    table_head("Seed", "Placenta Dice", "Placenta mL", "Cavity mL", "Confidence", "Stability")
    for pregnant in (True, False):
        for seed in LIMIT_SEEDS:
            scan = simulate(seed, pregnant=pregnant)
            finding = find(load_network(), scan.image, 2, None, silent)
            found, seen = finding.segmentation.labels.array, finding.evidence
            score = f"{dice(found == 1, scan.labels.array == 1):.3f}" if pregnant else "not pregnant"
            row(seed, score, *(f"{value:.3f}" for value in vars(seen).values()))


def abdomen(steps=500):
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
            found = result.labels.array if result else np.zeros_like(truth)
            row(reference.name, f"{dice(found == 1, truth == 1):.3f}", f"{dice(found == 2, truth == 4):.3f}")


if __name__ == "__main__":
    for table in sys.argv[1:] or ("real", "simulated"):
        {"real": real, "simulated": simulated, "limits": limits, "abdomen": abdomen}[table]()
