"""Slices with the segmentation's outline drawn on them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from PIL.ImageChops import subtract

from ..belonging import on_image
from ..errors import InputError
from ..intensity import normalised
from ..io.atomic import PathLike, atomic_path
from ..segmentation import CAVITY, PLACENTA, Segmentation
from ..stack import StackOrder
from ..structures import RESULT_SEGMENTS
from ..volume import Array, Volume, bounding_box

_MARGIN_MM = 25.0
WINDOW_PERCENTILES = (0.5, 99.7)
_PLACENTA_TINT = 0.12
_SCALE_BAR_MM = 50
_GAP_PIXELS = 4
_THUMBNAIL_PIXELS = 220


def montage(
    image: Volume, segmentation: Segmentation, *, count: int = 12, columns: int = 4, tile_pixels: int = 300
) -> Image.Image:
    """`count` acquired slices through the placenta, numbered as in `--slices`, the most doubtful ones among them."""
    segmentation = fitted(segmentation, image)
    order = upright(image, segmentation.slice_axis)
    marks = turned(segmentation.merged.labels, order)
    outlined = ((marks.array == PLACENTA) | (marks.array == CAVITY)).any(axis=0)
    box = (slice(None), *bounding_box(outlined, _MARGIN_MM / marks.spacing[1:]))
    marks, doubtful = marks.cropped(box), doubtful_slices(segmentation)
    shown = [doubtful[0]] if count == 1 else _chosen_slices(marks.array, count, doubtful[: count // 4])
    grey = normalised(order.as_stack(image.array)[box][shown], WINDOW_PERCENTILES)
    height_mm, width_mm = marks.shape[1:] * marks.spacing[1:]
    pixels_per_mm = tile_pixels / max(width_mm, height_mm)
    size = max(round(width_mm * pixels_per_mm), 1), max(round(height_mm * pixels_per_mm), 1)
    tiles = [_tile(plane, marks.array[index], size, f"slice {index}") for plane, index in zip(grey, shown, strict=True)]
    _draw_scale_bar(tiles[-1], pixels_per_mm)
    return _sheet(tiles, min(columns, len(tiles)))


def thumbnail(image: Volume, segmentation: Segmentation) -> Image.Image:
    """The most doubtful slice, or the one with the most placenta if that is blank."""
    try:
        return montage(image, segmentation, count=1, tile_pixels=_THUMBNAIL_PIXELS)
    except InputError:
        return montage(image, replace(segmentation, review_slices=()), count=1, tile_pixels=_THUMBNAIL_PIXELS)


def doubtful_slices(segmentation: Segmentation) -> tuple[int, ...]:
    """Worst first. Where the method named none, the slice with the most placenta."""
    axis = segmentation.slice_axis
    named = tuple(int(each) for each in segmentation.review_slices if 0 <= each < segmentation.labels.shape[axis])
    in_plane = tuple(each for each in range(3) if each != axis)
    return named or (int(np.count_nonzero(segmentation.labels.array == PLACENTA, axis=in_plane).argmax()),)


def fitted(segmentation: Segmentation, image: Volume) -> Segmentation:
    """On the image's grid. Refuses an empty one, and one on another grid that does not belong to the image."""
    if not (segmentation.labels.array == PLACENTA).any():
        raise InputError("The segmentation holds no placenta, so there is nothing to show.")
    return segmentation if segmentation.labels.same_grid(image) else on_image(segmentation, image)


def turned(volume: Volume, order: StackOrder) -> Volume:
    """In that order, without copying."""
    flips = tuple(slice(None, None, -1 if flipped else 1) for flipped in order.flipped)
    return Volume(volume.array.transpose(order.axes), volume.affine[:, [*order.axes, 3]]).cropped(flips)


def write_picture(picture: Image.Image, path: PathLike) -> None:
    with atomic_path(Path(path)) as partial:
        picture.save(partial, quality=88)


def upright(image: Volume, slice_axis: int) -> StackOrder:
    """Slices in their own order, each turned as radiologists view it: head or front up, the left side on the right."""
    directions = (image.affine[:3, :3] / image.spacing).T
    plane = int(np.abs(directions[slice_axis]).argmax())
    down, right = ((2, 1), (2, 0), (1, 0))[plane]  # the RAS axes that run against the picture's rows and columns
    others = (axis for axis in range(3) if axis != slice_axis)
    across, along = sorted(others, key=lambda axis: abs(directions[axis, down]))
    flipped = (False, bool(directions[along, down] > 0), bool(directions[across, right] > 0))
    return StackOrder((slice_axis, along, across), flipped, image.shape[slice_axis])


def _chosen_slices(labels: Array, count: int, doubtful: Sequence[int]) -> list[int]:
    areas = np.count_nonzero(labels == PLACENTA, axis=(1, 2))
    used = np.flatnonzero(areas)
    # One slice past each end shows whether the outline stopped too early.
    span = range(max(used[0] - 1, 0), min(used[-1] + 2, len(areas)))
    chosen = {index for index in doubtful if 0 <= index < len(areas)}
    rest = [index for index in span if index not in chosen]
    places = np.linspace(0, len(rest) - 1, min(count - len(chosen), len(rest)))
    return sorted(chosen | {rest[round(place)] for place in places})


def _tile(grey: Array, labels: Array, size: tuple[int, int], caption: str) -> Image.Image:
    tile = Image.fromarray((grey * 255).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC).convert("RGB")
    steepness = max(size[0] / labels.shape[1], 1)
    for structure in reversed(RESULT_SEGMENTS):
        colour = tuple(round(255 * part) for part in structure.colour)
        mask = Image.fromarray((labels == structure.label).astype(np.uint8) * 255)
        # A steep ramp through one half keeps the outline crisp, however much the slice is enlarged.
        mask = mask.resize(size, Image.Resampling.BILINEAR).point(lambda value: round(128 + (value - 128) * steepness))
        if structure.label == PLACENTA:
            tile.paste(colour, mask=mask.point(lambda value: round(value * _PLACENTA_TINT)))
        tile.paste(colour, mask=subtract(mask, mask.filter(ImageFilter.MinFilter(3)), scale=0.7))
    _write(tile, (6, 4), caption)
    return tile


def _draw_scale_bar(tile: Image.Image, pixels_per_mm: float) -> None:
    bottom = tile.height - 8
    ImageDraw.Draw(tile).rectangle((6, bottom - 4, 6 + _SCALE_BAR_MM * pixels_per_mm, bottom), "white", "black")
    _write(tile, (6, bottom - 24), f"{_SCALE_BAR_MM} mm")


def _write(tile: Image.Image, place: tuple[int, int], text: str) -> None:
    ImageDraw.Draw(tile).text(place, text, "white", ImageFont.load_default(15), stroke_width=2, stroke_fill="black")


def _sheet(tiles: list[Image.Image], columns: int) -> Image.Image:
    width, height = (side + _GAP_PIXELS for side in tiles[0].size)
    rows = -(-len(tiles) // columns)
    sheet = Image.new("RGB", (columns * width - _GAP_PIXELS, rows * height - _GAP_PIXELS), "white")
    for number, tile in enumerate(tiles):
        sheet.paste(tile, (number % columns * width, number // columns * height))
    return sheet
