"""The 3D volumes of one file, one at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ...volume import Array, Volume
from .. import formats


@dataclass(frozen=True, eq=False)
class Frames:
    count: int
    read: Callable[[int], Volume]
    seconds: float | None = None
    diffusion: bool = False


def open_frames(path: Path) -> Frames:
    return _nifti_frames(path) if formats.ending(path) in formats.NIFTI else _itk_frames(path)


def _nifti_frames(path: Path) -> Frames:
    from .. import nifti

    file = nifti.Frames(path)
    return Frames(file.count, lambda index: _volume(file.read(index), file.affine, path), file.seconds)


def _itk_frames(path: Path) -> Frames:
    """These formats may interleave their frames, so they are kept whole, once, in their own data type."""
    from .. import itk

    held = itk.viewed(path, formats.MAX_SERIES_VOXELS)
    stored = held[0]

    def read(index: int) -> Volume:
        return _volume(held[0].array[..., index].copy("K"), stored.affine, path)

    return Frames(stored.array.shape[3], read, diffusion=any(key.startswith("DWMRI") for key in stored.fields))


def _volume(array: Array, affine: Array, path: Path) -> Volume:
    if array.dtype.kind not in "uif":
        raise InputError(f"{path} holds complex numbers or colours. Save the magnitude image.")
    return Volume(array.astype(array.dtype.newbyteorder("="), copy=False), affine)
