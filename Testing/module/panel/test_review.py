"""Stepping through a batch's folder."""

import os
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest

from PlacentaSegLib.cohort.review import list_cases
from PlacentaSegLib.io import read_segmentation, write_image, write_segmentation
from PlacentaSegLib.segmentation import Estimate, OtherSegment, Segmentation
from PlacentaSegLib.structures import RESULT_SEGMENTS
from PlacentaSegLib.worker import journal
from PlacentaSegModule.scene import nodes
from PlacentaSegModule.scene.result import Result
from Testing import commands
from Testing.module import cases
from Testing.module.panel.test_controls import shown_slice

DOUBTFUL = 9
MIRRORED = (slice(None, None, -1), slice(None), slice(None))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """From given outlines, the most doubtful last. The first scan is left-handed, and the second has a fibroid."""
    folder, lines = tmp_path_factory.mktemp("review"), ["case,image,segmentation,weeks"]
    for name, plane, width in (("sure", "sagittal", 0.05), ("doubtful", "axial", 0.15)):
        image, truth = cases.simulated(plane).image, cases.simulated(plane).labels
        image, truth = (each.cropped(MIRRORED) if name == "sure" else each for each in (image, truth))
        fibroid = OtherSegment("Fibroid", truth.cropped((slice(2, 5),) * 3).with_array(np.ones((3, 3, 3), bool)))
        made = Segmentation(truth, 2, RESULT_SEGMENTS, estimate=Estimate.within(width), provenance={"method": "unet"})
        write_image(image, folder / f"{name}.nrrd")
        write_segmentation(replace(made, review_slices=(DOUBTFUL,), others=(fibroid,)), folder / f"{name}.seg.nrrd")
        lines.append(f"{name},{name}.nrrd,{name}.seg.nrrd,28")
    (folder / "list.csv").write_text("\n".join([*lines, "lost,missing.nrrd,,"]))
    commands.run("batch", folder / "list.csv", "-o", folder / "out", "--jobs", "1")
    return folder


@pytest.fixture
def batch(original, tmp_path, user):
    folder = shutil.copytree(original, tmp_path / "study é") / "out"
    user.save_as("openCohort", folder)
    assert "lost: 1 of 3" in user.reads("next")
    assert not user.button("accept").enabled
    user.key("X")
    user.wait()
    return folder


def table(folder):
    return {row["case"]: row for row in cases.csv_rows(folder / "cohort.csv")}


def erase(user):
    return cases.erase_slice(Result.of(user.scan).node, user.scan.volume, cases.scribbled_slice())


def test_cases_come_most_doubtful_first_and_one_key_decides_each(user, batch):
    assert "doubtful: 2 of 3, 2 left" in user.reads("next")
    assert shown_slice(user.scan) == pytest.approx([DOUBTFUL] * 3, abs=1e-3)
    assert "90 % interval" in user.reads("results")
    stroke = cases.voxels(Result.of(user.scan).node, user.scan.volume)
    stroke[..., np.arange(stroke.shape[2]) != cases.scribbled_slice()] = False
    user.paint("background", stroke)
    assert "Press Correct" in user.button("accept").toolTip
    user.key("C")
    user.wait()
    corrected = cases.all_labels(Result.of(user.scan).node, user.scan.volume)
    user.type("note", "=one slice")
    user.key("A")
    user.wait()
    assert (user.scan.name, len(nodes.ofClass("vtkMRMLScalarVolumeNode"))) == ("sure", 1)
    assert shown_slice(user.scan) == pytest.approx([DOUBTFUL] * 3, abs=1e-3)
    user.key("A")
    user.wait()
    assert "Every case" in user.reads("message")
    assert not nodes.ofClass("vtkMRMLSegmentationNode")

    rows = table(batch)
    assert [(row["decision"], row["edited"], row["note"]) for row in rows.values()] == [
        ("accepted", "false", ""),
        ("accepted", "true", "'=one slice"),
        ("excluded", "", ""),
    ]
    saved = read_segmentation(batch / rows["doubtful"]["file"])
    assert np.array_equal(saved.labels.array, corrected)
    assert [(other.name, other.mask.array.sum()) for other in saved.others] == [("Fibroid", 27)]
    assert float(rows["doubtful"]["placenta_ml"]) == pytest.approx(
        (corrected == 1).sum() * saved.labels.voxel_ml, abs=0.01
    )


def test_a_decision_and_an_undecided_correction_outlive_a_kill(user, batch, tmp_path):
    saver = user.panel.review._saver.process.pid
    os.kill(saver, signal.SIGSTOP)
    try:
        first = erase(user)
        user.key("A")
        user.wait_until(lambda: user.scan and user.scan.name == "sure")
        second = erase(user)
        user.spin()
        left = shutil.copytree(batch.parent, tmp_path / "as the kill left it") / "out"
    finally:
        os.kill(saver, signal.SIGCONT)
    user.press("endReview")
    user.wait()
    assert table(left)["doubtful"]["decision"] == ""
    user.save_as("openCohort", left)
    assert user.scan.name == "sure"
    assert np.array_equal(cases.voxels(Result.of(user.scan).node, user.scan.volume), second)
    found = {case.name: case for case in list_cases(left)}
    assert (found["doubtful"].decision, found["sure"].decision) == ("accepted", "")
    assert np.array_equal(read_segmentation(found["doubtful"].segmentation).labels.array == 1, first)
    assert not journal.paths_in(left)


def test_an_outline_that_changed_after_it_was_opened_is_not_accepted(user, batch):
    path = batch.parent / "doubtful.seg.nrrd"
    given = read_segmentation(path)
    write_segmentation(replace(given, labels=given.labels.with_array(np.roll(given.labels.array, 1, 0))), path)
    user.key("A")
    user.wait()
    assert "Decide again" in user.reads("message")
    assert table(batch)["doubtful"]["decision"] == ""


def test_a_corrected_stack_of_an_exam_is_joined_again_and_stays_accepted(user, original, tmp_path):
    rows = [f"P1,{original / name}.nrrd,{original / name}.seg.nrrd" for name in ("doubtful", "sure")]
    (tmp_path / "list.csv").write_text("\n".join(["case,image,segmentation", *rows]))
    commands.run("batch", tmp_path / "list.csv", "--exams", "-o", tmp_path / "out", "--jobs", "1")
    before = float(table(tmp_path / "out")["P1"]["placenta_ml"])
    user.save_as("openCohort", tmp_path / "out")
    assert f"{before:.0f} mL" in user.reads("results")
    assert "From 2 of 2 stacks" in user.reads("results")
    erase(user)
    user.key("A")
    user.wait()
    row = table(tmp_path / "out")["P1"]
    assert (row["decision"], row["edited"]) == ("accepted", "true")
    assert float(row["placenta_ml"]) < before


def test_a_folder_that_is_no_batchs_is_refused_and_left_alone(user, tmp_path):
    user.save_as("openCohort", tmp_path)
    assert "not the output folder" in user.reads("message")
    assert not (user.ui.reviewBar.visible or list(tmp_path.iterdir()))
