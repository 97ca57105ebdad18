"""A whole exam in the panel."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import slicer

from PlacentaSegLib import Exam, segment_exam
from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import read_segmentation
from PlacentaSegLib.io.tables import write_csv
from PlacentaSegLib.pipeline.row import result_row
from PlacentaSegLib.volume import Volume
from PlacentaSegModule.scene.case import Case
from PlacentaSegModule.scene.result import Result
from PlacentaSegModule.scene.scan import Scan
from Testing.module import cases
from Testing.standin import pythonqt as qt

PLANES = ("axial", "sagittal")


def images():
    localiser = cases.simulated().image.cropped((slice(None), slice(None), slice(5, 20, 5)))
    return {"localiser": localiser} | {plane: cases.simulated(plane).image for plane in PLANES}


@cache
def expected():
    return segment_exam(Exam(tuple(images().values())))


def ticked(user):
    user.spin()
    return [node.GetName() for node in user.ui.viewsSelector.checkedNodes()]


@pytest.fixture
def study(user):
    user.panel.logic.configure(guide="default")
    volumes = {name: cases.add_series(image, name) for name, image in images().items()}
    slicer.util.setSliceViewerLayers(background=volumes["localiser"])
    return volumes


def test_the_stacks_of_a_study_group_themselves_and_stay_as_the_user_leaves_them(user, study):
    image = cases.simulated().image
    stranger = cases.add_series(image, "stranger", study="2.1", patient="Q")
    cases.add_series(image, "follow-up", study="1.2")
    assert ticked(user) == ["localiser", *PLANES]
    user.ui.viewsSelector.setCheckState(study["axial"], qt.Qt.Unchecked)
    cases.add_series(image, "late")
    assert ticked(user) == ["localiser", "sagittal", "late"]
    user.ui.viewsSelector.setCheckState(stranger, qt.Qt.Checked)
    assert "another patient" in user.reads("message")
    assert "stranger" not in ticked(user)


def test_three_presses_give_the_pipelines_labels_and_row_and_edits_reach_it(user, study, tmp_path, scene):
    user.run("exam")
    user.save_as("cohort", tmp_path / "cohort.csv")
    write_csv([result_row("", expected().segmentation, expected().measurements)], tmp_path / "library.csv")
    (row,) = cases.csv_rows(tmp_path / "cohort.csv")
    cases.assert_same_row(row, *cases.csv_rows(tmp_path / "library.csv"))
    assert row["scan"], "without it, the next woman whose series have the same names would take this row"
    assert "From 2 of 3 stacks, without localiser" in user.reads("results")
    assert f"{float(row['placenta_low_ml']):.0f} to {float(row['placenta_high_ml']):.0f} mL" in user.reads("results")
    assert user.scan.name == "axial"
    for name, stack in zip(PLANES, expected().stacks[1:], strict=True):
        labels = cases.all_labels(Result.of(Scan(study[name])).node, study[name])
        assert np.array_equal(labels, stack.segmentation.labels.array)
    user.press("joined")
    user.save_as("save", tmp_path / "exam.seg.nrrd")
    assert np.array_equal(
        read_segmentation(tmp_path / "exam.seg.nrrd").labels.array, expected().segmentation.labels.array
    )
    user.save_as("report", tmp_path / "exam.html")
    assert f"{float(row['placenta_ml']):.0f} mL" in (tmp_path / "exam.html").read_text(encoding="utf-8")

    shown, bundle = user.reads("results"), str(tmp_path / "exam.mrb")
    assert scene.WriteToMRB(bundle)
    scene.Clear(False)
    scene.GetCacheManager().SetRemoteCacheDirectory(str(tmp_path / "cache"))
    assert scene.ReadFromMRB(bundle, True)
    user.wait()
    assert user.reads("results") == shown

    volume, node = user.scan.volume, Result.of(user.scan).node
    fetus = cases.voxels(node, volume, "fetus")
    fetus[..., int(fetus.sum(axis=(0, 1)).argmax())] = False
    slicer.util.updateSegmentBinaryLabelmapFromArray(fetus.T.astype(np.uint8), node, "fetus", volume)
    user.wait()
    assert f"Fetus {fetus.sum() * user.scan.image.voxel_ml:.0f} mL" in user.reads("results")
    assert "this stack alone" in user.reads("results")
    assert not user.button("cohort").enabled
    with pytest.raises(InputError, match="Segment exam"):
        user.panel.logic.exportCsv(volume, tmp_path / "outdated.csv")
    user.key("Z")
    user.wait()
    assert user.reads("results") == shown
    user.key("Y")
    user.run("exam")
    assert np.array_equal(cases.voxels(node, volume, "fetus"), fetus)
    user.save_as("cohort", tmp_path / "cohort.csv")
    assert [each["edited"] for each in cases.csv_rows(tmp_path / "cohort.csv")] == ["true"]

    rejoined = user.reads("results")
    user.press("startOver")
    assert not Case.of(user.scan).results
    user.key("Z")
    user.wait()
    assert user.reads("results") == rejoined


def test_a_diffusion_series_is_left_out_by_what_the_dicom_database_says(user, study, monkeypatch):
    study["sagittal"].SetAttribute("DICOM.instanceUIDs", "1.5 1.6")
    kinds = {("1.5", "0008,0008"): "DERIVED\\PRIMARY\\ADC"}
    database = SimpleNamespace(isOpen=True, instanceValue=lambda *key: kinds[key])
    monkeypatch.setattr(slicer, "dicomDatabase", database, raising=False)
    stacks = user.panel.logic.segmentExam(study["axial"]).measurements["stacks"]
    assert [(each["name"], each["reason"]) for each in stacks if "ADC" in each["reason"]] == [
        ("sagittal", "Its DICOM image type is ADC.")
    ]
    assert [each["name"] for each in stacks if each["used"]] == ["axial"]


def test_stacks_are_joined_where_transforms_put_them_and_a_warped_one_is_left_out(user):
    user.panel.logic.configure(guide="default")
    volumes = [
        cases.add_series(Volume(image.array, np.linalg.inv(cases.RIGID) @ image.affine), name)
        for name, image in images().items()
    ]
    cases.put_under(cases.RIGID, *volumes)
    cases.warp(volumes[0])
    found = user.panel.logic.segmentExam(volumes[1]).measurements
    assert found["placenta_ml"] == pytest.approx(expected().measurements.placenta_ml, rel=0.01)
    assert [each["used"] for each in found["stacks"]] == [True, True, False]
    assert "non-linear" in found["stacks"][2]["reason"]
    assert "placenta_interval_ml" in found
