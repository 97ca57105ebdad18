"""A result in the 3D view: its surface, and the thickness map. Neither is ever measured."""

import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from PlacentaSegLib.volume import Floats

from . import nodes, segments
from .geometry import toWorld
from .nodes import Node
from .outlines import Outline
from .result import RESULT, Result
from .scan import Scan

THICKNESS = "thickness"
THICKNESS_ARRAY = "Thickness (mm)"

_MAP_OF = "PlacentaSeg.MapOf"


def isShown(result: Outline) -> bool:
    return result.node.GetSegmentation().ContainsRepresentation(segments.SURFACE)


def show(result: Outline, visible: bool) -> None:
    if not visible:
        result.node.RemoveClosedSurfaceRepresentation()
        return
    # Surface nets are several times quicker than the default, and this runs on the application's thread.
    for parameter in ("Conversion method", "SurfaceNets smoothing"):
        result.node.GetSegmentation().SetConversionParameter(parameter, "1")
    result.node.CreateClosedSurfaceRepresentation()


def worldSurface(result: Result) -> vtk.vtkPolyData:
    show(result, True)
    surface = vtk.vtkPolyData()
    slicer.vtkSlicerSegmentationsModuleLogic.GetSegmentClosedSurfaceRepresentation(
        result.node, result.placentaId, surface, True
    )
    return surface


def thicknessMap(scan: Scan) -> Node | None:
    return nodes.find(scan.volume, THICKNESS)


def mapState(result: Result | None) -> str:
    return f"{result.digest}{toWorld(result.node).round(3).tolist()}" if result else ""


def showThickness(result: Result, surface: vtk.vtkPolyData, millimetres: Floats) -> Node:
    scan = result.scan
    removeThickness(scan)
    values = numpy_to_vtk(millimetres, deep=True)
    values.SetName(THICKNESS_ARRAY)
    surface.GetPointData().AddArray(values)
    model = nodes.create(scan.volume, THICKNESS, "vtkMRMLModelNode", f"{scan.name} thickness", scan.volume)
    model.SetAndObserveTransformNodeID(None)  # the surface is in world coordinates
    model.SetAndObservePolyData(surface)
    model.SetAttribute(_MAP_OF, mapState(result))
    display = model.GetDisplayNode()
    display.SetActiveScalar(THICKNESS_ARRAY, vtk.vtkAssignAttribute.POINT_DATA)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileViridis.txt")
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(0, float(millimetres.max()))
    display.SetScalarVisibility(True)
    legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(model)
    legend.SetTitleText("mm")
    legend.SetLabelFormat("%.0f")
    legend.SetSize(0.08, 0.5)
    result.node.GetDisplayNode().SetVisibility3D(False)  # it would hide the map
    return model


def removeThickness(scan: Scan) -> None:
    if model := thicknessMap(scan):
        nodes.remove(model)
        for node in nodes.findAll(scan.volume, RESULT):
            node.GetDisplayNode().SetVisibility3D(True)


def removeOutdatedThickness(scan: Scan) -> None:
    if (model := thicknessMap(scan)) and model.GetAttribute(_MAP_OF) != mapState(Result.of(scan)):
        removeThickness(scan)
