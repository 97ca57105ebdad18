"""Someone at the panel. Tests, the benchmark and the tutorial's pictures all go through here."""

import time

import numpy as np
import qt
import slicer
from vtk.util.numpy_support import vtk_to_numpy

from PlacentaSeg import PlacentaSegWidget
from PlacentaSegModule.scene import choices

_PATIENCE_SECONDS = 600  # only so that a hang ends


class User:
    def __init__(self, desktop):
        self.desktop = desktop
        with desktop.starting_up():  # as the start-up module's panel is
            self.panel = PlacentaSegWidget(desktop.new_panel_area())
            self.panel.setup()
            self.panel.enter()
        self.ui, self.workflow = self.panel.ui, self.panel.workflow

    def spin(self):
        """One turn of the application's event loop."""
        slicer.app.processEvents()

    def wait_until(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        self.spin()
        while not condition():
            assert time.monotonic() < deadline, "The panel never got there"
            time.sleep(0.002)
            self.spin()

    def wait(self):
        """Until the run and everything that follows from it have ended."""
        for _ in range(2):
            self.wait_until(lambda: not (self.workflow.job or self.workflow.worker.busy or self.panel.review.saving))

    def choose(self, volume, *other_views):
        self.spin()
        self.ui.scanSelector.setCurrentNode(volume)
        for view in other_views:
            self.ui.viewsSelector.setCheckState(view, qt.Qt.Checked)

    def button(self, name):
        self.spin()
        return getattr(self.ui, f"{name}Button")

    def press(self, name):
        button = self.button(name)
        for section in (self.ui.detailsSection, self.ui.signalSection):
            section.collapsed = not section.isAncestorOf(button)
        assert button.enabled and button.visible, f"{name}: {button.toolTip}"
        button.click()

    def run(self, name):
        self.press(name)
        self.wait()
        assert not self.workflow.message.failed, self.workflow.message.text

    def save_as(self, name, path):
        """Press a button that asks for a file or a folder, and answer its dialog."""

        def answer():
            dialog = qt.QApplication.activeModalWidget()
            dialog.selectFile(str(path))
            # selectFile leaves the name alone while it has the focus.
            slicer.util.findChild(dialog, "fileNameEdit").text = str(path)
            dialog.accept()

        self.spin()
        timer = qt.QTimer()
        timer.setSingleShot(True)
        timer.connect("timeout()", answer)
        button = self.button(name)
        assert button.enabled, button.toolTip
        timer.start()
        button.click()
        self.wait()

    def click(self, name, position):
        """Press a button that asks for a point, and click in a view."""
        self.press(name)
        logic = slicer.modules.markups.logic().GetMRMLApplicationLogic()
        assert logic.GetInteractionNode().GetCurrentInteractionMode() == slicer.vtkMRMLInteractionNode.Place
        slicer.mrmlScene.GetNodeByID(logic.GetSelectionNode().GetActivePlaceNodeID()).AddControlPointWorld(*position)
        logic.GetInteractionNode().SwitchToViewTransformMode()
        self.spin()

    def click_slice(self, name, index):
        scan = self.scan
        self.click(name, scan.worldImage.to_world([*np.subtract(scan.image.shape[:2], 1) / 2, index]))

    def paint(self, brush, mask):
        """One stroke over the voxels of `mask`, applied as the Paint and Erase effects apply theirs."""
        if not self.button(brush).checked:
            self.press(brush)
        effect = self.ui.segmentEditor.activeEffect()
        mode = effect.ModificationModeAdd
        if effect.name == "Erase":
            everything = effect.integerParameter("EraseAllSegments")
            mode = effect.ModificationModeRemoveAll if everything else effect.ModificationModeRemove
        stroke = effect.defaultModifierLabelmap()
        vtk_to_numpy(stroke.GetPointData().GetScalars()).reshape(mask.shape, order="F")[mask] = 1
        stroke.Modified()
        effect.saveStateForUndo()
        effect.modifySelectedSegmentByLabelmap(stroke, mode)

    def scribble(self, scribbles):
        for value, brush in ((1, "placenta"), (2, "background")):
            self.paint(brush, scribbles.resampled_to(self.scan.image).array == value)

    def type(self, name, text):
        self.spin()
        edit = getattr(self.ui, f"{name}Edit")
        edit.text, edit.modified = text, True
        self.desktop.press_keys(edit, "Return")

    def key(self, key):
        """It goes to whichever widget has the focus."""
        self.spin()
        self.desktop.press_keys(self.panel.parent.window().focusWidget() or self.panel.parent, key)

    def reads(self, name):
        self.spin()
        return getattr(self.ui, f"{name}Label").text

    @property
    def scan(self):
        return choices.activeScan()
