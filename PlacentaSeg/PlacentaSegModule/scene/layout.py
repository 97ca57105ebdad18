"""The arrangement of the views: the acquired plane large, and the others beside it."""

import numpy as np
import slicer

from . import nodes
from .nodes import Node
from .outlines import Outline

_FIRST_ID = 7720  # any that other extensions are unlikely to take
_SLICE_VIEWS = {"Red": ("Axial", "#F34A33"), "Green": ("Coronal", "#6EB04B"), "Yellow": ("Sagittal", "#EDD54C")}
_THREE_D = (
    '<view class="vtkMRMLViewNode" singletontag="1"><property name="viewlabel" action="default">1</property></view>'
)
_TABLE = '<view class="vtkMRMLTableViewNode" singletontag="TableView1"/>'
_LAYOUTS = dict(enumerate(((name, table) for name in _SLICE_VIEWS for table in (False, True)), _FIRST_ID))


def register() -> None:
    """Before a scene that was saved with one of them is loaded."""
    node = _layoutNode()
    for number, (large, table) in _LAYOUTS.items():
        if node and not node.IsLayoutDescription(number):
            small = [*(_sliceView(name) for name in _SLICE_VIEWS if name != large), _THREE_D]
            main = _split("vertical", (_sliceView(large), 600), (_TABLE, 400)) if table else _sliceView(large)
            beside = _split("vertical", *((view, 300) for view in small))
            node.AddLayoutDescription(number, _split("horizontal", (main, 700), (beside, 300)))


def enlarge(view: Node | None) -> None:
    """An arrangement that the user has chosen stays."""
    node = _layoutNode()
    if node and view and view.GetLayoutName() in _SLICE_VIEWS:
        usual = (node.SlicerLayoutInitialView, node.SlicerLayoutConventionalView, node.SlicerLayoutFourUpView)
        if node.GetViewArrangement() in (*usual, *_LAYOUTS):
            _arrange(view.GetLayoutName(), tableIsShown())


def tableIsShown() -> bool:
    node = _layoutNode()
    return bool(node and _LAYOUTS.get(node.GetViewArrangement(), ("", False))[1])


def showTable(view: Node | None, shown: bool) -> None:
    name = view.GetLayoutName() if view else ""
    _arrange(name if name in _SLICE_VIEWS else "Red", shown)


def fillTableView(table: Node | None) -> None:
    for view in nodes.ofClass("vtkMRMLTableViewNode") if tableIsShown() else ():
        view.SetTableNodeID(table.GetID() if table else None)


def frameIn3D(outline: Outline) -> None:
    """Slicer's own reset would frame the whole scan and its box."""
    bounds = np.zeros(6)
    outline.node.GetRASBounds(bounds)
    low, high = bounds.reshape(3, 2).T
    for view in nodes.ofClass("vtkMRMLViewNode"):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
    for camera in nodes.ofClass("vtkMRMLCameraNode"):
        away = np.subtract(camera.GetPosition(), camera.GetFocalPoint())
        distance = (high - low).max() * 0.6 / np.sin(np.radians(camera.GetViewAngle() / 2))
        camera.SetFocalPoint(*(low + high) / 2)
        camera.SetPosition(*(low + high) / 2 + distance * away / np.linalg.norm(away))
        camera.ResetClippingRange()


def _arrange(large: str, table: bool) -> None:
    register()
    if node := _layoutNode():
        node.SetViewArrangement(next(number for number, layout in _LAYOUTS.items() if layout == (large, table)))


def _layoutNode() -> Node | None:
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def _sliceView(name: str) -> str:
    properties = zip(("orientation", "viewcolor", "viewlabel"), (*_SLICE_VIEWS[name], name[0]), strict=True)
    inside = "".join(f'<property name="{key}" action="default">{value}</property>' for key, value in properties)
    return f'<view class="vtkMRMLSliceNode" singletontag="{name}">{inside}</view>'


def _split(direction: str, *parts: tuple[str, int]) -> str:
    items = "".join(f'<item splitSize="{size}">{part}</item>' for part, size in parts)
    return f'<layout type="{direction}" split="true">{items}</layout>'
