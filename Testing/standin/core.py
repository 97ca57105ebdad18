"""Slicer's real scene and module logics from `slicer-core`, wired together as the application does it."""

from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import slicer
import vtk

_MODULE_LOGICS = {
    "Colors": slicer.vtkSlicerColorLogic,
    "SubjectHierarchy": slicer.vtkSlicerSubjectHierarchyModuleLogic,
    "Terminologies": slicer.vtkSlicerTerminologiesModuleLogic,
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "Models": slicer.vtkSlicerModelsLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "Markups": slicer.vtkSlicerMarkupsLogic,
    "Tables": slicer.vtkSlicerTablesLogic,
    "Sequences": slicer.vtkSlicerSequencesLogic,
}


@cache
def application_logic():
    """Start the one scene of this process, as `slicer.mrmlScene`."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    scene.SetCacheManager(slicer.vtkCacheManager())
    scene.SetDataIOManager(slicer.vtkDataIOManager())
    scene.GetDataIOManager().SetCacheManager(scene.GetCacheManager())
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    slicer.modules = SimpleNamespace()
    for name, make in _MODULE_LOGICS.items():
        logic = make()
        logic.SetMRMLApplicationLogic(application)
        application.SetModuleLogic(name, logic)
        with _quiet():  # the wheel lacks Slicer's colour and terminology files
            logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    application.SetColorLogic(slicer.modules.colors.logic())
    return application


@cache
def add_slice_views():
    """The red, yellow and green slice logics, by name."""
    application, logics = application_logic(), {}
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(slicer.mrmlScene)
    collection = vtk.vtkCollection()
    for name, orientation in (("Red", "Axial"), ("Yellow", "Sagittal"), ("Green", "Coronal")):
        logic = logics[name] = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(slicer.mrmlScene)
        view = logic.AddSliceNode(name)
        view.SetDefaultOrientation(orientation)
        view.SetOrientation(orientation)
        collection.AddItem(logic)
    application.SetSliceLogics(collection)
    for node, tag in ((slicer.vtkMRMLLayoutNode(), "vtkMRMLLayoutNode"), (slicer.vtkMRMLTableViewNode(), "TableView1")):
        node.SetSingletonTag(tag)
        slicer.mrmlScene.AddNode(node)
    return logics


@contextmanager
def _quiet():
    vtk.vtkObject.GlobalWarningDisplayOff()
    yield
    vtk.vtkObject.GlobalWarningDisplayOn()
