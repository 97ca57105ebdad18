"""Stacks of thick slices through a simulated person, with known motion."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ..volume import Array, Floats, Volume
from .artefacts import degrade
from .fields import Waves, apply, random_turn
from .subject import Subject
from .tissues import CONTRASTS, Appearance
from .traits import Traits

# The directions of the first, second and slice axes.
PLANES = {
    "axial": ((-1, 0, 0), (0, -1, 0), (0, 0, 1)),
    "sagittal": ((0, -1, 0), (0, 0, -1), (1, 0, 0)),
    "coronal": ((-1, 0, 0), (0, 0, -1), (0, -1, 0)),
}
_TILE = 8
_SLICES_AT_ONCE = 6
# Samples of one voxel as (share of the thickness, pixel, pixel). The middle one gives the true label.
_SAMPLES = np.array([(-1 / 3, -0.3, 0.3), (0, 0, 0), (1 / 3, 0.3, -0.3)])


@dataclass(frozen=True)
class Protocol:
    """How one stack is taken."""

    plane: str
    contrast: str
    """`t2` for single-shot T2, or `ssfp` for balanced SSFP."""
    pixel_mm: float
    slice_mm: float
    tilt_degrees: float
    """The standard deviation of the stack's obliquity around each axis."""
    margin_mm: float
    """In-plane room around the uterus; a small one is a tight field of view."""
    motion_mm: float
    """The standard deviation of each slice's in-plane shift."""
    deformation_mm: float = 0
    """The size of the smooth movement of the whole person since the header was set."""
    thickness_mm: float | None = None
    """The slice spacing, unless given."""
    shape: tuple[int, int, int] | None = None
    """Enough to cover the uterus, unless given."""
    offset_mm: tuple[float, float, float] = (0, 0, 0)
    """From the middle of the uterus to the middle of the stack, along the stack's axes."""

    @classmethod
    def random(cls, rng: Generator) -> "Protocol":
        return cls(
            plane=str(rng.choice(list(PLANES), p=(0.45, 0.35, 0.2))),
            contrast=str(rng.choice(CONTRASTS, p=(0.7, 0.3))),
            pixel_mm=float(rng.uniform(1.1, 1.9)),
            slice_mm=float(rng.uniform(2, 8)),
            tilt_degrees=float(rng.choice([2, 20], p=(0.65, 0.35))),
            margin_mm=float(rng.uniform(15, 100)),
            motion_mm=float(rng.uniform(0, 1.5)),
        )


class Placement:
    """Where the person really was, against where the header says."""

    def __init__(self, rng: Generator, subject: Subject, deformation_mm: float) -> None:
        self._unroll = Rotation.from_euler("z", subject.roll_degrees, degrees=True).as_matrix()
        self._waves, self._size = Waves(rng, 350, channels=3), deformation_mm / 3**0.5
        self._shift = rng.normal(0, self._size, 3)

    def anatomical(self, world: Floats) -> Floats:
        """The person's own coordinates of world points, both (3, ...). They name the same tissue in every view."""
        points = apply(self._unroll, world, self._shift)
        return points + self._size * self._waves(points) if self._size else points

    def half_extent(self, radii: Floats, directions: Floats) -> Floats:
        """Half the width, along each of three world directions, of an ellipsoid in her frame."""
        return np.linalg.norm(radii[:, None] * (self._unroll @ directions), axis=0)

    def roughly_in_world(self, point: Floats) -> Floats:
        return self._unroll.T @ point


@dataclass(frozen=True, eq=False)
class SimulatedScan:
    """Slices run along the last axis."""

    image: Volume
    labels: Volume
    """The truth on each slice as acquired: 1 placenta, 2 the rest of the cavity."""
    tissues: Volume
    """Each voxel's `Tissue`."""
    traits: Traits
    protocol: Protocol
    slice_shifts_mm: Floats
    """Slice k shows at (u, v) what an unmoved slice would show at (u, v) + slice_shifts_mm[k]."""
    placement: Placement


def simulate(seed: int, *, view: int = 0, **options: Any) -> SimulatedScan:
    """Scan a random person. Options fix any field of `Traits` or `Protocol`; the rest follow from the seed.

    The same seed and traits with another `view` number give another stack of the same person.
    """
    traits = {field.name: options.pop(field.name) for field in fields(Traits) if field.name in options}
    protocol = replace(Protocol.random(np.random.default_rng([seed, 1, view])), **options)
    return scan(Subject(seed, **traits), protocol, view)


