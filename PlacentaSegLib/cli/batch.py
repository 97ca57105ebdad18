"""placentaseg batch"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from . import common, network_options

if TYPE_CHECKING:
    from ..cohort.state import Outcome
    from ..io.exams import Source
    from ..segmentation import Notice


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "batch",
        "segment and measure many cases into one table; run it again to resume",
        "scans/ -o results/",
        "women/ -o results/ --exams",
        "cases.csv -o results/ --jobs 8",
    )
    parser.add_argument(
        "cases",
        type=Path,
        metavar="FOLDER_OR_CSV",
        help="a folder of scans, or a list with the column image and any of case, scribbles, segmentation, series, "
        "frame, first_slice, last_slice, weeks, os_r, os_a, os_s and your own",
    )
    common.add_output(parser, "the folder for the table, index page, segmentations and reports", "DIR")
    parser.add_argument(
        "--exams", action="store_true", help="join the stacks of each subfolder, or of the rows that share a case"
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="cases at a time (default: the cores, up to 4)")
    common.add_slices(parser)
    common.add_series(parser)
    common.add_frame(parser)
    network_options.add_guide_and_preset(parser)
    network_options.add_structures(parser)
    network_options.add_network(parser)
    common.add_csv(parser)
    common.add_same_scan(parser)
    common.add_segments(parser, "the given segmentations'")


def run(args: argparse.Namespace) -> None:
    from ..cohort.batch import run_batch
    from ..cohort.case_list import read_case_list
    from ..cohort.cases import cases_in_folder
    from ..cohort.layout import INDEX, STACKS_TABLE, TABLE
    from ..io.reading import existing

    if args.cases.resolve() in [(args.output / name).resolve() for name in (".", TABLE, STACKS_TABLE)]:
        raise InputError(f"The results would be mixed with the input {args.cases}. Choose another output folder.")
    check_table(args, args.cases)
    warnings: list[Notice]
    if args.cases.is_dir():
        cases, warnings = cases_in_folder(args.cases, args.exams), []
    else:
        cases, warnings = read_case_list(existing(args.cases), args.exams)
    cases = [replace(case, sources=tuple(_with_options(each, args) for each in case.sources)) for case in cases]
    options = replace(network_options.options_of(args), model=args.model and existing(args.model))
    with common.progress_bar() as progress:
        result = run_batch(cases, args.output, options, jobs=args.jobs, progress=progress)
    outcomes = [case.outcome for case in result.cases]
    add_rows(args, outcomes)
    counts = Counter(outcome.status for outcome in outcomes)
    doubtful, reused = sum(bool(one.warnings) for one in outcomes), sum(one.reused for one in outcomes)
    values = {"cases": len(outcomes), **{status: counts[status] for status in ("ok", "failed", "refused")}}
    values |= {"with_warnings": doubtful, "reused": reused}
    text = [
        *(f"{one.name}: {one.status}. {one.message}" for one in outcomes if one.status != "ok"),
        f"Measured {counts['ok']} of {len(outcomes)} cases: {doubtful} with warnings, {reused} from an earlier run.",
        f"Wrote {args.output / TABLE} and {args.output / INDEX}",
    ]
    paths = {"table": str(args.output / TABLE), "index": str(args.output / INDEX)}
    if any(one.exam and one.stacks for one in outcomes):
        paths["stacks_table"] = str(args.output / STACKS_TABLE)
    common.show(args, {**values, **paths}, "\n".join(text), [*warnings, *result.warnings])


def check_table(args: argparse.Namespace, *inputs: Path) -> None:
    from ..cohort.layout import STACKS_TABLE, TABLE
    from ..io.tables import check_cohort_table

    if args.csv and args.csv.resolve() in [(args.output / name).resolve() for name in (TABLE, STACKS_TABLE)]:
        raise InputError(f"{args.csv} is written anyway. Leave out --csv, or give it another table.")
    if args.csv:
        check_cohort_table(args.csv, inputs)


def add_rows(args: argparse.Namespace, outcomes: Iterable[Outcome]) -> None:
    from ..io.tables import add_cases

    if args.csv and (rows := [outcome.cells for outcome in outcomes if outcome.status == "ok"]):
        add_cases(rows, args.csv)


def _with_options(source: Source, args: argparse.Namespace) -> Source:
    """A list's own cells come first."""
    from ..io.reading import is_dicom

    return replace(
        source,
        series=source.series or (args.series if is_dicom(source.path) else None),
        slices=source.slices or common.slices_of(args),
        frame=args.frame if source.frame is None else source.frame,
        segments=(source.segmentation and common.segments_of(args)) or None,
        same_scan=bool(source.segmentation and args.same_scan),
    )
