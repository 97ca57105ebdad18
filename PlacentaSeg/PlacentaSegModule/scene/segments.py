"""Reading and writing the segments of a segmentation node, found by tag or ID."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from PlacentaSegLib.io.segments import Segment
from PlacentaSegLib.structures import ROLE_TAG, TERMINOLOGY_TAG, Structure
from PlacentaSegLib.volume import Volume, bounding_box

from .geometry import asVolume
from .nodes import Node

LABELMAP = "Binary labelmap"
SURFACE = "Closed surface"

_DESCRIBING_TAGS = (ROLE_TAG, TERMINOLOGY_TAG, "DICOM.SegmentAlgorithmType", "DICOM.SegmentAlgorithmName")


@dataclass(frozen=True, eq=False)
class Painted:
    """The box around some segments' voxels, on their own grid and without their node's transform."""

    labels: Volume
    values: frozenset[int]
    checksum: str


_lastRead: dict[tuple[str, ...], tuple[object, Painted | None]] = {}


def tag(segment: Node, name: str) -> str | None:
    value = vtk.reference("")
    return str(value) if segment.GetTag(name, value) else None


def tags(segment: Node) -> dict[str, str]:
    """Those that say what a segment is and how it was made. VTK cannot list them for Python."""
    return {name: value for name in _DESCRIBING_TAGS if (value := tag(segment, name))}


def setTags(node: Node, segmentIds: Iterable[str], tags: Mapping[str, str]) -> None:
    for segment in map(node.GetSegmentation().GetSegment, segmentIds):
        for name, value in tags.items():
            if tag(segment, name) != value:
                segment.SetTag(name, value)


def idsOf(node: Node, structure: Structure) -> list[str]:
    segmentation = node.GetSegmentation()
    return [
        segmentId
        for segmentId in segmentation.GetSegmentIDs()
        if (tag(segmentation.GetSegment(segmentId), ROLE_TAG) or segmentId) == structure.id
    ]


def labelsOf(node: Node, structures: Sequence[Structure]) -> dict[str, int]:
    """The label value for the ID of each segment that stands for one of the structures."""
    return {segmentId: structure.label for structure in structures for segmentId in idsOf(node, structure)}


def ensure(node: Node, structure: Structure) -> str:
    """The ID of the structure's segment, which is added if it is missing."""
    if found := idsOf(node, structure):
        return found[0]
    segmentId = node.GetSegmentation().AddEmptySegment(structure.id, structure.name, structure.colour)
    segment = node.GetSegmentation().GetSegment(segmentId)
    segment.SetTag(ROLE_TAG, structure.id)
    if structure.terminology_entry:
        segment.SetTag(TERMINOLOGY_TAG, structure.terminology_entry)
    return segmentId


def read(node: Node, labels: Mapping[str, int]) -> Painted | None:
    """None if the segments are empty. Where they overlap, the first wins."""
    segmentation = node.GetSegmentation()
    if labels and not segmentation.ContainsRepresentation(LABELMAP):
        node.CreateBinaryLabelmapRepresentation()
    segments = {segmentId: segmentation.GetSegment(segmentId) for segmentId in labels}
    # The panel asks after every change to the scene, and VTK's modification times are unique across objects.
    state = [
        (labels[segmentId], segment.GetLabelValue(), segment.GetRepresentation(LABELMAP).GetMTime())
        for segmentId, segment in segments.items()
    ]
    key = node.GetID(), *labels
    if _lastRead.get(key, (None,))[0] != state:
        for gone in [each for each in _lastRead if not slicer.mrmlScene.GetNodeByID(each[0])]:
            del _lastRead[gone]
        _lastRead[key] = state, _merged(node, labels) if labels else None
    return _lastRead[key][1]


def write(node: Node, structures: Sequence[Structure], labels: Volume, grid: Volume) -> None:
    """Give the structures' segments the voxels of `labels`, on `grid` if they lie on it. Other segments stay."""
    image = _oriented(labels, grid)
    segmentation = node.GetSegmentation()
    hadSurface = segmentation.ContainsRepresentation(SURFACE)
    with slicer.util.NodeModify(node):
        segmentation.RemoveRepresentation(SURFACE)
        segmentation.SetSourceRepresentationName(LABELMAP)
        written = {ensure(node, structure): structure.label for structure in structures}
        for other in set(segmentation.GetSegmentIDs()) - set(written):
            segmentation.SeparateSegmentLabelmap(other)  # or it would carry the old voxels along in a shared layer
        for segmentId, label in written.items():
            segmentation.GetSegment(segmentId).SetLabelValue(label)
            segmentation.GetSegment(segmentId).AddRepresentation(LABELMAP, image)
        for copy in set(labelsOf(node, structures)) - set(written):
            segmentation.RemoveSegment(copy)
        image.Modified()
        if hadSurface:
            node.CreateClosedSurfaceRepresentation()


def add(node: Node, described: Segment, mask: Volume, grid: Volume) -> None:
    """A segment that is none of our structures, in a layer of its own."""
    segment = slicer.vtkSegment()
    segment.SetName(described.name)
    segment.SetColor(*described.colour[:3])
    segment.AddRepresentation(LABELMAP, _oriented(mask, grid))
    for name, value in described.tags.items():
        segment.SetTag(name, value)
    node.GetSegmentation().AddSegment(segment)


def _oriented(labels: Volume, grid: Volume) -> Node:
    shift = np.linalg.solve(grid.affine, labels.affine)
    start = np.rint(shift[:3, 3]).astype(int)
    if not np.allclose(shift[:3], np.c_[np.eye(3), start], atol=1e-3):
        grid, start = labels, np.zeros(3, int)
    image = slicer.vtkOrientedImageData()
    image.SetExtent(np.c_[start, start + labels.shape - 1].ravel().tolist())
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(grid.affine))
    image.GetPointData().SetScalars(numpy_to_vtk(labels.array.astype(np.uint8, order="F").ravel("F"), deep=True))
    return image


def _merged(node: Node, labels: Mapping[str, int]) -> Painted | None:
    image, ids, values = slicer.vtkOrientedImageData(), vtk.vtkStringArray(), vtk.vtkIntArray()
    for segmentId, label in reversed(list(labels.items())):
        ids.InsertNextValue(segmentId)
        values.InsertNextValue(label)
    node.GenerateMergedLabelmapForAllSegments(image, slicer.vtkSegmentation.EXTENT_UNION_OF_SEGMENTS, None, ids, values)
    if image.IsEmpty():
        return None
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    whole = asVolume(image, matrix)
    if not whole.array.any():
        return None
    box = whole.cropped(bounding_box(whole.array))
    array = box.array.astype(np.uint8, order="F")
    present = frozenset(label for label in labels.values() if (array == label).any())
    return Painted(box.with_array(array), present, hashlib.sha256(array.T.data).hexdigest())
