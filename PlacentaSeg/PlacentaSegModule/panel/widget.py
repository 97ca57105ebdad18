"""The panel's life cycle and wiring. A click changes the scene, and `refresh` then shows the scene."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from PlacentaSegLib.worker.client import POLL_SECONDS

from .. import guidance, resourcePath, startup
from ..logic import PlacentaSegLogic
from ..reviewing import ACCEPTED, EXCLUDED, Review
from ..scene import choices, membership, views
from ..scene.case import NAME, WEEKS, Case
from ..scene.scan import Scan
from ..scene.watcher import Watcher
from ..workflow import Workflow
from . import dialogs
from .actions import Actions
from .brushes import BRUSHES, Brushes
from .display import Display

PYTHON_SETTING = "PlacentaSeg/Python"  # never in the scene: a scene from elsewhere must not choose a program to run

_KEYS = {"1": "placenta", "2": "background", "3": "erase", "Z": "undo", "Ctrl+Z": "undo", "Y": "redo", "Ctrl+Y": "redo"}
_KEYS |= {"P": "propagate", "C": "correct", "O": "outline", "D": "review"}
_KEYS |= {"A": "accept", "X": "exclude", "N": "skip", "B": "previous"}
_BUTTONS = {action: action for action in (*guidance.ACTIONS - {"brushes"}, "sample", "openCohort", *guidance.IN_REVIEW)}
_BUTTONS |= dict.fromkeys(BRUSHES, "brushes")


class PlacentaSegWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        startup.register()
        panel = self._panel = slicer.util.loadUI(resourcePath("UI/PlacentaSeg.ui"))
        self.layout.addWidget(panel)
        self.ui = slicer.util.childWidgetVariables(panel)
        self.logic = PlacentaSegLogic()
        self.workflow = Workflow(self.logic.worker)
        self._brushes = Brushes(self.ui.segmentEditor)
        self.review = Review(self.workflow, self._brushes.letGo)
        self._actions = Actions(self.workflow, self._brushes)
        self._display = Display(panel, self.ui, _BUTTONS)
        # Widgets also signal when the scene or `refresh` changes them. Only the user's changes may count.
        self._listening = False
        self._shortcuts: list[qt.QShortcut] = []
        self._refreshSoon = self._timer(0, self.refresh)
        self._refreshSoon.setSingleShot(True)
        self._polling = self._timer(round(1000 * POLL_SECONDS), self._poll)
        self._watcher = Watcher(self._refreshSoon.start, self._onUpheaval)
        for selector in (self.ui.scanSelector, self.ui.viewsSelector, self.ui.seriesSelector):
            selector.setMRMLScene(slicer.mrmlScene)
        self._connectInputs()
        self._connectButtons()
        self._usePython(slicer.app.userSettings().value(PYTHON_SETTING, ""))
        self.refresh()

    def enter(self) -> None:
        self._setEntered(True)

    def exit(self) -> None:
        self._setEntered(False)

    def cleanup(self) -> None:
        self._watcher.stop()
        self._brushes.letGo()
        self._listening = False
        for timer in (self._refreshSoon, self._polling):
            timer.stop()
        for shortcut in self._shortcuts:
            shortcut.enabled = False
            shortcut.deleteLater()
        self._shortcuts = []
        self.ui.segmentEditor.deleteLater()  # after a reload it would paint every stroke a second time
        self.review.finish()
        self.logic.close()

    def onReload(self) -> None:
        """Slicer reloads only the entry file."""
        for name in [name for name in sys.modules if name.split(".")[0] in ("PlacentaSegModule", "PlacentaSegLib")]:
            del sys.modules[name]
        super().onReload()

    def loadSample(self) -> None:
        if not self.workflow.job:
            self._actions.loadSample()
            self.refresh()

    def refresh(self) -> None:
        self._watcher.follow()
        if slicer.mrmlScene.IsBatchProcessing():  # the watcher calls again at its end
            self._polling.stop()
            return
        self._listening = False
        self.workflow.update()
        with self.workflow.reporting():
            self.review.update()
        advice = guidance.advise(busy=bool(self.workflow.job), review=self.review)
        if not (
            self.workflow.inUse and advice.scan and views.isShown(advice.scan) and self._brushes.inHand(advice.scan)
        ):
            self._brushes.putDown()
        self._display.show(advice, self.workflow, self._brushes, self.review)
        with self.workflow.reporting():
            self._display.showSettings()
        self._listening = True
        if self._busy:
            self._polling.start()
        else:
            self._polling.stop()

    @property
    def _busy(self) -> bool:
        return self.workflow.worker.busy or self.review.saving

    def _poll(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():  # loading and saving keep the event loop going
            return
        if self.workflow.poll() | self.review.poll() or not self._busy:
            self.refresh()
        else:
            self._display.showProgress(self.workflow)

    def _onUpheaval(self) -> None:
        self._listening = False
        if slicer.mrmlScene.IsClosing():
            self._brushes.letGo()
            self.workflow.reset()
            self.review.abandon()
        self._refreshSoon.start()

    def _setEntered(self, entered: bool) -> None:
        self.workflow.inUse = entered
        for shortcut in self._shortcuts:
            shortcut.enabled = entered
        self.refresh()

    def _connectInputs(self) -> None:
        ui = self.ui
        self._on(
            ui.scanSelector, "currentNodeChanged(vtkMRMLNode*)", lambda: self._switchTo(ui.scanSelector.currentNode())
        )
        self._onScan(ui.viewsSelector, "checkedNodesChanged()", self._onViewsTicked)
        for edit, field in ((ui.nameEdit, NAME), (ui.weeksEdit, WEEKS)):
            self._onScan(edit, "textChanged(QString)", partial(_describe, edit, field))
        for name, options in choices.OPTIONS.items():
            combo = getattr(ui, f"{name}Combo")
            combo.addItems(list(options))
            self._on(combo, "currentIndexChanged(int)", partial(_choose, combo, name))
        for edit in (ui.nameEdit, ui.weeksEdit, ui.echoesEdit, ui.noteEdit, ui.modelEdit, ui.pythonEdit):
            self._on(edit, "returnPressed()", self._panel.setFocus)  # so that the keys are shortcuts again
        self._on(ui.brushSize, "valueChanged(int)", lambda: self._brushes.resize(ui.brushSize.value))
        for name, title, use in (
            ("model", "Choose a model", self._useModel),
            ("python", "Choose a Python", self._usePython),
        ):
            edit = getattr(ui, f"{name}Edit")
            self._on(edit, "editingFinished()", partial(_useTyped, edit, use))
            self._on(getattr(ui, f"{name}Browse"), "clicked()", partial(_useBrowsed, title, use))

    def _connectButtons(self) -> None:
        special: dict[str, Callable[[Scan], None]] = {name: partial(self._onBrush, name) for name in BRUSHES}
        special["signal"] = self._onSignal
        for name in (*BRUSHES, *guidance.ACTIONS - {"brushes"}):
            self._onScan(self._display.button(name), "clicked()", special.get(name) or getattr(self._actions, name))
        self._on(self.ui.sampleButton, "clicked()", self._actions.loadSample)
        for name, act in (
            ("openCohort", self._openCohort),
            ("accept", partial(self.review.decide, ACCEPTED)),
            ("exclude", partial(self.review.decide, EXCLUDED)),
            ("skip", partial(self.review.step, 1)),
            ("previous", partial(self.review.step, -1)),
            ("endReview", self.review.close),
        ):
            self._on(self._display.button(name), "clicked()", act)
        self._on(self.ui.noteEdit, "textChanged(QString)", lambda: self.review.setNote(self.ui.noteEdit.text))
        self._on(self.ui.warningsLabel, "linkActivated(QString)", self._openDetails)
        self._on(self.ui.cancelButton, "clicked()", self.workflow.cancel)
        keys = {key: self._display.button(name).click for key, name in _KEYS.items()} | {"Esc": self._brushes.putDown}
        self._shortcuts = [qt.QShortcut(qt.QKeySequence(key), self.parent) for key in keys]
        for shortcut, act in zip(self._shortcuts, keys.values(), strict=True):
            shortcut.enabled = shortcut.autoRepeat = False  # a key held down must not accept cases unseen
            self._on(shortcut, "activated()", act)

    def _on(self, sender: qt.QObject, signal: str, act: Callable[[], object]) -> None:
        def slot(*_: Any) -> None:
            if self._listening:
                with self.workflow.reporting():
                    act()
                self.refresh()

        sender.connect(signal, slot)

    def _onScan(self, sender: qt.QObject, signal: str, act: Callable[[Scan], None]) -> None:
        self._on(sender, signal, lambda: act(scan) if (scan := choices.activeScan()) else None)

    def _timer(self, milliseconds: int, slot: Callable[[], None]) -> qt.QTimer:
        timer = qt.QTimer(self.parent)
        timer.interval = milliseconds
        timer.connect("timeout()", slot)
        return timer

    def _switchTo(self, volume: Any) -> None:
        scan = Scan(volume) if volume else None
        if scan != choices.activeScan():
            self.workflow.switchTo(scan)

    def _onViewsTicked(self, scan: Scan) -> None:
        ticked = list(dict.fromkeys([scan, *map(Scan, self.ui.viewsSelector.checkedNodes())]))
        self.workflow.say("")
        membership.setViews(Case.of(scan), ticked)
        views.showOwnNodes()

    def _onSignal(self, scan: Scan) -> None:
        self._actions.signal(scan, self.ui.seriesSelector.currentNode(), self.ui.echoesEdit.text)

    def _openCohort(self) -> None:
        if folder := dialogs.askFolder("Choose a batch's output folder"):
            self._actions.ensurePackages()
            self.review.open(Path(folder))

    def _openDetails(self) -> None:
        self.ui.detailsSection.collapsed = False

    def _onBrush(self, brush: str, scan: Scan) -> None:
        self._actions.brush(scan, brush, self.ui.brushSize.value)

    def _useModel(self, path: str) -> None:
        self.ui.modelEdit.text = path
        self.ui.modelEdit.modified = False
        self.logic.configure(model=path)

    def _usePython(self, path: str) -> None:
        self.ui.pythonEdit.text = path
        slicer.app.userSettings().setValue(PYTHON_SETTING, path)
        # Slicer's environment points at Slicer's packages, which another Python must not load.
        self.workflow.usePython(path, slicer.util.startupEnvironment() if path else None)


def _describe(edit: qt.QLineEdit, field: str, scan: Scan) -> None:
    Case.of(scan).setText(field, edit.text)


def _choose(combo: qt.QComboBox, name: str) -> None:
    choices.setSettings(replace(choices.settings(), **{name: combo.currentText}))


def _useTyped(edit: qt.QLineEdit, use: Callable[[str], None]) -> None:
    use(edit.text.strip())


def _useBrowsed(title: str, use: Callable[[str], None]) -> None:
    if path := dialogs.askInput(title):
        use(path)
