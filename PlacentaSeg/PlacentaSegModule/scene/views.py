"""Turning the slice views to a stack and moving them through it."""

import numpy as np
import slicer

from . import choices, nodes
from .case import Case
from .nodes import Node
from .result import EDITED_COPY, Result
from .scan import Scan


def shownVolume() -> Node | None:
    ids = (node.GetBackgroundVolumeID() for node in nodes.ofClass("vtkMRMLSliceCompositeNode"))
    return next((slicer.mrmlScene.GetNodeByID(volumeId) for volumeId in ids if volumeId), None)


def isShown(scan: Scan) -> bool:
    composites = nodes.ofClass("vtkMRMLSliceCompositeNode")
    return not composites or any(node.GetBackgroundVolumeID() == scan.volume.GetID() for node in composites)


def showOwnNodes() -> None:
    """Show the outlines and points of the scan in hand, and no other scan's."""
    if scan := choices.activeScan():
        owners = (scan.volume, Case.of(scan).node)
        for node in nodes.own("vtkMRMLDisplayableNode"):
            if node.GetAttribute(nodes.ROLE) != EDITED_COPY:
                node.SetDisplayVisibility(node.GetNodeReference(nodes.OWNER) in owners)


def switchTo(scan: Scan) -> None:
    """Take the scan in hand, and show the whole of it."""
    choices.setActiveScan(scan)
    showOwnNodes()
    align(scan)
    slicer.modules.volumes.logic().GetMRMLApplicationLogic().FitSliceToBackground()
    align(scan)  # fitting centres a view, which in an even number of slices is between two


def align(scan: Scan) -> None:
    """Lay one view exactly on an acquired slice, so that paint stays out of its neighbours."""
    for composite in nodes.ofClass("vtkMRMLSliceCompositeNode"):
        composite.SetBackgroundVolumeID(scan.volume.GetID())
    image, axis = scan.worldImage, scan.sliceAxis
    main = stackView(scan)
    for view in nodes.ofClass("vtkMRMLSliceNode"):
        view.RotateToAxes(slicer.util.vtkMatrixFromArray(image.affine), axis if view is main else -1)
    if main:
        index = round(image.to_index(_sliceToRas(main)[:3, 3])[axis])
        showSlice(scan, index if 0 <= index < image.shape[axis] else image.shape[axis] // 2)


def stackView(scan: Scan) -> Node | None:
    """The slice node that looks most squarely at the acquired slices; a visible one among equals."""
    normal = scan.sliceNormal
    return max(
        nodes.ofClass("vtkMRMLSliceNode"),
        key=lambda view: (round(abs(_sliceToRas(view)[:3, 2] @ normal), 3), view.IsMappedInLayout()),
        default=None,
    )


def showSlice(scan: Scan, index: int) -> None:
    if view := stackView(scan):
        view.JumpSliceByOffsetting(*scan.worldImage.to_world(np.eye(3)[scan.sliceAxis] * index))


def showNextReviewSlice(result: Result) -> int:
    """Go to the worst slice, or if it is on show already, to the next."""
    scan, slices = Scan(result.scan.volume, result.sliceAxis), result.reviewSlices
    align(scan)
    view = stackView(scan)
    current = round(scan.worldImage.to_index(_sliceToRas(view)[:3, 3])[scan.sliceAxis]) if view else None
    index = slices[(slices.index(current) + 1) % len(slices)] if current in slices else slices[0]
    showSlice(scan, index)
    return index


def _sliceToRas(view: Node) -> np.ndarray:
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
