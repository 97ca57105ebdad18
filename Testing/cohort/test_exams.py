"""Exams on the command line and in a batch. Given outlines stand in for the network where it is not the point."""

import json
import shutil

import numpy as np
import pytest

from PlacentaSegLib import (
    Options,
    measure,
    read_image,
    read_segmentation,
    segment,
    segment_exam,
    write_image,
    write_segmentation,
)
from PlacentaSegLib.cohort.review import decide, list_cases
from PlacentaSegLib.cohort.training import training_cases
from PlacentaSegLib.io.exams import read_stack_image
from PlacentaSegLib.io.tables import write_csv
from PlacentaSegLib.pipeline.row import result_row
from PlacentaSegLib.unet.training.labelled import read_case
from Testing.batches import rows_in, without_a_slice
from Testing.commands import run, run_json
from Testing.dicom_files import PRIVATE, classic_slices, localiser, noise_volume, save
from Testing.pregnancies import small_scan


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = tmp_path_factory.mktemp("exam")
    slices = localiser()
    for view, plane in enumerate(("axial", "sagittal")):
        image = small_scan(plane=plane, view=view).image
        slices += classic_slices(image.with_array(image.array / image.array.max() * 4000), 5 + view)
    save(slices, root / "women" / "w1")
    return root, run_json("exam", root / "women" / "w1", "-o", root / "out", "--weeks", "23+0")


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "moved")


def exam_again(study):
    return run_json("exam", study / "women" / "w1", "-o", study / "out", "--weeks", "23+0")


def test_an_exam_gives_one_volume_and_says_what_became_of_every_series(finished):
    root, found = finished
    assert sorted((each["name"][:8], each["used"], each["plane"]) for each in found["stacks"]) == [
        ("series-1", False, "axial"), ("series-1", False, "coronal"), ("series-1", False, "sagittal"),
        ("series-5", True, "axial"), ("series-6", True, "sagittal"),
    ]  # fmt: skip
    assert "localiser" in found["stacks"][0]["reason"] and found["stacks"][3]["slice_mm"] == pytest.approx(5)
    low, high = found["placenta_interval_ml"]
    (row,), stacks = rows_in(root / "out"), rows_in(root / "out", "stacks.csv")
    assert low < found["placenta_ml"] == float(row["placenta_ml"]) < high == float(row["placenta_high_ml"])
    assert measure(read_segmentation(found["output"])).placenta_ml == pytest.approx(found["placenta_ml"], abs=0.01)
    assert read_segmentation(root / "out" / stacks[3]["file"]).labels.same_grid(read_image(root / "women" / "w1", 5))
    report = (root / "out" / "reports" / "w1.html").read_text("utf-8")
    assert "Of the examination&#39;s 5 series, 2 were used" in report and "4D graph cut" in report
    for file in (path for path in (root / "out").rglob("*") if path.is_file()):
        assert not any(secret[:8].encode() in file.read_bytes() for secret in PRIVATE.values())


def test_the_command_a_batch_and_the_library_give_an_exam_the_same_labels_and_row(finished, tmp_path):
    root, found = finished
    run_json("batch", root / "women", "-o", tmp_path, "--jobs", 1)
    made = segment_exam(root / "women" / "w1")
    for file in (found["output"], tmp_path / "segmentations" / "w1.seg.nrrd"):
        assert np.array_equal(read_segmentation(file).labels.array, made.segmentation.labels.array)
    write_csv([result_row("w1", made.segmentation, made.measurements)], tmp_path / "own.csv")
    (own,), (of_batch,), (of_exam,) = rows_in(tmp_path, "own.csv"), rows_in(tmp_path), rows_in(root / "out")
    for column in own.keys() - {"file"}:
        assert own[column] == of_batch[column] and own[column] in ("", of_exam[column])  # only the last has an age


def test_the_command_a_batch_and_the_library_give_a_stack_the_same_labels_and_row(tmp_path):
    (tmp_path / "scans").mkdir()
    write_image(small_scan().image, scan := tmp_path / "scans" / "a.nii.gz")
    options = ["--structures", "all", "--slices", 30, 3]
    run_json("auto", scan, "-o", tmp_path / "a.seg.nrrd", "--csv", tmp_path / "auto.csv", *options)
    run_json("batch", scan.parent, "-o", tmp_path / "out", "--jobs", 1, "--csv", tmp_path / "batch.csv", *options)
    made = segment(read_image(scan), slices=(3, 30), options=Options(structures="all"))
    write_csv([result_row("a", made, measure(made))], tmp_path / "own.csv")
    for file in (tmp_path / "a.seg.nrrd", tmp_path / "out" / "segmentations" / "a.seg.nrrd"):
        assert np.array_equal(read_segmentation(file).labels.array, made.labels.array)
    (own,) = rows_in(tmp_path, "own.csv")
    assert own["fetus_ml"] and own["placenta_low_ml"]
    for table in ("auto.csv", "batch.csv", "out/cohort.csv"):
        assert rows_in(tmp_path, table)[0].items() >= {key: own[key] for key in own.keys() - {"file"}}.items()


def test_a_rerun_joins_a_corrected_stack_again_and_leaves_it_as_it_is(finished, study):
    file = study / "out" / "stacks" / "w1" / "series-5.seg.nrrd"
    (study / "women" / "w1" / "notes.txt").write_text("a stray file")
    assert exam_again(study)["placenta_ml"] == finished[1]["placenta_ml"] and not (study / "out" / "replaced").exists()
    corrected, millilitres = without_a_slice(read_segmentation(file))
    write_segmentation(corrected, file)
    saved, found = file.read_bytes(), exam_again(study)
    assert found["placenta_ml"] < finished[1]["placenta_ml"]
    assert (found["stacks"][3]["edited"], found["stacks"][3]["placenta_ml"]) == (True, round(millilitres, 3))
    assert exam_again(study)["placenta_ml"] == found["placenta_ml"]
    save(classic_slices(noise_volume(), 9), study / "women" / "w1")
    assert exam_again(study)["stacks"][3]["edited"] and file.read_bytes() == saved


