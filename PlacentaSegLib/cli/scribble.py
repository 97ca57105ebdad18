"""placentaseg scribble"""

import argparse
from pathlib import Path

from ..slicseg.parameters import REFINEMENTS
from . import common, network_options


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "scribble",
        "segment the placenta from scribbles on one slice",
        "scan.nii.gz scribbles.seg.nrrd -o placenta.seg.nrrd",
        "scan.nii.gz scribbles.nii.gz -o placenta.nii.gz --slices 4 37 --guide none --csv cohort.csv",
        "scan.nii.gz strokes.seg.nrrd --from placenta.seg.nrrd -o corrected.seg.nrrd",
    )
    parser.add_argument("image", type=Path, metavar="IMAGE", help=common.IMAGE_HELP)
    parser.add_argument("scribbles", type=Path, metavar="SCRIBBLES", help="a label map: 1 placenta, 2 background")
    common.add_output(parser)
    parser.add_argument(
        "--from", dest="previous", type=Path, metavar="RESULT", help="correct this result; one kind of stroke is enough"
    )
    common.add_slices(parser)
    parser.add_argument("--refine", choices=REFINEMENTS, help="the graph cut across slices (default: 3d)")
    network_options.add_guide_and_preset(parser)
    network_options.add_structures(parser)
    network_options.add_network(parser)
    common.add_series(parser)
    common.add_frame(parser)
    common.add_csv(parser)
    common.add_same_scan(parser)
    common.add_segments(parser, "RESULT's")


def run(args: argparse.Namespace) -> None:
    from ..belonging import on_image
    from ..io import read_image, read_scribbles, read_segmentation
    from ..pipeline.session import segment

    common.check_outputs(args, args.image, args.scribbles, args.model)
    image, scribbles = read_image(args.image, args.series, args.frame), read_scribbles(args.scribbles)
    previous = None
    if args.previous:
        previous = on_image(read_segmentation(args.previous, common.segments_of(args)), image, same_scan=args.same_scan)
    with common.progress_bar() as progress:
        segmentation = segment(
            image,
            scribbles,
            slices=common.slices_of(args),
            previous=previous,
            options=network_options.options_of(args),
            progress=progress,
        )
    common.finish(segmentation, args, args.image)
