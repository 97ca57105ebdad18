"""Single points that the user clicks and can drag: the bounding slices and the internal os."""

import slicer

from . import nodes
from .nodes import Node

POINT_CLASS = "vtkMRMLMarkupsFiducialNode"
_COLOUR = (0.0, 0.8, 0.55)


class Point:
    def __init__(self, owner: Node, role: str, label: str, volume: Node) -> None:
        self._owner, self._role, self.label, self._volume = owner, role, label, volume

    @property
    def node(self) -> Node | None:
        return nodes.find(self._owner, self._role)

    @property
    def position(self) -> tuple[float, float, float] | None:
        """In world RAS millimetres."""
        node = self.node
        placed = _placed(node) if node else []
        return tuple(node.GetNthControlPointPositionWorld(placed[-1])) if node and placed else None

    @property
    def placing(self) -> bool:
        interaction, node = _interaction(), self.node
        return bool(node and interaction.GetCurrentInteractionMode() == interaction.Place and _placedNode() is node)

    def set(self, position: tuple[float, ...]) -> None:
        self._ensure().AddControlPointWorld(position)
        dropReplacedPoints()

    def lock(self) -> None:
        self._ensure().SetLocked(True)

    def startPlacing(self) -> None:
        """The next click in a view sets the point. Until then the old one stays."""
        node, selection, interaction = self._ensure(), _selection(), _interaction()
        node.SetDisplayVisibility(True)
        selection.SetReferenceActivePlaceNodeClassName(POINT_CLASS)
        selection.SetActivePlaceNodeID(node.GetID())
        selection.SetActivePlaceNodePlacementValid(True)
        interaction.SetPlaceModePersistence(0)
        interaction.SetCurrentInteractionMode(interaction.Place)

    def clear(self) -> None:
        if self.placing:
            stopPlacing()
        nodes.remove(self.node)

    def _ensure(self) -> Node:
        if not (node := self.node):
            name = f"{self._volume.GetName()} {self.label.lower()}"
            node = nodes.create(self._owner, self._role, POINT_CLASS, name, self._volume)
            node.SetControlPointLabelFormat(self.label)
            node.GetDisplayNode().SetSelectedColor(_COLOUR)
        return node


def stopPlacing() -> None:
    _interaction().SwitchToViewTransformMode()


def dropReplacedPoints() -> None:
    """Clicking a point again moves it."""
    for node in nodes.own(POINT_CLASS):
        for index in reversed(_placed(node)[:-1]):
            node.RemoveNthControlPoint(index)


def _placed(node: Node) -> list[int]:
    """The point that follows the mouse before a click does not count."""
    indices = range(node.GetNumberOfControlPoints())
    return [index for index in indices if node.GetNthControlPointPositionStatus(index) == node.PositionDefined]


def _placedNode() -> Node | None:
    return slicer.mrmlScene.GetNodeByID(_selection().GetActivePlaceNodeID() or "")


def _interaction() -> Node:
    return slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton")


def _selection() -> Node:
    return slicer.mrmlScene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
