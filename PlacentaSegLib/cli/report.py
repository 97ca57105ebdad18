"""placentaseg report"""

import argparse
from pathlib import Path

from . import common


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "report",
        "write one HTML file with every slice, the measurements and the methods",
        "scan.nii.gz placenta.seg.nrrd -o report.html --weeks 28+3",
    )
    parser.add_argument("image", type=Path, metavar="IMAGE", help=common.IMAGE_HELP)
    parser.add_argument("segmentation", type=Path, metavar="SEGMENTATION", help="1 placenta, 2 uterine cavity")
    common.add_output(parser, "the page to write", "FILE.html")
    parser.add_argument("--name", help="the case's name in the heading (default: SEGMENTATION's file name)")
    common.add_series(parser)
    common.add_frame(parser)
    common.add_clinical(parser)
    common.add_same_scan(parser)
    common.add_segments(parser)


def run(args: argparse.Namespace) -> None:
    from ..belonging import on_image
    from ..io import read_image, read_segmentation
    from ..io.formats import stem
    from ..measure import measure
    from ..report.page import check_report_output, write_report

    weeks = common.weeks_of(args)
    check_report_output(args.output, args.image, args.segmentation)
    image = read_image(args.image, args.series, args.frame)
    given = read_segmentation(args.segmentation, common.segments_of(args))
    segmentation = on_image(given, image, same_scan=args.same_scan)
    # An exam's outline covers more than any one of its stacks.
    measurements = measure(given if "scans" in given.provenance else segmentation, os=args.os, weeks=weeks)
    name = stem(args.segmentation) if args.name is None else args.name
    write_report(image, segmentation, args.output, measurements=measurements, name=name, os=args.os)
    values = measurements.to_json() | {"output": str(args.output)}
    common.show(args, values, f"{common.describe(measurements)}\nWrote {args.output}")
