"""placentaseg evaluate"""

import argparse
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import common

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


def run(args: argparse.Namespace) -> None:
    from ..cohort.evaluation import compare_files
    from ..io.reading import existing

    folders = [existing(path).is_dir() for path in (args.result, args.reference)]
    if all(folders):
        _compare_folders(args)
    elif any(folders) or args.output:
        raise InputError("Give two files, or two folders. Only folders have an --output.")
    else:
        comparison = compare_files(args.result, args.reference)
        values = {key: asdict(agreement) for key, agreement in comparison.agreements.items()}
        volumes = {f"{key}_ml": agreement.result_ml for key, agreement in comparison.agreements.items()}
        common.show(args, {**volumes, **values}, _table(values), comparison.warnings)


def _compare_folders(args: argparse.Namespace) -> None:
    from ..cohort.evaluation import by_structure, compare_folders, summary
    from ..io.atomic import make_folder
    from ..io.tables import write_csv
    from ..report.bland_altman import write_bland_altman
    from ..segmentation import Notice

    with common.progress_bar() as progress:
        comparisons = compare_folders(args.result, args.reference, progress)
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
    def cell(metric: str, value: float | None) -> str:
        return "-" if value is None else f"{value:.{3 if 'dice' in metric else 1 if isinstance(value, float) else 0}f}"

    columns = list(by_structure.values())
    rows = [[metric, *(cell(metric, column[metric]) for column in columns)] for metric in columns[0]]
    return common.aligned([["", *by_structure], *rows])
