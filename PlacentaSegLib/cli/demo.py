"""placentaseg demo"""

import argparse
from pathlib import Path
from typing import Any

from ..errors import PlacentaSegError
from . import common

_WEEKS = 28
_PREGNANCY: dict[str, Any] = {
    "pregnant": True,
    "weeks": _WEEKS,
    "twins": False,
    "two_lobes": False,
    "folded": False,
    "lobulated": False,
}
_PROTOCOL: dict[str, Any] = {"plane": "axial", "contrast": "t2", "pixel_mm": 1.4, "slice_mm": 4}


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers, "demo", "simulate a pregnancy, segment it and compare with the true volume", "", "-o my-demo"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("placentaseg-demo"),
        metavar="DIR",
        help="the folder to write into (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0, help="another number gives another pregnancy")


def run(args: argparse.Namespace) -> None:
    from ..io import write_image, write_scribbles, write_segmentation
    from ..io.atomic import check_writable, make_folder
    from ..io.tables import write_csv
    from ..measure import measure
    from ..measure.metrics import agreement
    from ..pipeline.row import result_row
    from ..pipeline.session import segment
    from ..progress import part
    from ..report import montage, write_picture, write_report
    from ..segmentation import PLACENTA, Notice
    from ..simulation import draw_scribbles, simulate

    folder, seed = make_folder(args.output), abs(args.seed)
    check_writable(folder / "demo.csv")
    with common.progress_bar() as progress:
        progress(0, "Simulating a pregnancy")
        scan = simulate(seed, **_PREGNANCY, **_PROTOCOL)
        image, scribbles = scan.image, draw_scribbles(scan.labels, seed)
        results = {"scribble": segment(image, scribbles, progress=part(progress, 0.3, 0.6))}
        warnings = []
        try:
            results["auto"] = segment(image, progress=part(progress, 0.6, 0.9))
        except PlacentaSegError as error:
            warnings.append(Notice("no_auto", f"There is no automatic result. {error}"))
        progress(0.9, "Writing")
        write_image(image, folder / "demo-image.nii.gz")
        write_image(scan.labels, folder / "demo-truth.nii.gz")
        write_scribbles(scribbles, folder / "demo-scribbles.seg.nrrd")
        rows, intervals = [], {}
        for command, segmentation in results.items():
            name = f"demo-{command}-result"
            measurements, against_truth = (
                measure(segmentation, weeks=_WEEKS),
                agreement(segmentation.labels, scan.labels, PLACENTA),
            )
            write_segmentation(segmentation, folder / f"{name}.seg.nrrd")
            write_picture(montage(image, segmentation), folder / f"{name}.png")
            write_report(
                image, segmentation, folder / f"{name}.html", measurements=measurements, name="simulated pregnancy"
            )
            truth = {"true_placenta_ml": round(against_truth.reference_ml, 3), "dice": round(against_truth.dice, 3)}
            rows.append(result_row(name, segmentation, measurements, folder / f"{name}.seg.nrrd") | truth)
            intervals[command] = {line.key: line.value for line in measurements.lines()}.get("placenta_interval_ml", "")
            warnings += [Notice(notice.code, f"{command}: {notice.message}") for notice in measurements.warnings]
        write_csv(rows, folder / "demo.csv")

    figures = {
        command: {key: row[key] for key in ("placenta_ml", "true_placenta_ml", "dice")} | {"seconds": result.seconds}
        for (command, result), row in zip(results.items(), rows, strict=True)
    }
    table = [
        [
            command,
            f"{own['placenta_ml']:.0f} mL",
            intervals[command],
            f"{own['true_placenta_ml']:.0f} mL",
            f"{own['dice']:.3f}",
        ]
        for command, own in figures.items()
    ]
    text = (
        f"A simulated pregnancy of {_WEEKS} weeks. Real scans are harder.\n\n"
        f"{common.aligned([['Method', 'Placenta', '90 % interval', 'True volume', 'Dice'], *table])}\n\n"
        f"Wrote the scan, scribbles, results, pictures and demo.csv to {folder}\n"
        f"Open {folder / 'demo-scribble-result.html'}"
    )
    common.show(args, {**figures["scribble"], "auto": figures.get("auto"), "output": str(folder)}, text, warnings)
