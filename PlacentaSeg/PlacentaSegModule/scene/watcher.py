"""One callback for every change in the scene that the module cares about."""

from collections.abc import Callable

import slicer
import vtk

from . import nodes
from .nodes import Node

_UPHEAVALS = (
    slicer.vtkMRMLScene.NodeAboutToBeRemovedEvent,
    slicer.vtkMRMLScene.StartBatchProcessEvent,
    slicer.vtkMRMLScene.StartCloseEvent,
)
_SCENE_EVENTS = (
    *_UPHEAVALS,
    slicer.vtkMRMLScene.NodeAddedEvent,
    slicer.vtkMRMLScene.NodeRemovedEvent,
    slicer.vtkMRMLScene.EndBatchProcessEvent,
)
_OTHERS_CLASSES = (
    "vtkMRMLScalarVolumeNode",
    "vtkMRMLSliceCompositeNode",
    "vtkMRMLInteractionNode",
    "vtkMRMLSegmentEditorNode",
    "vtkMRMLSubjectHierarchyNode",
)


def _nodeEvents() -> tuple[int, ...]:
    """Not a constant, because Slicer may import this module before those that bring markups and segmentations."""
    return (
        vtk.vtkCommand.ModifiedEvent,
        slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
        slicer.vtkMRMLDisplayableNode.DisplayModifiedEvent,
        slicer.vtkMRMLSubjectHierarchyNode.SubjectHierarchyItemReparentedEvent,
        slicer.vtkMRMLSubjectHierarchyNode.SubjectHierarchyItemUIDAddedEvent,
        slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
        slicer.vtkMRMLMarkupsNode.PointModifiedEvent,
        slicer.vtkMRMLMarkupsNode.PointPositionDefinedEvent,
        slicer.vtkMRMLMarkupsNode.PointRemovedEvent,
        slicer.vtkSegmentation.SourceRepresentationModified,
        slicer.vtkSegmentation.ContainedRepresentationNamesModified,
        slicer.vtkSegmentation.SegmentAdded,
        slicer.vtkSegmentation.SegmentRemoved,
        slicer.vtkSegmentation.SegmentModified,
    )


class Watcher:
    def __init__(self, onChange: Callable[[], None], onUpheaval: Callable[[], None]) -> None:
        """`onUpheaval` is called before a node is removed and before the scene is loaded or closed."""
        self._onChange, self._onUpheaval = onChange, onUpheaval
        self._tags: dict[Node, list[int]] = {}

    def follow(self) -> None:
        """Watch the nodes that are in the scene now, and let go of those that have left."""
        others = [node for className in _OTHERS_CLASSES for node in nodes.ofClass(className)]
        self._watchOnly({slicer.mrmlScene: _SCENE_EVENTS} | dict.fromkeys([*nodes.own(), *others], _nodeEvents()))

    def stop(self) -> None:
        self._watchOnly({})

    def _watchOnly(self, wanted: dict[Node, tuple[int, ...]]) -> None:
        for gone in self._tags.keys() - wanted.keys():
            for tag in self._tags.pop(gone):
                gone.RemoveObserver(tag)
        for new in wanted.keys() - self._tags.keys():
            self._tags[new] = [self._observe(new, event) for event in wanted[new]]

    def _observe(self, subject: Node, event: int) -> int:
        callback = self._onUpheaval if subject is slicer.mrmlScene and event in _UPHEAVALS else self._onChange
        return subject.AddObserver(event, lambda caller, name: callback())
