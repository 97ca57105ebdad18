import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from PlacentaSegLib.cohort.review import decide, list_cases, update
from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import read_segmentation, write_segmentation
from PlacentaSegLib.io.exams import read_stack_image
from Testing.batches import IMAGE, MADE, batch, given_cases, rows_in, without_a_slice
from Testing.commands import run, run_json

CORRECTED, CORRECTED_ML = without_a_slice(MADE)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = tmp_path_factory.mktemp("study")
    cases = given_cases(study, {"sure": 0.05, "unsure": 0.18})
    cases.write_text(f"{cases.read_text()}lost,gone.nii.gz,,\n")
    batch(cases, study / "out")
    return study


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved") / "out"


def case_named(folder, name):
    return next(case for case in list_cases(folder) if case.name == name)


def test_cases_are_listed_most_doubtful_first_with_all_that_opens_them(out):
    lost, unsure, sure = list_cases(out)
    assert (lost.name, lost.status, unsure.name, sure.name) == ("lost", "failed", "unsure", "sure")
    (stack,) = unsure.stacks
    assert (stack.segmentation, stack.doubtful_slices) == (out.parent / "1.seg.nrrd", (30, 26))
    assert read_stack_image(stack.image, stack.series, stack.frame).checksum == IMAGE.checksum


def test_listing_imports_nothing_heavy(out):
    code = (
        f"import sys; from PlacentaSegLib.cohort.review import list_cases; assert list_cases({str(out)!r});"
        "print({'scipy', 'SimpleITK', 'nibabel', 'pydicom', 'jinja2', 'PIL', 'joblib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_decision_outlives_a_rerun_and_saving_again_but_lapses_with_its_outline(out):
    cases, given = out.parent / "cases.csv", out.parent / "0.seg.nrrd"
    decide(out, "sure", "accepted", "=fine")
    decide(out, "lost", "excluded", "no scan")
    write_segmentation(MADE, given)
    batch(cases, out)
    assert [(row["decision"], row["note"]) for row in rows_in(out)] == [
        ("accepted", "'=fine"), ("", ""), ("excluded", "no scan")
    ]  # fmt: skip
    write_segmentation(CORRECTED, given)
    assert (case_named(out, "sure").decision, case_named(out, "sure").lapsed) == ("", "accepted")
    update(out)
    row = rows_in(out)[0]
    assert (row["decision"], row["lapsed_decision"], row["note"]) == ("", "accepted", "'=fine")
    assert float(row["placenta_ml"]) == pytest.approx(CORRECTED_ML, abs=0.01)


def test_a_correction_is_measured_and_kept_and_the_given_file_is_left_alone(out):
    before = (out.parent / "0.seg.nrrd").read_bytes()
    case = decide(out, "sure", "accepted", "mended", {"sure": CORRECTED})
    assert (case.decision, case.volume) == ("accepted", f"{CORRECTED_ML:.0f} mL")
    for page in (case.report, out / "index.html"):
        assert case.volume in page.read_text("utf-8")
    batch(out.parent / "cases.csv", out, "--structures", "all")
    row = rows_in(out)[0]
    assert (row["decision"], row["edited"], row["placenta_low_ml"]) == ("accepted", "true", "")
    assert float(row["placenta_ml"]) == pytest.approx(CORRECTED_ML, abs=0.01)
    assert (out.parent / "0.seg.nrrd").read_bytes() == before


def test_a_correction_of_a_given_file_that_was_itself_changed_outlives_a_rerun(out):
    write_segmentation(without_a_slice(CORRECTED)[0], out.parent / "0.seg.nrrd")
    decide(out, "sure", "accepted", corrections={"sure": CORRECTED})
    batch(out.parent / "cases.csv", out)
    assert (case_named(out, "sure").decision, case_named(out, "sure").volume) == ("accepted", f"{CORRECTED_ML:.0f} mL")


def test_an_unchanged_outline_is_no_correction(out):
    case = decide(out, "sure", "accepted", corrections={"sure": out.parent / "0.seg.nrrd"})
    assert case.interval and not case.outcome.cells["edited"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("nobody", "accepted"), "no case called"),
        (("sure", "maybe"), "no decision"),
        (("lost", "accepted"), "no outline to accept"),
        (("sure", "accepted", "", {"other": CORRECTED}), "no stack called"),
    ],
)
def test_a_decision_that_makes_no_sense_changes_nothing(out, arguments, cause):
    with pytest.raises(InputError, match=cause):
        decide(out, *arguments)
    assert not list(out.glob("decisions/*")) + list(out.glob("segmentations/*"))


