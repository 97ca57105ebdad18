"""Finding a hospital's labelled scans in a folder, and splitting them by patient."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...io import formats
from ...io.recognition import SegmentNames

_LAYOUTS = (
    "Use nnU-Net's layout (imagesTr/CASE_0000.nii.gz with labelsTr/CASE.nii.gz), "
    "or put each image beside a segmentation of the same name (CASE.nii.gz with CASE.seg.nrrd)."
)
_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Case:
    name: str
    image: Path
    labels: Path
    patient: str = ""
    series: str | None = None
    frame: int | None = None
    segments: SegmentNames | None = None
    label_names: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The values under each name in nnU-Net's dataset.json."""


def find_cases(folder: Path, labels_folder: Path | None = None) -> list[Case]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give a folder of labelled scans, or the word 'simulated'.")
    if labels_folder is not None:
        labels = {_name(path, labels_folder): path for path in _volumes_in(labels_folder)}
        images = [(name, path) for path in _volumes_in(folder) if (name := _name(path, folder)) in labels]
    elif (folder / "imagesTr").is_dir():
        root, scans = folder / "imagesTr", _volumes_in(folder / "imagesTr")
        if other_channel := next((path for path in scans if re.search(r"_000[1-9]$", formats.stem(path))), None):
            raise InputError(f"{other_channel} is a second channel. The network takes one: keep only the _0000 files.")
        images = [(_name(path, root).removesuffix("_0000"), path) for path in scans]
        labels = {_name(path, folder / "labelsTr"): path for path in _volumes_in(folder / "labelsTr")}
    else:
        files = _volumes_in(folder)
        images = [(_name(path, folder), path) for path in files if formats.ending(path) != formats.SEG_NRRD]
        labels = {_name(path, folder): path for path in files if formats.ending(path) == formats.SEG_NRRD}
    if not images:
        raise InputError(f"{folder} holds no images. {_LAYOUTS}")
    if unpaired := sorted({name for name, _ in images} ^ set(labels)):
        raise InputError(f"These cases lack an image or its labels: {', '.join(unpaired[:8])}. {_LAYOUTS}")
    names = _label_names((labels_folder.parent if labels_folder else folder) / "dataset.json")
    return [Case(name, path, labels[name], label_names=names) for name, path in images]


def patient_of(case: Case, pattern: str | None) -> str:
    """The pattern's match in the case's name. Otherwise its subfolder, or its name up to and with its first number."""
    if pattern is None:
        match = re.match(r"[^/]+(?=/)|\D*\d+|.+", case.name)
    else:
        try:
            match = re.search(pattern, case.name)
        except re.error as error:
            raise InputError(f"The patient pattern is not a regular expression: {error}.") from error
    if match is None:
        raise InputError(f"The patient pattern matches nothing in the case name '{case.name}'. Change the pattern.")
    return match[0]


def split_by_patient(
    cases: Sequence[Case], pattern: str | None, seed: int, held_out: Sequence[str] | None = None
) -> tuple[list[Case], list[Case]]:
    """Training and validation cases, with no patient in both. Unless they are named, a fifth are `held_out`."""
    cases = [replace(case, patient=patient_of(case, pattern)) for case in cases]
    patients = sorted({case.patient for case in cases})
    if held_out is None:
        if len(patients) < 2:
            raise InputError(
                f"Every case belongs to the patient '{patients[0]}', so none is left to validate on. "
                "Add patients, or say which part of a case's name is the patient with --patient."
            )
        count = max(round(_VALIDATION_SHARE * len(patients)), 1)
        held_out = np.random.default_rng(seed).permutation(patients)[:count].tolist()
    elif not set(held_out) < set(patients):
        raise InputError(f"Hold out some, but not all, of these patients: {', '.join(patients)}.")
    return [case for case in cases if case.patient not in held_out], [
        case for case in cases if case.patient in held_out
    ]


def _label_names(path: Path) -> dict[str, list[int]]:
    if not path.is_file():
        return {}
    try:
        labels = json.loads(path.read_bytes()).get("labels", {})
        if all(map(str.isdigit, labels)):  # nnU-Net's first version has them the other way round
            labels = {name: value for value, name in labels.items()}
        names = {name: [int(each) for each in np.ravel(values)] for name, values in labels.items()}
        if not all(0 <= value <= 255 for values in names.values() for value in values):
            raise ValueError("A label is not a byte")
        return names
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read the labels in {path}. Give each name values from 0 to 255, in JSON.") from error


def _volumes_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*") if formats.ending(path) and path.is_file())


def _name(path: Path, root: Path) -> str:
    return (path.parent.relative_to(root) / formats.stem(path)).as_posix()
