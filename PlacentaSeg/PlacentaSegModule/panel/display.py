"""Showing the scene's state in the panel's widgets. Nothing here changes the scene."""

from html import escape
from typing import Any

import qt

from PlacentaSegLib.pipeline.options import CHOICES

from .. import summary
from ..guidance import Guidance
from ..scene import choices, surfaces
from ..scene.case import NAME, WEEKS, Case
from ..scene.points import Point
from ..scene.result import Result
from ..scene.scan import Scan
from ..workflow import Workflow
from .brushes import BRUSHES, Brushes


class Display:
    def __init__(self, ui: Any, buttons: dict[str, str]) -> None:
        """`buttons` gives the action of each button, by its name without `Button`."""
        self._ui, self._buttons = ui, buttons
        self._toolTips = {name: self.button(name).toolTip for name in buttons}

    def button(self, name: str) -> qt.QAbstractButton:
        return getattr(self._ui, f"{name}Button")

    def showProgress(self, workflow: Workflow) -> None:
        ui, job = self._ui, workflow.job
        ui.progressBar.visible = ui.cancelButton.visible = bool(job)
        if job:
            ui.progressBar.value = round(100 * job.fraction)
            ui.progressBar.format = f"{job.step} (%p%)"

    def show(self, guidance: Guidance, workflow: Workflow, brushes: Brushes) -> None:
        ui, scan, blocked = self._ui, guidance.scan, dict(guidance.blocked)
        ui.nextLabel.text = guidance.next
        self.showProgress(workflow)
        _showLine(ui.messageLabel, workflow.message.text)
        style = f"color: {summary.WARNING_COLOUR}; font-weight: bold" if workflow.message.failed else ""
        if ui.messageLabel.styleSheet != style:
            ui.messageLabel.styleSheet = style
        if not (scan and brushes.areOn(scan)):
            blocked.setdefault("history", "Pick up a brush first.")
        for name, action in self._buttons.items():
            self.button(name).enabled = action not in blocked
            self.button(name).toolTip = f"<p>{escape(blocked.get(action, self._toolTips[name]))}</p>"
        for action in ("segment", "propagate", "refine"):
            _showLine(getattr(ui, f"{action}Hint"), guidance.hints.get(action, ""))
        for brush in BRUSHES:
            self.button(brush).checked = brushes.inHand(scan) == brush
        for widget in (ui.viewsSelector, ui.nameEdit, ui.weeksEdit):
            widget.enabled = bool(scan)
        self._showScans(scan)
        self._showCase(scan)

    def showSettings(self) -> None:
        settings = choices.settings()
        for name in CHOICES:
            getattr(self._ui, f"{name}Combo").currentText = getattr(settings, name)
        if not self._ui.modelEdit.modified:  # or else the user is typing
            _showText(self._ui.modelEdit, str(settings.model or ""))

    def _showScans(self, usable: Scan | None) -> None:
        active, selector = choices.activeScan(), self._ui.viewsSelector
        self._ui.scanSelector.setCurrentNode(active.volume if active else None)
        ticked = [scan.volume for scan in Case.of(usable).scans] if usable else []
        for volume in set(ticked) ^ set(selector.checkedNodes()):
            selector.setCheckState(volume, qt.Qt.Checked if volume in ticked else qt.Qt.Unchecked)

    def _showCase(self, scan: Scan | None) -> None:
        ui, case, result = self._ui, scan and Case.of(scan), scan and Result.of(scan)
        for index, button in enumerate((ui.firstBoundButton, ui.lastBoundButton)):
            point = scan.boundPoints[index] if scan else None
            button.checked = bool(point and point.placing)
            button.text = _boundText(scan, point) if scan and point else ("Inferior slice", "Superior slice")[index]
        ui.osButton.checked = bool(case and case.os.placing)
        ui.show3DButton.checked = bool(result and surfaces.isShown(result))
        ui.thicknessButton.checked = bool(scan and surfaces.thicknessMap(scan))
        ui.nameEdit.placeholderText = case.scans[0].name if case else ""
        for edit, field in ((ui.nameEdit, NAME), (ui.weeksEdit, WEEKS)):
            _showText(edit, case.text(field) if case else "")
        _showLine(ui.resultsLabel, summary.of(scan) if scan else "")


def _boundText(scan: Scan, point: Point) -> str:
    index = scan.sliceOf(point)
    return point.label if index is None else f"{point.label}: {index}"


def _showLine(label: qt.QLabel, text: str) -> None:
    label.text, label.visible = text, bool(text)


def _showText(edit: qt.QLineEdit, text: str) -> None:
    if edit.text != text:  # setting it moves the cursor
        edit.text = text
