"""A small simulated pregnancy, and ways to put it into the scene and to read the scene back with Slicer's own code."""

import csv
import importlib.util
from functools import cache

import numpy as np
import pytest
import slicer
from scipy.spatial.transform import Rotation

from PlacentaSegLib.simulation import draw_scribbles
from PlacentaSegModule import sample

needs_torch = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="The network needs PyTorch")

RIGID = np.eye(4)
RIGID[:3] = np.c_[Rotation.from_euler("xyz", (25, -40, 130), degrees=True).as_matrix(), (30, -12, 55)]


@cache
def simulated(plane="axial"):
    return sample.simulated(plane, pixel_mm=2.4, slice_mm=7, margin_mm=25, tilt_degrees=8)


@cache
def scribbles(plane="axial"):
    return draw_scribbles(simulated(plane).labels, seed=0)


def scribbled_slice():
    return int(np.flatnonzero(scribbles().array.any(axis=(0, 1)))[0])


def true_ml(plane="axial"):
    labels = simulated(plane).labels
    return (labels.array == 1).sum() * labels.voxel_ml


def add_scan(plane="axial"):
    return sample.addVolume(simulated(plane).image, plane)


def add_scribbles(drawn):
    """As a user would get them from a label map file: segments with Slicer's own IDs, on the scribbles' own grid."""
    labelmap = slicer.util.addVolumeFromArray(drawn.array.T, drawn.affine, "drawn", "vtkMRMLLabelMapVolumeNode")
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "drawn")
    node.CreateDefaultDisplayNodes()
    assert slicer.modules.segmentations.logic().ImportLabelmapToSegmentationNode(labelmap, node)
    slicer.mrmlScene.RemoveNode(labelmap)
    return node, tuple(node.GetSegmentation().GetSegmentIDs())


def put_under(matrix, *nodes):
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def warp(node):
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformToParent(slicer.vtkOrientedGridTransform())
    node.SetAndObserveTransformNodeID(transform.GetID())


def voxels(node, volume, segment="placenta"):
    return slicer.util.arrayFromSegmentBinaryLabelmap(node, segment, volume).T > 0


def erase_slice(node, volume, index):
    """An edit, as the Segment Editor would make it. Returns what is left."""
    left = voxels(node, volume)
    assert left[..., index].any()
    left[..., index] = False
    slicer.util.updateSegmentBinaryLabelmapFromArray(left.T.astype(np.uint8), node, "placenta", volume)
    return left


def table_rows(node):
    columns = range(node.GetNumberOfColumns())
    return [tuple(node.GetCellText(row, column) for column in columns) for row in range(node.GetNumberOfRows())]


def csv_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())
