import csv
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
from PlacentaSegLib.cohort.batch import run_batch
from PlacentaSegLib.cohort.cases import Case
from PlacentaSegLib.io import itk, read_segmentation, write_image, write_segmentation
from PlacentaSegLib.io.exams import Source
from PlacentaSegLib.io.record import FIELD, to_record
from PlacentaSegLib.measure import measure
from PlacentaSegLib.simulation import draw_scribbles
from Testing.commands import COMMAND, run, run_json
from Testing.shapes import small_case

IMAGE, MADE = small_case()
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


def rows_in(folder):
    with (folder / "cohort.csv").open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def batch(cases, output):
    return run_json("batch", cases, "-o", output, "--jobs", 1, "--guide", "none")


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
