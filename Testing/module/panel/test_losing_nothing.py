"""Interruptions, edits, saving and loading."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
import slicer

from PlacentaSegLib.errors import InputError
from PlacentaSegModule.scene import nodes
from PlacentaSegModule.scene.case import Case
from PlacentaSegModule.scene.result import Result
from PlacentaSegModule.scene.scan import Scan
from Testing.module import cases
from Testing.standin import pythonqt as qt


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


def test_a_scene_saved_by_0_2_0_opens_whole(user, scene, tmp_path):
    """The figures are those that 0.2.0 gave for this simulated scene."""
    scene.GetCacheManager().SetRemoteCacheDirectory(str(tmp_path / "cache"))
    assert scene.ReadFromMRB(str(Path(__file__).parents[2] / "released" / "scene-1.mrb"), True)
    user.wait()
    ui = user.ui
    assert (ui.nameEdit.text, ui.weeksEdit.text, ui.deviceCombo.currentText) == ("P001", "28+3", "cpu")
    assert (user.scan.name, user.scan.bounds(), user.scan.scribbles().values) == ("axial", (1, 27), {1, 2})
    assert "386 mL" in user.reads("results")
    assert not user.button("correct").enabled, "its strokes had been applied"
    user.save_as("export", tmp_path / "first.csv")
    user.choose(slicer.util.getNode("edited"))
    user.save_as("export", tmp_path / "second.csv")
    rows = cases.csv_rows(tmp_path / "first.csv") + cases.csv_rows(tmp_path / "second.csv")
    assert [(row["case"], row["edited"], row["combined_ml"]) for row in rows] == [
        ("P001", "false", "385.845"),
        ("P001", "false", "385.845"),
        ("P002", "true", ""),
    ]
    assert [float(row["placenta_ml"]) for row in rows] == [381.335, 390.355, 337.365]
    assert [float(row["cavity_ml"]) for row in rows] == [1248.929, 1289.053, 1138.468]
    assert float(rows[0]["os_distance_mm"]) == pytest.approx(52.563, abs=1)
    user.press("startOver")
    assert nodes.find(user.scan.volume, "editedCopy")


def test_each_frame_of_a_sequence_has_its_own_result(user, tmp_path):
    image, truth = cases.simulated().image, cases.simulated().labels
    browser, proxy = cases.add_sequence([image, image.with_array(np.roll(image.array, 5, axis=0))])
    user.choose(proxy)
    first = cases.give_result(proxy, truth)
    user.wait()
    before = user.reads("results")
    browser.SetSelectedItemNumber(1)
    user.wait()
    assert "another frame" in user.reads("next")
    assert user.reads("results") == ""
    assert not (user.button("cohort").enabled or first.GetDisplayVisibility())
    assert cases.table_rows(Case.of(user.scan).tableNode) == []
    with pytest.raises(InputError, match="no result"):
        user.panel.logic.addToCohort(proxy, tmp_path / "cohort.csv")
    second = cases.give_result(proxy, truth.with_array(truth.array * (np.arange(truth.shape[2]) % 2).astype(np.uint8)))
    user.wait()
    assert user.reads("results") not in ("", before)
    browser.SetSelectedItemNumber(0)
    user.wait()
    assert user.reads("results") == before
    assert (first.GetDisplayVisibility(), second.GetDisplayVisibility()) == (True, False)


def test_undo_and_redo_walk_through_strokes_runs_edits_and_starting_over(user, volume, result):
    def now():
        user.wait()
        found, strokes = Result.of(user.scan), user.scan.scribbles()
        return found and found.digest, strokes and strokes.digest, user.reads("results"), user.button("correct").enabled

    stroke, states = cases.voxels(result, volume), [now()]
    stroke[..., np.arange(stroke.shape[2]) != cases.scribbled_slice() + 3] = False
    for step in (
        lambda: user.paint("background", stroke),
        lambda: user.key("C"),
        lambda: cases.erase_slice(result, volume, cases.scribbled_slice()),
        lambda: user.press("startOver"),
    ):
        step()
        states.append(now())
    assert len(set(states)) == len(states)
    assert states[-1] == (None, None, "", False)
    for key, expected in (("Z", states[-2::-1]), ("Y", states[1:4])):
        for state in expected:
            user.key(key)
            assert now() == state


def test_another_patients_stack_is_not_taken_from_her_and_unticking_gives_a_stack_its_own_back(user, volume):
    def describe(scan, name, weeks):
        user.choose(scan)
        user.ui.nameEdit.text, user.ui.weeksEdit.text = name, weeks

    def described(scan):
        user.choose(scan)
        return user.ui.nameEdit.text, user.ui.weeksEdit.text, len(user.ui.viewsSelector.checkedNodes())

    hers, her_second, lone = (cases.add_scan("sagittal") for _ in range(3))
    describe(lone, "P3", "35")
    describe(hers, "P2", "31")
    user.choose(hers, her_second)
    user.choose(volume, her_second)
    assert "case 'P2'" in user.reads("message")
    assert (described(hers), described(volume)) == (("P2", "31", 2), ("", "", 1))
    for chosen, unticked in ((volume, lone), (lone, volume)):
        user.choose(volume, lone)
        assert described(volume) == ("", "", 2)
        user.choose(chosen)
        user.ui.viewsSelector.setCheckState(unticked, qt.Qt.Unchecked)
        assert (described(lone), described(volume)) == (("P3", "35", 1), ("", "", 1))
    describe(volume, "P1", "")
    user.choose(volume, lone)
    assert "'P3'" in user.reads("message")
    assert described(volume) == ("P1", "", 1)


def test_a_scene_from_a_newer_version_is_refused_and_not_touched(user, result):
    result.SetAttribute(nodes.FORMAT, "3")
    assert "Update PlacentaSeg" in user.reads("next")
    assert not user.button("propagate").enabled
    assert result.GetAttribute(nodes.FORMAT) == "3"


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
