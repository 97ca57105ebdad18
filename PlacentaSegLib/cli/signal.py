"""placentaseg signal"""

import argparse
from pathlib import Path

from . import common, network_options


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "signal",
        "measure T2*, a time course or any map inside the placenta",
        "dicom/ -o t2star --series 12",
        "echoes.nii.gz -o t2star --echo-times 14 42 70 98",
        "bold.nii.gz -o bold --baseline 0 59 --response 120 179",
        "adc.nii.gz -o adc --name adc --segmentation placenta.seg.nrrd --csv cohort.csv",
    )
    series_help = "a 3D map, a 4D file, a file for each echo, or a folder of those or of DICOM"
    parser.add_argument("paths", type=Path, nargs="+", metavar="SERIES", help=series_help)
    common.add_output(parser, "the folder for the map, the outline, the numbers and the report", "DIR")
    parser.add_argument("--segmentation", type=Path, metavar="FILE", help="on any grid, instead of the network's")
    parser.add_argument("--image", type=Path, help="the scan that the segmentation was made on, to register it by")
    parser.add_argument("--image-series", metavar="NUMBER", help="which series of a DICOM folder that scan is")
    parser.add_argument("--echo-times", type=float, nargs="+", metavar="MS", help="where no header or sidecar has them")
    parser.add_argument("--frame", type=int, metavar="N", help="the time point that the outline is on, counted from 0")
    for name, meaning in (("baseline", "at rest (default: the first tenth)"), ("response", "to compare with those")):
        parser.add_argument(f"--{name}", type=int, nargs=2, metavar=("A", "B"), help=f"the frames {meaning}")
    parser.add_argument("--name", default="map", help="what a 3D map's columns begin with, such as adc")
    common.add_series(parser)
    common.add_same_scan(parser)
    common.add_segments(parser)
    common.add_csv(parser)
    network_options.add_network(parser)


def run(args: argparse.Namespace) -> None:
    from ..io import read_image, read_segmentation
    from ..io.formats import stem
    from ..io.series4d import read_image_series
    from ..io.tables import add_case, check_cohort_table
    from ..pipeline.signal import measure_signal
    from ..report.signal_folder import OUTLINE, REPORT, check_signal_folder, write_signal

    series = read_image_series(args.paths, args.series, args.echo_times)
    inputs = (*series.sources, args.image, args.model)
    check_signal_folder(args.output, inputs, args.segmentation)
    if args.csv:
        check_cohort_table(args.csv, (*inputs, args.segmentation))
    segmentation = args.segmentation and read_segmentation(args.segmentation, common.segments_of(args))
    image = args.image and read_image(args.image, args.image_series)
    with common.progress_bar() as progress:
        result = measure_signal(
            series,
            segmentation,
            image=image,
            frame=args.frame,
            baseline=args.baseline,
            response=args.response,
            name=args.name,
            same_scan=args.same_scan,
            options=network_options.options_of(args),
            progress=progress,
        )
    write_signal(result, args.output, args.segmentation)
    if args.csv:
        file, volume = args.segmentation or args.output / OUTLINE, result.measurements.row()
        case = stem(file.resolve().parent if file.name == OUTLINE else file)
        own = {key: volume[key] for key in ("placenta_ml", "truncated")}
        add_case({"case": case, **own, "file": file, **result.row()}, args.csv)
    text = common.aligned((line.name, line.value, line.note) for line in result.lines())
    values = result.to_json() | {"output": str(args.output)}
    common.show(args, values, f"{text}\nWrote {args.output / REPORT}", result.warnings)
