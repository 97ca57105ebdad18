"""placentaseg auto"""

import argparse
from pathlib import Path

from . import common, network_options


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "auto",
        "segment the placenta and the uterine cavity with the network",
        "scan.nii.gz -o placenta.seg.nrrd",
        "scan.nii.gz -o placenta.seg.nrrd --slices 4 37 --csv cohort.csv",
    )
    parser.add_argument("image", type=Path, metavar="IMAGE", help=common.IMAGE_HELP)
    common.add_output(parser)
    common.add_slices(parser)
    network_options.add_structures(parser)
    network_options.add_network(parser)
    common.add_series(parser)
    common.add_frame(parser)
    common.add_csv(parser)


def run(args: argparse.Namespace) -> None:
    from ..io import read_image
    from ..pipeline.session import segment

    common.check_outputs(args, args.image, args.model)
    image = read_image(args.image, args.series, args.frame)
    with common.progress_bar() as progress:
        segmentation = segment(
            image, slices=common.slices_of(args), options=network_options.options_of(args), progress=progress
        )
    common.finish(segmentation, args, args.image)
