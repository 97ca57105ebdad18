"""An easy simulated pregnancy to try the module on. It is computed, so nothing is downloaded."""

from typing import TYPE_CHECKING, Any

from PlacentaSegLib.volume import Volume

from .jobs import SceneJob
from .scene import membership, views
from .scene.case import WEEKS, Case
from .scene.geometry import addVolume
from .scene.nodes import Node
from .scene.scan import Scan

if TYPE_CHECKING:
    from PlacentaSegLib.simulation import SimulatedScan

SEED, GESTATION = 5, 28
PLANES = ("axial", "sagittal")


def recipe(plane: str) -> dict[str, Any]:
    """The arguments of `simulate`."""
    plain = dict.fromkeys(
        ("two_lobes", "twins", "thick_wall", "bright_wall", "fibroids", "on_her_side", "folded", "lobulated"), False
    )
    person = plain | {"seed": SEED, "weeks": GESTATION, "site": "anterior"}
    protocol = {"contrast": "t2", "pixel_mm": 1.4, "slice_mm": 5, "tilt_degrees": 2, "margin_mm": 45, "motion_mm": 0.5}
    return person | protocol | {"view": PLANES.index(plane), "plane": plane}


def simulated(plane: str, **options: Any) -> "SimulatedScan":
    from PlacentaSegLib.simulation import simulate

    return simulate(**recipe(plane) | options)


def load() -> list[Node]:
    """Add both views to the scene, as one case. It takes some seconds, for which the panel has `job`."""
    return _add([simulated(plane).image for plane in PLANES])


def job() -> SceneJob:
    return SceneJob("simulate", [], {"planes": [recipe(plane) for plane in PLANES]}, _add)


def _add(images: list[Volume]) -> list[Node]:
    scans = [Scan(addVolume(image, f"Simulated {plane}")) for image, plane in zip(images, PLANES, strict=True)]
    case = Case.of(scans[0])
    membership.setViews(case, scans)
    case.setText(WEEKS, str(GESTATION))
    views.switchTo(scans[0])
    return [scan.volume for scan in scans]
