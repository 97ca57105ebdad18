"""The options and the output that commands share. Nothing heavy is imported until it is used."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ..structures import STRUCTURES

if TYPE_CHECKING:
    from ..measure import Measurements
    from ..progress import Progress
    from ..segmentation import Notice, Segmentation

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

IMAGE_HELP = "a NIfTI, NRRD or MetaImage file, or a DICOM folder"


def add_command(subparsers: Subparsers, name: str, summary: str, *examples: str) -> argparse.ArgumentParser:
    """A command's parser, with `--json`. Each example is what follows `placentaseg NAME`."""
    parser = subparsers.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog="\n  ".join(["examples:", *(f"placentaseg {name} {example}".strip() for example in examples)]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of text")
    return parser


def add_output(
    parser: argparse.ArgumentParser,
    help: str = "the segmentation to write: .seg.nrrd, .nii.gz, .nii, .nrrd, .mha, or .dcm for DICOM SEG",
    metavar: str = "OUT",
) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar, help=help)


def add_series(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--series", metavar="NUMBER", help="which series to take from a DICOM folder with several")


def add_frame(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--frame", type=int, metavar="N", help="which time point or echo of a 4D image, counted from 0")


def add_segments(parser: argparse.ArgumentParser, whose: str = "the segmentation's", prefix: str = "") -> None:
    """--placenta, --cavity, --fetus and --fluid, which `segments_of` hands to `read_segmentation`."""
    group = parser.add_argument_group(f"{whose} own segment names or label values (repeat an option to add segments)")
    for key, structure in STRUCTURES.items():
        group.add_argument(f"--{prefix}{key}", action="append", metavar="NAME", help=f"the {structure.name.lower()}")


def add_same_scan(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--same-scan", action="store_true", help="vouch that the segmentation is of this image, where that is doubted"
    )


def segments_of(args: argparse.Namespace, prefix: str = "") -> dict[str, list[str]]:
    given = {key: getattr(args, f"{prefix}{key}".replace("-", "_"), None) for key in STRUCTURES}
    return {key: names for key, names in given.items() if names}


def add_slices(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--slices", type=int, nargs=2, metavar=("A", "B"), help="keep to these acquired slices, counted from 0"
    )


def add_csv(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--csv", type=Path, metavar="FILE", help="add the measurements as a row to this table")


def add_clinical(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--os", type=float, nargs=3, metavar=("R", "A", "S"), help="the internal os, in RAS mm")
    parser.add_argument("--weeks", metavar="GA", help="the gestational age, as 28.4 or 28+3")


def slices_of(args: argparse.Namespace) -> tuple[int, int] | None:
    return None if args.slices is None else (args.slices[0], args.slices[1])


def weeks_of(args: argparse.Namespace) -> float | None:
    from ..measure import parse_weeks

    return None if args.weeks is None else parse_weeks(args.weeks)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A progress callback that draws on stderr. In a log file, it does so only now and then."""
    from tqdm import tqdm

    layout = "{percentage:3.0f}% |{bar:24}| {elapsed}<{remaining} {desc}"
    pause = 0.1 if sys.stderr.isatty() else 60
    with tqdm(total=1.0, bar_format=layout, leave=False, miniters=0, delay=pause, mininterval=pause) as bar:

        def progress(fraction: float, step: str) -> None:
            bar.set_description_str(step, refresh=False)
            bar.update(min(fraction, 1.0) - bar.n)

        yield progress


def check_outputs(args: argparse.Namespace, image: Path, *other_inputs: Path | None) -> None:
    """Before computing: refuse an `--output` segmentation or a `--csv` table that could not be written."""
    from ..io import check_segmentation_output
    from ..io.tables import check_cohort_table

    check_segmentation_output(args.output, image, other_inputs)
    if getattr(args, "csv", None):
        check_cohort_table(args.csv, (image, *other_inputs, args.output))


def save(
    segmentation: Segmentation,
    output: Path,
    image: Path,
    series: str | None = None,
    csv: Path | None = None,
    frame: int | None = None,
) -> tuple[dict[str, Any], str]:
    """Write a segmentation of `image` and its table row. Returns what to print: as JSON values, and as text."""
    from ..io import write_segmentation
    from ..measure import measure

    measurements = measure(segmentation, shape=csv is not None)
    write_segmentation(segmentation, output, image, series, frame)
    if csv is not None:
        add_row(csv, output, segmentation, measurements)
    values = measurements.to_json() | {
        "output": str(output),
        "review_slices": [int(index) for index in segmentation.review_slices],
        "provenance": dict(segmentation.provenance),
    }
    text = [describe(measurements, reasons=False)]
    if segmentation.review_slices:
        text.append(f"Look first at slices {', '.join(map(str, segmentation.review_slices))}.")
    if segmentation.seconds is not None:
        values["seconds"] = round(segmentation.seconds, 3)
    return values, "\n".join([*text, f"Wrote {output}"])


def finish(segmentation: Segmentation, args: argparse.Namespace, image: Path) -> None:
    """Write a segmentation of `image` to `--output` and `--csv`, and print its volumes and warnings."""
    options = {name: getattr(args, name, None) for name in ("series", "csv", "frame")}
    show(args, *save(segmentation, args.output, image, **options))


def add_row(table: Path, file: Path, segmentation: Segmentation, measurements: Measurements) -> None:
    from ..io.formats import stem
    from ..io.tables import add_case
    from ..pipeline.row import result_row

    add_case(result_row(stem(file), segmentation, measurements, file), table)


def describe(measurements: Measurements, *, reasons: bool = True) -> str:
    """The measurements and warnings as text; with `reasons`, also what was left out and why."""
    lines = [(line.name, line.value or "-", line.note) for line in measurements.lines() if line.value or reasons]
    return with_warnings(aligned(lines), measurements.warnings)


def aligned(rows: Iterable[Iterable[str]]) -> str:
    cells = [list(row) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def show(
    args: argparse.Namespace, values: Mapping[str, Any], text: str, warnings: Iterable[Notice | None] = ()
) -> None:
    """Print `values` under `--json`, and otherwise `text`. `warnings` is for those that are in neither yet."""
    notices = [notice for notice in warnings if notice]
    if args.json:
        text = json.dumps({"warnings": list(map(vars, notices)), **values}, default=lambda value: value.tolist())
    else:
        text = with_warnings(text, notices)
    try:
        print(text, flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has had enough. Python would flush again on leaving
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def with_warnings(text: str, warnings: Iterable[Notice]) -> str:
    return "\n".join([text, *(f"Warning: {notice.message}" for notice in warnings)])
