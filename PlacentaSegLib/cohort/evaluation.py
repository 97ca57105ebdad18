"""Comparing results with references: one pair of files, or two folders of them."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io import read_labels
from ..io.formats import DICOM, ending, stem, visible_files
from ..io.naming import role_of
from ..measure.checks import missing_spacing
from ..measure.metrics import Agreement, compare
from ..measure.results import rounded
from ..progress import Progress, silent
from ..report.bland_altman import limits_of_agreement
from ..segmentation import CAVITY, UNLABELLED, Notice
from ..structures import RESULT_SEGMENTS
from .layout import SEGMENTATIONS, STATE_FOLDER, file_name

_OTHER_GRID = Notice("other_grid", "The result is on another grid, and was resampled to the reference's.")
_PARTLY_LABELLED = Notice("partly_labelled", "The reference leaves voxels unlabelled. Every figure is for the rest.")


@dataclass(frozen=True)
class Comparison:
    name: str
    agreements: dict[str, Agreement] = field(default_factory=dict)
    """By structure ID. Empty if the pair could not be compared, and `message` then says why."""
    warnings: tuple[Notice, ...] = ()
    message: str = ""

    def row(self) -> dict[str, Any]:
        cells = {
            f"{structure.id}_{metric.name}": rounded(getattr(self.agreements.get(structure.id), metric.name, None))
            for structure in RESULT_SEGMENTS
            for metric in fields(Agreement)
        }
        status, codes = "ok" if self.agreements else "failed", " ".join(notice.code for notice in self.warnings)
        return {"case": self.name, "status": status, **cells, "warnings": codes, "message": self.message}


def compare_files(result_path: Path, reference_path: Path, name: str = "") -> Comparison:
    result, reference = read_labels(result_path), read_labels(reference_path)
    warnings = (
        missing_spacing(reference),
        None if result.same_grid(reference) else _OTHER_GRID,
        _PARTLY_LABELLED if (reference.array == UNLABELLED).any() else None,
    )
    agreements = compare(result, reference, cavity=bool((result.array == CAVITY).any()))
    return Comparison(name, agreements, tuple(filter(None, warnings)))


def compare_folders(results: Path, references: Path, progress: Progress = silent) -> list[Comparison]:
    """Pair the files by case name. A case that has only one of the two, or cannot be read, is listed as such."""
    found, truths = _by_case(results), _by_case(references)
    names = sorted(found.keys() | truths.keys())
    comparisons = []
    for number, name in enumerate(names):
        progress(number / len(names), name)
        try:
            pair = _only(found.get(name, []), "result"), _only(truths.get(name, []), "reference")
            comparisons.append(compare_files(*pair, name))
        except InputError as error:
            comparisons.append(Comparison(name, message=str(error)))
    if not any(one.agreements for one in comparisons):
        example = f" {comparisons[0].name}: {comparisons[0].message}" if comparisons else ""
        raise InputError(f"No result in {results} has a usable reference of the same name in {references}.{example}")
    return comparisons


def by_structure(comparisons: list[Comparison]) -> dict[str, list[Agreement]]:
    lists = {
        structure.id: [one.agreements[structure.id] for one in comparisons if structure.id in one.agreements]
        for structure in RESULT_SEGMENTS
    }
    return {key: agreements for key, agreements in lists.items() if agreements}


def summary(agreements: list[Agreement]) -> dict[str, Any]:
    """Each metric's mean over the cases, and the Bland–Altman limits of the volumes."""
    values: dict[str, Any] = {"cases": len(agreements)}
    for metric in ("dice", "assd_mm", "hd95_mm", "difference_percent"):
        known = [value for one in agreements if (value := getattr(one, metric)) is not None]
        values[f"mean_{metric}"] = float(np.mean(known)) if known else None
    return values | asdict(limits_of_agreement(agreements))


def _by_case(folder: Path) -> dict[str, list[Path]]:
    """Each case's label files. Files named as labels win over others of the same case, which are then its images."""
    if (folder / STATE_FOLDER).is_dir():
        folder = folder / SEGMENTATIONS
    named: dict[str, list[Path]] = {}
    others: dict[str, list[Path]] = {}
    for file in visible_files(folder):
        owner, role = role_of(file)
        if (ending(file) or file.suffix.lower() == DICOM) and role != "scribbles" and stem(file).lower() != "image":
            name = file_name("_".join(filter(None, (*file.parent.relative_to(folder).parts, owner))))
            (named if role == "labels" else others).setdefault(name, []).append(file)
    return others | named


def _only(files: list[Path], kind: str) -> Path:
    if len(files) != 1:
        raise InputError(f"It has {len(files) or 'no'} {kind} files. Give each case one, named after the case.")
    return files[0]
