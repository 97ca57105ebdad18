"""The options of the commands that run the network."""

import argparse
from dataclasses import fields
from pathlib import Path

from ..pipeline.options import GUIDES, STRUCTURE_SETS, Options
from ..slicseg.parameters import PRESETS
from ..unet.config import DEVICES


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto", help="what runs the network")


def add_structures(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--structures", choices=STRUCTURE_SETS, help="'all' splits the cavity into 3 fetus, 4 fluid and 2 for the rest"
    )


def add_guide(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--guide",
        choices=GUIDES,
        default="default",
        help="let the network help the scribbles, which also gives the cavity (default: unet)",
    )


def add_guide_and_preset(parser: argparse.ArgumentParser) -> None:
    add_guide(parser)
    parser.add_argument("--preset", choices=PRESETS, default="default", help="'paper' is as published, with no guide")


def add_network(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="FILE", help="a model from 'train', instead of the shipped one")
    add_device(parser)


def options_of(args: argparse.Namespace) -> Options:
    given = {field.name: getattr(args, field.name, None) for field in fields(Options)}
    return Options(**{name: value for name, value in given.items() if value is not None})
