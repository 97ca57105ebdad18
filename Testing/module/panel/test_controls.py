"""What the panel says, and its brushes, points and views."""

import json
import re
import sys

import numpy as np
import pytest
import slicer

from PlacentaSegLib.structures import RECORD_TAG
from PlacentaSegModule import guidance
from PlacentaSegModule.scene import nodes, surfaces, views
from PlacentaSegModule.scene.result import Result
from Testing.module import cases


def strokes(volume):
    node = nodes.find(volume, "scribbles")
    return cases.voxels(node, volume, "placenta-scribble") + 2 * cases.voxels(node, volume, "background-scribble")


def shown_slice(scan):
    """The slice index at three corners of the view."""
    matrix = slicer.util.arrayFromVTKMatrix(views.stackView(scan).GetSliceToRAS())
    corners = [matrix[:3, 3] + 100 * step for step in (0, matrix[:3, 0], matrix[:3, 1])]
    return scan.worldImage.to_index(corners)[:, 2]


def test_without_a_scan_every_button_is_disabled_and_says_why(user):
    assert "Load a fetal MRI" in user.reads("next")
    for name in (*guidance.RUNS, "placenta", "undo", "firstBound", "os"):
        assert not user.button(name).enabled
        assert "Load a fetal MRI" in user.button(name).toolTip


def test_with_a_scan_each_disabled_button_has_its_own_reason(user, volume):
    reasons = {"propagate": "Placenta brush", "correct": "no result", "refine": "another view", "export": "no result"}
    for name, reason in reasons.items():
        assert not user.button(name).enabled
        assert reason in user.button(name).toolTip
    assert user.button("segment").enabled


def test_the_scan_on_show_is_taken_up_when_none_is_chosen(user):
    cases.add_scan()
    shown = cases.add_scan("sagittal")
    slicer.util.setSliceViewerLayers(background=shown)
    user.wait()
    assert user.ui.scanSelector.currentNode() is shown


@pytest.mark.parametrize(("plane", "labels"), [("axial", ("Inferior", "Superior")), ("sagittal", ("First", "Last"))])
def test_the_bounding_buttons_are_named_for_the_stacks_plane(user, plane, labels):
    user.choose(cases.add_scan(plane))
    assert (user.button("firstBound").text, user.button("lastBound").text) == tuple(f"{each} slice" for each in labels)
    assert f"{labels[0].lower()} and {labels[1].lower()}" in user.reads("next")


def test_bounding_points_can_be_clicked_again_dragged_and_cleared(user, volume):
    cases.put_under(cases.RIGID, volume)
    user.click_slice("firstBound", 4)
    assert "slice too" in user.button("segment").toolTip
    user.click_slice("lastBound", 15)
    user.click_slice("lastBound", 20)
    point = user.scan.boundPoints[1].node
    assert (point.GetNumberOfControlPoints(), user.scan.bounds()) == (1, (4, 20))
    point.SetNthControlPointPositionWorld(0, user.scan.worldImage.to_world((9, 9, 18.4)))
    assert user.button("lastBound").text.endswith(": 18")
    point.SetNthControlPointPositionWorld(0, user.scan.worldImage.to_world((9, 9, 90)))
    assert "outside the stack" in user.reads("next")
    assert not user.button("segment").enabled
    user.press("clearBounds")
    assert user.button("segment").enabled
    assert user.scan.bounds() is None


def test_a_point_that_is_not_placed_after_all_leaves_the_old_one(user, volume):
    user.click_slice("firstBound", 4)
    user.press("firstBound")
    assert "click anywhere on it" in user.reads("next")
    user.press("firstBound")
    assert not user.button("firstBound").checked
    assert user.button("firstBound").text.endswith(": 4")


@pytest.mark.parametrize("plane", ["axial", "sagittal"])
def test_a_view_lies_exactly_on_an_acquired_slice_before_painting(user, plane):
    volume = cases.add_scan(plane)
    cases.put_under(cases.RIGID, volume)
    user.choose(volume)
    assert shown_slice(user.scan) == pytest.approx([round(shown_slice(user.scan)[0])] * 3, abs=1e-3)
    for view in nodes.ofClass("vtkMRMLSliceNode"):
        view.SetOrientationToDefault()
        view.SetSliceOffset(view.GetSliceOffset() + 2)
    user.press("placenta")
    assert shown_slice(user.scan) == pytest.approx([round(shown_slice(user.scan)[0])] * 3, abs=1e-3)


