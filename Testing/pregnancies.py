"""Small simulated stacks that several test files share."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from PlacentaSegLib.simulation import simulate
from PlacentaSegLib.volume import Volume

SMALL = {"contrast": "t2", "pixel_mm": 2.0, "slice_mm": 5.0, "margin_mm": 30, "tilt_degrees": 4, "motion_mm": 0.4}
PLAIN = dict.fromkeys(
    ("two_lobes", "twins", "thick_wall", "bright_wall", "fibroids", "on_her_side", "folded", "lobulated"), False
)


@cache
def small_scan(seed=5, plane="axial", view=0, **options):
    return simulate(seed, view=view, plane=plane, **{"weeks": 23, "site": "anterior"} | SMALL | PLAIN | options)


def with_moved_header(image, mm, degrees, seed=0):
    """The image with its header turned around its middle and shifted, each in a random direction; and that move."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in np.random.default_rng(seed).normal(size=(2, 3)))
    move, middle = np.eye(4), image.to_world(np.array(image.shape) / 2)
    move[:3, :3] = Rotation.from_rotvec(degrees * axis, degrees=True).as_matrix()
    move[:3, 3] = middle - move[:3, :3] @ middle + mm * direction
    return Volume(image.array, move @ image.affine), move


def registration_error_mm(first, second, warp):
    """The mean distance, over the first scan's placenta, between the tissue at a point and where `warp` takes it."""
    points = first.labels.to_world(np.argwhere(first.labels.array == 1)[::20])
    errors = first.placement.anatomical(points.T) - second.placement.anatomical(warp.forward(points).T)
    return float(np.linalg.norm(errors, axis=0).mean())


def restored(volume, axes, flips):
    """The same volume in the world, stored with another axis order and flips."""
    turned = Volume(volume.array.transpose(axes), volume.affine[:, [*axes, 3]])
    return turned.cropped(tuple(slice(None, None, -1 if flip else 1) for flip in flips))
