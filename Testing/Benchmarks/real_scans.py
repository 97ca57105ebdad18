"""The network on real scans: python -m Testing.Benchmarks.real_scans [references] [repeats] [spoiled] [others]

A dagger marks the scans that the shipped model learned from.
"""

import sys
from itertools import groupby

import numpy as np

from PlacentaSegLib import Volume, measure, read_image
from PlacentaSegLib.measure.metrics import dice
from Testing.Benchmarks.network import attempt
from Testing.Benchmarks.real_cases import DATA, WITH_REFERENCE, epi_stacks, image_path, marked, real_case
from Testing.Benchmarks.tables import row, table_head
from Testing.spoiling import even_then_odd, in_a_dark_window, shaded, with_blank_slices


def labelled_dice(result, reference, labels, reference_label):
    known = reference.array != 255
    return f"{dice(np.isin(result.labels.array[known], labels), reference.array[known] == reference_label):.3f}"


def half_width(result):
    return f"{50 * (result.estimate.high - result.estimate.low):.0f} %"


def references():
    table_head("Dice", "`auto`", "Cavity", "Fetus", "Half-width", "`scribble`")
    for name in WITH_REFERENCE:
        image, scribbles, reference = real_case(name)
        found, drawn, cells = attempt(image), attempt(image, scribbles), ["refused", "", "", ""]
        if found:
            fetus = DATA / name / "fetus.nii.gz"
            cells = [labelled_dice(found, reference, 1, 1), labelled_dice(found, reference, (2, 3, 4), 2)]
            cells += [labelled_dice(found, read_image(fetus), 3, 1) if fetus.exists() else "", half_width(found)]
        row(marked(name), *cells, labelled_dice(drawn, reference, 1, 1) if drawn else "refused")
    table_head("Brain mask", "Share in the fetus")
    for path in sorted(DATA.glob("*/brain.nii.gz")):
        found = attempt(read_image(image_path(path.parent.name)))
        row(
            marked(path.parent.name),
            f"{np.mean(found.labels.array[read_image(path).array > 0] == 3):.1%}" if found else "refused",
        )


def repeats():
    table_head("EPI", "Each stack's mL (90 % interval)", "CV", "Intervals overlap", "Brain centre in the fetus")
    widths = []
    for woman, stacks in groupby(epi_stacks(), lambda stack: stack["woman"]):
        cells, whole, brains = [], [], []
        for stack in stacks:
            if (result := attempt(read_image(image_path(stack["stack"])))) is None:
                cells.append("refused")
                continue
            found = measure(result, shape=False)
            low, high = found.placenta_interval_ml
            cells.append(f"{found.placenta_ml:.0f} ({low:.0f}–{high:.0f})" if high else f"≥ {found.placenta_ml:.0f}")
            whole += [(found.placenta_ml, low, high)] if high else []
            brains.append(result.labels.array[tuple(int(stack[f"brain_{axis}"]) for axis in "ijk")] == 3)
            widths.append(50 * (result.estimate.high - result.estimate.low))
        spread = ["", ""]
        if len(whole) > 1:
            volumes, lows, highs = np.transpose(whole)
            spread = [
                f"{100 * volumes.std(ddof=1) / volumes.mean():.0f} %",
                "yes" if lows.max() <= highs.min() else "no",
            ]
        row(
            woman + marked(stack["stack"]).removeprefix(stack["stack"]),
            ", ".join(cells),
            *spread,
            f"{sum(brains)} of {len(brains)}",
        )
    print(f"\n{len(widths)} accepted, with a median half-width of {np.median(widths):.0f} %")


def spoiled():
    names = "Two blank slices", "Dark 8-bit window", "Shading", "Even, then odd", "Worst of three turns and flips"
    table_head("Change of volume", *names)
    for name in WITH_REFERENCE:
        image = read_image(image_path(name))
        if (clean := attempt(image)) is None:
            continue
        areas = np.count_nonzero(clean.labels.array == 1, axis=(0, 1))
        copies = [
            with_blank_slices(image, max(int(areas[:-2].argmax()), 1)),
            in_a_dark_window(image),
            shaded(image),
            even_then_odd(image),
        ]
        copies += [
            Volume(array, image.affine) for array in (np.rot90(image.array), image.array[::-1], image.array[..., ::-1])
        ]
        changes = [
            np.sum(each.labels.array == 1) / areas.sum() - 1 if each else np.inf for each in map(attempt, copies)
        ]
        changes[4:] = [max(changes[4:], key=abs)]
        row(marked(name), *("refused" if np.isinf(change) else f"{100 * change:+.1f} %" for change in changes))


def others():
    paths = [*(DATA / "abdomen" / "imagesTr").iterdir(), *(DATA / "dicom" / "study").iterdir()]
    print(f"\nNot pregnant: {sum(attempt(read_image(path)) is None for path in paths)} of {len(paths)} refused")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (references, repeats, spoiled, others)}
    for chosen in sys.argv[1:] or tables:
        tables[chosen]()