def test_erase_takes_both_kinds_and_undo_and_redo_work_by_button_and_key(user, volume):
    drawn = cases.scribbles().array
    user.scribble(cases.scribbles())
    user.paint("erase", drawn > 0)
    assert not strokes(volume).any()
    user.press("undo")
    assert np.array_equal(strokes(volume), drawn)
    user.wait()
    assert nodes.find(volume, "preview")
    user.desktop.press_keys(user.button("undo"), "Ctrl+Z")
    assert np.array_equal(strokes(volume), drawn == 1)
    user.wait()
    assert nodes.find(volume, "preview") is None
    user.desktop.press_keys(user.button("undo"), "Y")
    assert np.array_equal(strokes(volume), drawn)


def test_keys_pick_up_brushes_only_while_the_panel_is_on_show(user, volume):
    def in_hand():
        return [brush for brush in ("placenta", "background", "erase") if user.button(brush).checked]

    for key, expected in (("1", ["placenta"]), ("2", ["background"]), ("Esc", []), ("3", ["erase"])):
        user.desktop.press_keys(user.button("segment"), key)
        assert in_hand() == expected
    user.panel.exit()
    user.desktop.press_keys(user.button("segment"), "1")
    assert in_hand() == []


def test_a_newly_loaded_patient_is_not_shown_beside_the_last_ones_numbers(user, volume, result):
    user.press("placenta")
    slicer.util.setSliceViewerLayers(background=(loaded := cases.add_scan("sagittal")))
    assert user.reads("results") == ""
    assert user.ui.scanSelector.currentNode() is loaded
    assert not any(user.button(name).enabled for name in ("export", "cohort", "report", "save"))
    assert not result.GetDisplayVisibility()
    assert user.ui.segmentEditor.activeEffect() is None


def test_a_brush_key_after_a_button_that_disables_itself_picks_up_the_brush(user, volume):
    user.ui.advancedSection.collapsed = False
    for name, prepare in (("clearBounds", "firstBound"), ("clearOs", "os")):
        user.click_slice(prepare, 4)
        user.key("Esc")
        user.button(name).setFocus()
        user.press(name)
        user.key("1")
        assert user.button("placenta").checked
    assert user.ui.modelEdit.text == user.ui.nameEdit.text == user.ui.weeksEdit.text == ""
    user.ui.weeksEdit.setFocus()
    for key in ("2", "8", "Return", "2"):
        user.key(key)
    assert (user.ui.weeksEdit.text, user.button("background").checked) == ("28", True)
    user.ui.advancedSection.collapsed = True


def test_the_numbers_and_every_step_fit_a_small_screen_and_warnings_are_one_line_each(user, volume):
    user.choose(volume, cases.add_scan("sagittal"))
    truth = cases.simulated().labels
    cases.give_result(volume, truth.with_array(truth.array * (np.arange(truth.shape[2]) != cases.scribbled_slice())))
    user.ui.weeksEdit.text = "soon"
    user.click("os", (900, 0, 0))
    user.wait()
    assert re.search(r"90 % interval: \d+ to \d+ mL", user.reads("results"))
    assert user.reads("warnings").count("⚠") == 3
    assert user.ui.warningsLabel.height < 4 * user.ui.scanLabel.sizeHint.height()
    assert user.ui.caseBar.geometry.bottom() < 520  # what Slicer's window leaves of 768
    assert not re.search("RAS|--[a-z]", user.reads("details"))
    assert "Click it again" in user.reads("details")
    user.ui.warningsLabel.linkActivated("details")
    assert not user.ui.detailsSection.collapsed
    user.ui.detailsSection.collapsed = True


