"""The three brushes. Slicer's Segment Editor widget does the painting, out of sight."""

from typing import Any

import slicer

from PlacentaSegLib.structures import BACKGROUND_SCRIBBLE_SEGMENT, PLACENTA_SCRIBBLE_SEGMENT

from ..scene import nodes, segments, views
from ..scene.scan import SCRIBBLES, Scan

ERASE = "erase"
_PAINTS = {"placenta": PLACENTA_SCRIBBLE_SEGMENT, "background": BACKGROUND_SCRIBBLE_SEGMENT}
BRUSHES = (*_PAINTS, ERASE)

_TAG, _CLASS = "PlacentaSeg", "vtkMRMLSegmentEditorNode"


class Brushes:
    def __init__(self, editor: Any) -> None:
        self._editor = editor
        # A node of its own, so that the Segment Editor module keeps its settings and its masks do not apply here.
        if not (node := slicer.mrmlScene.GetSingletonNode(_TAG, _CLASS)):
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag(_TAG)
            node.SetSaveWithScene(False)
            slicer.mrmlScene.AddNode(node)
        editor.setMRMLSegmentEditorNode(node)
        editor.setMRMLScene(slicer.mrmlScene)

    def inHand(self, scan: Scan | None) -> str | None:
        """The brush that paints this scan's scribbles now."""
        effect = self._editor.activeEffect()
        if not (effect and scan and self.areOn(scan)):
            return None
        if effect.name == "Erase":
            return ERASE
        node, selected = self._editor.segmentationNode(), self._editor.currentSegmentID()
        return next(
            (brush for brush, structure in _PAINTS.items() if selected in segments.idsOf(node, structure)), None
        )

    def areOn(self, scan: Scan) -> bool:
        node = nodes.find(scan.volume, SCRIBBLES)
        return node is not None and self._editor.segmentationNode() is node

    def pickUp(self, brush: str, scan: Scan, millimetres: int) -> None:
        views.align(scan)
        node = scan.scribblesNode()
        segmentId = segments.ensure(node, _PAINTS.get(brush, PLACENTA_SCRIBBLE_SEGMENT))
        node.GetDisplayNode().SetVisibility(True)
        node.GetDisplayNode().SetAllSegmentsVisibility(True)
        self._editor.setSegmentationNode(node)
        self._editor.setSourceVolumeNode(scan.volume)
        self._editor.setCurrentSegmentID(segmentId)
        self._editor.setActiveEffectByName("Erase" if brush == ERASE else "Paint")
        if brush == ERASE:
            self._editor.activeEffect().setParameter("EraseAllSegments", 1)
        self.resize(millimetres)

    def resize(self, millimetres: int) -> None:
        if effect := self._editor.activeEffect():
            effect.setCommonParameter("BrushDiameterIsRelative", 0)
            effect.setCommonParameter("BrushAbsoluteDiameter", millimetres)

    def putDown(self) -> None:
        self._editor.setActiveEffect(None)

    def letGo(self) -> None:
        self.putDown()
        if self._editor.segmentationNode():
            self._editor.setSourceVolumeNode(None)
        self._editor.setSegmentationNode(None)
        # In a closing scene the editor puts off its updates, and a brush that still watches the views crashes Slicer.
        self._editor.removeViewObservations()
