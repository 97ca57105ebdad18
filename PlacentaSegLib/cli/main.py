"""The `placentaseg` command."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from ..errors import CancelledError, InputError, PlacentaSegError
from ..threads import ONE_BLAS_THREAD

COMMANDS = (
    "demo",
    "scribble",
    "auto",
    "exam",
    "coseg",
    "train",
    "measure",
    "signal",
    "report",
    "convert",
    "batch",
    "review",
    "evaluate",
)  # fmt: skip


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="placentaseg",
        description="Segment and measure the placenta and uterine cavity in fetal MRI.\n"
        "Research software, not a medical device.",
        epilog="example:\n  placentaseg demo\n\n"
        "exit status: 0 done, 2 bad input, 3 no trustworthy segmentation found, 130 interrupted",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for name in COMMANDS:
        import_module(f".{name}", __package__).add_parser(subparsers)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.update(ONE_BLAS_THREAD)
    gc.set_threshold(100_000)  # at the usual rate, collecting takes a fifth of the time that imports do
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # the terminal's encoding may lack a file name's letters
    args = build_parser().parse_args(arguments)
    try:
        import_module(f".{args.command}", __package__).run(args)
        return 0
    except PlacentaSegError as error:
        failure = error
    except MemoryError:
        failure = InputError("There is not enough memory for this image. Crop it to the uterus, or free some memory.")
    except KeyboardInterrupt:
        sys.unraisablehook = lambda _: None  # objects that were half built complain as they are deleted
        failure = CancelledError("Interrupted.")
    print(f"placentaseg {args.command}: {failure}", file=sys.stderr)
    return failure.exit_status
