"""Slices with the segmentation's outline drawn on them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from PIL.ImageChops import subtract

from ..errors import InputError
from ..intensity import normalised
from ..io.atomic import PathLike, atomic_path
from ..segmentation import CAVITY, PLACENTA, Segmentation
from ..stack import StackOrder
from ..structures import RESULT_SEGMENTS
from ..volume import Array, Volume, bounding_box

_MARGIN_MM = 25.0
_WINDOW_PERCENTILES = (0.5, 99.7)
_PLACENTA_TINT = 0.12
_SCALE_BAR_MM = 50
_GAP_PIXELS = 4


def montage(
    image: Volume, segmentation: Segmentation, *, count: int = 12, columns: int = 4, tile_pixels: int = 300
) -> Image.Image:
    """`count` acquired slices through the placenta, numbered as in `--slices`, the most doubtful ones among them."""
    labels = labels_on(image, segmentation)
    normal = np.linalg.inv(segmentation.labels.affine[:3, :3])[segmentation.slice_axis]
    order = _upright(image, int(np.abs(normal @ image.affine[:3, :3]).argmax()))
    marks = order.to_stack(labels)
    outlined = np.isin(marks.array, (PLACENTA, CAVITY))
    box = (slice(None), *bounding_box(outlined, _MARGIN_MM / marks.spacing)[1:])
    marks = marks.cropped(box)
    doubtful = segmentation.review_slices[: count // 4] if segmentation.labels.same_grid(image) else ()
    shown = _chosen_slices(marks.array, count, doubtful)
    grey = normalised(order.to_stack(image).array[box][shown], _WINDOW_PERCENTILES)
    height_mm, width_mm = marks.shape[1:] * marks.spacing[1:]
    pixels_per_mm = tile_pixels / max(width_mm, height_mm)
    size = max(round(width_mm * pixels_per_mm), 1), max(round(height_mm * pixels_per_mm), 1)
    tiles = [_tile(plane, marks.array[index], size, f"slice {index}") for plane, index in zip(grey, shown, strict=True)]
    _draw_scale_bar(tiles[-1], pixels_per_mm)
    return _sheet(tiles, min(columns, len(tiles)))


def thumbnail(image: Volume, segmentation: Segmentation) -> Image.Image:
    return montage(image, segmentation, count=1)


def doubtful_slices(segmentation: Segmentation) -> tuple[int, ...]:
    """Worst first. Where the method named none, the slice with the most placenta."""
    axis = segmentation.slice_axis
    named = tuple(int(each) for each in segmentation.review_slices if 0 <= each < segmentation.labels.shape[axis])
    in_plane = tuple(each for each in range(3) if each != axis)
    return named or (int(np.count_nonzero(segmentation.labels.array == PLACENTA, axis=in_plane).argmax()),)


def labels_on(image: Volume, segmentation: Segmentation) -> Volume:
    """The labels on the image's grid. Refuses a segmentation that does not lie on that image."""
    own, labels = segmentation.labels, segmentation.merged.labels.resampled_to(image)
    kept_ml, own_ml = (np.count_nonzero(one.array == PLACENTA) * one.voxel_ml for one in (labels, own))
    if kept_ml <= 0.8 * own_ml:
        raise InputError("The segmentation is empty or does not lie on this image. Give the image it was made from.")
    return labels


def write_picture(picture: Image.Image, path: PathLike) -> None:
    with atomic_path(Path(path)) as partial:
        picture.save(partial, quality=88)


def _upright(image: Volume, slice_axis: int) -> StackOrder:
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
    if count == 1:
        return [int(areas.argmax())]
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
