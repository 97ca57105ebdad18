"""Interruptions, edits, saving and loading."""

import os
import signal

import numpy as np
import pytest
import slicer

from PlacentaSegModule.scene import nodes
from PlacentaSegModule.scene.case import Case
from PlacentaSegModule.scene.result import Result
from PlacentaSegModule.scene.scan import Scan
from Testing.module import cases


def state(user):
    return Result.of(user.scan).marks.digest, user.scan.scribbles().digest, user.reads("results")


def bound_tightly(user):
    """So that another run would give another result."""
    user.click_slice("firstBound", cases.scribbled_slice() - 1)
    user.click_slice("lastBound", cases.scribbled_slice() + 1)


def test_cancel_ends_the_run_at_once_and_keeps_the_worker(user, result, during):
    bound_tightly(user)
    before = state(user)
    with during("propagate") as pid:
        assert user.ui.progressBar.visible
        assert "Wait for the run" in user.button("export").toolTip
        user.press("cancel")
        assert "Cancelled" in user.reads("message")
        assert user.button("export").enabled
        assert not user.ui.progressBar.visible
    assert state(user) == before
    assert user.workflow.worker.process.pid == pid


def test_a_killed_worker_is_reported_and_replaced(user, result, during):
    bound_tightly(user)
    before = state(user)
    with during("propagate") as pid:
        os.kill(pid, signal.SIGKILL)
    assert "worker process stopped" in user.reads("message")
    assert state(user) == before
    assert user.workflow.worker.process.pid != pid
    user.run("propagate")
    assert state(user) != before


def test_closing_the_scene_during_a_run_leaves_it_empty_and_the_panel_usable(user, result, during, scene):
    with during("propagate"):
        scene.Clear(False)
    assert not nodes.ofClass("vtkMRMLSegmentationNode")
    assert "Load a fetal MRI" in user.reads("next")
    assert user.reads("results") == user.reads("message") == ""
    user.choose(cases.add_scan())
    user.scribble(cases.scribbles())
    user.run("propagate")
    assert " mL" in user.reads("results")


def test_deleting_the_volume_during_a_run_leaves_its_result_and_scribbles(user, volume, result, during, scene):
    bound_tightly(user)
    twin, before = cases.add_scan(), cases.voxels(result, volume)
    strokes = nodes.find(volume, "scribbles")
    with during("propagate"):
        scene.RemoveNode(volume)
    assert np.array_equal(cases.voxels(result, twin), before)
    assert np.array_equal(cases.voxels(strokes, twin, "placenta-scribble"), cases.scribbles().array == 1)
    assert Result.of(Scan(twin)) is None


def test_deleting_the_result_and_scribbles_during_a_run_still_gives_a_result(user, volume, result, during, scene):
    before = cases.voxels(result, volume)
    with during("propagate"):
        scene.RemoveNode(result)
        scene.RemoveNode(nodes.find(volume, "scribbles"))
    assert np.array_equal(cases.voxels(Result.of(user.scan).node, volume), before)


def test_a_scan_that_changes_during_a_run_gets_no_result(user, volume, during):
    user.scribble(cases.scribbles())
    with during("propagate"):
        slicer.util.updateVolumeFromArray(volume, slicer.util.arrayFromVolume(volume) // 2)
    assert "changed or moved" in user.reads("message")
    assert Result.of(user.scan) is None


def test_the_table_follows_edits_also_from_another_module_and_never_shows_an_old_number(user, volume, result):
    table = Case.of(user.scan).tableNode
    user.panel.exit()
    left = cases.erase_slice(result, volume, cases.scribbled_slice())
    expected, seen = f"{left.sum() * cases.simulated().image.voxel_ml:.0f} mL", set()

    def followed():
        seen.update(row[2] for row in cases.table_rows(table)[:1])
        return expected in seen

    user.wait_until(followed)
    assert seen == {expected}
    result.RemoveSegment("placenta")
    user.wait()
    assert cases.table_rows(table) == []


@pytest.mark.parametrize("when", ["before", "during"])
def test_running_again_keeps_a_copy_of_the_users_edits(user, volume, result, during, when):
    def edit():
        return cases.erase_slice(result, volume, cases.scribbled_slice() + 2)

    original = cases.voxels(result, volume)
    edited = edit() if when == "before" else None
    with during("propagate"):
        edited = edit() if when == "during" else edited
    copy = nodes.find(volume, "editedCopy")
    assert copy.GetName() in user.reads("message")
    assert np.array_equal(cases.voxels(copy, volume), edited)
    assert np.array_equal(cases.voxels(result, volume), original)
    user.run("propagate")
    assert user.reads("message") == ""


def test_a_saved_scene_restores_everything(user, volume, result, scene, tmp_path):
    user.choose(volume, cases.add_scan("sagittal"))
    user.click_slice("firstBound", 2)
    user.click_slice("lastBound", user.scan.image.shape[2] - 2)
    user.click("os", (0, 0, -90))
    user.ui.weeksEdit.text, user.ui.nameEdit.text = "28+3", 'A; "B" <C> 50% é'
    user.ui.deviceCombo.currentText, user.ui.presetCombo.currentText = "cpu", "paper"
    user.wait()

    def shown():
        ui = user.ui
        texts = [user.reads("next"), ui.firstBoundButton.text, ui.lastBoundButton.text, ui.weeksEdit.text]
        texts += [ui.nameEdit.text, ui.deviceCombo.currentText, ui.presetCombo.currentText]
        texts += [node.GetName() for node in (ui.scanSelector.currentNode(), *ui.viewsSelector.checkedNodes())]
        return *texts, *state(user), cases.table_rows(Case.of(user.scan).tableNode)

    before, bundle = shown(), str(tmp_path / "case.mrb")
    assert scene.WriteToMRB(bundle)
    scene.Clear(False)
    user.wait()
    assert (user.ui.weeksEdit.text, user.ui.presetCombo.currentText) == ("", "default")
    scene.GetCacheManager().SetRemoteCacheDirectory(str(tmp_path / "cache"))
    assert scene.ReadFromMRB(bundle, True)
    user.wait()
    assert shown() == before
    user.ui.presetCombo.currentText = "default"
    user.run("propagate")
    assert nodes.find(user.scan.volume, "editedCopy") is None


def test_a_scene_from_a_newer_version_is_refused_and_not_touched(user, result):
    result.SetAttribute(nodes.FORMAT, "2")
    assert "Update PlacentaSeg" in user.reads("next")
    assert not user.button("propagate").enabled
    assert result.GetAttribute(nodes.FORMAT) == "2"


def test_the_next_patient_inherits_nothing_and_the_first_keeps_everything(user, volume, result):
    user.ui.weeksEdit.text = "31"
    user.click("os", (0, 0, -90))
    user.wait()
    before = state(user)
    user.choose(cases.add_scan("sagittal"))
    assert user.ui.weeksEdit.text == user.reads("results") == ""
    assert not user.button("clearOs").enabled
    assert not result.GetDisplayVisibility()
    assert len(user.ui.viewsSelector.checkedNodes()) == 1
    user.choose(volume)
    assert (user.ui.weeksEdit.text, state(user)) == ("31", before)
    assert result.GetDisplayVisibility()
    assert slicer.util.getNode("vtkMRMLSliceCompositeNodeRed").GetBackgroundVolumeID() == volume.GetID()
