import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from PlacentaSegLib import read_image, read_segmentation, write_image, write_segmentation
from Testing.commands import run, run_json
from Testing.dicom_files import PRIVATE, save
from Testing.echoes import TIMES_MS, echo_slices, echoes, gradient_echo_scan, save_4d


@pytest.fixture
def mask(tmp_path):
    write_image(gradient_echo_scan().labels, tmp_path / "mask.nii.gz")
    return tmp_path / "mask.nii.gz"


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_t2star_from_dicom_joins_the_segmentations_row(tmp_path, mask):
    save(echo_slices(echoes()), tmp_path / "dicom")
    table, out = tmp_path / "cohort.csv", tmp_path / "out"
    run_json("measure", mask, "--csv", table)
    found = run_json("signal", tmp_path / "dicom", "-o", out, "--segmentation", mask, "--csv", table)
    assert found["t2star_mean_ms"] == pytest.approx(60, rel=0.03) and found["echo_times_ms"] == list(TIMES_MS)
    assert json.loads((out / "signal.json").read_text())["t2star_mean_ms"] == found["t2star_mean_ms"]
    used = read_image(out / "voxels_used.nii.gz").array == 1
    assert read_image(out / "t2star.nii.gz").array[used].mean() == pytest.approx(found["t2star_mean_ms"], rel=1e-4)
    (row,) = rows(table)
    assert float(row["t2star_mean_ms"]) == found["t2star_mean_ms"] and row["cavity_ml"]
    written = b"".join(file.read_bytes() for file in (*out.iterdir(), table))
    assert not any(secret.encode() in written for secret in PRIVATE.values())


def test_the_networks_outline_is_saved_and_a_correction_of_it_is_kept(tmp_path):
    series, out = save_4d(echoes(), tmp_path / "a.nii.gz"), tmp_path / "out"
    command, file = ("signal", series, "-o", out, "--echo-times", *TIMES_MS), out / "outline.seg.nrrd"
    found = run_json(*command)
    assert (found["t2star_outline"], found["t2star_mean_ms"]) == ("network", pytest.approx(60, rel=0.1))

    write_segmentation(replace(read_segmentation(file), labels=gradient_echo_scan().labels), file)
    corrected = file.read_bytes()
    assert "has been corrected" in run(*command).stderr
    assert run_json(*command, "--segmentation", file)["t2star_mean_ms"] == pytest.approx(60, rel=0.03)
    assert run(*command).returncode == 2 and file.read_bytes() == corrected


def test_a_time_series_gives_a_table_and_a_plot(tmp_path, mask):
    frames = list(gradient_echo_scan().frames(np.repeat([1, 1.1], 6), 0, 30))
    series = save_4d(frames, tmp_path / "bold.nii", EchoTime=0.035, RepetitionTime=2.5)
    found = run_json("signal", series, "-o", tmp_path / "out", "--segmentation", mask, "--response", 6, 11)
    assert found["signal_response_percent"] == pytest.approx(10, abs=0.3)
    last = rows(tmp_path / "out" / "time_course.csv")[-1]
    assert (last["frame"], last["time_s"], last["spoiled"]) == ("11", "27.5", "false")
    assert float(last["change_percent"]) == pytest.approx(10, abs=0.5)
    assert (tmp_path / "out" / "time_course.png").read_bytes().startswith(b"\x89PNG")


def test_bad_input_leaves_no_output_and_other_files_are_not_overwritten(tmp_path, mask):
    command = ("signal", save_4d(echoes(), tmp_path / "a.nii"), "--segmentation", mask, "-o", tmp_path / "out")
    done = run(*command, "--echo-times", 0.012, 0.042, 0.072, 0.102)
    assert done.returncode == 2 and "seconds" in done.stderr and not (tmp_path / "out").exists()
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "report.html").write_text("mine")
    assert run(*command, "--echo-times", *TIMES_MS).returncode == 2
    assert (tmp_path / "out" / "report.html").read_text() == "mine"
