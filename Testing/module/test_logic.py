import re

import numpy as np
import pytest
import slicer
import vtk
from scipy import ndimage

from PlacentaSegLib.errors import CancelledError, InputError
from PlacentaSegLib.io import read_segmentation
from PlacentaSegLib.measure import measure
from PlacentaSegLib.slicseg import segment_scribbles
from PlacentaSegLib.structures import ALL_SEGMENTS, PLACENTA_SEGMENT, TERMINOLOGY_TAG
from PlacentaSegLib.volume import Volume, bounding_box
from PlacentaSegModule import ROOT, resourcePath, sample
from PlacentaSegModule.logic import PlacentaSegLogic
from PlacentaSegModule.scene import nodes, segments
from PlacentaSegModule.scene.scan import Scan
from Testing.module import cases


@pytest.fixture(scope="module")
def expected():
    return segment_scribbles(cases.simulated().image, cases.scribbles(), guide="none").labels.array == 1


@pytest.fixture
def volume():
    return cases.add_scan()


@pytest.fixture
def drawn():
    return cases.add_scribbles(cases.scribbles())


def test_a_volume_and_scribbles_give_the_librarys_result_and_a_table(logic, volume, drawn, expected):
    outcome = logic.segmentScribbles(volume, *drawn)
    assert np.array_equal(cases.voxels(outcome.segmentationNode, volume), expected)
    millilitres = expected.sum() * cases.simulated().image.voxel_ml
    assert outcome.measurements["placenta_ml"] == pytest.approx(millilitres, abs=0.001)
    assert cases.table_rows(outcome.tableNode)[0] == ("axial", "Placenta", f"{millilitres:.0f} mL", "")


def test_the_result_has_terminology_and_lies_in_its_volumes_study(logic, volume, drawn, scene):
    hierarchy = scene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "Subject"), "Study")
    hierarchy.CreateItem(study, volume)
    outcome = logic.segmentScribbles(volume, *drawn)
    for node in (outcome.segmentationNode, outcome.tableNode):
        assert hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node)) == study
    placenta = outcome.segmentationNode.GetSegmentation().GetSegment("placenta")
    assert segments.tag(placenta, TERMINOLOGY_TAG) == PLACENTA_SEGMENT.terminology_entry


@pytest.mark.parametrize("structure", ALL_SEGMENTS, ids=lambda structure: structure.id)
def test_slicer_finds_each_structure_in_the_shipped_terminology(structure):
    terminologies, entry = slicer.modules.terminologies.logic(), slicer.vtkSlicerTerminologyEntry()
    terminologies.LoadTerminologyFromFile(resourcePath("Terminology/PlacentaSeg.term.json"))
    assert terminologies.DeserializeTerminologyEntry(structure.terminology_entry, entry)
    assert terminologies.UpdateEntryFromLoadedTerminologies(entry, [], [])
    colour = np.array(entry.GetTypeObject().GetRecommendedDisplayRGBValue()) / 255
    assert colour == pytest.approx(structure.colour, abs=0.01)


def test_a_result_saved_by_slicer_measures_the_same_outside_it(logic, volume, drawn, tmp_path):
    middle = cases.scribbled_slice()
    outcome = logic.segmentScribbles(volume, *drawn, slices=(middle - 2, middle + 2))
    storage = outcome.segmentationNode.CreateDefaultStorageNode()
    storage.SetFileName(str(tmp_path / "result.seg.nrrd"))
    assert storage.WriteData(outcome.segmentationNode)
    outside = measure(read_segmentation(tmp_path / "result.seg.nrrd"))
    assert outside.placenta_ml == pytest.approx(outcome.measurements["placenta_ml"], abs=0.01)
    assert list(outside.truncated) == outcome.measurements["truncated"] == ["placenta"]
    assert cases.table_rows(outcome.tableNode)[0][2:] == (f"at least {outside.placenta_ml:.0f} mL", "truncated")


