"""A map, or the echoes or frames of a 4D scan, in the forms in which Slicer holds them."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.volume import Volume

from . import nodes
from .geometry import addVolume, moved, toWorld
from .nodes import Node
from .scan import Scan

MAP = "t2starMap"
_WINDOW_MS = (0, 200)


def read(volume: Node) -> tuple[str, list[Volume]]:
    """Its name, and its volumes in world coordinates. A sequence's proxy stands for all of its frames."""
    for browser in nodes.ofClass("vtkMRMLSequenceBrowserNode"):
        if sequence := browser.GetSequenceNode(volume):
            frames = (sequence.GetNthDataNode(index) for index in range(sequence.GetNumberOfDataNodes()))
            return sequence.GetName(), [moved(Scan(frame).image, toWorld(volume)) for frame in frames]
    if not volume.IsA("vtkMRMLMultiVolumeNode"):
        return volume.GetName(), [Scan(volume).worldImage]
    if not (data := volume.GetImageData()):
        raise InputError(f"'{volume.GetName()}' holds no image. Choose another volume.")
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    affine = toWorld(volume) @ slicer.util.arrayFromVTKMatrix(matrix)
    frames = vtk_to_numpy(data.GetPointData().GetScalars()).reshape(*data.GetDimensions()[::-1], -1).T
    return volume.GetName(), [Volume(np.ascontiguousarray(frame), affine) for frame in frames]


def showMap(scan: Scan, milliseconds: Volume) -> None:
    """Over the scan, where it has values."""
    removeMap(scan)
    node = addVolume(milliseconds, f"{scan.name} T2* (ms)")
    nodes.mark(node, MAP)
    node.SetNodeReferenceID(nodes.OWNER, scan.volume.GetID())
    display = node.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileViridis.txt")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(*_WINDOW_MS)
    display.SetThreshold(1e-3, float(milliseconds.array.max()))
    display.SetApplyThreshold(True)
    display.SetInterpolate(False)
    for composite in nodes.ofClass("vtkMRMLSliceCompositeNode"):
        composite.SetForegroundVolumeID(node.GetID())
        composite.SetForegroundOpacity(1)


def removeMap(scan: Scan) -> None:
    nodes.remove(nodes.find(scan.volume, MAP))
