import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from PlacentaSegLib.cohort.cases import Case
from PlacentaSegLib.cohort.state import Outcome, write_outcome
from PlacentaSegLib.io import read_labels, write_image, write_segmentation
from PlacentaSegLib.structures import ALL_SEGMENTS
from PlacentaSegLib.volume import Volume
from Testing.commands import run, run_json
from Testing.shapes import small_case


def write_block(path, depth):
    """Of `depth` millilitres."""
    path.parent.mkdir(parents=True, exist_ok=True)
    array = np.zeros((14, 14, 14), np.uint8)
    array[2:12, 2:12, 1 : 1 + depth] = 1
    write_image(Volume(array, np.diag([2, 2, 2.5, 1])), path)
    return path


def test_two_files_give_their_agreement(tmp_path):
    found = run_json("evaluate", write_block(tmp_path / "a.nrrd", 6), write_block(tmp_path / "b.nii", 10))
    assert found["placenta_ml"] == pytest.approx(6)
    assert (found["placenta"]["dice"], found["placenta"]["difference_percent"]) == pytest.approx((0.75, -40))
    assert "0.750" in run("evaluate", tmp_path / "a.nrrd", tmp_path / "b.nii").stdout


def test_two_folders_give_a_table_with_every_case_and_a_bland_altman_plot(tmp_path):
    for name, depth in {"a.seg.nrrd": 9, "b.nii.gz": 11, "c_seg.nii": 13}.items():
        write_block(tmp_path / "results" / name, depth)
    for name in ("a.nii.gz", "b/reference.nii.gz", "b/image.nii.gz", "c.mha", "missed.nii"):
        write_block(tmp_path / "references" / name, 10)
    found = run_json("evaluate", tmp_path / "results", tmp_path / "references", "-o", tmp_path / "out")
    limits = [found["placenta"][key] for key in ("cases", "bias_ml", "lower_limit_ml", "upper_limit_ml")]
    assert limits == pytest.approx([3, 1, 1 - 1.96 * 2, 1 + 1.96 * 2])
    assert "missed" in found["warnings"][0]["message"]
    rows = csv.DictReader((tmp_path / "out" / "agreement.csv").read_text().splitlines())
    assert [row["placenta_difference_ml"] for row in rows] == ["-1.0", "1.0", "3.0", ""]
    assert np.ptp(Image.open(found["plot"])) > 0


def test_folders_with_no_case_in_common_are_refused(tmp_path):
    one, other = write_block(tmp_path / "x" / "a.nii", 5), write_block(tmp_path / "y" / "b.nii", 5)
    assert run("evaluate", one.parent, other.parent, "-o", tmp_path / "out").returncode == 2
    assert not (tmp_path / "out").exists()


def write_slices(path, fill):
    """Three slices of the block of 10 mL."""
    whole = read_labels(write_block(path, 10))
    array = np.full(whole.shape, fill, np.uint8)
    array[:, :, 2:9:3] = whole.array[:, :, 2:9:3]
    write_image(whole.with_array(array), path)
    return path


@pytest.mark.parametrize("fill", [255, 0])
def test_a_few_labelled_slices_count_in_the_dice_but_not_as_a_volume(tmp_path, fill):
    for name, depth in {"a.nii": 9, "b.nii": 11, "few.nii": 12}.items():
        write_block(tmp_path / "results" / name, depth)
        write_block(tmp_path / "references" / name, 10)
    few = write_slices(tmp_path / "references" / "few.nii", fill)
    one = run_json("evaluate", tmp_path / "results" / "few.nii", few)
    assert (one["placenta_ml"], one["placenta"]["dice"], one["placenta"]["coverage"]) == (12, 1, "partial")
    found = run_json("evaluate", tmp_path / "results", tmp_path / "references", "-o", tmp_path / "out")["placenta"]
    assert [found[key] for key in ("cases", "volume_cases", "upper_limit_ml")] == pytest.approx([3, 2, 1.96 * 2**0.5])


def test_the_cavity_is_compared_as_the_union_and_its_parts_where_both_files_have_them(tmp_path):
    _, made = small_case()
    array = made.labels.array
    split = made.labels.with_array(
        np.where(array == 2, 3 + np.indices(array.shape)[0] // 30 % 2, array).astype(np.uint8)
    )
    write_segmentation(replace(made, labels=split, structures=ALL_SEGMENTS), tmp_path / "result.nii")
    write_image(split, tmp_path / "split.nii")
    write_image(made.labels.with_array(np.array([0, 2, 1], np.uint8)[array]), tmp_path / "swapped.nii")

    def dices(reference, *names):
        found = run_json("evaluate", tmp_path / "result.nii", tmp_path / reference, *names)
        return {each.id: found[each.id]["dice"] for each in ALL_SEGMENTS if each.id in found}

    assert run("evaluate", tmp_path / "result.nii", tmp_path / "swapped.nii").returncode == 2
    assert dices("swapped.nii", "--placenta", 2, "--cavity", 1) == {"placenta": 1, "cavity": 1}
    assert dices("split.nii") == {"placenta": 1}
    assert dices("split.nii", "--fetus", 3, "--fluid", 4) == {"placenta": 1, "cavity": 1, "fetus": 1, "fluid": 1}


def test_the_old_result_of_a_case_that_a_batch_has_since_refused_is_not_scored(tmp_path):
    batch = tmp_path / "batch"
    for name in ("kept", "refused"):
        write_block(batch / "segmentations" / f"{name}.seg.nrrd", 9)
        write_block(tmp_path / "references" / f"{name}.nii", 10)
    (batch / ".batch").mkdir()
    write_outcome(Outcome(Case("kept"), "ok", segmentation=batch / "segmentations" / "kept.seg.nrrd"), batch)
    (batch / "cohort.csv").write_text("case,status,placenta_ml,message\nkept,ok,9,\nrefused,refused,,No placenta.\n")
    write_outcome(Outcome(Case("refused"), "ok"), batch)  # as 0.2.0 left it
    for results in (batch, batch / "segmentations"):
        found = run_json("evaluate", results, tmp_path / "references", "-o", tmp_path / "out")
        assert (found["placenta"]["cases"], "'refused'" in found["warnings"][0]["message"]) == (1, True)
    stale = batch / "segmentations" / "refused.seg.nrrd"
    assert run("evaluate", stale, tmp_path / "references" / "refused.nii").returncode == 2
