"""The 3D volumes of one file, one at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ...volume import Array, Volume
from .. import formats

_SECONDS_PER_UNIT = {"sec": 1.0, "msec": 1e-3}


@dataclass(frozen=True, eq=False)
class Frames:
    count: int
    read: Callable[[int], Volume]
    seconds: float | None = None
    diffusion: bool = False


def open_frames(path: Path) -> Frames:
    return _nifti_frames(path) if formats.ending(path) in formats.NIFTI else _itk_frames(path)


def _nifti_frames(path: Path) -> Frames:
    """The file stays open, so that reading its volumes in order unpacks it once."""
    import nibabel as nib

    from .. import nifti

    with formats.explained_damage(path, "a NIfTI file"):
        image = nib.load(path, mmap=False, keep_file_open=True)
        shape = (*image.shape, 1, 1)[:3]
        formats.check_size(shape, path)
        data, affine = image.dataobj.reshape((*shape, -1)), nifti._affine(image.header, path)
        unit = _SECONDS_PER_UNIT.get(image.header.get_xyzt_units()[1], 0)

    def read(index: int) -> Volume:
        with formats.explained_damage(path, "a NIfTI file"):
            return _volume(data[..., index], affine, path)

    return Frames(data.shape[3], read, unit * float(image.header["pixdim"][4]) or None)


def _itk_frames(path: Path) -> Frames:
    from .. import itk

    stored = itk.read(path)
    diffusion = any(key.startswith("DWMRI") for key in stored.fields)
    return Frames(
        stored.array.shape[3], lambda index: _volume(stored.array[..., index], stored.affine, path), None, diffusion
    )


def _volume(array: Array, affine: Array, path: Path) -> Volume:
    if array.dtype.kind not in "uif":
        raise InputError(f"{path} holds complex numbers or colours. Save the magnitude image.")
    return Volume(array.astype(array.dtype.newbyteorder("="), copy=False), affine)
