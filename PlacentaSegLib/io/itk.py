"""NRRD and MetaImage through SimpleITK."""

import errno
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..volume import Array, Volume
from .checksum import check_compressed
from .formats import Stored, check_size, explained_damage, swap_lps_ras, with_detached_data

_NRRD, _META = ("NrrdImageIO", "an NRRD file"), ("MetaImageIO", "a MetaImage file")
_READERS = {".nrrd": _NRRD, ".nhdr": _NRRD, ".mha": _META, ".mhd": _META}
_DICOM = ("GDCMImageIO", "a DICOM image")


def read(path: Path) -> Stored:
    reader = sitk.ImageFileReader()
    image_io, kind = _READERS.get(path.suffix.lower(), _DICOM)
    reader.SetImageIO(image_io)
    with explained_damage(path, kind), _plainly_named(path) as name:
        reader.SetFileName(str(name))
        reader.ReadImageInformation()
        check_size((*reader.GetSize(), reader.GetNumberOfComponents()), path)
        image = reader.Execute()
        if path.suffix.lower() in _READERS:
            check_compressed(name, sitk.GetArrayViewFromImage(image).nbytes)
        rank = image.GetDimension()
        spatial = min(rank, 3)
        affine = np.eye(4)
        steps = np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing()
        affine[:spatial, :spatial] = steps[:spatial, :spatial]
        affine[:spatial, 3] = image.GetOrigin()[:spatial]
        columns, rows, slices = (*image.GetSize(), 1)[:3]
        array = sitk.GetArrayFromImage(image).reshape(-1, slices, rows, columns, reader.GetNumberOfComponents())
        return Stored(
            array.transpose(3, 2, 1, 0, 4).reshape(columns, rows, slices, -1),
            swap_lps_ras(affine),
            {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()},
        )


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
