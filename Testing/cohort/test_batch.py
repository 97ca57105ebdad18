import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from PlacentaSegLib import __version__
from PlacentaSegLib.cohort import one_case
from PlacentaSegLib.cohort.batch import run_batch
from PlacentaSegLib.cohort.cases import Case
from PlacentaSegLib.io import itk, read_segmentation, write_image, write_segmentation
from PlacentaSegLib.io.exams import Source
from PlacentaSegLib.io.record import FIELD, to_record
from PlacentaSegLib.measure import measure
from PlacentaSegLib.simulation import draw_scribbles
from Testing.batches import IMAGE, MADE, batch, given_cases, rows_in
from Testing.commands import COMMAND, run, run_json
from Testing.pregnancies import small_scan

TRUE_ML = measure(MADE).placenta_ml
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs process groups and signals")


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "study"
    folder.mkdir()
    write_image(IMAGE, folder / "a.nii.gz")
    write_image(draw_scribbles(MADE.labels, 0), folder / "a_scribbles.nii.gz")
    write_segmentation(MADE, folder / "a.seg.nrrd")
    return folder


def test_every_case_gets_its_row_and_doubtful_ones_come_first_in_the_index(study, tmp_path):
    (study / "cut.nii.gz").write_bytes((study / "a.nii.gz").read_bytes()[:900])
    write_segmentation(replace(MADE, cut_by_bounds=(1,)), study / "short.seg.nrrd")
    (study / "cases.csv").write_text(
        "case,image,scribbles,segmentation,weeks\ndrawn,a.nii.gz,a_scribbles.nii.gz,,\n"
        "../../<b>up,a.nii.gz,,a.seg.nrrd,27+1\n=short,a.nii.gz,,short.seg.nrrd,\ncut,cut.nii.gz,,a.seg.nrrd,\n"
    )
    before = set(tmp_path.rglob("*"))
    assert batch(study / "cases.csv", tmp_path / "out").items() > {"ok": 3, "failed": 1}.items()
    drawn, up, short, cut = rows_in(tmp_path / "out")
    assert (float(drawn["placenta_ml"]), drawn["method"]) == (pytest.approx(TRUE_ML, rel=0.15), "slicseg")
    assert (float(up["placenta_ml"]), up["peterson_position"]) == (pytest.approx(TRUE_ML), "below")
    assert (short["case"], short["truncated"], short["placenta_share_percent"]) == ("'=short", "placenta", "")
    assert (cut["status"], cut["placenta_ml"]) == ("failed", "") and "cut short" in cut["message"]
    index = (tmp_path / "out" / "index.html").read_text("utf-8")
    assert index.index(">cut<") < index.index(">=short<") < index.index(">../../&lt;b&gt;up<")
    assert all(path.is_relative_to(tmp_path / "out") for path in set(tmp_path.rglob("*")) - before)


def test_a_second_run_redoes_only_what_changed_and_never_loses_an_edit(study, tmp_path):
    out, result = tmp_path / "out", tmp_path / "out" / "segmentations" / "a.seg.nrrd"
    assert [batch(study, out)["reused"] for _ in range(2)] == [0, 1]
    write_image(draw_scribbles(MADE.labels, 1), study / "a_scribbles.nii.gz")
    assert batch(study, out)["reused"] == 0

    first = read_segmentation(result)
    itk.write(MADE.labels, result, {FIELD: to_record(first)})
    batch(study, out)
    (row,) = rows_in(out)
    assert (float(row["placenta_ml"]), row["edited"]) == (pytest.approx(TRUE_ML), "true")

    write_image(draw_scribbles(MADE.labels, 2), study / "a_scribbles.nii.gz")
    batch(study, out)
    assert "was edited" in rows_in(out)[0]["message"]
    assert np.array_equal(read_segmentation(result).labels.array, MADE.labels.array)