def test_the_acquired_plane_gets_the_large_view_and_keys_and_buttons_show_the_outline_and_the_table(user):
    arrangement = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    arrangement.SetViewArrangement(arrangement.SlicerLayoutFourUpView)
    user.choose(volume := cases.add_scan("sagittal"))
    assert (
        re.search(r'singletontag="(\w+)"', arrangement.GetLayoutDescription(arrangement.GetViewArrangement()))[1]
        == "Yellow"
    )
    node = cases.give_result(volume, cases.simulated("sagittal").labels)
    user.wait()
    for visible in (False, True):
        user.key("O")
        assert bool(node.GetDisplayNode().GetVisibility2D()) == user.button("outline").checked == visible
    user.press("table")
    assert "TableView1" in arrangement.GetLayoutDescription(arrangement.GetViewArrangement())
    assert cases.table_rows(nodes.ofClass("vtkMRMLTableViewNode")[0].GetTableNode())[0][1] == "Placenta"
    user.press("table")
    arrangement.SetViewArrangement(arrangement.SlicerLayoutSideBySideView)
    user.choose(cases.add_scan())
    assert arrangement.GetViewArrangement() == arrangement.SlicerLayoutSideBySideView


def test_the_3d_view_frames_the_uterus(user, volume, scene):
    camera, truth = scene.AddNewNodeByClass("vtkMRMLCameraNode"), cases.simulated().labels
    cases.give_result(volume, truth)
    user.press("show3D")
    points = truth.to_world(np.argwhere(truth.array))
    assert camera.GetFocalPoint() == pytest.approx((points.min(axis=0) + points.max(axis=0)) / 2, abs=10)
    seen_mm = 2 * camera.GetCamera().GetDistance() * np.tan(np.radians(camera.GetViewAngle() / 2))
    assert 1 < seen_mm / np.ptp(points, axis=0).max() < 1.6


def test_a_non_linear_transform_empties_the_numbers_and_says_why(user, volume, result):
    cases.warp(volume)
    assert "non-linear transform" in user.reads("next")
    assert user.reads("results") == ""
    volume.SetAndObserveTransformNodeID(None)
    user.wait()
    assert " mL" in user.reads("results")


def test_the_review_button_goes_through_the_doubtful_slices(user, volume, result):
    slices, record = [15, 7, 20], json.loads(Result.of(user.scan).record)
    result.GetSegmentation().GetSegment("placenta").SetTag(RECORD_TAG, json.dumps(record | {"review_slices": slices}))
    views.showSlice(user.scan, 0)
    for index in (*slices, slices[0]):
        user.press("review")
        assert shown_slice(user.scan) == pytest.approx([index] * 3, abs=1e-3)


def test_the_3d_surface_changes_no_number_and_the_thickness_map_goes_with_an_edit(user, volume, result):
    before = user.reads("results")
    user.press("show3D")
    user.run("propagate")
    assert user.button("show3D").checked
    assert result.GetClosedSurfaceInternalRepresentation("placenta").GetNumberOfPoints()
    user.run("thickness")
    assert user.button("thickness").checked
    assert user.reads("results") == before
    cases.erase_slice(result, volume, cases.scribbled_slice())
    user.wait()
    assert surfaces.thicknessMap(user.scan) is None
    assert result.GetDisplayNode().GetVisibility3D()


def test_a_damaged_model_is_refused_and_the_result_stays(user, result, tmp_path):
    model, before = tmp_path / "model.safetensors", user.reads("results")
    model.write_bytes(b"not a model")
    user.type("model", str(model))
    user.press("segment")
    user.wait()
    assert user.workflow.message.failed
    assert model.name in user.reads("message")
    assert "placentaseg train" not in user.reads("message")
    assert user.reads("results") == before


def test_in_a_chosen_python_with_a_broken_network_scribbles_work_and_segment_says_why(user, volume, tmp_path, scene):
    (tmp_path / "onnxruntime.py").write_text("raise OSError('a library will not load')")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho Welcome\nPYTHONPATH="{tmp_path}" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    user.type("python", str(python))
    user.ui.guideCombo.currentText = "default"
    try:
        user.scribble(cases.scribbles())
        user.run("propagate")
        assert " mL" in user.reads("results")
        assert "The network did not help" in user.reads("warnings")
        user.press("segment")
        user.wait()
        assert "ONNX Runtime" in user.reads("message")
        assert "pip" not in user.reads("message")
        scene.SetSaveToXMLString(True)
        scene.Commit()
        scene.SetSaveToXMLString(False)
        assert "PlacentaSeg.Role" in scene.GetSceneXMLString()
        assert str(tmp_path) not in scene.GetSceneXMLString()
    finally:
        user.type("python", "")
