"""placentaseg measure"""

import argparse
from pathlib import Path

from . import common


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "measure",
        "measure a segmentation: volumes, thickness, areas and the distance to the os",
        "placenta.seg.nrrd",
        "placenta.seg.nrrd --weeks 28+3 --os 4.5 -21 -96 --csv cohort.csv",
    )
    parser.add_argument("segmentation", type=Path, metavar="SEGMENTATION", help="1 placenta, 2 uterine cavity")
    common.add_csv(parser)
    common.add_clinical(parser)
    common.add_segments(parser)


def run(args: argparse.Namespace) -> None:
    from ..io import read_segmentation
    from ..io.tables import check_cohort_table
    from ..measure import measure

    weeks = common.weeks_of(args)
    if args.csv:
        check_cohort_table(args.csv, [args.segmentation])
    segmentation = read_segmentation(args.segmentation, common.segments_of(args))
    measurements = measure(segmentation, os=args.os, weeks=weeks)
    if args.csv:
        common.add_row(args.csv, args.segmentation, segmentation, measurements)
    values = measurements.to_json() | {"provenance": dict(segmentation.provenance)}
    common.show(args, values, common.describe(measurements))
