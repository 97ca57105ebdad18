"""The module's own nodes. Each has a role and refers to its owner, so names and order never matter."""

import json
from typing import Any, TypeAlias

import slicer

from PlacentaSegLib.errors import InputError

Node: TypeAlias = Any

FORMAT_VERSION = "2"
_READ_VERSIONS = ("1", "2")  # 2 adds nodes and attributes, and a result of 1 gets its own when first read
FORMAT = "PlacentaSeg.Format"
ROLE = "PlacentaSeg.Role"
OWNER = "PlacentaSeg.Owner"

_OWN_CLASSES = ("vtkMRMLDisplayableNode", "vtkMRMLTableNode", "vtkMRMLScriptedModuleNode")


def ofClass(className: str) -> list[Node]:
    return slicer.util.getNodesByClass(className)


def own(*classNames: str) -> list[Node]:
    return [node for name in classNames or _OWN_CLASSES for node in ofClass(name) if node.GetAttribute(ROLE)]


def checkFormat() -> None:
    for node in own():
        if node.GetAttribute(FORMAT) not in _READ_VERSIONS:
            raise InputError(
                f"This scene is in PlacentaSeg's format {node.GetAttribute(FORMAT)}, and this version reads formats "
                f"up to {FORMAT_VERSION}. Update PlacentaSeg."
            )


def findAll(owner: Node, role: str) -> list[Node]:
    return [node for node in own() if node.GetAttribute(ROLE) == role and node.GetNodeReference(OWNER) is owner]


def find(owner: Node, role: str) -> Node | None:
    return next(iter(findAll(owner, role)), None)


def mark(node: Node, role: str) -> None:
    node.SetAttribute(FORMAT, FORMAT_VERSION)
    node.SetAttribute(ROLE, role)


def create(owner: Node, role: str, className: str, name: str, beside: Node) -> Node:
    """A new node in the same study, and under the same transform, as the volume `beside`."""
    node = slicer.mrmlScene.AddNewNodeByClass(className, slicer.mrmlScene.GenerateUniqueName(name))
    mark(node, role)
    node.SetNodeReferenceID(OWNER, owner.GetID())
    if node.IsA("vtkMRMLDisplayableNode"):
        node.SetAndObserveTransformNodeID(beside.GetTransformNodeID())
        node.CreateDefaultDisplayNodes()
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(beside)
    hierarchy.CreateItem(hierarchy.GetItemParent(item) if item else hierarchy.GetSceneItemID(), node)
    return node


def remove(node: Node | None) -> None:
    if node is None:
        return
    helpers = [node.GetStorageNode()] if node.IsA("vtkMRMLStorableNode") else []
    if node.IsA("vtkMRMLDisplayableNode"):
        helpers += [node.GetNthDisplayNode(index) for index in range(node.GetNumberOfDisplayNodes())]
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(node):  # only the application would do this by itself
        hierarchy.RemoveItem(item, False, False)
    for each in (node, *helpers):
        if each and each.GetScene():  # the application removes some helpers along with their node
            slicer.mrmlScene.RemoveNode(each)


def load(node: Node, name: str) -> Any:
    """A parameter of a scripted module node; None if it was never saved."""
    return json.loads(node.GetParameter(name) or "null")


def save(node: Node, name: str, value: Any) -> None:
    if (text := json.dumps(value)) != (node.GetParameter(name) or "null"):
        node.SetParameter(name, text)
