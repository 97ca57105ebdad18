"""placentaseg convert"""

import argparse
from pathlib import Path

from . import common


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "convert",
        "write a DICOM series or an image in another format, or a segmentation as DICOM SEG",
        "dicom/ -o scan.nii.gz --series 5",
        "dicom/ --list",
        "corrected.seg.nrrd --source dicom/ --series 5 -o corrected.dcm",
    )
    parser.add_argument("input", type=Path, metavar="INPUT", help=common.IMAGE_HELP)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("-o", "--output", type=Path, metavar="OUT", help=".nii.gz, .nii, .nrrd or .mha")
    action.add_argument("--list", action="store_true", help="only list the series in a DICOM folder")
    common.add_series(parser)
    common.add_frame(parser)
    parser.add_argument(
        "--source", type=Path, metavar="IMAGE", help="INPUT is a segmentation of this image; OUT may end in .dcm"
    )
    common.add_same_scan(parser)
    common.add_segments(parser)


def run(args: argparse.Namespace) -> None:
    from ..io import check_image_output, read_image, write_image
    from ..io.formats import SEG_NRRD, ending
    from ..io.reading import is_saved_segmentation

    if args.list:
        _list_series(args)
    # As an image, a segmentation would lose its names and its record.
    elif (
        args.source or common.segments_of(args) or ending(args.output) == SEG_NRRD or is_saved_segmentation(args.input)
    ):
        _convert_segmentation(args)
    else:
        from ..measure.checks import missing_spacing
        from ..stack import millimetres

        check_image_output(args.output, [args.input])
        image = read_image(args.input, args.series, args.frame)
        write_image(image, args.output)
        grid = f"{' x '.join(map(str, image.shape))} voxels of {millimetres(image.spacing)}"
        values = {"output": str(args.output), "shape": image.shape, "spacing_mm": image.spacing}
        common.show(args, values, f"Wrote {args.output}: {grid}", [missing_spacing(image)])


def _convert_segmentation(args: argparse.Namespace) -> None:
    from ..belonging import on_image
    from ..io import check_segmentation_output, read_image, read_segmentation, write_scribbles
    from ..io.reading import holds_only_scribbles, read_scribbles

    check_segmentation_output(args.output, args.source, [args.input])
    image = read_image(args.source, args.series, args.frame) if args.source else None
    if not common.segments_of(args) and holds_only_scribbles(args.input):
        scribbles = read_scribbles(args.input)
        write_scribbles(scribbles.resampled_to(image or scribbles), args.output)
        common.show(args, {"output": str(args.output)}, f"Wrote {args.output}: scribbles")
        return
    segmentation = read_segmentation(args.input, common.segments_of(args))
    common.finish(on_image(segmentation, image, same_scan=args.same_scan) if image else segmentation, args, args.source)


def _list_series(args: argparse.Namespace) -> None:
    from ..io.dicom.series import find_series
    from ..io.reading import existing

    found = find_series(existing(args.input))
    listed = [{"series": one.label, "description": one.description, "slices": len(one.frames)} for one in found]
    common.show(args, {"series": listed}, "\n".join(map(str, found)))
