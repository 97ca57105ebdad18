"""Comparing results with references: one pair of files, or two folders of them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io import read_segmentation
from ..io.formats import DICOM, ending, stem, visible_files
from ..io.naming import role_of
from ..io.recognition import SegmentNames
from ..measure import Measurements, measure
from ..measure.checks import missing_spacing, other_labels
from ..measure.metrics import PARTIAL, Agreement, compare_structures, with_skipped_slices_marked
from ..measure.results import rounded
from ..progress import Progress, silent
from ..report.bland_altman import limits_of_agreement
from ..segmentation import UNLABELLED, Notice, Segmentation
from ..structures import ALL_SEGMENTS
from .layout import SEGMENTATIONS, STATE_FOLDER, file_name
from .state import Outcome, read_cases, read_outcomes

_OTHER_GRID = Notice("other_grid", "The result is on another grid, and was resampled to the reference's.")
_PARTLY_LABELLED = Notice(
    "partly_labelled",
    "The reference leaves voxels unlabelled. Every figure is for the rest, so its volumes are not a whole placenta's "
    "and count in no bias or plot.",
)


@dataclass(frozen=True)
class Comparison:
    name: str
    agreements: dict[str, Agreement] = field(default_factory=dict)
    """By structure ID. Empty if the pair could not be compared, and `message` then says why."""
    warnings: tuple[Notice, ...] = ()
    message: str = ""
    measurements: Measurements | None = None
    """Of the whole result."""

    def row(self) -> dict[str, Any]:
        cells = {
            f"{structure.id}_{metric.name}": rounded(getattr(self.agreements.get(structure.id), metric.name, None))
            for structure in ALL_SEGMENTS
            for metric in fields(Agreement)
        }
        status, codes = "ok" if self.agreements else "failed", " ".join(notice.code for notice in self.warnings)
        return {"case": self.name, "status": status, **cells, "warnings": codes, "message": self.message}


@dataclass(frozen=True)
class Naming:
    """The users' own segment names or values. A result that is unclear without any is read with the reference's."""

    reference: SegmentNames = field(default_factory=dict)
    result: SegmentNames = field(default_factory=dict)

    def read_result(self, path: Path) -> Segmentation:
        try:
            return read_segmentation(path, self.result, may_be_empty=True)
        except InputError:
            if self.result or not self.reference:
                raise
            return read_segmentation(path, self.reference, may_be_empty=True)


def compare_files(result_path: Path, reference_path: Path, name: str = "", naming: Naming | None = None) -> Comparison:
    naming, path = naming or Naming(), result_path.resolve()
    for outcome in _outcomes(path.parent) if path.parent.name == SEGMENTATIONS else ():
        if file_name(outcome.name) == stem(path):
            _require_result(outcome)
    return _compare(result_path, reference_path, name, naming)


def compare_folders(
    results: Path, references: Path, progress: Progress = silent, naming: Naming | None = None
) -> list[Comparison]:
    """Pair the files by case name. A case that has only one of the two, or cannot be read, is listed as such."""
    outcomes = {file_name(each.name): each for each in _outcomes(results.resolve())}
    found, truths = _by_case(results), _by_case(references)
    if outcomes:  # a batch knows which file is each case's present result
        found = {
            name: [each.segmentation] if each.segmentation else found.get(name, []) for name, each in outcomes.items()
        }
    names = sorted(found.keys() | truths.keys())
    comparisons = []
    for number, name in enumerate(names):
        progress(number / len(names), name)
        try:
            if name in outcomes:
                _require_result(outcomes[name])
            pair = _only(found.get(name, []), "result"), _only(truths.get(name, []), "reference")
            comparisons.append(_compare(*pair, name, naming or Naming()))
        except InputError as error:
            comparisons.append(Comparison(name, message=str(error)))
    if not any(one.agreements for one in comparisons):
        example = f" {comparisons[0].name}: {comparisons[0].message}" if comparisons else ""
        raise InputError(f"No result in {results} has a usable reference of the same name in {references}.{example}")
    return comparisons


def by_structure(comparisons: list[Comparison]) -> dict[str, list[Agreement]]:
    lists = {
        structure.id: [one.agreements[structure.id] for one in comparisons if structure.id in one.agreements]
        for structure in ALL_SEGMENTS
    }
    return {key: agreements for key, agreements in lists.items() if agreements}


def summary(agreements: list[Agreement]) -> dict[str, Any]:
    """Each metric's mean over the cases, and the Bland–Altman limits of the volumes that are labelled throughout."""
    volumes = [one for one in agreements if one.coverage != PARTIAL]
    values: dict[str, Any] = {"cases": len(agreements)}
    for metric in ("dice", "assd_mm", "hd95_mm"):
        values[f"mean_{metric}"] = _mean(getattr(one, metric) for one in agreements)
    values |= {
        "volume_cases": len(volumes),
        "mean_difference_percent": _mean(one.difference_percent for one in volumes),
    }
    return values | asdict(limits_of_agreement(volumes))


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _compare(result_path: Path, reference_path: Path, name: str, naming: Naming) -> Comparison:
    result = naming.read_result(result_path)
    reference = with_skipped_slices_marked(read_segmentation(reference_path, naming.reference, may_be_empty=True))
    if not (agreements := compare_structures(result, reference)):
        raise InputError(
            f"{reference_path} holds no placenta. Give it the value 1, or say which it is with --placenta."
        )
    warnings = (
        missing_spacing(reference.labels),
        None if result.labels.same_grid(reference.labels) else _OTHER_GRID,
        _PARTLY_LABELLED if (reference.labels.array == UNLABELLED).any() else None,
        *(other_labels(each.merged) for each in (result, reference)),
    )
    return Comparison(
        name, agreements, tuple(dict.fromkeys(filter(None, warnings))), measurements=measure(result, shape=False)
    )


def _outcomes(folder: Path) -> list[Outcome]:
    """Those of the batch that `folder` is, or is the segmentations of. None for any other folder."""
    batch = folder.parent if folder.name == SEGMENTATIONS else folder
    return read_outcomes(read_cases(batch), batch) if (batch / STATE_FOLDER).is_dir() else []


def _require_result(outcome: Outcome) -> None:
    if outcome.status != "ok":
        raise InputError(
            f"Its status in the batch is '{outcome.status}', so it has no present result. {outcome.message}"
        )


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
