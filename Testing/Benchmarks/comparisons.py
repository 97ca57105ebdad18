"""The Slic-Seg paper's comparisons on simulated pairs of stacks with motion.

python -m Testing.Benchmarks.comparisons [methods] [guided] [paper] [lengths] [weights] [users]
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np

from PlacentaSegLib.coseg.group import group_views
from PlacentaSegLib.coseg.joining import join
from PlacentaSegLib.coseg.view import SegmentedView
from PlacentaSegLib.measure.metrics import agreement, dice, fleiss_kappa
from PlacentaSegLib.simulation import draw_scribbles
from PlacentaSegLib.slicseg import PRESETS, segment_scribbles
from Testing.Benchmarks.coseg import SEEDS, simulated_pair
from Testing.Benchmarks.grow_from_seeds import box_around, grow_from_seeds
from Testing.Benchmarks.tables import row, table_head

DEFAULT = PRESETS["default"]
FEW = SEEDS[:4]
pair = cache(simulated_pair)


@cache
def strokes(seed, view, user=0, length_mm=300):
    return draw_scribbles(pair(seed)[view].labels, 100 * seed + user, length_mm=length_mm)


@cache
def single(seed, view, parameters, guide="none", user=0, length_mm=300):
    drawn = strokes(seed, view, user, length_mm)
    return segment_scribbles(pair(seed)[view].image, drawn, parameters=parameters, guide=guide)


def views_of(seed, results):
    return [SegmentedView(pair(seed)[view].image, result, strokes(seed, view)) for view, result in enumerate(results)]


@cache
def registered(seed):
    """Once for all variants, so that they differ in nothing else."""
    return group_views(views_of(seed, alone(DEFAULT)(seed))).groups


def alone(parameters, guide="none"):
    return lambda seed: [single(seed, view, parameters, guide) for view in (0, 1)]


def together(parameters, guide="none", start=None):
    def method(seed):
        views = views_of(seed, alone(start or parameters, guide)(seed))
        joins = [join(views, members, parameters.cut, vote=False).results for members in registered(seed)]
        return [next(results[view] for results in joins if view in results) for view in (0, 1)]

    return method


def grown(seed):
    return [
        grow_from_seeds(scan.image, strokes(seed, view), box_around(scan.image, scan.labels.array))
        for view, scan in enumerate(pair(seed))
    ]


def methods():
    plain, on_intensity = replace(DEFAULT, refine="none"), replace(DEFAULT, refine_on="intensity")
    compare(
        {
            "Grow from seeds, boxed": grown,
            "No online update": alone(replace(plain, online=False)),
            "Intensity features only": alone(replace(plain, features="intensity")),
            "No CRF": alone(replace(plain, crf=False)),
            "Slic-Seg": alone(plain),
            "3D on intensity": alone(on_intensity),
            "3D on probability": alone(DEFAULT),
            "4D on intensity": together(on_intensity),
            "4D on probability": together(DEFAULT),
        }
    )


def guided():
    compare({"3D, `--guide unet`": alone(DEFAULT, "unet"), "4D, `--guide unet`": together(DEFAULT, "unet")})


def paper():
    """The published method, which cannot find the placenta's ends and so is given them."""

    def bounded(**changes):
        def one(seed, view):
            scan = pair(seed)[view]
            first, *_, last = np.flatnonzero((scan.labels.array == 1).any(axis=(0, 1)))
            parameters = replace(PRESETS["paper"], **{"refine": "none"} | changes)
            return segment_scribbles(scan.image, strokes(seed, view), slices=(first, last), parameters=parameters)

        return lambda seed: [one(seed, 0), one(seed, 1)]

    compare(
        {"No online update": bounded(online=False), "Slic-Seg": bounded(), "3D on probability": bounded(refine="3d")},
        FEW,
    )


def compare(variants, seeds=SEEDS):
    table_head(f"{len(seeds)} pregnancies", "Axial Dice", "Sagittal Dice", "ASSD, mm", "Mean volume error")
    for name, method in variants.items():
        scores = [
            agreement(result.labels, scan.labels, 1)
            for seed in seeds
            for result, scan in zip(method(seed), pair(seed), strict=True)
        ]
        dices = np.reshape([score.dice for score in scores], (-1, 2)).mean(axis=0)
        assd, error = np.mean([(score.assd_mm, abs(score.difference_percent)) for score in scores], axis=0)
        row(name, *(f"{value:.3f}" for value in dices), f"{assd:.2f}", f"{error:.1f} %")


def mean_dice(method, seeds):
    pairs = [each for seed in seeds for each in zip(method(seed), pair(seed), strict=True)]
    return f"{np.mean([dice(result.labels.array == 1, scan.labels.array == 1) for result, scan in pairs]):.3f}"


def lengths():
    choices = (50, 100, 200, 300, 450)
    table_head("Scribble length, mm", *choices)
    variants = [lambda seed, mm=mm: [single(seed, view, DEFAULT, length_mm=mm) for view in (0, 1)] for mm in choices]
    row("Dice, 3D", *(mean_dice(method, FEW) for method in variants))


def weights():
    factors = (0.1, 0.3, 1, 3, 10)
    table_head("Dice of the 4D cut at", *(f"{factor}×" for factor in factors))
    for name in ("lambda1", "sigma1", "lambda2", "sigma2", "lambda3", "sigma3"):
        variants = [replace(DEFAULT, **{name: factor * getattr(DEFAULT, name)}) for factor in factors]
        row(
            f"`{name}` = {getattr(DEFAULT, name)}",
            *(mean_dice(together(each, start=DEFAULT), FEW) for each in variants),
        )


def users():
    """Each user scribbles twice on one start slice of their own choosing; users differ in the slice too."""
    table_head("Fleiss' κ, eight users", "Within a user", "Between users")
    within, between = [], []
    for seed in FEW:
        scan, firsts = pair(seed)[0], []
        box = box_around(scan.image, scan.labels.array)
        for user in range(8):
            index = int(strokes(seed, 0, user).array.any(axis=(0, 1)).argmax())
            again = draw_scribbles(scan.labels, 100 * seed + 50 + user, slice_index=index)
            results = single(seed, 0, DEFAULT, user=user), segment_scribbles(scan.image, again, guide="none")
            masks = [result.labels.array[box] == 1 for result in results]
            within.append(fleiss_kappa(masks))
            firsts.append(masks[0])
        between.append(fleiss_kappa(firsts))
    row("`--guide none`", f"{np.mean(within):.3f}", f"{np.mean(between):.3f}")


if __name__ == "__main__":
    tables = {
        "methods": methods,
        "guided": guided,
        "paper": paper,
        "lengths": lengths,
        "weights": weights,
        "users": users,
    }
    for table in sys.argv[1:] or tables:
        tables[table]()
