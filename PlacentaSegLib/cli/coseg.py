"""placentaseg coseg"""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from . import common, network_options

if TYPE_CHECKING:
    from ..pipeline.cosegmentation import CoSegmentation

AUTO = "auto"


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "coseg",
        "let two or more stacks of one pregnancy refine each other",
        f"--view axial.nii.gz scribbles.nii.gz axial.seg.nrrd --view sagittal.nii.gz {AUTO} sagittal.seg.nrrd",
    )
    parser.add_argument(
        "--view",
        nargs=3,
        action="append",
        required=True,
        metavar=("IMAGE", "SCRIBBLES", "OUT"),
        help=f"once for each stack; with '{AUTO}' as SCRIBBLES, the other views and the network start it",
    )
    network_options.add_guide_and_preset(parser)
    network_options.add_structures(parser)
    network_options.add_network(parser)
    common.add_csv(parser)


def run(args: argparse.Namespace) -> None:
    from ..io import read_image, read_scribbles
    from ..pipeline.cosegmentation import View, cosegment

    files = [(Path(image), None if drawn == AUTO else Path(drawn), Path(out)) for image, drawn, out in args.view]
    inputs = [args.model, *(path for image, drawn, _ in files for path in (image, drawn))]
    if len({out.resolve() for _, _, out in files}) < len(files):
        raise InputError("Two views have the same output. Give each its own, so that neither is lost.")
    for image, _, out in files:
        common.check_outputs(argparse.Namespace(output=out, csv=args.csv), image, *inputs)
    views = [View(read_image(image), read_scribbles(drawn) if drawn else None) for image, drawn, _ in files]
    with common.progress_bar() as progress:
        result = cosegment(views, options=network_options.options_of(args), progress=progress)

    saved = [
        common.save(segmentation, out, image, csv=args.csv)
        for segmentation, (image, _, out) in zip(result.segmentations, files, strict=True)
    ]
    if args.csv:
        _add_combined_row(result, [out for _, _, out in files], args.csv)
    values = {
        "placenta_ml": result.combined_ml and round(result.combined_ml, 1),
        "placenta_interval_ml": result.combined and result.combined.to_json().get("placenta_interval_ml"),
        "truncated": list(result.combined.truncated) if result.combined else [],
        "placenta_truncated": result.combined_truncated,
        "agreement": result.agreement and round(result.agreement, 3),
        "agreement_before": result.agreement_before and round(result.agreement_before, 3),
        "views": [view_values for view_values, _ in saved],
        "warnings": [asdict(notice) for notice in result.warnings],
        "seconds": round(result.seconds, 3),
    }
    lines = [f"View {number}\n{text}\n" for number, (_, text) in enumerate(saved, 1)]
    if result.combined_ml is not None:
        lines.append(f"Placenta over all views: {'at least ' * result.combined_truncated}{result.combined_ml:,.0f} mL")
    for line in result.combined.lines() if result.combined else ():
        lines += [f"{line.name}: {line.value}"] if line.key == "placenta_interval_ml" else []
    if result.agreement is not None and result.agreement_before is not None:
        lines.append(f"Dice between the views: {result.agreement:.3f}, from {result.agreement_before:.3f}")
    common.show(args, values, "\n".join([*lines, *(f"Warning: {notice.message}" for notice in result.warnings)]))


def _add_combined_row(result: "CoSegmentation", outputs: list[Path], table: Path) -> None:
    """Also where there is no combined volume, so that an earlier run's does not stay in the table."""
    from ..io.formats import stem
    from ..io.tables import add_case
    from ..measure import measure
    from ..pipeline.row import result_row

    row = result_row(
        " + ".join(sorted(map(stem, outputs))), result.fused, measure(result.fused) if result.fused else None
    )
    scans = " ".join(sorted(each.provenance.get("scan", "") for each in result.segmentations))
    codes = " ".join(dict.fromkeys([*(row["warnings"] or "").split(), *(notice.code for notice in result.warnings)]))
    add_case(row | {"method": "combined", "scan": scans, "warnings": codes}, table)
