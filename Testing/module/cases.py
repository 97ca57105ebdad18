"""A small simulated pregnancy, and ways to put it into the scene and to read the scene back with Slicer's own code."""

import csv
import re
from functools import cache

import numpy as np
import pytest
import slicer
from scipy.spatial.transform import Rotation

from PlacentaSegLib.scanned import with_scan_facts
from PlacentaSegLib.segmentation import Estimate, Segmentation
from PlacentaSegLib.simulation import draw_scribbles
from PlacentaSegLib.structures import ALL_SEGMENTS, RESULT_SEGMENTS
from PlacentaSegLib.worker.packing import packed
from PlacentaSegModule import sample
from PlacentaSegModule.scene import result
from PlacentaSegModule.scene.scan import Scan

RIGID = np.eye(4)
RIGID[:3] = np.c_[Rotation.from_euler("xyz", (25, -40, 130), degrees=True).as_matrix(), (30, -12, 55)]


SMALL = {"pixel_mm": 2.4, "slice_mm": 7, "margin_mm": 25, "tilt_degrees": 8}


@cache
def simulated(plane="axial"):
    return sample.simulated(plane, **SMALL)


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


def add_series(image, name, study="1.1", patient="P"):
    """In the subject hierarchy as Slicer's DICOM module leaves a series."""
    hierarchy, volume = slicer.mrmlScene.GetSubjectHierarchyNode(), sample.addVolume(image, name)
    item, series = hierarchy.GetItemByDataNode(volume), f"{study}.{volume.GetID()}"
    item = item or hierarchy.CreateItem(hierarchy.GetSceneItemID(), volume)
    hierarchy.SetItemUID(item, "DICOM", series)
    slicer.vtkSlicerSubjectHierarchyModuleLogic.InsertDicomSeriesInHierarchy(hierarchy, patient, study, series)
    return volume


def add_sequence(frames):
    """Returns the browser and the proxy volume."""
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "frames")
    for index, frame in enumerate(frames):
        volume = sample.addVolume(frame, "frame")
        sequence.SetDataNodeAtValue(volume, str(index))
        slicer.mrmlScene.RemoveNode(volume)
    browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    return browser, browser.GetProxyNode(sequence)


def give_result(volume, truth):
    """The true outline as if the network had made it, so that a test does not depend on the weights."""
    scan = Scan(volume)
    structures = ALL_SEGMENTS if (truth.array == 3).any() else RESULT_SEGMENTS
    made = Segmentation(truth, 2, structures, estimate=Estimate.within(0.1), provenance={"method": "unet"})
    result.store(scan, packed(with_scan_facts(made, scan.image)), None)
    return result.resultNode(scan)


def all_labels(node, volume):
    present = [each for each in ALL_SEGMENTS if node.GetSegmentation().GetSegment(each.id)]
    return sum(each.label * voxels(node, volume, each.id) for each in present)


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


def assert_same_row(row, expected):
    """Every column of the other's but those that say where it is kept. Files round a grid's geometry."""

    def value(text):
        return pytest.approx(float(text), abs=0.02) if re.fullmatch(r"-?\d+\.\d+", text) else text

    wanted = {key: value(text) for key, text in expected.items() if key not in ("case", "file")}
    assert {key: row[key] if isinstance(cell, str) else float(row[key]) for key, cell in wanted.items()} == wanted


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())
