"""placentaseg train"""

import argparse
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..unet.config import PRESETS
from . import common, network_options

SIMULATED = "simulated"
_RECIPE_OPTIONS = ("steps", "minutes", "real_share", "learning_rate", "seed")


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "train",
        "fine-tune the network on labelled scans, or train a new one; the same command resumes a killed run",
        "Dataset001_Placenta -o hospital.safetensors",
        "cases -o hospital.safetensors --placenta 2 --cavity 1 3 --steps 5000",
        f"{SIMULATED} -o new.safetensors --scratch",
    )
    parser.add_argument(
        "dataset",
        metavar="DATASET",
        help="a batch's output folder, a folder in nnU-Net's layout, a folder of images each with a .seg.nrrd, "
        f"or the word {SIMULATED}",
    )
    common.add_output(parser, "the model file to write", "MODEL")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--from", dest="start", type=Path, metavar="MODEL", help="start here, not at the shipped model")
    start.add_argument("--scratch", action="store_true", help="start from random weights")
    start.add_argument("--preset", choices=PRESETS, help="start from random weights, with this network and recipe")
    for name, value in (("placenta", 1), ("cavity", 2)):
        parser.add_argument(
            f"--{name}", type=int, nargs="+", metavar="VALUE", help=f"your label values for it (default {value})"
        )
    parser.add_argument("--labels", type=Path, metavar="DIR", help="a folder like DATASET that holds only the labels")
    parser.add_argument("--patient", metavar="REGEX", help="the part of a case's name that identifies the patient")
    parser.add_argument("--steps", type=int, help=f"batches to learn from (default {PRESETS['default'][1].steps})")
    parser.add_argument("--minutes", type=float, help="train for this long instead")
    parser.add_argument(
        "--hold-out",
        nargs="*",
        metavar="PATIENT",
        help="validate on these (default: a fifth); with none, on simulation",
    )
    parser.add_argument(
        "--real-share",
        type=float,
        metavar="SHARE",
        help=f"of the samples, the rest being simulated (default {PRESETS['default'][1].real_share})",
    )
    parser.add_argument("--learning-rate", type=float, metavar="RATE")
    parser.add_argument("--seed", type=int)
    network_options.add_device(parser)


def run(args: argparse.Namespace) -> None:
    from ..io import check_writable
    from ..unet.runner import require_torch

    config, recipe = PRESETS[args.preset or "default"]
    given = {name: value for name in _RECIPE_OPTIONS if (value := getattr(args, name)) is not None}
    recipe, mapping = replace(recipe, **given), _mapping(args)
    require_torch("Training")
    from ..cohort.training import is_batch, training_cases
    from ..pipeline.options import Options
    from ..pipeline.scoring import score
    from ..unet.model_file import SHIPPED
    from ..unet.torch_model import load_model
    from ..unet.training.checkpoint import as_begun
    from ..unet.training.dataset import find_cases, split_by_patient
    from ..unet.training.labelled import LabelledSource, read_case
    from ..unet.training.loop import train, untrained
    from ..unet.training.simulated import SimulatedSource
    from ..unet.training.source import MixedSource, Source

    if is_batch(results := args.labels or Path(args.dataset)):
        cases = training_cases(results)
    else:
        cases = [] if args.dataset == SIMULATED else find_cases(Path(args.dataset), args.labels)
    check_writable(args.output, [args.start, SHIPPED, *(path for case in cases for path in (case.image, case.labels))])
    start = untrained(config, recipe.seed) if args.scratch or args.preset else load_model(args.start or SHIPPED)
    start, recipe = as_begun(start, recipe, args.output)
    source: Source = SimulatedSource(start.config, recipe)
    training, validation = split_by_patient(cases, args.patient, recipe.seed, args.hold_out) if cases else ([], [])
    if training:
        with common.progress_bar() as progress:
            labelled = LabelledSource(training, validation, start.config, mapping, progress)
        source = MixedSource(labelled, source, recipe.real_share)
    with common.progress_bar() as progress:
        outcome = train(start, source, recipe, args.output, device=args.device, progress=progress)

    best, held_out = outcome.best, [case.name for case in validation]
    kept = f"Kept step {best['step']}" if best["step"] else "No step beat the starting weights, so they were kept"
    scores = {
        name: score((read_case(case, mapping) for case in validation), Options(model, args.device))
        for name, model in (("before", args.start), ("after", args.output))
        if validation
    }
    values = {
        "output": str(args.output),
        "curve": str(outcome.curve),
        "best": best,
        "resumed_from_step": outcome.resumed_from,
        "training_cases": [case.name for case in training],
        "validation_cases": held_out,
        **scores,
    }
    lines = [
        *([f"Learnt from {len(training)} labelled stack{'s' * (len(training) > 1)}."] if training else []),
        f"Validated on {', '.join(held_out) or 'simulated stacks'}.",
        f"{kept}: Dice {best['placenta']:.3f} for the placenta and {best['cavity']:.3f} for the cavity.",
        *([_comparison(scores, args.start)] if scores else []),
        f"Wrote {args.output} and {outcome.curve}",
    ]
    common.show(args, values, "\n".join(lines))


def _comparison(scores: dict[str, dict[str, float]], start: Path | None) -> str:
    names = {"before": f"Today ({start.name if start else 'the shipped model'})", "after": "The new model"}
    rows = [
        [names[key], f"{own['placenta']:.3f}", f"{own['cavity']:.3f}", str(own["refused"])]
        for key, own in scores.items()
    ]
    return common.aligned([["'auto' on those cases", "Placenta Dice", "Cavity Dice", "Refused"], *rows])


def _mapping(args: argparse.Namespace) -> dict[int, list[int]] | None:
    from ..segmentation import CAVITY, PLACENTA

    if args.placenta is None and args.cavity is None:
        return None
    placenta, cavity = args.placenta or [PLACENTA], args.cavity or [CAVITY]
    if set(placenta) & set(cavity) or not all(1 <= value <= 255 for value in placenta + cavity):
        raise InputError("Give --placenta and --cavity different label values, each from 1 to 255.")
    return {PLACENTA: placenta, CAVITY: cavity}
