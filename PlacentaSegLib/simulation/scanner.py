"""Stacks of thick slices through a simulated person, with known motion."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from ..volume import Floats, Volume
from .artefacts import degrade
from .contrast import CONTRASTS, Appearance
from .fields import random_turn
from .placement import Placement
from .sections import SAMPLES, Sections, section
from .subject import Subject
from .traits import Traits

# The directions of the first, second and slice axes.
PLANES = {
    "axial": ((-1, 0, 0), (0, -1, 0), (0, 0, 1)),
    "sagittal": ((0, -1, 0), (0, 0, -1), (1, 0, 0)),
    "coronal": ((-1, 0, 0), (0, 0, -1), (0, -1, 0)),
}


@dataclass(frozen=True)
class Protocol:
    """How one stack is taken."""

    plane: str
    contrast: str
    """`t2` for single-shot T2, `ssfp` for balanced SSFP, or `epi` for gradient-echo EPI."""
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
    aimed_at_head: bool = False
    """A short stack about the fetal head, instead of one through the whole uterus."""
    most_voxels: int | None = None
    """Slices are left off a stack that would be larger."""

    @classmethod
    def random(cls, rng: Generator, contrast: str | None = None) -> "Protocol":
        drawn = str(rng.choice(CONTRASTS, p=(0.5, 0.2, 0.3)))
        epi = (contrast or drawn) == "epi"
        return cls(
            plane=str(rng.choice(list(PLANES), p=(0.45, 0.35, 0.2))),
            contrast=contrast or drawn,
            pixel_mm=float(rng.uniform(2, 3.5) if epi else rng.uniform(1.1, 1.9)),
            slice_mm=float(rng.uniform(2, 5 if epi else 8)),
            tilt_degrees=float(rng.choice([2, 20], p=(0.65, 0.35))),
            margin_mm=float(rng.uniform(15, 100)),
            motion_mm=float(rng.uniform(0, 1.5)),
        )


@dataclass(frozen=True, eq=False)
class SimulatedScan:
    """Slices run along the last axis."""

    image: Volume
    labels: Volume
    """The truth on each slice as acquired: 1 placenta, 2 the rest of the cavity."""
    structures: Volume
    """The same, with 3 for the fetus and 4 for the amniotic fluid."""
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
    protocol = replace(Protocol.random(np.random.default_rng([seed, 1, view]), options.get("contrast")), **options)
    return scan(Subject(seed, **traits), protocol, view)


def scan(subject: Subject, protocol: Protocol, view: int = 0) -> SimulatedScan:
    rng = np.random.default_rng([subject.seed, 2, view])
    grid, sections, shifts, placement = take_sections(subject, protocol, view, rng)
    signal = Appearance(np.random.default_rng([subject.seed, 3]), protocol.contrast, subject.traits).signal(sections)
    image = degrade(signal, sections, protocol.pixel_mm, protocol.contrast, rng)
    return SimulatedScan(
        grid.with_array(np.rint(np.minimum(image.T * 800, 32767)).astype(np.int16)),
        grid.with_array(sections.labels.T),
        grid.with_array(sections.structures.T),
        grid.with_array(sections.middle_tissue.T),
        subject.traits,
        protocol,
        shifts,
        placement,
    )


def take_sections(
    subject: Subject, protocol: Protocol, view: int, rng: Generator
) -> tuple[Volume, Sections, Floats, Placement]:
    """The stack's grid, the tissues on it, each slice's shift in mm, and how the person lay."""
    placement = Placement(rng, subject, protocol.deformation_mm)
    grid = _plan_grid(rng, subject, protocol, placement)
    width, height, count = grid.shape
    # Interleaved passes are taken a while apart, so odd and even slices differ more than chance would have it.
    shifts = protocol.motion_mm * (
        0.8 * rng.normal(size=(count, 2)) + 0.6 * rng.normal(size=(2, 2))[np.arange(count) % 2]
    )
    shifts -= shifts.mean(axis=0)
    depth_share = (protocol.thickness_mm or protocol.slice_mm) / protocol.slice_mm
    starts = np.column_stack([shifts / protocol.pixel_mm, np.arange(count)])
    starts = grid.to_world(starts[:, None] + SAMPLES * (1, 1, depth_share))
    return grid, section(subject, placement, grid.affine[:3, :2], starts, (height, width), view), shifts, placement


def _plan_grid(rng: Generator, subject: Subject, protocol: Protocol, placement: Placement) -> Volume:
    directions = random_turn(rng, protocol.tilt_degrees) @ np.array(PLANES[protocol.plane], float).T
    spacing = np.array([protocol.pixel_mm, protocol.pixel_mm, protocol.slice_mm])
    if subject.uterus:
        outline = directions.T @ placement.roughly_in_world(subject.uterus.outline)
        low, high = outline.min(axis=1), outline.max(axis=1)
        middle, half_extent = directions @ (low + high) / 2, (high - low) / 2 + 10
    else:
        low, high = subject.mother.extent
        place = np.array([*rng.uniform(0.4, 0.6, 2), rng.beta(0.9, 0.65) * 0.9])
        middle, half_extent = placement.roughly_in_world(low + (high - low) * place), np.full(3, 100.0)
    half_extent += np.array([protocol.margin_mm] * 2 + [protocol.slice_mm])
    if protocol.aimed_at_head and subject.uterus:
        middle, half_extent[2] = placement.roughly_in_world(subject.uterus.head_centre), rng.uniform(35, 65)
    shape = np.array(protocol.shape or np.ceil(2 * half_extent / spacing), int)
    centre = np.array(protocol.offset_mm, float)
    if protocol.most_voxels and (surplus := shape[2] - max(protocol.most_voxels // (shape[0] * shape[1]), 1)) > 0:
        shape[2] -= surplus
        centre[2] += rng.uniform(-0.5, 0.5) * surplus * protocol.slice_mm
    affine = np.eye(4)
    affine[:3, :3] = directions * spacing
    affine[:3, 3] = middle + directions @ (centre - spacing * (shape - 1) / 2)
    return Volume(np.broadcast_to(np.uint8(0), tuple(shape)), affine)