def test_a_result_from_an_earlier_version_is_kept_and_named_as_such(study, tmp_path):
    out, result = tmp_path / "out", tmp_path / "out" / "segmentations" / "a.seg.nrrd"
    assert not batch(study, out)["warnings"]
    earlier = replace(MADE, provenance=read_segmentation(result).provenance | {"version": "0.1.0"})
    write_segmentation(earlier, result)
    for name in ("a.nii.gz", "a_scribbles.nii.gz"):
        shutil.copy(study / name, study / f"b{name[1:]}")
    assert [notice["code"] for notice in batch(study, out)["warnings"]] == ["mixed_versions"]
    assert [row["made_with"] for row in rows_in(out)] == ["0.1.0", __version__]
    assert np.array_equal(read_segmentation(result).labels.array, MADE.labels.array)


@posix_only
@pytest.mark.parametrize(("stop", "jobs"), [("SIGKILL", "2"), ("SIGINT", "1")])
def test_after_a_kill_it_picks_up_where_it_stopped(study, tmp_path, stop, jobs):
    rows = "".join(f"c{number},a.nii.gz,a.seg.nrrd\n" for number in range(12))
    (study / "cases.csv").write_text(f"case,image,segmentation\n{rows}")
    out = tmp_path / "out"
    command = [*COMMAND, "batch", study / "cases.csv", "-o", out, "--jobs", jobs, "--guide", "none"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=_hear_ctrl_c) as child:
        while not list(out.glob(".batch/c[0-9]*.json")) and child.poll() is None:
            time.sleep(0.005)
        if stop == "SIGKILL":
            child.send_signal(signal.SIGSTOP)
            assert "Another PlacentaSeg is working" in run("batch", study / "cases.csv", "-o", out).stderr
        child.send_signal(getattr(signal, stop))
        assert "Traceback" not in child.communicate(timeout=120)[1]  # a worker left behind would keep the pipe open
    assert child.returncode == {"SIGKILL": -9, "SIGINT": 130}[stop]
    assert not (out / "cohort.csv").exists()
    assert 0 < batch(study / "cases.csv", out)["reused"] < 12
    assert [float(row["placenta_ml"]) for row in rows_in(out)] == pytest.approx([TRUE_ML] * 12)
    assert not list(out.rglob(".partial*"))


def _hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)


class Fatal(float):
    """Ends the worker that unpickles it, as running out of memory would."""

    def __reduce_ex__(self, protocol):
        return os._exit, (1,)

    def __deepcopy__(self, memo):
        return self


def test_a_case_that_kills_its_worker_does_not_stop_the_rest(study, tmp_path):
    good = Case("good", (Source(study / "a.nii.gz", segmentation=study / "a.seg.nrrd"),))
    outcomes = run_batch([replace(good, name="fatal", weeks=Fatal()), good], tmp_path / "out", jobs=2).cases
    assert [outcome.status for outcome in outcomes] == ["failed", "ok"]
    assert "stopped abruptly" in outcomes[0].message


def test_a_table_that_no_batch_wrote_is_not_overwritten(study, tmp_path):
    (tmp_path / "cohort.csv").write_text("mine")
    assert run("batch", study, "-o", tmp_path).returncode == 2
    assert (tmp_path / "cohort.csv").read_text() == "mine"


def test_another_batchs_folder_is_refused_and_cases_that_leave_the_table_are_named(tmp_path):
    batch(given_cases(tmp_path / "one", {"a": 0.1, "b": 0.1}), out := tmp_path / "out")
    done = run("batch", given_cases(tmp_path / "two", {"c": 0.1}), "-o", out)
    assert done.returncode == 2 and "another batch" in done.stderr and len(rows_in(out)) == 2
    (warning,) = batch(given_cases(tmp_path / "one", {"a": 0.1}), out)["warnings"]
    assert warning["message"].endswith("are kept: b.")


