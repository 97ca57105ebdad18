"""A scan's result and its preview, as segmentation nodes."""

from dataclasses import dataclass

import numpy as np

from PlacentaSegLib.io.record import from_record
from PlacentaSegLib.segmentation import CAVITY, PLACENTA, Segmentation
from PlacentaSegLib.structures import CAVITY_SEGMENT, PLACENTA_SEGMENT, RECORD_TAG, RESULT_SEGMENTS
from PlacentaSegLib.volume import Volume
from PlacentaSegLib.worker.values import CroppedLabelMap

from . import nodes, segments
from .geometry import moved
from .nodes import Node
from .scan import Marks, Scan

RESULT, EDITED_COPY, PREVIEW = "result", "editedCopy", "preview"

_AS_WRITTEN = "PlacentaSeg.DigestAsWritten"
_SCRIBBLES_USED = "PlacentaSeg.ScribblesUsed"


@dataclass(frozen=True, eq=False)
class Result:
    """What the result node holds now, with the user's edits."""

    scan: Scan
    node: Node
    marks: Marks

    @classmethod
    def of(cls, scan: Scan) -> "Result | None":
        """None until there is a placenta."""
        node = nodes.find(scan.volume, RESULT)
        marks = _marks(scan, node) if node else None
        return cls(scan, node, marks) if marks and PLACENTA in marks.values else None

    @property
    def placentaId(self) -> str:
        return segments.idsOf(self.node, PLACENTA_SEGMENT)[0]

    @property
    def record(self) -> str | None:
        return segments.tag(self.node.GetSegmentation().GetSegment(self.placentaId), RECORD_TAG)

    @property
    def reviewSlices(self) -> tuple[int, ...]:
        return self._recorded.review_slices

    @property
    def sliceAxis(self) -> int:
        return self._recorded.slice_axis

    @property
    def _recorded(self) -> Segmentation:
        """Over one voxel, since counting them all would only tell whether it was edited."""
        return from_record(self.marks.labels.cropped((slice(1),) * 3), self.record)

    @property
    def hasNewScribbles(self) -> bool:
        scribbles = self.scan.scribbles()
        return bool(scribbles and scribbles.digest != self.node.GetAttribute(_SCRIBBLES_USED))

    def outline(self, *, world: bool = False) -> CroppedLabelMap:
        return CroppedLabelMap(moved(self.marks.labels, self.scan.toWorld if world else np.eye(4)), self.record)


def store(scan: Scan, outline: CroppedLabelMap, scribbles: Marks | None) -> Node | None:
    """Put a new outline into the scan's result node. Returns the copy that keeps the user's edits, if any."""
    node = scan.segmentationNode(RESULT, "placenta")
    before = _marks(scan, node)
    copy = _keepCopy(scan, node) if before and before.digest != node.GetAttribute(_AS_WRITTEN) else None
    hasCavity = bool((outline.labels.array == CAVITY).any())
    isNew = not node.GetSegmentation().GetNumberOfSegments()
    _write(scan, node, outline.labels, hasCavity)
    if not hasCavity:
        for segmentId in segments.idsOf(node, CAVITY_SEGMENT):
            node.RemoveSegment(segmentId)
    node.GetSegmentation().GetSegment(segments.ensure(node, PLACENTA_SEGMENT)).SetTag(RECORD_TAG, outline.record or "")
    after = _marks(scan, node)
    node.SetAttribute(_AS_WRITTEN, after.digest if after else "")
    node.SetAttribute(_SCRIBBLES_USED, scribbles.digest if scribbles else "")
    display = node.GetDisplayNode()
    if isNew:
        display.SetOpacity2DFill(0.15)  # the tissue must show through, to be checked
    for segmentId in segments.idsOf(node, CAVITY_SEGMENT):
        display.SetSegmentOpacity3D(segmentId, 0.25)
    clearPreview(scan)
    return copy


def showPreview(scan: Scan, labels: Volume) -> None:
    node = scan.segmentationNode(PREVIEW, "preview of one slice")
    for each in (node, node.GetDisplayNode()):
        each.SetSaveWithScene(False)
    node.GetDisplayNode().SetOpacity2DFill(0.15)
    _write(scan, node, labels, hasCavity=False)


def clearPreview(scan: Scan) -> None:
    nodes.remove(nodes.find(scan.volume, PREVIEW))


def _write(scan: Scan, node: Node, labels: Volume, hasCavity: bool) -> None:
    if not node.GetDisplayNode():
        node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(scan.volume.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(scan.volume)
    segments.write(node, RESULT_SEGMENTS[: 1 + hasCavity], labels, scan.image)


def _marks(scan: Scan, node: Node) -> Marks | None:
    return scan.marks(node, segments.labelsOf(node, RESULT_SEGMENTS))


def _keepCopy(scan: Scan, node: Node) -> Node:
    copy = scan.newSegmentationNode(EDITED_COPY, "placenta with earlier edits")
    copy.SetDisplayVisibility(False)
    copy.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    copy.GetSegmentation().DeepCopy(node.GetSegmentation())
    return copy
