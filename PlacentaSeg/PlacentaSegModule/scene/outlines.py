"""A segmentation node that holds a method's outline, which the user may then edit."""

from dataclasses import dataclass
from functools import cached_property

import slicer

from PlacentaSegLib.io.recognition import structure_named
from PlacentaSegLib.io.record import from_record
from PlacentaSegLib.io.segments import Segment
from PlacentaSegLib.segmentation import Segmentation
from PlacentaSegLib.structures import ALL_SEGMENTS, PLACENTA_SEGMENT, RECORD_TAG, ROLE_TAG
from PlacentaSegLib.volume import Floats, Volume
from PlacentaSegLib.worker.values import CroppedLabelMap, Found

from . import nodes, segments
from .geometry import moved
from .nodes import Node
from .scan import Marks

EDITED_COPY = "editedCopy"
AS_WRITTEN = "PlacentaSeg.DigestAsWritten"

# Where segments overlap the first wins, so a whole comes after its parts.
_BY_PRECEDENCE = sorted(ALL_SEGMENTS, key=lambda whole: any(each.part_of == whole.id for each in ALL_SEGMENTS))
_FILL = 0.15  # the tissue must show through, to be checked


@dataclass(frozen=True, eq=False)
class Outline:
    """What the node holds now."""

    node: Node
    marks: Marks

    @property
    def placentaId(self) -> str:
        return segments.idsOf(self.node, PLACENTA_SEGMENT)[0]

    @property
    def record(self) -> str | None:
        return recordIn(self.node)

    @property
    def recorded(self) -> Segmentation:
        """Over one voxel, since counting them all would only tell whether it was edited."""
        return from_record(self.marks.labels.cropped((slice(1),) * 3), self.record)

    @property
    def digest(self) -> str:
        """Also of the user's own segments, which may be a second lobe or a part of the cavity."""
        others = (f"{segment.name}{each.checksum}{each.labels.affine.round(2) + 0}" for segment, each in self._others)
        return self.marks.digest + "".join(others)

    @property
    def edited(self) -> bool:
        return self.marks.digest != self.node.GetAttribute(AS_WRITTEN) or bool(_namesakes(self.node))

    def packed(self, labels: Volume, matrix: Floats) -> CroppedLabelMap:
        """`matrix` takes the node's own frame to the one that `labels` are in."""
        others = tuple((segment, moved(painted.labels, matrix)) for segment, painted in self._others)
        return CroppedLabelMap(labels, self.record, others)

    @cached_property
    def _others(self) -> list[tuple[Segment, segments.Painted]]:
        found, ours = [], labelsIn(self.node)
        for segmentId in self.node.GetSegmentation().GetSegmentIDs():
            if segmentId not in ours and (painted := segments.read(self.node, {segmentId: 1})):
                own = self.node.GetSegmentation().GetSegment(segmentId)
                found.append((Segment(1, own.GetName(), segmentId, 0, own.GetColor(), segments.tags(own)), painted))
        return found

    def keepCopyIfEdited(self, beside: Node) -> Node | None:
        if not self.edited:
            return None
        owner, name = self.node.GetNodeReference(nodes.OWNER), f"{self.node.GetName()} with earlier edits"
        copy = nodes.create(owner, EDITED_COPY, "vtkMRMLSegmentationNode", name, beside)
        copy.SetDisplayVisibility(False)
        copy.SetAndObserveTransformNodeID(self.node.GetTransformNodeID())
        copy.GetSegmentation().DeepCopy(self.node.GetSegmentation())
        return copy


def labelsIn(node: Node) -> dict[str, int]:
    return segments.labelsOf(node, _BY_PRECEDENCE)


def recordIn(node: Node) -> str | None:
    placentas = map(node.GetSegmentation().GetSegment, segments.idsOf(node, PLACENTA_SEGMENT))
    return next((segments.tag(segment, RECORD_TAG) for segment in placentas), None)


def write(node: Node, found: Found, grid: Volume) -> None:
    """Replace the outline. Segments keep their names, and the user's own segments stay."""
    if not node.GetDisplayNode():
        node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    if not node.GetSegmentation().GetNumberOfSegments():
        display.SetOpacity2DFill(_FILL)
    nodes.mark(node, node.GetAttribute(nodes.ROLE))
    with slicer.util.NodeModify(node):
        absent = segments.labelsOf(node, [each for each in ALL_SEGMENTS if each not in found.structures])
        for segmentId in (*absent, *_namesakes(node)):
            node.RemoveSegment(segmentId)
        segments.write(node, found.structures, found.outline.labels, grid)
        segments.setTags(node, labelsIn(node), found.tags)
        segments.setTags(node, segments.idsOf(node, PLACENTA_SEGMENT), {RECORD_TAG: found.outline.record or ""})
    for segmentId in segments.labelsOf(node, [each for each in found.structures if each != PLACENTA_SEGMENT]):
        display.SetSegmentOpacity3D(segmentId, 0.25)


def _namesakes(node: Node) -> list[str]:
    """The user's segments that count as one of the structures, and so give way to a new outline."""
    segmentation, ours = node.GetSegmentation(), labelsIn(node)
    others = {each: segmentation.GetSegment(each) for each in segmentation.GetSegmentIDs() if each not in ours}
    return [
        segmentId
        for segmentId, segment in others.items()
        if structure_named(segment.GetName() or "", ALL_SEGMENTS) and not segments.tag(segment, ROLE_TAG)
    ]


def clear(node: Node | None) -> None:
    """Remove the outline, and the node too unless the user has segments of their own in it."""
    if node:
        for segmentId in labelsIn(node):
            node.RemoveSegment(segmentId)
        if not node.GetSegmentation().GetNumberOfSegments():
            nodes.remove(node)
