"""placentaseg exam"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, RefusalError
from . import batch, common, network_options

if TYPE_CHECKING:
    from ..cohort.work import ListedStack


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "exam",
        "segment and join all of one woman's stacks, for one volume; run it again to take in corrections",
        "dicom/ -o result/ --weeks 28+3",
        "export.zip -o result/ --name P001",
    )
    parser.add_argument(
        "exam", type=Path, metavar="FOLDER", help="a folder of DICOM series or image files, a DICOMDIR or a zip"
    )
    common.add_output(parser, "the folder for the outlines, the tables and the report", "DIR")
    parser.add_argument("--name", help="the case's name (default: FOLDER's)")
    common.add_clinical(parser)
    common.add_frame(parser)
    network_options.add_guide(parser)
    network_options.add_network(parser)
    common.add_csv(parser)


def run(args: argparse.Namespace) -> None:
    from ..cohort.cases import Case
    from ..cohort.layout import STACKS_TABLE, TABLE, CaseFiles
    from ..cohort.one_exam import run_exam
    from ..cohort.outlines import ORIGIN_KEYS
    from ..cohort.work import CaseWork
    from ..io.exams import Source, exam_name
    from ..io.reading import existing

    if args.output.resolve() == existing(args.exam).resolve():
        raise InputError(f"The results would be mixed with the input {args.exam}. Choose another output folder.")
    batch.check_table(args)
    name, sources = (args.name or "").strip() or exam_name(args.exam), (Source(args.exam, frame=args.frame),)
    case, work = Case(name, sources, True, common.weeks_of(args), args.os and tuple(args.os)), CaseWork()
    try:
        with common.progress_bar() as progress:
            outcome = run_exam(work, case, args.output, network_options.options_of(args), progress)
    except RefusalError as refusal:
        stacks, reason = [_listed(each) for each in work.stacks], str(refusal).splitlines()[0]
        if args.json:
            common.show(args, {"refused": reason, "stacks": stacks}, "")
        raise RefusalError(f"{reason}\n{_table(stacks)}") from refusal
    assert work.measurements
    batch.add_rows(args, [outcome])
    files, made = CaseFiles(args.output, name), work.outlines[0].segmentation.provenance
    stacks = [_listed(each) | own.cells for each, own in zip(work.stacks, outcome.stacks, strict=True)]
    paths = {"output": files.outline(), "report": files.report}
    paths |= {"table": args.output / TABLE, "stacks_table": args.output / STACKS_TABLE}
    values = {**outcome.measurements, "stacks": stacks, "seconds": round(work.seconds, 3), **paths}
    values["provenance"] = {key: value for key, value in made.items() if key not in ORIGIN_KEYS}
    text = [
        f"{_table(stacks)}\n",
        common.describe(work.measurements, reasons=False),
        *(
            common.with_warnings(f"Mean T2* in {name}: {each.statistics.mean:.1f} ms", each.warnings)
            for name, each in work.signals.items()
        ),
        f"Wrote the outlines and tables to {args.output}. Check them in {files.report}",
    ]
    common.show(args, json.loads(json.dumps(values, default=str)), "\n".join(text))


def _listed(listed: ListedStack) -> dict[str, Any]:
    from ..pipeline.row import stack_facts

    stack = listed.result.stack
    grid = {"shape": stack.grid.shape, "spacing_mm": stack.grid.spacing.round(3).tolist()} if stack.grid else {}
    return {"name": stack.name, "used": listed.result.used, "reason": listed.result.reason} | stack_facts(stack) | grid


def _table(stacks: list[dict[str, Any]]) -> str:
    rows = [
        [
            " ".join(filter(None, (each["name"], each["description"]))),
            each["plane"],
            str(each["slices"] or ""),
            " x ".join(f"{size:.3g}" for size in (each["pixel_mm"], each["slice_mm"]) if size),
            "yes" if each["used"] else "no",
            each["reason"],
        ]
        for each in stacks
    ]
    return common.aligned([["Series", "Plane", "Slices", "Pixel x spacing, mm", "Used", "Why"], *rows])
