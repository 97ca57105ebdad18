"""A corrected outline is never overwritten, in a folder of today's or of 0.2.0's."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from PlacentaSegLib.io import read_image, read_segmentation, write_image, write_segmentation
from Testing.batches import batch, rows_in, without_a_slice


@pytest.fixture(params=["0.2.0", "0.2.0, run again", "today"])
def study(request, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "released" / "batch-1", tmp_path / "study")
    if request.param == "today":
        shutil.rmtree(folder / "results")
    if request.param != "0.2.0":
        rerun(folder)
    return folder


def own(study):
    return study / "results" / "segmentations" / "drawn.seg.nrrd"


def rerun(study):
    batch(study / "cases.csv", study / "results")
    return rows_in(study / "results")[0]


def change_scribbles(study):
    scribbles = read_image(study / "a_scribbles.nii.gz")
    marks = scribbles.array.copy()
    marks[tuple(np.argwhere(marks == 2)[0])] = 0
    write_image(scribbles.with_array(marks), study / "a_scribbles.nii.gz")


def edited_elsewhere(file, change, fields=None):
    """As an editor saves it, with the header as it was."""
    old = sitk.ReadImage(file)
    labels = sitk.GetArrayFromImage(old)
    change(labels)
    new = sitk.GetImageFromArray(labels)
    new.CopyInformation(old)
    for key, value in ({key: old.GetMetaData(key) for key in old.GetMetaDataKeys()} | (fields or {})).items():
        if key.startswith("Segment"):
            new.SetMetaData(key, value)
    sitk.WriteImage(new, file, useCompression=True)


def add_a_segment(file):
    fields = {
        f"Segment1_{key}": value
        for key, value in (("ID", "s"), ("Name", "Fibroid"), ("LabelValue", "7"), ("Layer", "0"))
    }
    edited_elsewhere(file, lambda labels: labels[2:4, 2:4, 2:4].fill(7), fields)


def keep_the_counts(file):
    edited_elsewhere(file, lambda labels: np.copyto(labels, np.roll(labels, 1, axis=2)))


def save_with_a_new_record(file):
    write_segmentation(without_a_slice(read_segmentation(file))[0], file)


def lose_the_record(file):
    corrected = without_a_slice(read_segmentation(file))[0]
    write_segmentation(replace(corrected, provenance={}), file)


@pytest.mark.parametrize("edit", [add_a_segment, keep_the_counts, save_with_a_new_record, lose_the_record])
def test_an_edit_is_measured_and_outlives_a_change_of_the_inputs(study, edit):
    if edit is lose_the_record:
        rerun(study)  # 0.2.0 kept what an outline came from nowhere else
    edit(own(study))
    saved, labels, row = own(study).read_bytes(), read_segmentation(own(study)).labels, rerun(study)
    assert row["edited"] == "true"
    assert float(row["placenta_ml"]) == pytest.approx(np.count_nonzero(labels.array == 1) * labels.voxel_ml, abs=0.01)
    change_scribbles(study)
    assert "was edited" in rerun(study)["message"] and own(study).read_bytes() == saved


@pytest.mark.parametrize("edit", [add_a_segment, keep_the_counts])
def test_also_when_both_change_between_two_runs(study, edit):
    edit(own(study))
    saved = own(study).read_bytes()
    change_scribbles(study)
    assert "was edited" in rerun(study)["message"] and own(study).read_bytes() == saved


def test_an_untouched_result_is_kept_until_its_inputs_change_and_is_then_set_aside(study):
    saved, before = own(study).read_bytes(), rows_in(study / "results")[0]
    (study / "cases.csv").write_text((study / "cases.csv").read_text().replace("28+3", "30+1"))
    row = rerun(study)
    assert own(study).read_bytes() == saved and row["weeks"] == "30.143"
    assert all(row[key] == before[key] for key in ("placenta_ml", "edited", "made_with"))
    change_scribbles(study)
    assert rerun(study)["status"] == "ok" and own(study).read_bytes() != saved
    assert [file.read_bytes() for file in (study / "results").glob("replaced/*/*")] == [saved]
