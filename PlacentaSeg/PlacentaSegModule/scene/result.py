"""A scan's result and its preview, as segmentation nodes. A result belongs to the voxels that it was made from."""

from dataclasses import dataclass

import numpy as np

from PlacentaSegLib.segmentation import PLACENTA
from PlacentaSegLib.structures import PLACENTA_SEGMENT
from PlacentaSegLib.volume import Volume
from PlacentaSegLib.worker.values import CroppedLabelMap, Found

from . import nodes, outlines
from .geometry import moved, toWorld
from .nodes import Node
from .outlines import Outline
from .scan import Marks, Scan

RESULT, PREVIEW = "result", "preview"
SCRIBBLES_USED = "PlacentaSeg.ScribblesUsed"

_VOXELS = "PlacentaSeg.Voxels"


@dataclass(frozen=True, eq=False)
class Result(Outline):
    scan: Scan

    @classmethod
    def of(cls, scan: Scan) -> "Result | None":
        """None until there is a placenta."""
        found = _held(scan)
        return found if found and PLACENTA in found.marks.values else None

    @property
    def reviewSlices(self) -> tuple[int, ...]:
        return self.recorded.review_slices

    @property
    def hasNewScribbles(self) -> bool:
        scribbles = self.scan.scribbles()
        return bool(scribbles and scribbles.digest != self.node.GetAttribute(SCRIBBLES_USED))

    def outline(self, *, world: bool = False) -> CroppedLabelMap:
        frame = self.scan.toWorld if world else np.eye(4)
        return self.packed(
            moved(self.marks.labels, frame), frame @ np.linalg.solve(self.scan.toWorld, toWorld(self.node))
        )


def resultNode(scan: Scan) -> Node | None:
    """The one for the voxels that the scan has now. Each frame of a sequence has its own."""
    for node in nodes.findAll(scan.volume, RESULT):
        if not node.GetAttribute(_VOXELS):  # format 1 did not say
            node.SetAttribute(_VOXELS, scan.voxels)
        if node.GetAttribute(_VOXELS) == scan.voxels:
            return node
    return None


def hasResultOfOtherVoxels(scan: Scan) -> bool:
    return bool(nodes.find(scan.volume, RESULT)) and not resultNode(scan)


def ensureNode(scan: Scan) -> Node:
    if not (node := resultNode(scan)):
        node = scan.newSegmentationNode(RESULT, "placenta")
        node.SetAttribute(_VOXELS, scan.voxels)
    return node


def store(scan: Scan, found: Found, scribbles: Marks | None) -> Node | None:
    """Put a new outline into the scan's result node. Returns the copy that keeps the user's edits, if any."""
    copy, node = _keepEdits(scan), ensureNode(scan)
    _write(scan, node, found)
    after = _held(scan)
    node.SetAttribute(outlines.AS_WRITTEN, after.marks.digest if after else "")
    node.SetAttribute(SCRIBBLES_USED, scribbles.digest if scribbles else "")
    clearPreview(scan)
    return copy


def discard(scan: Scan) -> Node | None:
    """Returns the copy that keeps the user's edits, if any."""
    copy = _keepEdits(scan)
    outlines.clear(resultNode(scan))
    return copy


def showPreview(scan: Scan, labels: Volume) -> None:
    node = scan.segmentationNode(PREVIEW, "preview of one slice")
    for each in (node, node.GetDisplayNode()):
        each.SetSaveWithScene(False)
    _write(scan, node, Found(CroppedLabelMap(labels, None), (PLACENTA_SEGMENT,), {}))


def clearPreview(scan: Scan) -> None:
    nodes.remove(nodes.find(scan.volume, PREVIEW))


def _held(scan: Scan) -> Result | None:
    node = resultNode(scan)
    marks = scan.marks(node, outlines.labelsIn(node)) if node else None
    return Result(node, marks, scan) if marks else None


def _keepEdits(scan: Scan) -> Node | None:
    before = _held(scan)
    return before.keepCopyIfEdited(scan.volume) if before else None


def _write(scan: Scan, node: Node, found: Found) -> None:
    node.SetAndObserveTransformNodeID(scan.volume.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(scan.volume)
    outlines.write(node, found, scan.image)
