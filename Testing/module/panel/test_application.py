"""Where the module meets the rest of the application."""

from types import SimpleNamespace

import slicer

from PlacentaSegModule import startup
from Testing.module import cases


def test_sample_data_loads_two_views_of_one_case(user, small_sample):
    startup.register()
    (source,) = slicer.modules.sampleDataSources["PlacentaSeg"]
    source.customDownloader(source)
    user.wait()
    assert [node.GetName() for node in user.ui.viewsSelector.checkedNodes()] == [
        "Simulated axial",
        "Simulated sagittal",
    ]
    assert user.button("segment").enabled


def test_reload_and_test_passes_and_leaves_the_users_scan(user, volume, small_sample, monkeypatch):
    from PlacentaSeg import PlacentaSegTest

    monkeypatch.setattr(slicer.util, "getModuleWidget", {"PlacentaSeg": user.panel}.get)
    user.panel.logic.configure(guide="default")
    PlacentaSegTest().test_wholeWorkflow()
    assert "views combined" in user.reads("results")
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
