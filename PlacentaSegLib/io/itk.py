"""NRRD and MetaImage through SimpleITK."""

import errno
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..volume import Array, Volume
from .checksum import check_compressed, text_header
from .formats import MAX_VOXELS, Stored, check_size, explained_damage, swap_lps_ras, with_detached_data

_NRRD, _META = ("NrrdImageIO", "an NRRD file"), ("MetaImageIO", "a MetaImage file")
_READERS = {".nrrd": _NRRD, ".nhdr": _NRRD, ".mha": _META, ".mhd": _META}
_MM_PER_UNIT = {"m": 1e3, "cm": 10, "centim": 10, "mm": 1, "millim": 1, "um": 1e-3, "µm": 1e-3, "microm": 1e-3}
_DICOM = ("GDCMImageIO", "a DICOM image")


def read(path: Path) -> Stored:
    stored, _image = viewed(path)
    return replace(stored, array=stored.array.copy("K"))


def viewed(path: Path, limit: int = MAX_VOXELS) -> tuple[Stored, sitk.Image]:
    """Without a copy of the voxels, which last only as long as the image does."""
    reader = sitk.ImageFileReader()
    image_io, kind = _READERS.get(path.suffix.lower(), _DICOM)
    reader.SetImageIO(image_io)
    with explained_damage(path, kind), _plainly_named(path) as name:
        reader.SetFileName(str(name))
        reader.ReadImageInformation()
        check_size((*reader.GetSize(), reader.GetNumberOfComponents()), path, limit)
        image = reader.Execute()
        if path.suffix.lower() in _READERS:
            check_compressed(name, sitk.GetArrayViewFromImage(image).nbytes)
        rank = image.GetDimension()
        spatial = min(rank, 3)
        affine = np.eye(4)
        steps = np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing()
        affine[:spatial, :spatial] = steps[:spatial, :spatial]
        affine[:spatial, 3] = image.GetOrigin()[:spatial]
        if path.suffix.lower() in _READERS:
            affine[:3] *= _mm_per_unit(path)
        columns, rows, slices = (*image.GetSize(), 1)[:3]
        array = sitk.GetArrayViewFromImage(image).reshape(-1, slices, rows, columns, reader.GetNumberOfComponents())
        return Stored(
            array.transpose(3, 2, 1, 0, 4).reshape(columns, rows, slices, -1),
            swap_lps_ras(affine),
            {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()},
        ), image


def write(volume: Volume, path: Path, fields: Mapping[str, str], layers: Array | None = None) -> None:
    """`layers`, with a fourth axis, take the place of the volume's own values."""
    layers = volume.array[..., None] if layers is None else layers
    several = layers.shape[3] > 1
    image = sitk.GetImageFromArray(layers.transpose(2, 1, 0, 3) if several else layers[..., 0].T, isVector=several)
    affine = swap_lps_ras(volume.affine)
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((affine[:3, :3] / volume.spacing).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    for key, value in fields.items():
        image.SetMetaData(key, value)
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, f"volume{path.suffix.lower()}")
        try:
            sitk.WriteImage(image, str(plain), useCompression=True, compressionLevel=1)
            read(plain)  # ITK's writers do not report every failed write
        except (RuntimeError, InputError) as error:
            raise OSError(errno.EIO, "the temporary folder did not take the whole file") from error
        shutil.copyfile(plain, path)


def _mm_per_unit(path: Path) -> float:
    """ITK takes every unit of length for millimetres."""
    with path.open("rb") as stream:
        fields = text_header(stream)
    stated = fields.get(b"spaceunits") or fields.get(b"units") or fields.get(b"distanceunits", b"")
    words = re.findall(r'[^\s"?]+', stated.decode("utf-8", "replace").lower())[:3]
    units = {re.sub(r"met(er|re)s?$", "m", word) for word in words}
    if len(sizes := {_MM_PER_UNIT.get(unit) for unit in units} or {1.0}) > 1 or not (size := sizes.pop()):
        raise InputError(f"{path} gives its lengths in {' and '.join(sorted(set(words)))}. Save it in millimetres.")
    return size


@contextmanager
def _plainly_named(path: Path) -> Iterator[Path]:
    """The file under a name that ITK can open on every system and in every locale."""
    if str(path).isascii() and path.suffix.islower():
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        for data in set(with_detached_data(path)) - {path}:
            shutil.copyfile(data, Path(folder, data.name))
        yield shutil.copyfile(path, Path(folder, f"plainly-named{path.suffix.lower()}"))