def test_a_corrected_fused_outline_is_measured_and_never_replaced(study):
    file = study / "out" / "segmentations" / "w1.seg.nrrd"
    corrected, millilitres = without_a_slice(read_segmentation(file))
    write_segmentation(corrected, file)
    saved, found = file.read_bytes(), exam_again(study)
    assert found["placenta_ml"] == round(millilitres, 3) and "placenta_interval_ml" not in found
    save(classic_slices(noise_volume(), 9), study / "women" / "w1")
    done = run("exam", study / "women" / "w1", "-o", study / "out")
    assert (done.returncode, file.read_bytes()) == (2, saved) and "was edited" in done.stderr


def test_a_reviewers_correction_of_a_stack_reaches_the_table_and_training(finished, study):
    (case,) = list_cases(study / "out")
    stack = case.stacks[0]
    corrected, _ = without_a_slice(read_segmentation(stack.segmentation))
    assert corrected.labels.same_grid(read_stack_image(stack.image, stack.series))
    assert decide(study / "out", "w1", "accepted", corrections={stack.name: corrected}).decision == "accepted"
    exam_again(study)
    assert rows_in(study / "out")[0]["decision"] == "accepted"
    decide(study / "out", "w1", "")
    (labelled,) = training_cases(study / "out")
    assert np.array_equal(read_case(labelled, None)[1].array, corrected.labels.array)
    assert decide(study / "out", "w1", "accepted").decision == "accepted"
    assert float(rows_in(study / "out")[0]["placenta_ml"]) < finished[1]["placenta_ml"]
    assert sorted(each.name for each in training_cases(study / "out")) == ["w1/series-5", "w1/series-6"]


def test_a_refusal_lists_every_series_and_writes_nothing(tmp_path):
    save(localiser(), tmp_path / "exam")
    done = run("exam", tmp_path / "exam", "-o", tmp_path / "out", "--json")
    assert done.returncode == 3 and not (tmp_path / "out").exists()
    assert sorted(each["plane"] for each in json.loads(done.stdout)["stacks"]) == ["axial", "coronal", "sagittal"]
    assert "localizer sagittal 3 2 x 8 no It is one plane of a localiser." in " ".join(done.stderr.split())


def test_another_womans_exam_of_the_same_name_does_not_replace_the_first(study):
    (study / "w1").mkdir()
    write_image(small_scan().image, study / "w1" / "a.nii.gz")
    assert "--name" in run("exam", study / "w1", "-o", study / "out").stderr
    run_json("exam", study / "w1", "-o", study / "out", "--name", "w2")
    assert [(row["case"], row["stacks_used"]) for row in rows_in(study / "out")] == [("w1", "2"), ("w2", "1")]


def test_the_rows_that_share_a_case_are_one_exam_and_keep_their_own_columns(tmp_path):
    for view, plane in enumerate(("axial", "sagittal")):
        scan = small_scan(plane=plane, view=view)
        write_image(scan.image, tmp_path / f"{plane}.nii.gz")
        write_image(scan.labels.with_array(np.minimum(scan.labels.array, 2)), tmp_path / f"{plane}_labels.nii.gz")
    (tmp_path / "cases.csv").write_text(
        "case,image,segmentation,weeks,group,coil,status\n"
        "w1,axial.nii.gz,axial_labels.nii.gz,23,FGR,a,x\nw2,axial.nii.gz,,23,control,a,\nw2,sagittal.nii.gz,,33,,,\n"
        "w1,sagittal.nii.gz,sagittal_labels.nii.gz,,FGR,b,\n"
    )
    run_json("batch", tmp_path / "cases.csv", "-o", tmp_path / "out", "--exams", "--jobs", 1)
    first, second = rows_in(tmp_path / "out")
    true_ml = np.count_nonzero(scan.labels.array == 1) * scan.labels.voxel_ml
    assert float(first["placenta_ml"]) == pytest.approx(true_ml, rel=0.07)
    assert [first[key] for key in ("status", "weeks", "group", "coil", "list_status")] == [
        "ok",
        "23.0",
        "FGR",
        "a; b",
        "x",
    ]
    assert "different gestational ages" in second["message"] and second["group"] == "control"
    assert [(row["stack"], row["coil"]) for row in rows_in(tmp_path / "out", "stacks.csv")] == [
        ("axial", "a"),
        ("sagittal", "b"),
    ]


def test_coseg_adds_its_combined_volume_to_the_table_once(tmp_path):
    views = []
    for view, plane in enumerate(("axial", "sagittal")):
        write_image(small_scan(plane=plane, view=view).image, tmp_path / f"{plane}.nii.gz")
        views.append(["--view", tmp_path / f"{plane}.nii.gz", "auto", tmp_path / f"{plane}.seg.nrrd"])
    for first, second in (views, views[::-1]):
        found = run_json("coseg", *first, *second, "--csv", tmp_path / "cohort.csv")
    _, _, row = rows_in(tmp_path)
    assert (row["case"], row["method"]) == ("axial + sagittal", "combined")
    assert round(float(row["placenta_ml"]), 1) == found["placenta_ml"]
    assert float(row["placenta_low_ml"]) == found["placenta_interval_ml"][0]