def scan(subject: Subject, protocol: Protocol, view: int = 0) -> SimulatedScan:
    rng = np.random.default_rng([subject.seed, 2, view])
    placement = Placement(rng, subject, protocol.deformation_mm)
    grid = _plan_grid(rng, subject, protocol, placement)
    width, height, count = grid.shape
    # Interleaved passes are taken a while apart, so odd and even slices differ more than chance would have it.
    shifts = protocol.motion_mm * (
        0.8 * rng.normal(size=(count, 2)) + 0.6 * rng.normal(size=(2, 2))[np.arange(count) % 2]
    )
    shifts -= shifts.mean(axis=0)
    appearance = Appearance(np.random.default_rng([subject.seed, 3]), protocol.contrast, subject.traits)

    rows, columns = -(-height // _TILE) * _TILE, -(-width // _TILE) * _TILE
    v, u = np.indices((rows, columns), np.float32)
    in_plane = apply(grid.affine[:3, :2], np.stack([_tiled(u), _tiled(v)]))
    depth_share = (protocol.thickness_mm or protocol.slice_mm) / protocol.slice_mm
    starts = np.column_stack([shifts / protocol.pixel_mm, np.arange(count)])
    starts = grid.to_world(starts[:, None] + _SAMPLES[:, [1, 2, 0]] * (1, 1, depth_share)).astype(np.float32)

    signals, labels, tissues, places = [], [], [], []
    for first in range(0, count, _SLICES_AT_ONCE):
        origins = starts[first : first + _SLICES_AT_ONCE].reshape(-1, 3).T
        points = placement.anatomical((in_plane[:, None] + origins[:, :, None, None]).reshape(3, -1, _TILE**2))
        canvas, truth = subject.paint(points, np.random.default_rng([subject.seed, 4, view]))
        signal, body = np.zeros_like(canvas.shade), np.flatnonzero(canvas.tissue.any(axis=1))
        signal[body] = appearance.signal(points.take(body, axis=1), canvas.tissue[body], canvas.shade[body])
        signals.append(_untiled(signal, rows, columns).mean(axis=-3))
        labels.append(_untiled(truth, rows, columns)[:, 1])
        tissues.append(_untiled(canvas.tissue, rows, columns)[:, 1])
        places.append(_untiled(points, rows, columns)[:, :, 1])

    image = degrade(np.concatenate(signals), np.concatenate(places, axis=1), protocol.pixel_mm, protocol.contrast, rng)
    return SimulatedScan(
        grid.with_array(np.rint(image[:, :height, :width].T * 800).astype(np.int16)),
        grid.with_array(np.concatenate(labels)[:, :height, :width].T),
        grid.with_array(np.concatenate(tissues)[:, :height, :width].T),
        subject.traits,
        protocol,
        shifts,
        placement,
    )


def _plan_grid(rng: Generator, subject: Subject, protocol: Protocol, placement: Placement) -> Volume:
    directions = random_turn(rng, protocol.tilt_degrees) @ np.array(PLANES[protocol.plane], float).T
    spacing = np.array([protocol.pixel_mm, protocol.pixel_mm, protocol.slice_mm])
    if subject.uterus:
        middle, radii = np.zeros(3), 1.15 * subject.uterus.sac.radii + 12
    else:
        low, high = subject.mother.extent
        middle, radii = (
            low + (high - low) * np.array([*rng.uniform(0.4, 0.6, 2), rng.beta(0.9, 0.65) * 0.9]),
            np.full(3, 100.0),
        )
    half_extent = placement.half_extent(radii, directions) + np.array([protocol.margin_mm] * 2 + [protocol.slice_mm])
    shape = np.array(protocol.shape or np.ceil(2 * half_extent / spacing), int)
    affine = np.eye(4)
    affine[:3, :3] = directions * spacing
    affine[:3, 3] = placement.roughly_in_world(middle) + directions @ (protocol.offset_mm - spacing * (shape - 1) / 2)
    return Volume(np.broadcast_to(np.uint8(0), tuple(shape)), affine)


def _tiled(plane: Array) -> Array:
    return plane.reshape(-1, _TILE, plane.shape[1] // _TILE, _TILE).swapaxes(1, 2).reshape(-1, _TILE**2)


def _untiled(tiles: Array, rows: int, columns: int) -> Array:
    """(..., tiles, points) to (..., slice, sample, row, column)."""
    lead = tiles.shape[:-2]
    blocks = tiles.reshape(*lead, -1, rows // _TILE, columns // _TILE, _TILE, _TILE)
    return blocks.swapaxes(-3, -2).reshape(*lead, -1, len(_SAMPLES), rows, columns)
