"""Placentas whose measures are known exactly, on oblique grids."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from PlacentaSegLib.segmentation import Segmentation
from PlacentaSegLib.structures import RESULT_SEGMENTS
from PlacentaSegLib.volume import Volume


@dataclass(frozen=True)
class Shape:
    label_at: object
    """Takes x, y and z in RAS millimetres."""
    reach_mm: float
    known: dict
    """By their names in `Measurements`."""

    def on_grid(self, degrees=(25, 15, 40), spacing=(1, 1, 4), shear=0.0):
        affine = np.eye(4)
        edges = np.diag(np.array(spacing, float))
        edges[0, 2] = shear * spacing[2]
        affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() @ edges
        half = self.reach_mm * np.linalg.norm(np.linalg.inv(affine[:3, :3]), axis=1)
        size = 2 * np.ceil(half).astype(int) + 4
        affine[:3, 3] = -affine[:3, :3] @ (size / 2 - (0.37, 0.61, 0.29))
        indices = np.ogrid[: size[0], : size[1], : size[2]]
        world = [sum(row[axis] * indices[axis] for axis in range(3)) + row[3] for row in affine[:3]]
        labels = self.label_at(*world).astype(np.uint8)
        return Segmentation(Volume(labels, affine), slice_axis=2, structures=RESULT_SEGMENTS[: 1 + (2 in labels)])


def disc(radius=70.0, thickness=25.0):
    known = {
        "placenta_ml": np.pi * radius**2 * thickness / 1000,
        "mean_thickness_mm": thickness,
        "max_thickness_mm": thickness,
        "surface_area_cm2": 2 * np.pi * radius * (radius + thickness) / 100,
    }
    return Shape(
        lambda x, y, z: (np.hypot(x, y) <= radius) & (abs(z) <= thickness / 2), np.hypot(radius, thickness), known
    )


def lens(radius=75.0, thickness=32.0):
    """An oblate spheroid. Its mean thickness is its volume over the area it covers."""
    c = thickness / 2
    e = np.sqrt(1 - (c / radius) ** 2)
    known = {
        "placenta_ml": 4 / 3 * np.pi * radius**2 * c / 1000,
        "mean_thickness_mm": 2 / 3 * thickness,
        "max_thickness_mm": thickness,
        "surface_area_cm2": 2 * np.pi * (radius**2 + c**2 * np.arctanh(e) / e) / 100,
    }
    return Shape(lambda x, y, z: (x**2 + y**2) / radius**2 + (z / c) ** 2 <= 1, radius, known)


def lining(radius=85.0, thickness=24.0, degrees=60.0):
    """A round uterus, lined out to `degrees` from its top. The lining's blunt rim faces the cavity."""
    inner, angle = radius - thickness, np.radians(degrees)
    solid_angle = 2 * np.pi * (1 - np.cos(angle))
    placenta, total = solid_angle * (radius**3 - inner**3) / 3000, 4 * np.pi * radius**3 / 3000

    def label_at(x, y, z):
        r = np.sqrt(x**2 + y**2 + z**2)
        return (r <= radius) * np.where((r >= inner) & (z >= r * np.cos(angle)), 1, 2)

    known = {
        "placenta_ml": placenta,
        "cavity_ml": total - placenta,
        "total_ml": total,
        "placenta_share_percent": 100 * placenta / total,
        "mean_thickness_mm": thickness,
        "max_thickness_mm": thickness,
        "maternal_area_cm2": solid_angle * radius**2 / 100,
        "fetal_area_cm2": (solid_angle * inner**2 + np.pi * np.sin(angle) * (radius**2 - inner**2)) / 100,
    }
    return Shape(label_at, radius, known)


def dome(radius=85.0, thickness=35.0):
    """The top of a round uterus, cut off flat, so that it thins to a sharp edge as placentas do."""
    known = {
        "placenta_ml": np.pi * thickness**2 * (radius - thickness / 3) / 1000,
        "max_thickness_mm": thickness,
        "maternal_area_cm2": 2 * np.pi * radius * thickness / 100,
        "fetal_area_cm2": np.pi * thickness * (2 * radius - thickness) / 100,
    }
    return Shape(
        lambda x, y, z: (x**2 + y**2 + z**2 <= radius**2) * np.where(z >= radius - thickness, 1, 2), radius, known
    )


def wall_point(degrees, azimuth=30.0, radius=85.0):
    """On the round uterus's wall, so many degrees from its top."""
    polar, around = np.radians([degrees, azimuth])
    return radius * np.array([np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around), np.cos(polar)])


def chord_mm(degrees, radius=85.0):
    return 2 * radius * np.sin(np.radians(degrees) / 2)


def small_case(spacing=(2.5, 2.5, 4)):
    """A quick image and segmentation of a lined uterus."""
    segmentation = lining(55, 20).on_grid(spacing=spacing)
    labels = segmentation.labels
    noise = np.random.default_rng(0).normal(0, 8, labels.shape)
    return labels.with_array((np.array([100, 400, 900])[labels.array] + noise).astype(np.int16)), segmentation
