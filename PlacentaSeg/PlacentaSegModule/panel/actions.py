"""What each button does. A method's name is its action's in `guidance`, and its button's in the .ui file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer

from .. import dependencies, jobs
from ..jobs import SceneJob
from ..scene import points, surfaces, views
from ..scene.case import Case
from ..scene.nodes import Node
from ..scene.points import Point
from ..scene.scan import Scan
from ..workflow import Message, Workflow
from . import dialogs
from .brushes import Brushes


class Actions:
    def __init__(self, workflow: Workflow, brushes: Brushes) -> None:
        self._workflow, self._brushes = workflow, brushes

    def firstBound(self, scan: Scan) -> None:
        self._place(scan, scan.boundPoints[0])

    def lastBound(self, scan: Scan) -> None:
        self._place(scan, scan.boundPoints[1])

    def clearBounds(self, scan: Scan) -> None:
        for point in scan.boundPoints:
            point.clear()

    def os(self, scan: Scan) -> None:
        self._place(scan, Case.of(scan).os)

    def clearOs(self, scan: Scan) -> None:
        Case.of(scan).os.clear()

    def segment(self, scan: Scan) -> None:
        self._start(lambda: jobs.automatic(scan, scan.bounds()), _segmented, network=True)

    def propagate(self, scan: Scan) -> None:
        self._start(lambda: jobs.propagate(scan, scan.scribbles(), scan.bounds(scan.scribbles())), _segmented)

    def correct(self, scan: Scan) -> None:
        self._start(lambda: jobs.correct(scan, scan.scribbles()), _segmented)

    def refine(self, scan: Scan) -> None:
        self._start(lambda: jobs.refine(Case.of(scan)), _segmented)

    def review(self, scan: Scan) -> None:
        result = jobs.resultOf(scan)
        index, slices = views.showNextReviewSlice(result), result.reviewSlices
        self._workflow.message = Message(f"Slice {index}: number {slices.index(index) + 1} of {len(slices)} to check.")

    def show3D(self, scan: Scan) -> None:
        result = jobs.resultOf(scan)
        surfaces.removeThickness(scan)
        surfaces.show(result, not surfaces.isShown(result))
        slicer.util.resetThreeDViews()

    def thickness(self, scan: Scan) -> None:
        if surfaces.thicknessMap(scan):
            surfaces.removeThickness(scan)
        else:
            self._start(lambda: jobs.thickness(scan), lambda model: "")
            slicer.util.resetThreeDViews()

    def edit(self, scan: Scan) -> None:
        result = jobs.resultOf(scan)
        views.align(scan)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(result.node)
        editor.setSourceVolumeNode(scan.volume)

    def export(self, scan: Scan) -> None:
        if path := dialogs.askOutput("Export this case", dialogs.CSV):
            self._start(lambda: jobs.export(Case.of(scan), path, cohort=False), lambda _: f"Wrote {Path(path)}")

    def cohort(self, scan: Scan) -> None:
        if path := dialogs.askOutput("Add this case to a cohort's table", dialogs.CSV, adding=True):
            case = Case.of(scan)
            self._start(lambda: jobs.export(case, path, cohort=True), lambda _: f"This case is now in {Path(path)}")

    def report(self, scan: Scan) -> None:
        def opened(_: None) -> str:
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(path))
            return f"Wrote {Path(path)}"

        if path := dialogs.askOutput("Write a report", dialogs.HTML):
            self._start(lambda: jobs.report(scan, path), opened)

    def brush(self, scan: Scan, brush: str, millimetres: int) -> None:
        if self._brushes.inHand(scan) == brush:
            self._brushes.putDown()
        else:
            self._ensurePackages()
            self._brushes.pickUp(brush, scan, millimetres)

    def _place(self, scan: Scan, point: Point) -> None:
        self._brushes.putDown()
        if point.placing:
            points.stopPlacing()
        else:
            views.align(scan)
            point.startPlacing()

    def _start(self, make: Callable[[], SceneJob], onSuccess: Callable[[Any], str], *, network: bool = False) -> None:
        self._ensurePackages(network=network)
        self._workflow.start(make(), onSuccess)

    def _ensurePackages(self, *, network: bool = False) -> None:
        """A Python that the user has chosen is theirs to keep up."""
        if self._workflow.worker.environment is None and dependencies.ensure(network=network):
            self._workflow.restartWorker()


def _segmented(copies: list[Node]) -> str:
    views.showOwnNodes()
    return " ".join(f"The outline with your edits is kept, hidden, as '{copy.GetName()}'." for copy in copies)
