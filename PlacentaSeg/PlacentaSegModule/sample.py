"""An easy simulated pregnancy to try the module on. It is computed, so nothing is downloaded."""

from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from PlacentaSegLib.volume import Volume

from .scene import views
from .scene.case import WEEKS, Case
from .scene.nodes import Node
from .scene.scan import Scan

if TYPE_CHECKING:
    from PlacentaSegLib.simulation import SimulatedScan

SEED, GESTATION = 5, 28
PLANES = ("axial", "sagittal")


def simulated(plane: str, **options: Any) -> "SimulatedScan":
    from PlacentaSegLib.simulation import simulate

    plain = dict.fromkeys(
        ("two_lobes", "twins", "thick_wall", "bright_wall", "fibroids", "on_her_side", "folded", "lobulated"), False
    )
    person = plain | {"weeks": GESTATION, "site": "anterior"}
    protocol = {"contrast": "t2", "pixel_mm": 1.4, "slice_mm": 5, "tilt_degrees": 2, "margin_mm": 45, "motion_mm": 0.5}
    return simulate(SEED, view=PLANES.index(plane), plane=plane, **(person | protocol | options))


def addVolume(image: Volume, name: str) -> Node:
    if np.linalg.det(image.affine) < 0:  # as Slicer does when it reads a file
        image = image.cropped((slice(None), slice(None), slice(None, None, -1)))
    return slicer.util.addVolumeFromArray(image.array.T, image.affine, slicer.mrmlScene.GenerateUniqueName(name))


def load(source: object = None) -> list[Node]:
    """Add both views to the scene, as one case. Sample Data passes its `source`."""
    scans = [Scan(addVolume(simulated(plane).image, f"Simulated {plane}")) for plane in PLANES]
    case = Case.of(scans[0])
    case.setViews(scans)
    case.setText(WEEKS, str(GESTATION))
    views.switchTo(scans[0])
    return [scan.volume for scan in scans]
