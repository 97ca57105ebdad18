"""A stack as the report's viewer gets it: every slice in one JPEG, its labels in one PNG, and how to turn them."""

import base64
import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ..errors import InputError
from ..intensity import normalised
from ..segmentation import FLUID, PLACENTA, Segmentation
from ..stack import acquired_axis
from ..volume import Array, Floats, Volume, bounding_box
from .overlay import WINDOW_PERCENTILES, doubtful_slices, turned, upright

_MARGIN_MM = 40  # enough of the mother to show a placenta that the outline has missed
_LONGEST_SIDE, _MOST_PIXELS = 288, 2_400_000
_UNOUTLINED_SHARE = 0.55  # of that side, for a stack that has no outline to check
_JPEG_BLOCK, _JPEG_QUALITY = 8, 68
_LABEL_STEP = 50  # some browsers add noise to the pixels that a page reads back
_NAMED_COSINE = 0.4  # a direction gets a second letter from about 24 degrees off its axis


def stack_view(
    image: Volume, segmentation: Segmentation | None, os: ArrayLike | None = None, fused: Segmentation | None = None
) -> dict[str, Any] | None:
    """JSON values, or None for a blank image. The `segmentation` is on the image's grid, and `fused` on any."""
    order = upright(image, segmentation.slice_axis if segmentation else acquired_axis(image))
    whole = turned(image, order)
    own = order.as_stack(segmentation.labels.array) if segmentation else None
    part = whole.cropped(box := _box(whole, own, os))
    height, width = _size(part.shape, _LONGEST_SIDE * (1 if segmentation else _UNOUTLINED_SHARE))
    scale = np.diag([1, part.shape[1] / height, part.shape[2] / width, 1])
    scale[:3, 3] = (np.diag(scale)[:3] - 1) / 2
    try:
        grey = (normalised(np.ascontiguousarray(part.array), WINDOW_PERCENTILES) * 255).astype(np.uint8)
    except InputError:
        return None
    planes = [Image.fromarray(plane).resize((width, height), Image.Resampling.BICUBIC) for plane in grey]
    grid = Volume(np.array(planes), part.affine @ scale)
    view = {
        "shape": grid.shape,
        "spacing": grid.spacing.round(4).tolist(),
        "planes": [_plane(grid, axis) for axis in range(3)],
        "image": _sheet(grid.array, "jpeg", quality=_JPEG_QUALITY, optimize=True),
        "os": None if os is None else grid.to_index(os).round(2).tolist(),
        "doubtful": doubtful_slices(segmentation) if segmentation and segmentation.review_slices else (),
        "start": [size // 2 for size in grid.shape],
    }
    if segmentation and own is not None:
        rows, columns = (np.rint(scale[a, a] * np.arange(grid.shape[a]) + scale[a, 3]).astype(int) for a in (1, 2))
        labels = own[box][:, rows][:, :, columns]
        view |= {"labels": _label_sheet(labels), "start": _start(labels, doubtful_slices(segmentation)[0])}
    if fused:
        view["fused"] = _label_sheet(fused.labels.resampled_to(grid).array)
    return view


def _box(stack: Volume, labels: Array | None, os: ArrayLike | None) -> tuple[slice, ...]:
    shown = np.zeros(1, bool) if labels is None else np.asarray(((labels > 0) & (labels <= FLUID)).any(axis=0))
    if not shown.any():
        return (slice(None),) * 3
    if os is not None:
        shown[tuple(np.clip(stack.to_index(os)[1:], 0, np.array(shown.shape) - 1).astype(int))] = True
    return slice(None), *bounding_box(shown, _MARGIN_MM / stack.spacing[1:])


def _size(shape: Sequence[int], longest: float) -> list[int]:
    """In whole JPEG blocks, so that no slice bleeds into the next."""
    factor = min(1, longest / max(shape[1:]), math.sqrt(_MOST_PIXELS / math.prod(shape)))
    return [math.ceil(side * factor / _JPEG_BLOCK) * _JPEG_BLOCK for side in shape[1:]]


def _start(labels: Array, number: int) -> list[int]:
    """The voxel of placenta nearest to its middle in that slice, or else in all slices."""
    own = labels[number] == PLACENTA
    places = np.argwhere(own if own.any() else (labels == PLACENTA).any(axis=0))
    if not len(places):
        return [number, *(size // 2 for size in own.shape)]
    return [number, *places[np.linalg.norm(places - places.mean(axis=0), axis=1).argmin()].tolist()]


def _plane(grid: Volume, normal: int) -> dict[str, Any]:
    order = upright(grid, normal)
    shown = turned(grid, order)
    down, right = (shown.affine[:3, :3] / shown.spacing).T[1:]
    letters = [_letters(direction) for direction in (-down, right, down, -right)]
    return {"axes": order.axes, "flipped": order.flipped, "letters": letters}


def _letters(direction: Floats) -> str:
    axes = [axis for axis in np.argsort(-np.abs(direction)) if abs(direction[axis]) > _NAMED_COSINE]
    return "".join("RAS"[axis] if direction[axis] > 0 else "LPI"[axis] for axis in axes[:2])


def _label_sheet(labels: Array) -> str:
    table = np.zeros(256, np.uint8)
    table[: FLUID + 1] = np.arange(FLUID + 1) * _LABEL_STEP
    return _sheet(table[labels], "png")


def _sheet(stack: Array, kind: str, **options: Any) -> str:
    """Row after row of slices, about square, since browsers limit a picture's sides."""
    count, height, width = stack.shape
    columns = math.ceil(math.sqrt(count))
    padded = np.pad(stack, ((0, -count % columns), (0, 0), (0, 0)))
    sheet = padded.reshape(-1, columns, height, width).transpose(0, 2, 1, 3).reshape(-1, columns * width)
    Image.fromarray(sheet).save(stream := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
