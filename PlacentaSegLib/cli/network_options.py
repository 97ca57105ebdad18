"""The options of the commands that run the network."""

import argparse
from pathlib import Path


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda", "mps"), default="auto", help="what runs the network"
    )


def add_network(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="FILE", help="a model from 'train', instead of the shipped one")
    add_device(parser)
