"""Slicer's Grow from seeds, the peer that scribbles are measured against."""

import time
from typing import NamedTuple

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from PlacentaSegLib.segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from PlacentaSegLib.stack import acquired_axis
from PlacentaSegLib.volume import Volume, bounding_box

BOX_MARGIN_MM = 15


class Grown(NamedTuple):
    labels: Volume
    seconds: float
    """Of the filter alone."""


def box_around(image, mask):
    """Every slice, cropped in its plane to 15 mm around a mask. It takes the truth, which a user does not have."""
    box = list(bounding_box(mask, BOX_MARGIN_MM / image.spacing))
    box[acquired_axis(image)] = slice(None)
    return tuple(box)


def grow_from_seeds(image, scribbles, box=None):
    """The placenta as label 1. With an in-plane `box`, only that is grown, and its four sides are background seeds."""
    region = box or (slice(None),) * 3
    seeds = scribbles.resampled_to(image).array[region].astype(np.int16)
    if box:
        planes = np.moveaxis(seeds, acquired_axis(image), 0)
        planes[:, [0, -1]] = planes[:, :, [0, -1]] = BACKGROUND_SCRIBBLE
    grower = slicer.vtkImageGrowCutSegment()
    grower.SetIntensityVolume(_to_vtk(image.array[region], image.spacing))
    grower.SetSeedLabelVolume(_to_vtk(seeds, image.spacing))
    began = time.perf_counter()
    grower.Update()
    seconds = time.perf_counter() - began
    grown = numpy_support.vtk_to_numpy(grower.GetOutput().GetPointData().GetScalars())
    labels = np.zeros(image.shape, np.uint8)
    labels[region] = grown.reshape(seeds.shape, order="F") == PLACENTA
    return Grown(image.with_array(labels), seconds)


def _to_vtk(array, spacing):
    data = vtk.vtkImageData()
    data.SetDimensions(array.shape)
    data.SetSpacing(spacing)
    data.GetPointData().SetScalars(numpy_support.numpy_to_vtk(array.ravel("F"), deep=True))
    return data
