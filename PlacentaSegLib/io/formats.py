"""What all file formats share: their endings, the size limit, and what a reader hands back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import InputError, PlacentaSegError
from ..volume import Array, Floats

SEG_NRRD = ".seg.nrrd"
DICOM = ".dcm"
NIFTI = (".nii.gz", ".nii")
WRITTEN = (*NIFTI, ".nrrd", ".mha")
_HEADERS = (".nhdr", ".mhd")  # not written: a header and its data cannot be replaced in one step
READ = (SEG_NRRD, *WRITTEN, *_HEADERS)

MAX_VOXELS = 2**28  # 1024 × 1024 × 256
MAX_SERIES_VOXELS = 2**30  # of echoes or time points in a file that has to be read whole


@dataclass(frozen=True, eq=False)
class Stored:
    """A file's contents. `array` has a fourth axis for layers, frames or colours, which is usually 1 long."""

    array: Array
    affine: Floats
    fields: Mapping[str, str] = field(default_factory=dict)
    identity: tuple[str, ...] = ()
    """As `Volume.identity`."""
    provenance: Mapping[str, str] = field(default_factory=dict)
    """What another program's file says of how it was made."""


def ending(path: Path) -> str | None:
    """The ending that names a volume's format, in lower case."""
    return next((known for known in READ if path.name.lower().endswith(known)), None)


def stem(path: Path) -> str:
    known = ending(path)
    return path.name[: -len(known)] if known else path.name if path.is_dir() else path.stem


def is_hidden(name: str) -> bool:
    """Such as macOS's ._ files, and unfinished writes."""
    return name.startswith((".", "__MACOSX"))


def visible_files(folder: Path) -> list[Path]:
    """The files in a folder and below it."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if not any(map(is_hidden, path.relative_to(folder).parts)))


def with_detached_data(path: Path) -> list[Path]:
    """A file and, if it is only a header, the files named after it, which hold its voxels."""
    if ending(path) not in _HEADERS:
        return [path]
    return sorted(file for file in path.parent.iterdir() if file.name.startswith(f"{stem(path)}.") and file.is_file())


def swap_lps_ras(affine: Floats) -> Floats:
    """An affine into LPS (DICOM, ITK) as one into RAS (NIfTI, Slicer, this library), or the other way round."""
    return np.diag([-1.0, -1.0, 1.0, 1.0]) @ affine


def check_size(shape: Sequence[int], path: Path, limit: int = MAX_VOXELS) -> None:
    if math.prod(int(size) for size in shape) > limit:
        raise InputError(
            f"{path} claims {' x '.join(map(str, shape))} voxels, over the limit of {limit:,}. "
            "If its header is not damaged, crop it to the uterus or save one stack of it."
        )


def check_frame(frame: int | None, count: int, path: Path) -> None:
    if frame is not None and not 0 <= frame < count:
        raise InputError(f"{path} has no frame {frame}. It has {count}, counted from 0: choose 0 to {count - 1}.")


@contextmanager
def explained_damage(path: Path, kind: str, problem: str = "") -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into a message. Its own text may quote the header.

    `problem` is the message for work that may fail on a sound file.
    """
    try:
        yield
    except (PlacentaSegError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: permission denied. Ask for access to it.") from error
    except Exception as error:
        raise InputError(problem or f"{path} is damaged, cut short or not {kind}. Copy or export it again.") from error
