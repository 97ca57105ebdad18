"""The entry point that 3D Slicer loads. The module itself is in `PlacentaSegModule`."""

import sys
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# In a checkout the library is one folder up. In an installed extension it lies beside this file.
_CHECKOUT = Path(__file__).resolve().parents[1]
if (_CHECKOUT / "PlacentaSegLib").is_dir() and str(_CHECKOUT) not in sys.path:
    sys.path.insert(0, str(_CHECKOUT))

from PlacentaSegModule import resourcePath, startup  # noqa: E402
from PlacentaSegModule.logic import PlacentaSegLogic  # noqa: E402
from PlacentaSegModule.panel.selftest import PlacentaSegTest  # noqa: E402
from PlacentaSegModule.panel.widget import PlacentaSegWidget  # noqa: E402

__all__ = ["PlacentaSeg", "PlacentaSegLogic", "PlacentaSegTest", "PlacentaSegWidget"]


class PlacentaSeg(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("PlacentaSeg")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Colors", "Markups", "SampleData", "Segmentations", "Tables", "Terminologies"]
        parent.contributors = ["The PlacentaSeg contributors"]
        parent.icon = qt.QIcon(resourcePath("Icons/PlacentaSeg.svg"))
        parent.helpText = _(
            "Segments the placenta and the uterine cavity in fetal MRI, and measures them. The line at the top of the "
            "panel says what to do next; Sample Data has a simulated pregnancy to try it on. "
            "This is research software, not a medical device: check every outline before using its numbers."
        )
        parent.acknowledgementText = _(
            "The scribble method follows Slic-Seg (Wang et al. 2016, Medical Image Analysis 34), and the network "
            "follows Shahedi et al."
        )
        slicer.app.connect("startupCompleted()", startup.onStartupCompleted)
