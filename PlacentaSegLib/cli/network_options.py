"""The options of the commands that run the network."""

import argparse
from pathlib import Path

from ..slicseg.parameters import GUIDES, PRESETS
from ..unet.config import DEVICES


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto", help="what runs the network")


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