def test_a_scan_stored_in_another_axis_order_gives_the_same_result(logic, drawn, expected):
    image = cases.simulated().image
    turned = Volume(image.array.transpose(2, 0, 1), image.affine[:, [2, 0, 1, 3]]).cropped((slice(None, None, -1),) * 3)
    volume = slicer.util.addVolumeFromArray(turned.array.T, turned.affine)
    node = logic.segmentScribbles(volume, *drawn).segmentationNode
    assert np.array_equal(cases.voxels(node, cases.add_scan()), expected)


def test_a_sheared_stack_is_measured_by_its_full_affine(logic):
    image, shear = cases.simulated().image, np.eye(4)
    shear[0, 2] = 0.6
    sheared = Volume(image.array, image.affine @ shear)
    drawn = sheared.with_array(cases.scribbles().array)
    outcome = logic.segmentScribbles(sample.addVolume(sheared, "tilted gantry"), *cases.add_scribbles(drawn))
    expected = (segment_scribbles(sheared, drawn, guide="none").labels.array == 1).sum() * image.voxel_ml
    assert outcome.measurements["placenta_ml"] == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("stretch", [1, 1.1])
def test_a_linear_transform_keeps_the_voxels_and_scales_the_volume(logic, volume, drawn, expected, stretch):
    transform = cases.put_under(cases.RIGID @ np.diag([stretch, 1, 1, 1]), volume, drawn[0])
    outcome = logic.segmentScribbles(volume, *drawn)
    assert outcome.segmentationNode.GetParentTransformNode() is transform
    assert np.array_equal(cases.voxels(outcome.segmentationNode, volume), expected)
    millilitres = stretch * expected.sum() * cases.simulated().image.voxel_ml
    assert outcome.measurements["placenta_ml"] == pytest.approx(millilitres, abs=0.001)


def test_cropped_scribbles_under_a_transform_of_their_own_land_where_they_are_seen(logic, volume, expected):
    box = cases.scribbles().cropped(bounding_box(cases.scribbles().array))
    node, ids = cases.add_scribbles(Volume(box.array, np.linalg.inv(cases.RIGID) @ box.affine))
    cases.put_under(cases.RIGID, node)
    assert np.array_equal(cases.voxels(logic.segmentScribbles(volume, node, ids).segmentationNode, volume), expected)


def test_scribbles_on_a_finer_grid_and_in_separate_layers_are_all_obeyed(logic, volume):
    coarse = cases.scribbles()
    fine = Volume(np.zeros(np.multiply(coarse.shape, (2, 2, 1)), np.uint8), coarse.affine @ np.diag([0.5, 0.5, 1, 1]))
    node, ids = cases.add_scribbles(coarse.resampled_to(fine))
    node.GetSegmentation().SeparateSegmentLabelmap(ids[1])
    assert node.GetSegmentation().GetNumberOfLayers() == 2
    placenta = cases.voxels(logic.segmentScribbles(volume, node, ids).segmentationNode, volume)
    assert placenta[coarse.array == 1].all()
    assert not placenta[coarse.array == 2].any()


def test_scribbles_across_the_slices_are_obeyed(logic, volume):
    labels = cases.simulated().labels
    row = int((labels.array == 1).sum(axis=(1, 2)).argmax())
    placenta, across = labels.array[row] == 1, np.zeros(labels.shape, np.uint8)
    across[row][ndimage.binary_erosion(placenta, iterations=3)] = 1
    across[row][ndimage.binary_dilation(placenta, iterations=4) & ~ndimage.binary_dilation(placenta, iterations=3)] = 2
    outcome = logic.segmentScribbles(volume, *cases.add_scribbles(labels.with_array(across)))
    found = cases.voxels(outcome.segmentationNode, volume)
    assert found[across == 1].all()
    assert not found[across == 2].any()


def test_on_cubic_voxels_clicked_slices_do_not_bound_scribbles_in_another_plane(logic):
    cubic = Volume(cases.simulated().image.array.transpose(2, 0, 1), np.diag([2.4, 2.4, 2.4, 1]))
    scan = Scan(sample.addVolume(cubic, "cubic"))
    for point, index in zip(scan.boundPoints, (5, 50), strict=True):
        point.set(tuple(cubic.to_world((0, 0, index))))
    drawn = cases.add_scribbles(cubic.with_array(cases.scribbles().array.transpose(2, 0, 1)))
    with pytest.raises(InputError, match="another plane"):
        logic.segmentScribbles(scan.volume, *drawn)