def test_an_unexpected_failure_keeps_its_traceback_until_the_case_succeeds(tmp_path, monkeypatch):
    cases, out = given_cases(tmp_path, {"a": 0.1}), tmp_path / "out"
    with monkeypatch.context() as patched:
        patched.setattr(one_case, "write_report", lambda *_, **__: 1 / 0)
        batch(cases, out)
    assert "logs/a.log" in rows_in(out)[0]["message"] and "1 / 0" in (out / "logs" / "a.log").read_text()
    assert batch(cases, out)["ok"] == 1 and not (out / "logs" / "a.log").exists()


def test_a_row_with_a_segmentation_and_scribbles_is_corrected_by_them(study, tmp_path):
    spilt, strokes = MADE.labels.array.copy(), np.zeros_like(MADE.labels.array)
    x, y, z = np.array(spilt.shape) // 2
    spilt[x - 6 : x + 6, y - 6 : y + 6, z] = 1
    strokes[x - 5 : x + 5, y - 1 : y + 1, z] = 2
    write_segmentation(replace(MADE, labels=IMAGE.with_array(spilt)), study / "spilt.seg.nrrd")
    write_image(IMAGE.with_array(strokes), study / "strokes.nii")
    (study / "cases.csv").write_text("case,image,segmentation,scribbles\na,a.nii.gz,spilt.seg.nrrd,strokes.nii\n")
    batch(study / "cases.csv", tmp_path / "out")
    arguments = [study / "a.nii.gz", study / "strokes.nii", "--from", study / "spilt.seg.nrrd", "--guide", "none"]
    alone = run_json("scribble", *arguments, "-o", tmp_path / "a.nii")["placenta_ml"]
    assert float(rows_in(tmp_path / "out")[0]["placenta_ml"]) == alone == pytest.approx(TRUE_ML, abs=1.5)


def test_given_values_are_named_by_option_and_another_womans_outline_fails_alone(tmp_path):
    own, other = small_scan(), small_scan(seed=6)
    write_image(own.image, tmp_path / "a.nii")
    write_image(own.labels.with_array(np.uint8([0, 2, 1, 1, 1])[own.labels.array]), tmp_path / "swapped.nii")
    made = replace(MADE, labels=other.labels.with_array(np.minimum(other.labels.array, 2)))
    made = replace(made, labels=made.labels.resampled_to(own.image), provenance={"scan": other.image.checksum})
    write_segmentation(made, tmp_path / "other.seg.nrrd")
    (tmp_path / "cases.csv").write_text(
        "case,image,segmentation\nswapped,a.nii,swapped.nii\nother,a.nii,other.seg.nrrd\n"
    )
    batch(tmp_path / "cases.csv", tmp_path / "out")
    swapped, others = rows_in(tmp_path / "out")
    assert "--placenta 2 --cavity 1" in swapped["message"] and "does not belong" in others["message"]
    batch(tmp_path / "cases.csv", tmp_path / "out", "--placenta", 2, "--cavity", 1)
    true_ml = np.count_nonzero(own.labels.array == 1) * own.labels.voxel_ml
    assert float(rows_in(tmp_path / "out")[0]["placenta_ml"]) == pytest.approx(true_ml, abs=0.01)


def test_the_users_columns_reach_the_table_as_text_or_numbers_without_running_a_case_again(tmp_path):
    given_cases(tmp_path, {"a": 0.1})
    for cells, reused in (("1,1,1", 0), ("-1.5,=cmd(),7", 1)):
        (tmp_path / "cases.csv").write_text(f"image,segmentation,z,@x,placenta_ml\nscan.nii.gz,0.seg.nrrd,{cells}\n")
        assert batch(tmp_path / "cases.csv", tmp_path / "out")["reused"] == reused
    (row,) = rows_in(tmp_path / "out")
    assert [row["z"], row["'@x"], row["list_placenta_ml"]] == ["-1.5", "'=cmd()", "7"]
    assert float(row["placenta_ml"]) == pytest.approx(TRUE_ML, abs=0.01)
