import numpy as np
import pytest
import SimpleITK as sitk

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import read_labels, read_scribbles, read_segmentation, write_scribbles, write_segmentation
from PlacentaSegLib.measure import measure
from PlacentaSegLib.segmentation import Segmentation
from PlacentaSegLib.structures import PLACENTA_SEGMENT, RESULT_SEGMENTS
from Testing.shapes import small_case

_, MADE = small_case()
LEFT, RIGHT, BOTH = np.array([1, 0, 0]), np.array([0, 0, 1]), np.array([1, 0, 1])


def seg_nrrd(path, layers, segments):
    image = sitk.GetImageFromArray(np.stack(layers, -1).astype(np.uint8).reshape(1, 1, 3, -1), isVector=True)
    for number, segment in enumerate(segments):
        for key, value in {"ID": f"Segment_{number}", "Layer": 0, **segment}.items():
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(image, path / "a.seg.nrrd")
    return path / "a.seg.nrrd"


@pytest.mark.parametrize(
    "placenta",
    [
        {"ID": "placenta", "Name": "renamed"},
        {"Name": "Uterine cavity", "Tags": "PlacentaSeg.Role:placenta|"},
        {"Name": "Mutterkuchen", "Tags": f"TerminologyEntry:{PLACENTA_SEGMENT.terminology_entry}|"},
        {"Name": " PLACENTA"},
    ],
)
def test_the_placenta_is_found_whatever_its_place_and_value_and_other_segments_are_ignored(tmp_path, placenta):
    segments = [{"Name": "Fibroid", "LabelValue": 2}, {"Name": "Cord", "LabelValue": 1}, {**placenta, "LabelValue": 3}]
    assert read_labels(seg_nrrd(tmp_path, [[1, 2, 3]], segments)).array.ravel().tolist() == [0, 0, 1]


def test_a_segment_named_placenta_adds_to_the_one_with_that_id(tmp_path):
    segments = [{"Name": "Placenta", "LabelValue": 1}, {"ID": "placenta", "Name": "mine", "LabelValue": 2}]
    assert read_labels(seg_nrrd(tmp_path, [[1, 2, 0]], segments)).array.ravel().tolist() == [1, 1, 0]


def test_a_cavity_drawn_around_the_placenta_on_another_layer_excludes_it(tmp_path):
    path = seg_nrrd(tmp_path, [BOTH, LEFT], [{"Name": "Uterus"}, {"Name": "Placenta", "Layer": 1}])
    assert read_labels(path).array.ravel().tolist() == [1, 0, 2]


def test_layered_scribbles_are_merged_and_a_voxel_marked_as_both_is_neither(tmp_path):
    path = seg_nrrd(tmp_path, [[1, 1, 0], [0, 1, 1]], [{"Name": "Background"}, {"Name": "Placenta", "Layer": 1}])
    assert read_scribbles(path).array.ravel().tolist() == [2, 0, 1]


def test_segments_with_default_names_go_by_value_and_other_unknown_ones_are_refused(tmp_path):
    numbered = [{"Name": "Segment_1", "LabelValue": 1}, {"Name": "Segment_2", "LabelValue": 2}]
    assert read_scribbles(seg_nrrd(tmp_path, [[2, 0, 1]], numbered)).array.ravel().tolist() == [2, 0, 1]
    with pytest.raises(InputError, match="Name them"):
        read_labels(seg_nrrd(tmp_path, [LEFT], [{"Name": "Liver"}]))
    with pytest.raises(InputError, match="Name them"):
        read_labels(seg_nrrd(tmp_path, [LEFT, RIGHT], [{"Name": "Segment_1"}, {"Name": "Segment_2", "Layer": 1}]))


def test_scribbles_round_trip_and_are_not_measured_as_a_placenta(tmp_path):
    write_scribbles(MADE.labels, tmp_path / "a.seg.nrrd")
    assert np.array_equal(read_scribbles(tmp_path / "a.seg.nrrd").array, MADE.labels.array)
    with pytest.raises(InputError, match="which of the segments"):
        read_segmentation(tmp_path / "a.seg.nrrd")


def test_a_result_that_slicer_has_renamed_cropped_and_saved_measures_the_same(tmp_path):
    slicer = pytest.importorskip("slicer")
    made = Segmentation(MADE.labels, 2, RESULT_SEGMENTS, cut_by_bounds=(2,), provenance={"method": "a|b"})
    write_segmentation(made, tmp_path / "ours.seg.nrrd")
    scene = slicer.vtkMRMLScene()
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "ours.seg.nrrd"))
    assert storage.ReadData(node)
    segment = node.GetSegmentation().GetSegment("placenta")
    assert (segment.GetName(), segment.GetColor()) == ("Placenta", PLACENTA_SEGMENT.colour)
    segment.SetName("renamed")
    storage.SetFileName(str(tmp_path / "theirs.seg.nrrd"))
    storage.SetCropToMinimumExtent(True)
    assert storage.WriteData(node)

    assert sitk.ReadImage(tmp_path / "theirs.seg.nrrd").GetSize() < made.labels.shape
    back = read_segmentation(tmp_path / "theirs.seg.nrrd")
    assert back.labels.same_grid(made.labels)
    assert np.array_equal(back.labels.array, made.labels.array)
    assert back.provenance["method"] == "a|b"
    assert measure(back, shape=False).truncated == ("cavity",)