@pytest.mark.parametrize("which", ["volume", "scribbles"])
def test_a_non_linear_transform_is_refused_in_plain_words(logic, volume, drawn, which):
    cases.warp(volume if which == "volume" else drawn[0])
    with pytest.raises(InputError, match=r"non-linear transform.*Data module"):
        logic.segmentScribbles(volume, *drawn)


def test_a_result_left_behind_by_its_volume_is_measured_with_a_warning(logic, volume, drawn):
    logic.segmentScribbles(volume, *drawn)
    shift = np.eye(4)
    shift[0, 3] = 1
    cases.put_under(shift, volume)
    assert "off_grid" in [notice["code"] for notice in logic.measure(volume).measurements["warnings"]]


def test_an_rgb_volume_is_refused_with_the_remedy(logic, drawn):
    colour = slicer.util.addVolumeFromArray(np.zeros((4, 8, 8, 3), np.uint8), nodeClassName="vtkMRMLVectorVolumeNode")
    with pytest.raises(InputError, match=r"RGB.*Vector to Scalar Volume"):
        logic.segmentScribbles(colour, *drawn)


def test_a_scan_without_real_spacing_says_so_in_its_table(logic):
    volume = sample.addVolume(Volume(cases.simulated().image.array, np.eye(4)), "stacked")
    outcome = logic.segmentScribbles(volume, *cases.add_scribbles(Volume(cases.scribbles().array, np.eye(4))))
    assert ("Warning", "no_spacing") in [row[1:3] for row in cases.table_rows(outcome.tableNode)]


def test_missing_scribbles_and_results_and_wrong_ids_are_named(logic, volume, drawn, tmp_path):
    with pytest.raises(InputError, match="no scribbles"):
        logic.segmentScribbles(volume)
    with pytest.raises(InputError, match="no segment with the ID 'Placenta'"):
        logic.segmentScribbles(volume, drawn[0], ("Placenta", "Background"))
    with pytest.raises(InputError, match="no preset called 'best'"):
        logic.configure(preset="best")
    with pytest.raises(InputError, match="no result yet"):
        logic.exportCsv(volume, tmp_path / "case.csv")
    assert not list(tmp_path.iterdir())


def test_renamed_reordered_and_hidden_segments_survive_with_the_users_own(logic, volume, drawn, expected):
    node = logic.segmentScribbles(volume, *drawn).segmentationNode
    segmentation, cord = node.GetSegmentation(), np.zeros(expected.shape, np.uint8)
    cord[:4, :4, :2] = 1
    segmentation.AddEmptySegment("cord", "Fibroid")
    slicer.util.updateSegmentBinaryLabelmapFromArray(cord.T, node, "cord", volume)
    segmentation.CollapseBinaryLabelmaps()
    segmentation.GetSegment("placenta").SetName("Mutterkuchen")
    segmentation.SetSegmentIndex("cord", 0)
    node.GetDisplayNode().SetSegmentVisibility("placenta", False)
    millilitres = expected.sum() * cases.simulated().image.voxel_ml
    assert logic.measure(volume).measurements["placenta_ml"] == pytest.approx(millilitres, abs=0.001)

    assert logic.segmentScribbles(volume, *drawn).segmentationNode is node
    assert segmentation.GetSegment("placenta").GetName() == "Mutterkuchen"
    assert np.array_equal(cases.voxels(node, volume, "cord"), cord)
    assert np.array_equal(cases.voxels(node, volume), expected)
    assert len(nodes.own("vtkMRMLSegmentationNode")) == 1


