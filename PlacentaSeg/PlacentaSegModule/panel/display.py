"""Showing the scene's state in the panel's widgets. Nothing here changes the scene."""

from html import escape
from typing import Any

import qt

from .. import summary
from ..guidance import BUSY, Guidance
from ..reviewing import Review
from ..scene import choices, layout, surfaces, views
from ..scene.case import NAME, WEEKS, Case
from ..scene.joined import Joined
from ..scene.points import Point
from ..scene.scan import Scan
from ..workflow import Workflow
from .brushes import BRUSHES, Brushes

_NARROWEST, _ELISION_SLACK = 360, 8  # pixels


class Display:
    def __init__(self, panel: qt.QWidget, ui: Any, buttons: dict[str, str]) -> None:
        """`buttons` gives the action of each button, by its name without `Button`."""
        self._panel, self._ui, self._buttons = panel, ui, buttons
        self._toolTips = {name: self.button(name).toolTip for name in buttons}

    def button(self, name: str) -> qt.QAbstractButton:
        return getattr(self._ui, f"{name}Button")

    def showProgress(self, workflow: Workflow) -> None:
        ui, job = self._ui, workflow.job
        ui.progressBar.visible = ui.cancelButton.visible = bool(job)
        if job:
            ui.progressBar.value = round(100 * job.fraction)
            ui.progressBar.format = f"{job.step} (%p%)"

    def show(self, guidance: Guidance, workflow: Workflow, brushes: Brushes, review: Review) -> None:
        focused = qt.QApplication.focusWidget()
        self._show(guidance, workflow, brushes)
        self._showReview(review)
        # Qt passes the focus on from a widget that is disabled or hidden, and a text field would then get the keys.
        if focused and self._panel.isAncestorOf(focused) and not (focused.enabled and focused.visible):
            self._panel.setFocus()

    def _show(self, guidance: Guidance, workflow: Workflow, brushes: Brushes) -> None:
        ui, scan, blocked = self._ui, guidance.scan, dict(guidance.blocked)
        ui.nextLabel.text = guidance.next
        self.showProgress(workflow)
        _showLine(ui.messageLabel, workflow.message.text)
        style = f"color: {summary.WARNING_COLOUR}; font-weight: bold" if workflow.message.failed else ""
        if ui.messageLabel.styleSheet != style:
            ui.messageLabel.styleSheet = style
        if not workflow.history.canUndo:
            blocked.setdefault("undo", "There is nothing to take back.")
        if not workflow.history.canRedo:
            blocked.setdefault("redo", "Nothing has been taken back.")
        if workflow.job:
            blocked |= dict.fromkeys(("sample", "openCohort"), BUSY)
        for name, action in self._buttons.items():
            button = self.button(name)
            button.enabled = action not in blocked
            button.toolTip = f"<p>{escape(blocked.get(action, self._toolTips[name]))}</p>"
        for brush in BRUSHES:
            self.button(brush).checked = brushes.inHand(scan) == brush
        for widget in (ui.viewsSelector, ui.nameEdit, ui.weeksEdit):
            widget.enabled = bool(scan)
        self._showScans(scan)
        self._showCase(scan)
        self._showOutline(scan)
        self._showNumbers(summary.Summary(scan) if scan else None)

    def _showReview(self, review: Review) -> None:
        """The batch's list gives a case its stacks, its name and its age, so here they cannot be changed."""
        ui = self._ui
        ui.reviewBar.visible = review.isOpen
        ui.caseBar.visible = ui.openCohortButton.visible = not review.isOpen
        if review.isOpen:
            ui.viewsSelector.enabled = ui.sampleButton.visible = ui.examButton.visible = ui.refineButton.visible = False
        _showText(ui.noteEdit, review.note)

    def showSettings(self) -> None:
        settings = choices.settings()
        for name in choices.OPTIONS:
            getattr(self._ui, f"{name}Combo").currentText = getattr(settings, name)
        if not self._ui.modelEdit.modified:  # or else the user is typing
            _showText(self._ui.modelEdit, str(settings.model or ""))

    def _showScans(self, usable: Scan | None) -> None:
        active, selector = choices.activeScan(), self._ui.viewsSelector
        self._ui.scanSelector.setCurrentNode(active.volume if active else None)
        ticked = [scan.volume for scan in Case.of(usable).scans] if usable else []
        self._ui.examButton.visible = self._ui.refineButton.visible = len(ticked) > 1
        self._ui.segmentButton.text = "This stack" if len(ticked) > 1 else "Segment"
        self._ui.segmentButton.visible = self._ui.startOverButton.visible = bool(active)
        self._ui.sampleButton.visible = not active
        for volume in set(ticked) ^ set(selector.checkedNodes()):
            selector.setCheckState(volume, qt.Qt.Checked if volume in ticked else qt.Qt.Unchecked)

    def _showCase(self, scan: Scan | None) -> None:
        ui, case = self._ui, scan and Case.of(scan)
        for index, button in enumerate((ui.firstBoundButton, ui.lastBoundButton)):
            point = scan.boundPoints[index] if scan else None
            button.checked = bool(point and point.placing)
            button.text = _boundText(scan, point) if scan and point else ("Inferior slice", "Superior slice")[index]
        ui.osButton.checked = bool(case and case.os.placing)
        ui.nameEdit.placeholderText = f"Case: {case.defaultName}" if case else "Case"
        for edit, field in ((ui.nameEdit, NAME), (ui.weeksEdit, WEEKS)):
            _showText(edit, case.text(field) if case else "")

    def _showOutline(self, scan: Scan | None) -> None:
        ui, shown = self._ui, scan and views.outlineOnShow(scan)
        display = shown and shown.node.GetDisplayNode()
        ui.outlineButton.checked = bool(display and display.GetVisibility() and display.GetVisibility2D())
        ui.joinedButton.checked = isinstance(shown, Joined)
        ui.joinedButton.visible = bool(scan and len(Case.of(scan).scans) > 1)
        ui.show3DButton.checked = bool(shown and surfaces.isShown(shown))
        ui.thicknessButton.checked = bool(scan and surfaces.thicknessMap(scan))
        ui.tableButton.checked = layout.tableIsShown()

    def _showNumbers(self, numbers: summary.Summary | None) -> None:
        ui, metrics = self._ui, qt.QFontMetrics(self._ui.warningsLabel.font)

        def shorten(line: str) -> str:
            return metrics.elidedText(line, qt.Qt.ElideRight, max(self._panel.width, _NARROWEST) - _ELISION_SLACK)

        _showLine(ui.resultsLabel, numbers.headline() if numbers else "")
        _showLine(ui.warningsLabel, numbers.warnings(shorten) if numbers else "")
        ui.warningsLabel.toolTip = "".join(f"<p>{escape(each)}</p>" for each in (numbers.messages if numbers else ()))
        _showLine(ui.detailsLabel, numbers.details() if numbers else "")
        _showLine(ui.signalLabel, numbers.signal() if numbers else "")


def _boundText(scan: Scan, point: Point) -> str:
    index = scan.sliceOf(point)
    return point.label if index is None else f"{point.label}: {index}"


def _showLine(label: qt.QLabel, text: str) -> None:
    label.text, label.visible = text, bool(text)


def _showText(edit: qt.QLineEdit, text: str) -> None:
    if edit.text != text:  # setting it moves the cursor
        edit.text = text
