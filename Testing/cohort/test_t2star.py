import csv
import shutil
from dataclasses import replace

import pytest

from PlacentaSegLib import read_image, read_segmentation, write_image, write_segmentation
from PlacentaSegLib.cohort.cases import cases_in_folder
from PlacentaSegLib.simulation import Protocol, scan
from Testing.commands import run_json
from Testing.dicom_files import classic_slices, noise_volume, save
from Testing.echoes import TIMES_MS, echo_slices, echoes, gradient_echo_scan, save_4d, subject

SECONDS = [time / 1000 for time in TIMES_MS]


def rows(path, key="case"):
    return {row[key]: row for row in csv.DictReader(path.read_text("utf-8").splitlines())}


def save_echo_files(folder, seconds=SECONDS):
    for number, (volume, time) in enumerate(zip(echoes(), seconds, strict=True), 1):
        save_4d([volume], folder / f"gre_e{number}.nii", EchoTime=time)


def test_a_batch_fits_each_form_of_echoes_and_notices_a_changed_sidecar(tmp_path):
    scans, out = tmp_path / "scans", tmp_path / "out"
    save_echo_files(scans)
    save_4d(echoes(), scans / "whole.nii", EchoTime=SECONDS)
    save(echo_slices(echoes()), scans / "dicom")
    run_json("batch", scans, "-o", out, "--jobs", 1)
    table = rows(out / "cohort.csv")
    assert sorted(table) == ["dicom", "gre", "whole"]
    means = [float(row["t2star_mean_ms"]) for row in table.values()]
    assert means == pytest.approx([means[0]] * 3, rel=1e-3) and means[0] == pytest.approx(60, rel=0.1)
    assert "its histogram" in (out / "reports" / "gre.html").read_text("utf-8")

    save_echo_files(scans, TIMES_MS)
    run_json("batch", scans, "-o", out, "--jobs", 1)
    row = rows(out / "cohort.csv")["gre"]
    assert (row["t2star_mean_ms"], "no_t2star" in row["warnings"]) == ("", True)
    assert not list((out / "t2star" / "gre").iterdir())


def test_echoes_among_loose_dicom_files_are_one_case(tmp_path):
    save_4d([noise_volume()], tmp_path / "other.nii")
    save(echo_slices([noise_volume(seed=seed) for seed in range(4)]), tmp_path)
    assert [(case.name, case.sources[0].series) for case in cases_in_folder(tmp_path)] == [
        ("other", None),
        ("series-9", "9.2"),
    ]


def test_an_exams_echoes_count_as_one_stack_whose_corrected_outline_is_used(tmp_path):
    save_echo_files(tmp_path / "exam")
    archive, out = shutil.make_archive(tmp_path / "exam", "zip", tmp_path / "exam"), tmp_path / "out"
    found = run_json("exam", archive, "-o", out)
    assert [each["name"] for each in found["stacks"] if each["used"]] == ["gre_e2"]

    file = out / "stacks" / "exam" / "gre_e2.seg.nrrd"
    write_segmentation(replace(read_segmentation(file), labels=gradient_echo_scan().labels), file)
    corrected = run_json("exam", archive, "-o", out)
    assert corrected["t2star_mean_ms"] == pytest.approx(60, rel=0.02)
    used = read_image(out / "t2star" / "exam" / "gre_e2.voxels_used.nii.gz").array == 1
    assert used.sum() == corrected["t2star_voxels"] and (gradient_echo_scan().labels.array[used] == 1).all()


def test_a_few_slices_of_echoes_borrow_the_outline_of_a_t2_stack(tmp_path):
    t2 = scan(subject(), Protocol("sagittal", "t2", 2, 4, 4, 25, 0))
    slab = [each.cropped((slice(None), slice(None), slice(30, 34))) for each in echoes()]
    save([*classic_slices(t2.image, 3), *echo_slices(slab)], tmp_path / "dicom")
    write_image(t2.labels, tmp_path / "t2.nii.gz")
    (tmp_path / "list.csv").write_text("case,image,segmentation\nA,dicom,t2.nii.gz\n")
    run_json("batch", tmp_path / "list.csv", "-o", tmp_path / "out", "--jobs", 1)
    row = rows(tmp_path / "out" / "cohort.csv")["A"]
    assert float(row["t2star_mean_ms"]) == pytest.approx(60, rel=0.05) and "partial_coverage" in row["t2star_warnings"]
    assert rows(tmp_path / "out" / "stacks.csv", "stack")["series-9.2"]["t2star_mean_ms"] == row["t2star_mean_ms"]
