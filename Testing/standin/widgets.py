"""The CTK and qMRML widgets that the panel uses, on the real scene.

Each public member is a property, slot, signal or invokable method of the same name in Slicer 5.12.
"""

import slicer
from PySide6 import QtCore, QtUiTools, QtWidgets
from PySide6.QtCore import Property, Qt, Signal

from .core import application_logic


def _stored(kind, name, default):
    def write(self, value):
        setattr(self, f"_{name}", value)
        self.update()

    return Property(kind, lambda self: getattr(self, f"_{name}", default), write)


class qMRMLWidget(QtWidgets.QWidget):
    pass


class ctkCollapsibleButton(QtWidgets.QWidget):
    _BAR = 24
    text = _stored(str, "text", "")
    _collapsed = False

    def __init__(self, parent):
        super().__init__(parent)
        self.setContentsMargins(0, self._BAR, 0, 0)

    def _collapse(self, collapsed):
        self._collapsed = collapsed
        self.setMaximumHeight(self._BAR if collapsed else 2**20)
        self.setMinimumHeight(self._BAR)

    collapsed = Property(bool, lambda self: self._collapsed, _collapse)

    def paintEvent(self, event):
        option = QtWidgets.QStyleOptionButton()
        option.initFrom(self)
        option.rect = QtCore.QRect(0, 0, self.width(), self._BAR)
        painter = QtWidgets.QStylePainter(self)
        painter.drawControl(QtWidgets.QStyle.CE_PushButtonBevel, option)
        title = f"  {'▸' if self.property('collapsed') else '▾'}  {self.property('text')}"
        painter.drawText(option.rect, Qt.AlignVCenter, title)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    currentNodeChanged = Signal(object)
    nodeTypes = _stored("QStringList", "nodeTypes", [])
    hideChildNodeTypes = _stored("QStringList", "hideChildNodeTypes", [])
    noneEnabled = _stored(bool, "noneEnabled", False)
    addEnabled = _stored(bool, "addEnabled", True)
    removeEnabled = _stored(bool, "removeEnabled", True)

    def __init__(self, parent):
        super().__init__(parent)
        self._box, self._current = QtWidgets.QComboBox(), None
        QtWidgets.QHBoxLayout(self).addWidget(self._box)
        self.layout().setContentsMargins(0, 0, 0, 0)

    def setMRMLScene(self, scene):
        for event in (scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, lambda *_: self._onNodesLeft(), 10)

    def nodes(self):
        offered = [node for kind in self._nodeTypes for node in slicer.util.getNodesByClass(kind)]
        return [node for node in offered if not any(map(node.IsA, self._hideChildNodeTypes))]

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        node = node if node in self.nodes() else None
        self._show([node] if node else [])
        if node is not self._current:
            self._current = node
            self.currentNodeChanged.emit(node)

    def _onNodesLeft(self):
        """The real one moves on to a neighbour, and signals as if the user had."""
        if self._current and not self._current.GetScene():
            self.setCurrentNode(next(iter(self.nodes()), None))

    def _show(self, nodes):
        self._box.clear()
        self._box.addItem(", ".join(node.GetName() for node in nodes) or "None")


class qMRMLCheckableNodeComboBox(qMRMLNodeComboBox):
    checkedNodesChanged = Signal()
    _checked = frozenset()

    def checkedNodes(self):
        return tuple(node for node in self.nodes() if node in self._checked)

    def setCheckState(self, node, state):
        self._checked = self._checked | {node} if state == Qt.Checked else self._checked - {node}
        self._onNodesLeft()

    def _onNodesLeft(self):
        self._checked = frozenset(self.checkedNodes())
        self._show(self.checkedNodes())
        self.checkedNodesChanged.emit()


