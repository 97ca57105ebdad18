"""Turning the slice views to a stack and moving them through it."""

import numpy as np
import slicer

from PlacentaSegLib.segmentation import PLACENTA

from . import choices, layout, nodes
from .case import Case
from .joined import JOINED
from .nodes import Node
from .outlines import EDITED_COPY, Outline
from .result import RESULT, Result, resultNode
from .scan import Scan


def shownVolume() -> Node | None:
    ids = (node.GetBackgroundVolumeID() for node in nodes.ofClass("vtkMRMLSliceCompositeNode"))
    return next((slicer.mrmlScene.GetNodeByID(volumeId) for volumeId in ids if volumeId), None)


def isShown(scan: Scan) -> bool:
    composites = nodes.ofClass("vtkMRMLSliceCompositeNode")
    return not composites or any(node.GetBackgroundVolumeID() == scan.volume.GetID() for node in composites)


def showOwnNodes(*, joined: bool = False) -> None:
    """Show the points and one outline of the scan in hand, its own or its exam's, and nothing of any other scan."""
    if scan := choices.activeScan():
        case = Case.of(scan)
        outline = exam.node if joined and (exam := case.exam) else resultNode(scan)
        for node in nodes.own("vtkMRMLDisplayableNode"):
            if (role := node.GetAttribute(nodes.ROLE)) in (RESULT, JOINED):
                node.SetDisplayVisibility(node is outline)
            elif role != EDITED_COPY:
                node.SetDisplayVisibility(node.GetNodeReference(nodes.OWNER) in (scan.volume, case.node))


def outlineOnShow(scan: Scan) -> Outline | None:
    exam = Case.of(scan).exam
    return exam if exam and exam.node.GetDisplayVisibility() else Result.of(scan)


def switchTo(scan: Scan) -> None:
    """Take the scan in hand, and show the whole of it."""
    choices.setActiveScan(scan)
    showOwnNodes()
    for composite in nodes.ofClass("vtkMRMLSliceCompositeNode"):
        over = slicer.mrmlScene.GetNodeByID(composite.GetForegroundVolumeID() or "")
        if over and over.GetAttribute(nodes.ROLE) and over.GetNodeReference(nodes.OWNER) is not scan.volume:
            composite.SetForegroundVolumeID(None)  # another scan's map
    align(scan)
    layout.enlarge(stackView(scan))
    slicer.modules.volumes.logic().GetMRMLApplicationLogic().FitSliceToBackground()
    align(scan)  # fitting centres a view, which in an even number of slices is between two


def showNothing() -> None:
    choices.setActiveScan(None)
    for composite in nodes.ofClass("vtkMRMLSliceCompositeNode"):
        composite.SetBackgroundVolumeID(None)
    for node in nodes.own("vtkMRMLDisplayableNode"):
        node.SetDisplayVisibility(False)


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
    scan, slices = Scan(result.scan.volume, result.recorded.slice_axis), result.reviewSlices
    align(scan)
    view = stackView(scan)
    current = round(scan.worldImage.to_index(_sliceToRas(view)[:3, 3])[scan.sliceAxis]) if view else None
    index = slices[(slices.index(current) + 1) % len(slices)] if current in slices else slices[0]
    showSlice(scan, index)
    return index


def showDoubtfulSlice(result: Result) -> None:
    """The worst slice, or else the one through the middle of the placenta."""
    scan, labels = Scan(result.scan.volume, result.recorded.slice_axis), result.marks.labels
    middle = scan.image.to_index(labels.to_world(np.median(np.argwhere(labels.array == PLACENTA)[::50], axis=0)))
    for view in nodes.ofClass("vtkMRMLSliceNode"):
        view.JumpSliceByOffsetting(*scan.worldImage.to_world(middle.round()))
    if slices := result.reviewSlices:
        showSlice(scan, slices[0])


def _sliceToRas(view: Node) -> np.ndarray:
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
