"""The panel's choices that belong to the whole scene: the scan in hand and the settings."""

from dataclasses import asdict

import slicer

from PlacentaSegLib.pipeline.options import CHOICES, STRUCTURE_SETS, Options

from . import nodes
from .nodes import Node
from .scan import Scan

OPTIONS = CHOICES | {"structures": STRUCTURE_SETS}
"""The settings that are one of a few words."""

_TAG, _CLASS = "PlacentaSeg", "vtkMRMLScriptedModuleNode"
_SCAN, _SETTINGS = "PlacentaSeg.Scan", "Settings"


def activeScan() -> Scan | None:
    node = slicer.mrmlScene.GetSingletonNode(_TAG, _CLASS)
    volume = node and node.GetNodeReference(_SCAN)
    return Scan(volume) if volume else None


def setActiveScan(scan: Scan | None) -> None:
    _parameterNode().SetNodeReferenceID(_SCAN, scan.volume.GetID() if scan else None)


def settings() -> Options:
    nodes.checkFormat()
    node = slicer.mrmlScene.GetSingletonNode(_TAG, _CLASS)
    saved = (node and nodes.load(node, _SETTINGS)) or {}
    return Options(**saved | {"model": saved.get("model") or None})


def setSettings(values: Options) -> None:
    nodes.save(_parameterNode(), _SETTINGS, asdict(values) | {"model": str(values.model or "")})


def _parameterNode() -> Node:
    nodes.checkFormat()
    if not (node := slicer.mrmlScene.GetSingletonNode(_TAG, _CLASS)):
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag(_TAG)
        node.SetName(_TAG)
        slicer.mrmlScene.AddNode(node)
    nodes.mark(node, "choices")  # closing a scene keeps a singleton but wipes it
    return node