def test_a_lobe_or_a_cord_in_a_segment_of_the_users_own_counts_as_it_does_in_the_saved_file(logic, volume, tmp_path):
    truth = cases.simulated().labels
    node, lobe, cord = cases.give_result(volume, truth), truth.array == 1, truth.array == 2
    lobe[..., : cases.scribbled_slice()], cord[..., : cases.scribbled_slice()] = False, False
    whole = logic.measure(volume).measurements
    for name, mask, owner in (("Placenta 2", lobe, "placenta"), ("Umbilical cord", cord, "cavity")):
        left = cases.voxels(node, volume, owner) & ~mask
        slicer.util.updateSegmentBinaryLabelmapFromArray(left.T.astype(np.uint8), node, owner, volume)
        segment = node.GetSegmentation().AddEmptySegment("", name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask.T.astype(np.uint8), node, segment, volume)
    logic.saveOutline(volume, tmp_path / "outline.seg.nrrd")
    for found in (
        logic.measure(volume).measurements,
        measure(read_segmentation(tmp_path / "outline.seg.nrrd")).to_json(),
    ):
        assert (found["placenta_ml"], found["cavity_ml"]) == pytest.approx((whole["placenta_ml"], whole["cavity_ml"]))


@pytest.mark.parametrize("moved", ["not", "under a transform", "hardened"])
def test_a_placenta_cut_by_padding_stays_truncated_and_unedited_wherever_the_scan_is_moved(logic, moved, tmp_path):
    image, truth, kept = cases.simulated().image, cases.simulated().labels, np.arange(99) <= cases.scribbled_slice()
    volume = sample.addVolume(image.with_array(image.array * kept[: image.shape[2]]), "padded")
    node = cases.give_result(volume, truth.with_array(truth.array * kept[: image.shape[2]]))
    if moved != "not":
        cases.put_under(cases.RIGID, volume, node)
    if moved == "hardened":
        assert volume.HardenTransform() and node.HardenTransform()
    found = logic.measure(volume).measurements
    assert "placenta" in found["truncated"]
    assert found["placenta_interval_ml"] == [pytest.approx(found["placenta_ml"] * np.exp(-0.1), abs=0.01), None]
    logic.saveOutline(volume, tmp_path / "outline.nii.gz")
    assert "placenta" in measure(read_segmentation(tmp_path / "outline.nii.gz")).truncated


def test_a_script_can_cancel_from_its_progress_callback(logic, volume, drawn):
    def cancel(fraction, step):
        raise CancelledError

    with pytest.raises(CancelledError):
        PlacentaSegLogic(logic.worker, cancel).segmentScribbles(volume, *drawn)
    assert not nodes.own("vtkMRMLSegmentationNode")
    assert logic.segmentScribbles(volume, *drawn).measurements["placenta_ml"] > 0


def test_views_under_different_transforms_are_refined_where_they_meet_in_the_world(logic, volume, drawn):
    image = cases.simulated("sagittal").image
    sagittal = sample.addVolume(Volume(image.array, np.linalg.inv(cases.RIGID) @ image.affine), "sagittal")
    cases.put_under(cases.RIGID, sagittal)
    logic.segmentScribbles(volume, *drawn)
    second = logic.refineAcrossViews([volume, sagittal])[1]
    truth = cases.simulated("sagittal").labels.array == 1
    assert cases.dice(cases.voxels(second.segmentationNode, sagittal), truth) > 0.75
    assert second.combined["combined_ml"] == pytest.approx(cases.true_ml(), rel=0.25)
    assert not second.measurements["warnings"]


def test_the_thickness_map_lies_on_the_transformed_surface(logic, volume, drawn):
    cases.put_under(cases.RIGID, volume, drawn[0])
    outcome = logic.segmentScribbles(volume, *drawn)
    model = logic.mapThickness(volume)
    thickness = slicer.util.arrayFromModelPointData(model, "Thickness (mm)")
    assert thickness.max() == pytest.approx(outcome.measurements["max_thickness_mm"], rel=0.05)
    middle = vtk.vtkCenterOfMass()
    middle.SetInputData(model.GetPolyData())
    middle.Update()
    centroid = cases.simulated().image.to_world(np.argwhere(cases.voxels(outcome.segmentationNode, volume)).mean(0))
    assert np.linalg.norm(middle.GetCenter() - (cases.RIGID @ [*centroid, 1])[:3]) < 10


def test_the_manuals_script_runs(small_sample, monkeypatch, tmp_path):
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "slicer.md").read_text(encoding="utf-8"), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(script, {})
    (row,) = cases.csv_rows(tmp_path / "cohort.csv")
    assert (row["case"], row["method"], row["weeks"]) == ("P001", "exam", "28.429")
