"""Slice views and the 3D view as pictures, drawn off screen by Slicer's own displayable managers."""

import slicer
import vtk
from PIL import Image
from vtk.util.numpy_support import vtk_to_numpy

from .core import application_logic


class _View:
    def __init__(self, node, factory, managers, size):
        self.renderer, self._window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.SetSize(*size)
        self._window.AddRenderer(self.renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        factory.SetMRMLApplicationLogic(application_logic())
        for manager in managers:
            if not factory.IsDisplayableManagerRegistered(manager):
                factory.RegisterDisplayableManager(manager)
        self._managers = factory.InstantiateDisplayableManagers(self.renderer)
        self._managers.SetMRMLDisplayableNode(node)

    def picture(self):
        self._window.Render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(self._window)
        grab.ReadFrontBufferOff()
        grab.Update()
        width, height = self._window.GetSize()
        return Image.fromarray(
            vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(height, width, 3)[::-1]
        )


class SliceView(_View):
    def __init__(self, logic, size):
        logic.ResizeSliceNode(*size)
        managers = ("vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLMarkupsDisplayableManager")
        super().__init__(
            logic.GetSliceNode(), slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), managers, size
        )
        self._logic, self._mapper, actor = logic, vtk.vtkImageMapper(), vtk.vtkActor2D()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        actor.SetMapper(self._mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(actor)

    def picture(self):
        self._mapper.SetInputConnection(self._logic.GetImageDataConnection())
        return super().picture()
