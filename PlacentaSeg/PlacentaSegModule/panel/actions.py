"""What each button does. A method's name is its action's in `guidance`, and its button's in the .ui file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer

from PlacentaSegLib.errors import InputError

from .. import dependencies, jobs, sample
from ..jobs import SceneJob
from ..scene import choices, layout, nodes, points, result, surfaces, views
from ..scene.case import Case
from ..scene.joined import Joined
from ..scene.nodes import Node
from ..scene.outlines import Outline
from ..scene.points import Point
from ..scene.scan import SCRIBBLES, Scan
from ..workflow import Workflow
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

    def loadSample(self) -> None:
        self._workflow.start(sample.job(), lambda _: "")  # it needs only what Slicer has

    def exam(self, scan: Scan) -> None:
        def shown(copies: list[Node]) -> str:
            case = Case.of(scan)
            if not result.Result.of(scan) and choices.activeScan() == scan:
                views.switchTo(case.results[0].scan)  # the first stack loaded is often the localiser
            return _segmented(copies)

        self._start(lambda: jobs.exam(Case.of(scan)), shown)

    def segment(self, scan: Scan) -> None:
        self._start(lambda: jobs.automatic(scan, scan.bounds()), _segmented)

    def startOver(self, scan: Scan) -> None:
        case = Case.of(scan)
        self._brushes.letGo()
        copies = [case.discardJoins(), *map(result.discard, case.scans)]
        for each in case.scans:
            self.clearBounds(each)
            nodes.remove(nodes.find(each.volume, SCRIBBLES))
        self._workflow.say(_segmented([copy for copy in copies if copy]))

    def undo(self, scan: Scan) -> None:
        self._workflow.history.move(Case.of(scan), -1)

    def redo(self, scan: Scan) -> None:
        self._workflow.history.move(Case.of(scan), 1)

    def propagate(self, scan: Scan) -> None:
        self._start(lambda: jobs.propagate(scan, scan.scribbles(), scan.bounds(scan.scribbles())), _segmented)

    def correct(self, scan: Scan) -> None:
        self._start(lambda: jobs.correct(scan, scan.scribbles()), _segmented)

    def refine(self, scan: Scan) -> None:
        self._start(lambda: jobs.refine(Case.of(scan)), _segmented)

    def review(self, scan: Scan) -> None:
        shown = jobs.resultOf(scan)
        index, slices = views.showNextReviewSlice(shown), shown.reviewSlices
        self._workflow.say(f"Slice {index}: number {slices.index(index) + 1} of {len(slices)} to check.")

    def outline(self, scan: Scan) -> None:
        display = _onShow(scan).node.GetDisplayNode()
        display.SetVisibility2D(not (display.GetVisibility() and display.GetVisibility2D()))
        display.SetVisibility(True)

    def joined(self, scan: Scan) -> None:
        views.showOwnNodes(joined=not isinstance(views.outlineOnShow(scan), Joined))

    def table(self, scan: Scan) -> None:
        layout.showTable(views.stackView(scan), not layout.tableIsShown())

    def show3D(self, scan: Scan) -> None:
        shown = _onShow(scan)
        surfaces.removeThickness(scan)
        surfaces.show(shown, not surfaces.isShown(shown))
        layout.frameIn3D(shown)

    def signal(self, scan: Scan, series: Node | None, echoTimes: str) -> None:
        if series is None:
            raise InputError("Choose the series or the map to measure.")
        self._start(lambda: jobs.signal(scan, series, echoTimes), lambda _: "")

    def thickness(self, scan: Scan) -> None:
        if surfaces.thicknessMap(scan):
            surfaces.removeThickness(scan)
        else:
            self._start(lambda: jobs.thickness(scan), lambda model: "")
            layout.frameIn3D(jobs.resultOf(scan))

    def edit(self, scan: Scan) -> None:
        shown = _onShow(scan)
        views.align(scan)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(shown.node)
        editor.setSourceVolumeNode(scan.volume)

    def export(self, scan: Scan) -> None:
        if path := dialogs.askOutput("Export this case", dialogs.CSV):
            self._start(lambda: jobs.export(Case.of(scan), path, cohort=False), lambda _: f"Wrote {Path(path)}")

    def cohort(self, scan: Scan) -> None:
        if path := dialogs.askOutput("Add this case to a cohort's table", dialogs.CSV, adding=True):
            case = Case.of(scan)
            self._start(lambda: jobs.export(case, path, cohort=True), lambda _: f"This case is now in {Path(path)}")

    def save(self, scan: Scan) -> None:
        shown = _onShow(scan)
        if path := dialogs.askOutput("Save the outline", dialogs.OUTLINE):
            self._start(
                lambda: jobs.saveJoined(shown, path) if isinstance(shown, Joined) else jobs.save(scan, path),
                lambda _: f"Wrote {Path(path)}",
            )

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
            self.ensurePackages()
            self._brushes.pickUp(brush, scan, millimetres)

    def _place(self, scan: Scan, point: Point) -> None:
        self._brushes.putDown()
        if point.placing:
            points.stopPlacing()
        else:
            views.align(scan)
            point.startPlacing()

    def _start(self, make: Callable[[], SceneJob], onSuccess: Callable[[Any], str]) -> None:
        self.ensurePackages()
        self._workflow.start(make(), onSuccess)

    def ensurePackages(self) -> None:
        """A Python that the user has chosen is theirs to keep up."""
        gpu = choices.settings().device in ("cuda", "mps")
        if self._workflow.worker.environment is None and dependencies.ensure(gpu=gpu):
            self._workflow.restartWorker()


def _onShow(scan: Scan) -> Outline:
    return views.outlineOnShow(scan) or jobs.resultOf(scan)


def _segmented(copies: list[Node]) -> str:
    views.showOwnNodes()
    if (scan := choices.activeScan()) and (shown := views.outlineOnShow(scan)):
        shown.node.GetDisplayNode().SetVisibility2D(True)
    return " ".join(f"The outline with your edits is kept, hidden, as '{copy.GetName()}'." for copy in copies)
