"""An exam's one outline, over all that its stacks cover. It lies in world coordinates, on a grid of its own."""

from dataclasses import dataclass
from typing import Any

import slicer

from PlacentaSegLib.segmentation import PLACENTA
from PlacentaSegLib.worker.values import Found, Grid

from . import nodes, outlines, segments
from .nodes import Node
from .outlines import Outline
from .scan import Marks

JOINED = "joined"


@dataclass(frozen=True, eq=False)
class Joined(Outline):
    grid: Grid
    facts: dict[str, Any]
    """As in `FoundExam`."""

    @classmethod
    def of(cls, owner: Node, grid: Grid, facts: dict[str, Any]) -> "Joined | None":
        node = nodes.find(owner, JOINED)
        painted = segments.read(node, outlines.labelsIn(node)) if node else None
        if not (painted and PLACENTA in painted.values):
            return None
        return cls(node, Marks.on(grid.blank(), painted, painted.labels), grid, facts)


def ensureNode(owner: Node, beside: Node, grid: Grid) -> Node:
    if not (node := nodes.find(owner, JOINED)):
        node = nodes.create(owner, JOINED, "vtkMRMLSegmentationNode", "Exam, stacks joined", beside)
        node.SetAndObserveTransformNodeID(None)
        node.SetDisplayVisibility(False)
    convert, extent = slicer.vtkSegmentationConverter, [end for size in grid.shape for end in (0, size - 1)]
    geometry = convert.SerializeImageGeometry(slicer.util.vtkMatrixFromArray(grid.affine), extent)
    node.GetSegmentation().SetConversionParameter(convert.GetReferenceImageGeometryParameterName(), geometry)
    return node


def store(owner: Node, beside: Node, found: Found, grid: Grid) -> None:
    node = ensureNode(owner, beside, grid)
    outlines.write(node, found, grid.blank())
    written = Joined.of(owner, grid, {})
    node.SetAttribute(outlines.AS_WRITTEN, written.marks.digest if written else "")
