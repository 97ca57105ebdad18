"""Simulated scans and scribbles for fitting the classifiers."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...regions import distance_to, largest_part
from ...segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from ...simulation import SimulatedScan, draw_scribbles, simulate
from ...simulation.tissues import Tissue
from ...volume import Floats, Labels, Mask, Volume
from ...workspace import GREY_LEVELS, Workspace
from ..parameters import Parameters

ORGANS = ((Tissue.LIVER, Tissue.LIVER_VESSEL), (Tissue.SPLEEN,))
ORGAN_SHARE = 0.3
SMALLEST_ORGAN_ML = 100


@dataclass(frozen=True, eq=False)
class Case:
    """A simulated scan on the working grid."""

    image: Floats
    truth: Mask
    spacing: Floats

    @classmethod
    def of(cls, scan: SimulatedScan, truth: Mask) -> "Case":
        workspace = Workspace(scan.image, 2, Parameters().pixel_mm)
        return cls(workspace.image.array, workspace.reduced(truth) > 0.5, workspace.spacing)

    def varied(self, rng: np.random.Generator) -> "Case":
        """The same scan with another contrast curve, sharpness and size, and at times every second slice."""
        step = 2 if self.spacing[0] < 4.2 and rng.random() < 0.3 else 1
        image = ndimage.gaussian_filter(self.image[::step], max(rng.uniform(-0.4, 0.8), 0), axes=(1, 2))
        image = np.minimum(image * rng.choice([1, 1, 1.3]) / GREY_LEVELS, 1) ** rng.uniform(0.7, 1.3) * GREY_LEVELS
        spacing = self.spacing * [step, 1, 1] * rng.uniform(0.85, 1.05)
        return Case(image.astype(np.float32), self.truth[::step], spacing)

    def scribbled(self, rng: np.random.Generator) -> tuple[int, Labels]:
        """A slice and the stack's scribbles, by users from the thorough to the hasty."""
        appeal = self.truth.sum(axis=(1, 2)).astype(float) ** 3
        index = int(rng.choice(len(appeal), p=appeal / appeal.sum()))
        truth, spacing = self.truth[index], self.spacing[1:]
        plane = Volume(truth[..., None].astype(np.uint8), np.diag([*spacing, 100, 1]))
        drawn = draw_scribbles(plane, int(rng.integers(2**31)), length_mm=rng.uniform(100, 550)).array[..., 0]
        inside, against = drawn == PLACENTA, drawn == BACKGROUND_SCRIBBLE
        if rng.random() < 0.3:  # a wide brush
            inside |= (distance_to(inside, spacing) < rng.uniform(1, 4)) & (distance_to(~truth, spacing) > 3)
        if rng.random() < 0.5:
            against = _straight_lines(distance_to(truth, spacing), spacing, rng)
        scribbles = np.zeros(self.truth.shape, np.uint8)
        scribbles[index] = PLACENTA * inside + BACKGROUND_SCRIBBLE * against
        return index, scribbles


def simulated_case(seed: int) -> Case:
    """A placenta; or at times a liver or a spleen, so that the classifiers also meet other shapes and neighbours."""
    rng = np.random.default_rng(seed)
    margin_mm, slice_mm, pixel_mm = rng.uniform((10, 2.5, 1.5), (40, 8, 1.9))
    if rng.random() < ORGAN_SHARE:
        grid = {"plane": "axial", "margin_mm": 70, "slice_mm": rng.uniform(5, 9), "pixel_mm": pixel_mm}
        scan = simulate(seed, pregnant=False, offset_mm=(0, 0, 50), **grid)
        organ = largest_part(np.isin(scan.tissues.array, ORGANS[rng.integers(len(ORGANS))]))
        if organ.sum() * scan.image.voxel_ml > SMALLEST_ORGAN_ML:
            return Case.of(scan, organ)
    scan = simulate(seed, margin_mm=margin_mm, slice_mm=slice_mm, pixel_mm=pixel_mm)
    return Case.of(scan, scan.labels.array == PLACENTA)


def _straight_lines(away_mm: Floats, spacing: Floats, rng: np.random.Generator) -> Mask:
    """One to three lines, anywhere near the placenta."""
    lines = np.zeros(away_mm.shape, bool)
    for point in rng.choice(np.argwhere((away_mm > 5) & (away_mm < 45)), rng.integers(1, 4)):
        down, across = ((np.indices(lines.shape).T - point) * spacing).T
        turned = (down + 1j * across) * np.exp(2j * np.pi * rng.random())
        lines |= (np.abs(turned.real) < rng.uniform(15, 70)) & (np.abs(turned.imag) < 2)
    return lines & (away_mm > 5)
