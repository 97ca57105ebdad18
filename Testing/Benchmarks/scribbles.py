"""How right scribbles are: python -m Testing.Benchmarks.scribbles [real] [simulated] [abdomen] [corrections]"""

import sys
from collections import defaultdict
from functools import partial

import numpy as np
from scipy import ndimage

from PlacentaSegLib import RefusalError, Segmentation, measure
from PlacentaSegLib.io import read_image, read_labels
from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.segmentation import BACKGROUND_SCRIBBLE, PLACENTA, UNLABELLED
from PlacentaSegLib.simulation import draw_scribbles, simulate
from PlacentaSegLib.slicseg import PRESETS, ScribbleSession, segment_scribbles
from Testing.Benchmarks.grow_from_seeds import box_around, grow_from_seeds
from Testing.Benchmarks.real_cases import BOXES, DATA, real_case
from Testing.Benchmarks.tables import row, table_head

SEEDS = range(5000, 5020)
ORGANS = {"Liver": 1, "Spleen": 4}
SLIC_SEG = {
    "`--guide unet`": partial(segment_scribbles, guide="unet"),
    "`--guide none`": partial(segment_scribbles, guide="none"),
    "`--preset paper`": partial(segment_scribbles, guide="none", parameters=PRESETS["paper"]),
}


def scores(image, scribbles, reference, box, label=PLACENTA):
    """For each method: Dice, the volume's error as a share, and whether it warned. A refusal is an empty result."""
    methods = SLIC_SEG | {
        "Grow from seeds": grow_from_seeds,
        "Grow from seeds, boxed": partial(grow_from_seeds, box=box),
    }
    known = reference.array != UNLABELLED
    truth = reference.array[known] == label
    for name, method in methods.items():
        try:
            result = method(image, scribbles)
        except RefusalError:
            yield name, (0, -1, True)
            continue
        found = result.labels.array[known] == PLACENTA
        warned = any(notice.code.startswith("uncertain") for notice in measure_warnings(result))
        yield name, (dice(found, truth), found.sum() / truth.sum() - 1, warned)


def measure_warnings(result):
    return measure(result, shape=False).warnings if isinstance(result, Segmentation) else ()


def collected(cases):
    table = defaultdict(list)
    for case in cases:
        for name, values in scores(*case):
            table[name].append(values)
    return {name: np.array(values).T for name, values in table.items()}


def real():
    table_head("Placenta Dice, model-labelled", *BOXES, "Mean")
    for name, (dices, _, _) in collected((*real_case(case), box) for case, box in BOXES.items()).items():
        row(name, *(f"{value:.3f}" for value in (*dices, dices.mean())))


def simulated_cases():
    for seed in SEEDS:
        scan = simulate(seed)
        yield scan.image, draw_scribbles(scan.labels, seed), scan.labels, box_around(scan.image, scan.labels.array)


def simulated():
    columns = "Mean Dice", "Lowest", "Volume bias", "Volume within 15 %", "Warned, of those beyond", "Of those within"
    table_head(f"{len(SEEDS)} simulated pregnancies", *columns)
    for name, (dices, errors, warned) in collected(simulated_cases()).items():
        close = np.abs(errors) < 0.15
        counts = (f"{warned[group].sum():.0f} of {group.sum()}" for group in (~close, close))
        row(name, f"{dices.mean():.3f}", f"{dices.min():.3f}", f"{errors.mean():+.1%}", close.sum(), *counts)


def abdomen_cases(label):
    for seed, path in enumerate(sorted((DATA / "abdomen" / "labelsTr").iterdir())):
        image = read_image(DATA / "abdomen" / "imagesTr" / path.name.replace(".nii", "_0000.nii"))
        labels = read_labels(path)
        yield image, draw_scribbles(labels, seed, label), labels, box_around(image, labels.array == label), label


def abdomen():
    organs = [collected(abdomen_cases(label)) for label in ORGANS.values()]
    table_head("Dice on CHAOS, drawn by people", *ORGANS, "Mean")
    for name in organs[0]:
        means = [organ[name][0].mean() for organ in organs]
        row(name, *(f"{value:.3f}" for value in (*means, np.mean(means))))


def corrected(scribbles, found, truth):
    """The scribbles with one more stroke: along the middle of the thickest mistake on any slice."""
    spacing = scribbles.spacing
    depths = [ndimage.distance_transform_edt(wrong, [1e3, *spacing[:2]]) for wrong in _mistakes(found, truth)]
    kind = int(np.argmax([depth.max() for depth in depths]))
    index = depths[kind].max(axis=(1, 2)).argmax()
    depth, strokes = depths[kind][index], scribbles.array.copy()
    parts, _ = ndimage.label(depth > depth.max() / 2)
    ridge = depth >= ndimage.maximum_filter(depth, 3) - spacing[0]
    strokes[..., index][ridge & (parts == parts.flat[depth.argmax()])] = (PLACENTA, BACKGROUND_SCRIBBLE)[kind]
    return scribbles.with_array(strokes)


def _mistakes(found, truth):
    return np.moveaxis(truth & ~found, 2, 0), np.moveaxis(found & ~truth, 2, 0)


def corrections(rounds=3):
    dices = []
    for image, scribbles, labels, _ in simulated_cases():
        session, truth = ScribbleSession(image, guide="none"), labels.array == PLACENTA
        results = [session.segment(scribbles)]
        for _ in range(rounds):
            scribbles = corrected(scribbles, results[-1].labels.array == PLACENTA, truth)
            results.append(session.correct(results[-1], scribbles))
        dices.append([dice(result.labels.array == PLACENTA, truth) for result in results])
    table_head("Correcting strokes, `--guide none`, simulated", *range(rounds + 1))
    for name, summary in (("Mean Dice", np.mean), ("Lowest", np.min)):
        row(name, *(f"{value:.3f}" for value in summary(dices, axis=0)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, simulated, abdomen, corrections)}
    for name in sys.argv[1:] or parts:
        parts[name]()
