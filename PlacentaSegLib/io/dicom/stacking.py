"""From a series' slices to one volume, with its geometry taken from their positions."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder

from ...errors import InputError
from ...volume import Array, Floats, Volume
from ..formats import check_size, swap_lps_ras
from .frames import Frame, identity_of, parsing, read_dataset
from .series import DicomSeries, damage_error, heights, repeats_positions

_OFF_GRID = 0.05  # how far a slice may lie from its even place, as a share of the spacing
_BY_GDCM = {uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1}
_BY_PYDICOM = {
    *uid.UncompressedTransferSyntaxes, *uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, uid.RLELossless,
    uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K,
}  # fmt: skip

Decoded = Callable[[Frame], Array]
"""Gives the rescaled (row, column) array of each frame of one file."""


def read_series(series: DicomSeries) -> Volume:
    return stacked(series, series_affine(series), decoded)


def stacked(series: DicomSeries, affine: Floats, decode: Callable[[Path], Decoded]) -> Volume:
    """`decode` is `decoded`, or a cache of it for a file that holds several volumes."""
    by_file: dict[Path, dict[int, Frame]] = defaultdict(dict)
    for number, frame in enumerate(series.frames):
        by_file[frame.path][number] = frame
    slices: dict[int, Array] = {}
    for path, frames in by_file.items():
        with parsing(path):
            pixels = decode(path)
            slices.update({number: pixels(frame) for number, frame in frames.items()})
    return Volume(
        np.stack([slices[number] for number in sorted(slices)]).T, affine, identity_of(series.frames[0].header)
    )


def series_affine(series: DicomSeries, *, one_slice: bool = False) -> Floats:
    """From (column, row, slice) to RAS. Slice Thickness and Spacing Between Slices are never trusted.

    Only `one_slice`, which allows a single one where no volume is at stake, has to go by its thickness.
    """
    frames, first = series.frames, series.frames[0]
    name = f"Series {series.label}"
    if series.damaged:
        raise damage_error(series.damaged[0])
    check_size((*first.size, len(frames)), first.path.parent)
    with parsing(first.path):
        if first.header.get("PhotometricInterpretation") not in ("MONOCHROME1", "MONOCHROME2"):
            raise InputError(f"{name} is in colour (RGB). Choose the grey MR series with --series.")
        if "MOSAIC" in (first.header.get("ImageType") or ()):
            raise InputError(f"{name} is a mosaic of many slices. Convert it with dcm2niix, and take one volume.")
    if len(frames) < 2 and not one_slice:
        raise InputError(f"{name} has one slice, which has no volume. Put all its slices into one folder.")
    if repeats_positions(frames):
        raise InputError(
            f"{name} has repeated slice positions, and nothing tells its volumes apart. "
            "Put the files of one volume, one for each position, into a folder of their own."
        )
    positions = np.array([frame.position for frame in frames])
    if len(frames) > 1:
        step = (positions[-1] - positions[0]) / (len(frames) - 1)
    else:
        step = first.normal * float(first.value("PixelMeasuresSequence", "SliceThickness") or 0)
    off_grid = np.linalg.norm(positions - np.linspace(positions[0], positions[-1], len(frames)), axis=1).max()
    if off_grid > _OFF_GRID * np.linalg.norm(step):
        gaps = np.diff(heights(frames))
        raise InputError(
            f"{name} has missing or uneven slices: they are {gaps.min():.2f} to {gaps.max():.2f} mm apart, and up to "
            f"{off_grid:.2f} mm off an even grid, so its volumes would be wrong. Export the whole series again."
        )
    affine = np.eye(4)
    affine[:3] = np.column_stack([*first.steps, step, first.position])
    return swap_lps_ras(affine)


def decoded(path: Path) -> Decoded:
    header = read_dataset(path, pixels=True)
    syntax = header.file_meta.TransferSyntaxUID
    if syntax in _BY_GDCM and (syntax != uid.JPEGExtended12Bit or header.BitsStored > 8):
        from .. import itk  # its GDCM decodes these, and rescales

        rescaled = itk.read(path).array[..., 0].T
        return lambda frame: rescaled[frame.index]
    if syntax not in _BY_PYDICOM or not get_decoder(syntax).is_available:
        kind = "in a private way" if syntax.is_private else f"as {syntax.name}"
        raise InputError(f"{path} is compressed {kind}, which cannot be read here. Export the series uncompressed.")
    stored = header.pixel_array.reshape(-1, header.Rows, header.Columns)
    if header.PhotometricInterpretation == "MONOCHROME1":
        stored = -stored.astype(np.float32)
    return lambda frame: _rescaled(stored[frame.index], frame)


def _rescaled(stored: Array, frame: Frame) -> Array:
    slope = float(frame.value("PixelValueTransformationSequence", "RescaleSlope") or 1)
    intercept = float(frame.value("PixelValueTransformationSequence", "RescaleIntercept") or 0)
    return stored if (slope, intercept) == (1, 0) else stored.astype(np.float32) * slope + intercept
