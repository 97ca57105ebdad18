"""placentaseg evaluate"""

import argparse
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from . import common

if TYPE_CHECKING:
    from ..cohort.evaluation import Naming

_TABLE, _PLOT = "agreement.csv", "bland-altman.png"


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "evaluate",
        "compare a segmentation with a reference, or a folder of them with another",
        "placenta.seg.nrrd reference.nii.gz",
        "results/ references/ -o evaluation/",
    )
    parser.add_argument("result", type=Path, metavar="RESULT", help="a segmentation, or a folder of them")
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help="likewise; 255 marks unlabelled voxels")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        help="for two folders: where the table and the Bland-Altman plot go (default: placentaseg-evaluation)",
    )
    common.add_segments(parser, "REFERENCE's")
    common.add_segments(parser, "RESULT's", "result-")


def run(args: argparse.Namespace) -> None:
    from ..cohort.evaluation import Naming, compare_files
    from ..io.reading import existing

    folders = [existing(path).is_dir() for path in (args.result, args.reference)]
    naming = Naming(common.segments_of(args), common.segments_of(args, "result-"))
    if all(folders):
        _compare_folders(args, naming)
    elif any(folders) or args.output:
        raise InputError("Give two files, or two folders. Only folders have an --output.")
    else:
        comparison = compare_files(args.result, args.reference, naming=naming)
        values = {key: asdict(agreement) for key, agreement in comparison.agreements.items()}
        whole = comparison.measurements.to_json() if comparison.measurements else {}
        volumes = {key: whole[key] for key in (*(f"{each}_ml" for each in values), "truncated") if key in whole}
        common.show(args, {**volumes, **values}, _table(values), comparison.warnings)


def _compare_folders(args: argparse.Namespace, naming: "Naming") -> None:
    from ..cohort.evaluation import by_structure, compare_folders, summary
    from ..io.atomic import make_folder
    from ..io.tables import write_csv
    from ..report.bland_altman import write_bland_altman
    from ..segmentation import Notice

    with common.progress_bar() as progress:
        comparisons = compare_folders(args.result, args.reference, progress, naming)
    folder = make_folder(args.output or "placentaseg-evaluation")
    agreements = by_structure(comparisons)
    write_csv((one.row() for one in comparisons), folder / _TABLE)
    write_bland_altman(agreements, folder / _PLOT)
    values = {key: summary(own) for key, own in agreements.items()}
    warnings = [
        *(Notice("not_compared", f"{one.name} is in no mean. {one.message}") for one in comparisons if one.message),
        *dict.fromkeys(notice for one in comparisons for notice in one.warnings),
    ]
    paths = {"table": str(folder / _TABLE), "plot": str(folder / _PLOT)}
    common.show(args, {**values, **paths}, f"{_table(values)}\nWrote {paths['table']} and {paths['plot']}", warnings)


def _table(by_structure: Mapping[str, Mapping[str, Any]]) -> str:
    def cell(metric: str, value: float | str | None) -> str:
        if isinstance(value, str):
            return value
        return "-" if value is None else f"{value:.{3 if 'dice' in metric else 1 if isinstance(value, float) else 0}f}"

    columns = list(by_structure.values())
    rows = [[metric, *(cell(metric, column[metric]) for column in columns)] for metric in columns[0]]
    return common.aligned([["", *by_structure], *rows])
