"""NIfTI through nibabel, which keeps a sheared affine and notices a file that is cut short."""

import gzip
import io
import math
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from ..errors import InputError
from ..volume import Array, Floats, Volume
from .formats import Stored, check_size, explained_damage, swap_lps_ras

_COMMENT = 6  # the code of a header extension that holds plain text
_SCANNER = 1  # the code of a form in the scanner's own frame
_MOST_PADDING = 2**16
_KIND = "a NIfTI file"
_SECONDS_PER_UNIT = {8: 1.0, 16: 0.001}  # the header's codes for seconds and milliseconds
_SEPARATOR = ":="
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # the header's codes for metres and micrometres


def read(path: Path) -> Stored:
    with explained_damage(path, _KIND), path.open("rb") as file:
        image, stream = _opened(file, path)
        check_size(image.shape, path)
        array = np.asanyarray(image.dataobj)
        _check_end(stream)
        if array.dtype.names:  # RGB
            array = np.stack([array[name] for name in array.dtype.names], axis=-1)
        comments = (
            extension.content.decode("utf-8", "replace").rstrip("\0")
            for extension in image.header.extensions
            if extension.get_code() == _COMMENT
        )
        return Stored(
            array.reshape(*(*image.shape, 1, 1)[:3], -1, order="F"),
            _affine(image.header, path),
            dict(comment.partition(_SEPARATOR)[::2] for comment in comments),
        )


class Frames:
    """A file's 3D volumes, one at a time. Read in their order, a compressed file is unpacked only once."""

    def __init__(self, path: Path) -> None:
        with explained_damage(path, _KIND), path.open("rb") as file:
            image = _opened(file, path)[0]
            self._path, self._shape, self.affine = path, (*image.shape, 1, 1)[:3], _affine(image.header, path)
            self.count = math.prod(image.shape[3:])
            unit = _SECONDS_PER_UNIT.get(int(image.header["xyzt_units"]) & 0b111000, 0)
            self.seconds = unit * float(image.header["pixdim"][4]) or None
        check_size(self._shape, path)
        self._close: weakref.finalize | None = None

    def read(self, index: int) -> Array:
        with explained_damage(self._path, _KIND):
            if not (self._close and self._close.alive):
                file = self._path.open("rb")
                self._close = weakref.finalize(self, file.close)
                self._image, self._stream = _opened(file, self._path)
            array = self._image.dataobj.reshape((*self._shape, self.count))[..., index]
            if index == self.count - 1:
                _check_end(self._stream)
                self._close()
            return array


def _opened(file: io.BufferedReader, path: Path) -> tuple[Any, io.BufferedIOBase]:
    """nibabel's image, which has not read its voxels yet, and the stream that it will take them from."""
    # Browsers unpack a download and keep its name.
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    start = stream.read(nib.Nifti2Header.sizeof_hdr)
    kind = nib.Nifti2Image if nib.Nifti2Header.may_contain_header(start) else nib.Nifti1Image
    stored_header = kind.header_class(start[: kind.header_class.sizeof_hdr], check=False)
    stream.seek(0)
    image = kind.from_file_map(kind.make_file_map({"image": stream}), mmap=False)
    if not image.header["sform_code"] and not stored_header["pixdim"][1:4].all():  # nibabel would make it 1 mm
        raise InputError(f"{path} has a voxel size of zero. Convert it again from DICOM, or set its pixdim.")
    return image, stream


def _check_end(stream: io.BufferedIOBase) -> None:
    """gzip compares its checksum only on reaching the end."""
    if len(stream.read(_MOST_PADDING)) == _MOST_PADDING:
        raise ValueError("There are more voxels than the header says")


def write(volume: Volume, path: Path, fields: Mapping[str, str]) -> None:
    image = nib.Nifti1Image(volume.array, volume.affine, dtype=volume.array.dtype)
    image.header.set_xyzt_units("mm")
    image.header.set_sform(volume.affine, "scanner")
    if not _is_sheared(volume.affine):  # a qform cannot hold shear
        image.header.set_qform(volume.affine, "scanner")
    for key, value in fields.items():
        image.header.extensions.append(nib.nifti1.Nifti1Extension(_COMMENT, f"{key}{_SEPARATOR}{value}".encode()))
    image.to_filename(path)


def _affine(header: nib.Nifti1Header, path: Path) -> Floats:
    sizes = header["pixdim"][1:4].astype(float)
    if header["sform_code"] or header["qform_code"]:
        affine = header.get_best_affine()
    else:
        affine = swap_lps_ras(np.diag([*sizes, 1.0]))  # where ITK, and so Slicer, puts a file with no orientation
    # With shear, a writer may have stored either the edges' lengths or sizes that give the voxel's volume.
    implied = np.array([np.linalg.norm(affine[:3, :3], axis=0).prod(), abs(np.linalg.det(affine[:3, :3]))])
    if (sizes != 1).any() and (np.abs(implied / sizes.prod() - 1) > 0.05).all():
        raise InputError(
            f"{path} gives two voxel sizes: {sizes.prod():.3g} mm3 in its pixdim and {implied[1]:.3g} mm3 in its "
            "sform. Convert it again from DICOM, or correct the one that is wrong."
        )
    # Where a registration has moved the sform, ITK, and so Slicer, shows the file at its qform.
    if header["qform_code"] and header["sform_code"] > _SCANNER:
        qform = header.get_qform()
        compared = slice(3 if _is_sheared(affine) else 0, None)  # a qform cannot hold shear, so only its origin counts
        if not np.allclose(affine[:, compared], qform[:, compared], atol=1e-3):
            affine = qform
    affine[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    return affine


def _is_sheared(affine: Floats) -> bool:
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return not np.allclose(directions.T @ directions, np.eye(3), atol=1e-3)
