"""A mask's surface in world space, freed of the steps that thick slices put into it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..volume import Array, Floats, Volume, bounding_box

_SMOOTHING_SLICES = 0.85  # σ in largest spacings: less leaves steps that add area, more rounds off the rim


@dataclass(frozen=True, eq=False)
class Faces:
    """The faces between a mask's voxels and the others."""

    centres: Floats
    """RAS millimetres."""
    vectors: Floats
    """Pointing outwards, and as long as the face's area in mm²."""

    @property
    def just_outside(self) -> Floats:
        """A point in the voxel beyond each face."""
        return self.centres + 0.01 * self.vectors / np.linalg.norm(self.vectors, axis=1, keepdims=True)


def faces_of(mask: Volume) -> Faces:
    part = padded(mask.cropped(bounding_box(mask.array)), np.ones(3, int), np.ones(3, int))
    area_vectors = np.linalg.inv(mask.affine[:3, :3]) * mask.voxel_ml * 1000  # one row for each axis
    centres, vectors = [], []
    for axis in range(3):
        step = np.diff(part.array.view(np.int8), axis=axis)
        indices = np.argwhere(step)
        centres.append(part.to_world(indices + np.eye(3)[axis] / 2))
        vectors.append(-step[tuple(indices.T)][:, None] * area_vectors[axis])
    return Faces(np.concatenate(centres), np.concatenate(vectors))


def padded(volume: Volume, before: Array, after: Array) -> Volume:
    """With so many voxels of 0 around it along each axis, in the same place in the world."""
    affine = volume.affine.copy()
    affine[:3, 3] = volume.to_world(-before)
    return Volume(np.pad(volume.array, np.c_[before, after]), affine)


def sample(volume: Volume, points: Floats, *, linear: bool = False) -> Array:
    """The values at RAS points of shape (..., 3); 0 outside the grid."""
    indices = np.moveaxis(volume.to_index(points), -1, 0)
    return ndimage.map_coordinates(volume.array, indices, order=int(linear), mode="grid-constant")


def depth_in_grid(grid: Volume, points: Floats) -> Floats:
    """Millimetres from RAS points to the nearest side of the grid; negative outside it."""
    indices = grid.to_index(points) + 0.5
    plane_spacing = 1 / np.linalg.norm(np.linalg.inv(grid.affine[:3, :3]), axis=1)
    return (np.minimum(indices, grid.shape - indices) * plane_spacing).min(axis=-1)


@dataclass(frozen=True, eq=False)
class Surface:
    """One point for each face, moved onto the surface where the blurred mask is one half."""

    faces: Faces
    points: Floats
    normals: Floats
    areas: Floats
    """Each face's area as projected onto the smooth surface, in mm². Steps add nothing to their sum."""
    blurred: Volume

    @classmethod
    def of(cls, mask: Volume) -> "Surface":
        faces = faces_of(mask)
        sigma = _SMOOTHING_SLICES * mask.spacing.max()
        blurred = _blurred(mask, sigma)
        slope = _gradient(blurred, faces.centres)
        steepness = np.maximum(np.linalg.norm(slope, axis=1), 1e-6)
        normals = -slope / steepness[:, None]
        shift = (sample(blurred, faces.centres, linear=True) - 0.5) / steepness  # one step of Newton's method
        points = faces.centres + normals * np.clip(shift, -sigma, sigma)[:, None]
        return cls(faces, points, normals, np.einsum("ij,ij->i", faces.vectors, normals), blurred)


def _blurred(mask: Volume, sigma_mm: float) -> Volume:
    sigma = sigma_mm / mask.spacing
    margin = np.ceil(3 * sigma).astype(int) + 1
    part = padded(mask.cropped(bounding_box(mask.array)), margin, margin)
    return part.with_array(ndimage.gaussian_filter(part.array, sigma, output=np.float32, truncate=3))


def _gradient(field: Volume, points: Floats) -> Floats:
    """Per millimetre, along R, A and S."""
    half_steps = field.affine[:3, :3].T / 2
    per_index = [
        sample(field, points + half, linear=True) - sample(field, points - half, linear=True) for half in half_steps
    ]
    return np.stack(per_index, axis=1) @ np.linalg.inv(field.affine[:3, :3])
