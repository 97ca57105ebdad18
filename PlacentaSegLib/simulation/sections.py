"""The tissues in a stack of slices, before any sequence has given them a brightness."""

from dataclasses import dataclass

import numpy as np

from ..segmentation import CAVITY, FETUS, FLUID
from ..volume import Array, Floats, Labels
from .fields import Texture, apply, log_uniform
from .placement import Placement
from .subject import Subject
from .tissues import Tissue

SHADE_STEP = TEXTURE_STEP = 1 / 32
"""Both are stored as bytes, in these units, so that training can keep many people in memory."""
TILE = 8
# Samples of one voxel as (pixel, pixel, share of the thickness). The middle one gives the true label.
SAMPLES = np.array([(-0.3, 0.3, -1 / 3), (0, 0, 0), (0.3, -0.3, 1 / 3)])
_SLICES_AT_ONCE = 6


@dataclass(frozen=True, eq=False)
class Sections:
    """Arrays end in (slice, row, column)."""

    tissue: Labels
    """At each sample of a voxel."""
    shade: Array
    """At each sample: the logarithm of a factor on the tissue's signal."""
    textures: Array
    """A fine and a coarse random field."""
    labels: Labels
    """1 placenta, 2 the rest of the cavity."""
    places: Floats
    """The middle of each tile in the person's own frame, for what changes slowly."""

    @property
    def middle_tissue(self) -> Labels:
        return self.tissue[1]

    @property
    def structures(self) -> Labels:
        """The labels, with the fetus and the fluid apart from the rest of the cavity."""
        inside, tissue, structures = self.labels == CAVITY, self.middle_tissue, self.labels.copy()
        structures[inside & (tissue >= Tissue.FETAL_SKIN)] = FETUS
        structures[inside & (tissue == Tissue.AMNIOTIC_FLUID)] = FLUID
        return structures


def section(
    subject: Subject, placement: Placement, axes: Floats, starts: Floats, size: tuple[int, int], view: int
) -> Sections:
    """`starts` (slice, sample, 3) are where each slice's first voxel lies, and `axes` (3, 2) step along and down it."""
    rows, columns = (-(-side // TILE) * TILE for side in size)
    v, u = np.indices((rows, columns), np.float32)
    in_plane = apply(axes, np.stack([_tiled(u), _tiled(v)]))
    rng = np.random.default_rng([subject.seed, 5])
    textures = [Texture(rng, log_uniform(rng, *band)) for band in ((3, 8), (9, 28))]
    parts = []
    for first in range(0, len(starts), _SLICES_AT_ONCE):
        origins = starts[first : first + _SLICES_AT_ONCE].reshape(-1, 3).T.astype(np.float32)
        points = placement.anatomical((in_plane[:, None] + origins[:, :, None, None]).reshape(3, -1, TILE**2))
        canvas, truth = subject.paint(points, np.random.default_rng([subject.seed, 4, view]))
        by_sample = (-1, len(SAMPLES), rows // TILE, columns // TILE, TILE, TILE)
        middle = points.reshape(3, *by_sample)[:, :, 1]
        parts.append(
            (
                _untiled(canvas.tissue.reshape(by_sample).swapaxes(0, 1)),
                _untiled(_bytes(canvas.shade / SHADE_STEP).reshape(by_sample).swapaxes(0, 1)),
                _untiled(np.stack([_bytes(texture(middle) / TEXTURE_STEP) for texture in textures])),
                _untiled(truth.reshape(by_sample)[:, 1]),
                middle[..., TILE // 2, TILE // 2].copy(),
            )
        )
    *voxels, places = (np.concatenate(arrays, axis=-3) for arrays in zip(*parts, strict=True))
    tissue, shade, fields, labels = (array[..., : size[0], : size[1]] for array in voxels)
    return Sections(tissue, shade, fields, labels, places)


def _bytes(values: Floats) -> Array:
    return np.clip(np.rint(values), -127, 127).astype(np.int8)


def _tiled(plane: Array) -> Array:
    return plane.reshape(-1, TILE, plane.shape[1] // TILE, TILE).swapaxes(1, 2).reshape(-1, TILE**2)


def _untiled(tiles: Array) -> Array:
    """(..., tile row, tile column, row, column) to (..., row, column)."""
    return tiles.swapaxes(-3, -2).reshape(*tiles.shape[:-4], tiles.shape[-4] * TILE, tiles.shape[-3] * TILE)
