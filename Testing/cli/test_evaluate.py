import csv

import numpy as np
import pytest
from PIL import Image

from PlacentaSegLib.io import write_image
from PlacentaSegLib.volume import Volume
from Testing.commands import run, run_json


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
