"""placentaseg review"""

import argparse
from collections import Counter
from pathlib import Path

from ..errors import InputError
from . import common

_DECISIONS = {"accept": "accepted", "exclude": "excluded", "undecide": ""}
_FIGURES = ("placenta_ml", "placenta_interval_ml", "truncated", "warnings")


def add_parser(subparsers: common.Subparsers) -> None:
    parser = common.add_command(
        subparsers,
        "review",
        "list a batch's cases, most doubtful first, and put decisions and corrected outlines into its table",
        "results/",
        "results/ ~/Downloads/decisions.json",
        "results/ --accept P001 P002",
        "results/ --exclude P003 --note 'heavy motion'",
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="the output folder of 'batch' or 'exam'")
    parser.add_argument("saved", type=Path, nargs="*", metavar="FILE", help="decisions saved from the index page")
    for option in _DECISIONS:
        parser.add_argument(f"--{option}", nargs="+", action="extend", default=[], metavar="CASE")
    parser.add_argument("--note", help="the note for those cases")


def run(args: argparse.Namespace) -> None:
    from ..cohort.layout import INDEX, TABLE
    from ..cohort.review import decide_on, list_cases, update

    named = [(name, decision) for option, decision in _DECISIONS.items() for name in getattr(args, option)]
    if len(dict(named)) < len(set(named)):
        raise InputError("A case is given two decisions. Give it one.")
    if args.note is not None and not named:
        raise InputError("The note is for no case. Name one with --accept, --exclude or --undecide.")
    cases, warnings = update(args.folder, args.saved)
    if named:
        decide_on(args.folder, dict(named), args.note)
        cases = list_cases(args.folder)
    counts = Counter(case.decision or "undecided" for case in cases)
    rows = [
        [case.name, case.volume or case.status, case.interval, case.decision or "lapsed" * bool(case.lapsed), case.note]
        for case in cases
    ]
    listed = [
        {"case": case.name, "status": case.status, "decision": case.decision, "note": case.note}
        | {"lapsed_decision": case.lapsed}
        | {key: value for key, value in case.outcome.measurements.items() if key in _FIGURES}
        for case in cases
    ]
    totals = {key: counts[key] for key in ("accepted", "excluded", "undecided")}
    text = [
        common.aligned([["Case", "Placenta", "90 % interval", "Decision", "Note"], *rows]),
        f"{', '.join(f'{count} {key}' for key, count in totals.items())}.",
        f"Wrote {args.folder / TABLE} and {args.folder / INDEX}",
    ]
    common.show(args, {"cases": listed, **totals}, "\n".join(text), warnings)
