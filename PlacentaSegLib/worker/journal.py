"""A reviewer's work on one case, put on disk at once. Taking it into the batch takes seconds, and may be cut short."""

import json
import time
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from ..cohort.layout import STATE_FOLDER, file_name
from ..errors import InputError
from ..io.atomic import atomic_path, make_folder
from ..io.segments import Segment
from ..volume import Volume
from .values import CroppedLabelMap

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Entry:
    case: str
    seen: str
    """The checksum of the outlines' files as they were opened."""
    decision: str
    note: str
    corrections: dict[str, CroppedLabelMap]
    """By stack."""
    time: float = field(default_factory=time.time)


def path_of(folder: Path, case: str) -> Path:
    return folder / STATE_FOLDER / "review" / f"{file_name(case)}.npz"


def paths_in(folder: Path) -> list[Path]:
    return sorted(path_of(folder, "any").parent.glob("[!.]*.npz"))


def write(entry: Entry, folder: Path) -> None:
    arrays: list[np.ndarray] = []

    def stored(volume: Volume) -> tuple[int, list[list[float]]]:
        arrays.append(volume.array)
        return len(arrays), volume.affine.tolist()

    corrections = {
        name: (stored(each.labels), each.record, [(asdict(segment), stored(mask)) for segment, mask in each.others])
        for name, each in entry.corrections.items()
    }
    text = json.dumps(vars(entry) | {"corrections": corrections, "format_version": FORMAT_VERSION})
    path = path_of(folder, entry.case)
    make_folder(path.parent)
    with atomic_path(path) as partial:
        np.savez(partial, np.array(text), *arrays)


def read(path: Path) -> Entry:
    try:
        with np.load(path) as file:
            saved = json.loads(str(file["arr_0"]))
            if saved.pop("format_version") > FORMAT_VERSION:
                raise InputError(f"{path} was written by a later PlacentaSeg. Update PlacentaSeg.")

            def volume(number: int, affine: list[list[float]]) -> Volume:
                return Volume(file[f"arr_{number}"], np.array(affine))

            corrections = {
                name: CroppedLabelMap(
                    volume(*labels), record, tuple((Segment(**each), volume(*mask)) for each, mask in others)
                )
                for name, (labels, record, others) in saved["corrections"].items()
            }
            return Entry(**saved | {"corrections": corrections})
    except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The unsaved review work in {path} is damaged. Remove it, and review that case again."
        ) from error