class qSlicerSegmentEditorAbstractEffect(QtCore.QObject):
    ModificationModeSet, ModificationModeAdd, ModificationModeRemove, ModificationModeRemoveAll = range(4)
    name = Property(str, lambda self: self._name)

    def __init__(self, name, logic):
        super().__init__()
        self._name, self._logic = name, logic

    def setCommonParameter(self, name, value):
        assert name in ("BrushDiameterIsRelative", "BrushAbsoluteDiameter")
        self._logic.GetSegmentEditorNode().SetAttribute(name, str(value))

    def setParameter(self, name, value):
        assert name == "EraseAllSegments"
        self._logic.GetSegmentEditorNode().SetAttribute(f"{self._name}.{name}", str(value))

    def integerParameter(self, name):
        node = self._logic.GetSegmentEditorNode()
        return int(node.GetAttribute(f"{self._name}.{name}") or node.GetAttribute(name) or 0)

    def saveStateForUndo(self):
        self._logic.SaveStateForUndo()

    def defaultModifierLabelmap(self):
        self._logic.ResetModifierLabelmapToDefault()
        return self._logic.GetModifierLabelmap()

    def modifySelectedSegmentByLabelmap(self, labelmap, mode):
        logic = self._logic
        mode = getattr(logic, f"ModificationMode{('Set', 'Add', 'Remove', 'RemoveAll')[mode]}")
        logic.ModifySegmentByLabelmap(
            logic.GetSegmentationNode(), logic.GetCurrentSegmentID(), labelmap, mode, True, False
        )


class qMRMLSegmentEditorWidget(qMRMLWidget):
    autoShowSourceVolumeNode = _stored(bool, "autoShowSourceVolumeNode", True)
    maximumNumberOfUndoStates = _stored(int, "maximumNumberOfUndoStates", 10)

    def __init__(self, parent):
        super().__init__(parent)
        self._logic, self._watchesViews = slicer.vtkSlicerSegmentEditorLogic(), False
        self._effects = {name: qSlicerSegmentEditorAbstractEffect(name, self._logic) for name in ("Paint", "Erase")}

    def setMRMLSegmentEditorNode(self, node):
        self._logic.SetSegmentEditorNode(node)

    def setMRMLScene(self, scene):
        self._logic.SetMRMLApplicationLogic(application_logic())
        self._logic.SetMRMLScene(scene)
        self._logic.SetMaximumNumberOfUndoStates(self.property("maximumNumberOfUndoStates"))
        scene.AddObserver(scene.EndCloseEvent, lambda *_: self._onSceneClosed())

    def _onSceneClosed(self):
        assert not self._watchesViews, "The real editor crashes if a brush watches the views of a closed scene"

    def removeViewObservations(self):
        self._watchesViews = False

    def segmentationNode(self):
        return self._logic.GetSegmentationNode()

    def setSegmentationNode(self, node):
        if node is not self.segmentationNode():
            self._logic.SetSegmentationNode(node)
            self.setActiveEffect(None)

    def setSourceVolumeNode(self, node):
        self._logic.SetSourceVolumeNode(node)

    def currentSegmentID(self):
        return self._logic.GetCurrentSegmentID()

    def setCurrentSegmentID(self, segment):
        self._logic.GetSegmentEditorNode().SetSelectedSegmentID(segment)

    def activeEffect(self):
        return self._effects.get(self._logic.GetSegmentEditorNode().GetActiveEffectName())

    def setActiveEffect(self, effect):
        if not slicer.mrmlScene.IsBatchProcessing():
            self._watchesViews = bool(effect)
        if effect:
            application_logic().GetInteractionNode().SwitchToViewTransformMode()
        self._logic.GetSegmentEditorNode().SetActiveEffectName(effect.property("name") if effect else "")

    def setActiveEffectByName(self, name):
        self.setActiveEffect(self._effects[name])


class Loader(QtUiTools.QUiLoader):
    _CUSTOM = (
        qMRMLWidget,
        ctkCollapsibleButton,
        qMRMLNodeComboBox,
        qMRMLCheckableNodeComboBox,
        qMRMLSegmentEditorWidget,
    )

    def __init__(self):
        super().__init__()
        for widget in self._CUSTOM:
            self.registerCustomWidget(widget)

    def load(self, file):
        """Qt would take a misspelt property for a new one."""
        root = super().load(file)
        for widget in (root, *root.findChildren(QtWidgets.QWidget)):
            unknown = [bytes(name) for name in widget.dynamicPropertyNames() if not name.startsWith(b"_")]
            assert not unknown, f"{widget.objectName()} has no property {unknown}"
        return root
