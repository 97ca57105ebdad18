"""VTK's images and transforms as the library's arrays and affines."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.volume import Floats, Volume

from .nodes import Node


def toWorld(node: Node) -> Floats:
    matrix = vtk.vtkMatrix4x4()
    parent = node.GetParentTransformNode()
    if parent and not parent.IsTransformToWorldLinear():
        raise InputError(
            f"'{node.GetName()}' is under a non-linear transform, so its voxels are not all the same size. "
            "Harden the transform in the Data module, which resamples it evenly, and check the outcome."
        )
    slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(parent, None, matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def moved(volume: Volume, matrix: Floats) -> Volume:
    return Volume(volume.array, matrix @ volume.affine)


def addVolume(image: Volume, name: str, *, keepSliceNumbers: bool = False) -> Node:
    if np.linalg.det(image.affine) < 0 and not keepSliceNumbers:  # as Slicer does when it reads a file
        image = image.cropped((slice(None), slice(None), slice(None, None, -1)))
    return slicer.util.addVolumeFromArray(image.array.T, image.affine, slicer.mrmlScene.GenerateUniqueName(name))


def asVolume(image: vtk.vtkImageData, ijkToRas: vtk.vtkMatrix4x4) -> Volume:
    """Without copying the voxels. The array's axes are I, J and K."""
    shift = np.eye(4)
    shift[:3, 3] = image.GetExtent()[::2]
    array = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions(), order="F")
    return Volume(array, slicer.util.arrayFromVTKMatrix(ijkToRas) @ shift)