KILLED = """
import os, sys
from pathlib import Path
from PlacentaSegLib.cohort import one_case
from PlacentaSegLib.cohort.review import decide
from Testing.batches import MADE, without_a_slice
from Testing.commands import run, run_json

def die_at_rename(event, arguments):
    global left
    if event == "os.rename" and (left := left - 1) < 0:
        os._exit(9)

for left, folder in enumerate(sys.argv[1:]):
    if not os.fork():
        sys.addaudithook(die_at_rename)
        decide(folder, "sure", "accepted", "mended", {"sure": without_a_slice(MADE)[0]})
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_killed_at_any_step_the_decision_and_its_outline_are_both_stored_or_neither_is(finished, tmp_path):
    folders = [shutil.copytree(finished, tmp_path / str(step)) / "out" for step in range(14)]
    done = subprocess.run([sys.executable, "-c", KILLED, *folders], capture_output=True, cwd=Path(__file__).parents[2])
    assert done.stdout.split()[0] == b"9" and done.stdout.split()[-1] == b"0", done.stderr
    stored = []
    for folder in folders:
        stored.append(case_named(folder, "sure").decision == "accepted")
        update(folder)
        row = rows_in(folder)[0]
        assert (row["decision"], row["note"]) == (("accepted", "mended") if stored[-1] else ("", ""))
        assert (abs(float(row["placenta_ml"]) - CORRECTED_ML) < 0.01) == stored[-1]
    assert stored == sorted(stored) and stored.index(True) == 3  # two files are staged, then committed


def test_a_folder_from_0_2_0_is_listed_and_takes_decisions_and_corrections(tmp_path):
    study = shutil.copytree(Path(__file__).parents[1] / "released" / "batch-1", tmp_path / "study")
    out, own = study / "results", study / "results" / "segmentations" / "drawn.seg.nrrd"
    before = rows_in(out)
    assert {case.name: case.status for case in list_cases(out)} == {"lost": "failed", "drawn": "ok", "given": "ok"}
    assert case_named(out, "drawn").stacks[0].segmentation == own
    decide(out, "drawn", "accepted")
    for old, new in zip(before, rows_in(out), strict=True):
        assert all(new[key] == old[key] for key in old if key not in ("software_version", "table_version", "file"))
    batch(study / "cases.csv", out)
    assert case_named(out, "drawn").decision == "accepted"

    out = shutil.copytree(Path(__file__).parents[1] / "released" / "batch-1", tmp_path / "again") / "results"
    corrected, millilitres = without_a_slice(read_segmentation(own))
    assert decide(out, "drawn", "accepted", "", {"drawn": corrected}).volume == f"{millilitres:.0f} mL"
    assert [row["status"] for row in rows_in(out)] == ["ok", "ok", "failed"]
    batch(out.parent / "cases.csv", out)
    row = rows_in(out)[0]
    assert (row["decision"], float(row["placenta_ml"])) == ("accepted", pytest.approx(millilitres, abs=0.01))


def test_saved_decisions_count_only_if_they_are_later_and_for_the_present_outline(out):
    decided = run_json("review", out, "--exclude", "sure", "unsure", "--note", "motion")
    assert (decided["excluded"], decided["undecided"]) == (2, 1)
    outline = case_named(out, "sure").outcome.outline

    def saved(name, **entry):
        entries = [{"decision": "accepted", "note": "", "outline": outline, "time": time.time()} | entry]
        (out / name).write_text(json.dumps({"format_version": 1, "decisions": entries}))

    saved("decisions.json", case="sure", time=1)
    saved("decisions (1).json", case="unsure", outline="another")
    saved("decisions (2).json", case="nobody")
    assert [each["code"] for each in run_json("review", out)["warnings"]] == ["unknown_cases", "lapsed_decisions"]
    assert [row["decision"] for row in rows_in(out)] == ["excluded", "excluded", ""]
    saved("decisions.json", case="sure")
    batch(out.parent / "cases.csv", out)
    assert [row["decision"] for row in rows_in(out)] == ["accepted", "excluded", ""]
    for arguments in ([out, out / "cohort.csv"], [out.parent], [out, "--accept", "sure", "--exclude", "sure"]):
        assert run("review", *arguments).returncode == 2
