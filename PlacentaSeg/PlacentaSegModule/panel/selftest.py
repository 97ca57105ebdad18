"""What "Reload and Test" runs: the whole workflow on the simulated pregnancy, through the panel's buttons."""

import csv
import tempfile
import time
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from PlacentaSegLib.segmentation import PLACENTA
from PlacentaSegLib.structures import SCRIBBLE_SEGMENTS
from PlacentaSegLib.volume import Volume
from PlacentaSegLib.worker.client import POLL_SECONDS

from .. import sample
from ..scene import segments
from ..scene.scan import Scan

_TOLERANCE = 0.35  # of the true volume: this checks the installation, not the method's accuracy


class PlacentaSegTest(ScriptedLoadableModuleTest):
    """Adds the sample to the scene, and leaves what is there already."""

    def test_wholeWorkflow(self) -> None:
        from PlacentaSegLib.simulation import draw_scribbles

        self.panel = slicer.util.getModuleWidget("PlacentaSeg")
        volume = sample.load()[0]
        truth = sample.simulated(sample.PLANES[0]).labels
        self.trueMl = (truth.array == PLACENTA).sum() * truth.voxel_ml

        self.delayDisplay("The network, and a correction")
        self._press("segment", volume)
        self._scribble(Scan(volume), draw_scribbles(truth, seed=0))
        self._press("correct", volume)
        self.delayDisplay("Scribbles")
        self._press("propagate", volume)
        self.delayDisplay("The exam")
        self._press("exam", volume)

        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "case.csv")
            self.panel.logic.exportCsv(volume, table)
            rows = list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()))
        self.assertEqual(len(rows), 1)
        self.assertAlmostEqual(float(rows[0]["placenta_ml"]), self.trueMl, delta=_TOLERANCE * self.trueMl)
        self.delayDisplay("Test passed")

    def _scribble(self, scan: Scan, scribbles: Volume) -> None:
        segments.write(scan.scribblesNode(), SCRIBBLE_SEGMENTS, scribbles.resampled_to(scan.image), scan.image)

    def _press(self, action: str, volume: Any) -> None:
        self.panel.refresh()
        button, workflow = getattr(self.panel.ui, f"{action}Button"), self.panel.workflow
        self.assertTrue(button.enabled, button.toolTip)
        button.click()
        while workflow.job:
            slicer.app.processEvents()
            time.sleep(POLL_SECONDS)
        self.assertFalse(workflow.message.failed, workflow.message.text)
        measured = self.panel.logic.measure(volume).measurements["placenta_ml"]
        self.assertAlmostEqual(measured, self.trueMl, delta=_TOLERANCE * self.trueMl)
