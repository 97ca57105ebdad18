"""placentaseg batch"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from . import common, network_options


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "batch",
        "segment and measure many cases into one table; run it again to resume",
        "scans/ -o results/",
        "cases.csv -o results/ --jobs 8",
    )
    parser.add_argument(
        "cases",
        type=Path,
        metavar="FOLDER_OR_CSV",
        help="a folder of scans, or a list with the column image and any of case, scribbles, segmentation, series, "
        "first_slice, last_slice, weeks, os_r, os_a, os_s",
    )
    common.add_output(parser, "the folder for the table, index page, segmentations and reports", "DIR")
    parser.add_argument("--jobs", type=int, metavar="N", help="cases at a time (default: the cores, up to 4)")
    common.add_series(parser)
    network_options.add_guide(parser)
    network_options.add_structures(parser)
    network_options.add_network(parser)


def run(args: argparse.Namespace) -> None:
    from ..cohort.batch import mixed_versions, run_batch
    from ..cohort.case_list import read_case_list
    from ..cohort.cases import cases_in_folder
    from ..cohort.layout import INDEX, TABLE
    from ..io.reading import existing, is_dicom

    if args.cases.resolve() in (args.output.resolve(), (args.output / TABLE).resolve()):
        raise InputError(f"The results would be mixed with the input {args.cases}. Choose another output folder.")
    cases, warnings = (cases_in_folder(args.cases), []) if args.cases.is_dir() else read_case_list(existing(args.cases))
    if args.series:
        cases = [
            replace(case, series=case.series or args.series) if case.image and is_dicom(case.image) else case
            for case in cases
        ]
    options = replace(network_options.options_of(args), model=args.model and existing(args.model))
    with common.progress_bar() as progress:
        outcomes = run_batch(cases, args.output, options, jobs=args.jobs, progress=progress)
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
    common.show(args, {**values, **paths}, "\n".join(text), [*warnings, mixed_versions(outcomes)])
