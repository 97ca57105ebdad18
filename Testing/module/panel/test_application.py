"""Where the module meets the rest of the application."""

from types import SimpleNamespace

import pytest
import slicer

from PlacentaSegModule import startup
from Testing.module import cases


def test_sample_data_loads_two_views_of_one_case_without_holding_up_the_panel(user, small_sample, monkeypatch):
    monkeypatch.setattr(slicer.util, "selectModule", lambda name: None)
    monkeypatch.setattr(slicer.util, "getModuleWidget", {"PlacentaSeg": user.panel}.get)
    startup.register()
    (source,) = slicer.modules.sampleDataSources["PlacentaSeg"]
    source.customDownloader(source)
    assert user.scan is None
    assert user.button("cancel").visible
    user.wait()
    assert [node.GetName() for node in user.ui.viewsSelector.checkedNodes()] == [
        "Simulated axial",
        "Simulated sagittal",
    ]
    assert user.button("exam").enabled


def test_a_panel_built_during_start_up_runs_its_work(desktop, volume, user):
    from PlacentaSegModule.logic import PlacentaSegLogic

    cases.give_result(volume, cases.simulated().labels)
    with desktop.starting_up():  # as for a scene that is opened by double-click
        logic = PlacentaSegLogic()
        assert logic.measure(volume).measurements["placenta_ml"] == pytest.approx(cases.true_ml(), abs=0.01)
    logic.close()


def test_reload_and_test_passes_and_leaves_the_users_scan(user, volume, small_sample, monkeypatch):
    from PlacentaSeg import PlacentaSegTest

    monkeypatch.setattr(slicer.util, "getModuleWidget", {"PlacentaSeg": user.panel}.get)
    user.panel.logic.configure(guide="default")
    PlacentaSegTest().test_wholeWorkflow()
    assert "2 stacks" in user.reads("results")
    assert volume.GetScene()


def test_edit_opens_the_result_and_not_the_scribbles_in_the_segment_editor(user, volume, result, monkeypatch):
    given = []
    editor = SimpleNamespace(setSegmentationNode=given.append, setSourceVolumeNode=given.append)
    monkeypatch.setattr(slicer.util, "selectModule", given.append)
    monkeypatch.setattr(slicer.util, "getModuleWidget", {"SegmentEditor": SimpleNamespace(editor=editor)}.get)
    user.press("edit")
    assert given == ["SegmentEditor", result, volume]


def test_a_loaded_scene_with_a_case_brings_the_panel_up_so_that_its_table_follows_edits(user, monkeypatch):
    created = []
    module = SimpleNamespace(widgetRepresentation=lambda: created.append("panel"))
    monkeypatch.setattr(slicer.modules, "placentaseg", module, raising=False)
    startup.onSceneLoaded()
    assert created == []
    user.choose(cases.add_scan())
    startup.onSceneLoaded()
    assert created == ["panel"]
