import json
import subprocess
import sys
from dataclasses import replace

import pytest

from PlacentaSegLib.cli.main import COMMANDS, main
from PlacentaSegLib.io import write_image, write_segmentation
from PlacentaSegLib.measure import measure
from Testing.commands import COMMAND, run, run_json, run_process
from Testing.shapes import small_case, wall_point

IMAGE, MADE = small_case()


def test_help_loads_no_library_outside_the_standard_one():
    script = (
        "import sys; before = set(sys.modules)\n"
        "from PlacentaSegLib.cli.main import build_parser; build_parser().format_help()\n"
        "print({name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "{'PlacentaSegLib'}"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_shows_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"placentaseg {command}" in capsys.readouterr().out.partition("example")[2]


def test_measure_prints_json_and_adds_to_a_table(tmp_path):
    write_segmentation(MADE, tmp_path / "a.seg.nrrd")
    options = ["--weeks", "27+2", "--os", *wall_point(120, 200, 55).round(), "--csv", tmp_path / "all.csv"]
    found = run_json("measure", tmp_path / "a.seg.nrrd", *options)
    assert found["placenta_ml"] == pytest.approx(measure(MADE).placenta_ml, abs=1e-3)
    assert (found["os_relation"], len(found["references"]), found["warnings"]) == ("clear", 2, [])
    assert f"\na,{found['placenta_ml']}," in (tmp_path / "all.csv").read_text()


def test_output_that_nobody_reads_gives_no_traceback(tmp_path):
    write_segmentation(MADE, tmp_path / "a.seg.nrrd")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "measure", tmp_path / "a.seg.nrrd"], **pipes) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)


def test_a_converted_segmentation_is_still_truncated(tmp_path):
    write_segmentation(replace(MADE, cut_by_bounds=(1,)), tmp_path / "a.seg.nrrd")
    run_json("convert", tmp_path / "a.seg.nrrd", "-o", tmp_path / "a.nii.gz")
    assert run_json("measure", tmp_path / "a.nii.gz")["truncated"] == ["placenta"]


@pytest.mark.parametrize(
    "command",
    [
        "measure missing.nii --csv new.csv",
        "measure a.seg.nrrd --weeks 280 --csv new.csv",
        "measure a.seg.nrrd --csv a.nii",
        "convert a.nii -o a.nii",
        "convert a.nii -o b.png",
        "convert a.nii -o nowhere/b.nii",
        "convert a.nii -o b.nii --series 3",
        "report a.seg.nrrd a.nii -o a.html",
        "report a.nii a.seg.nrrd -o a.pdf",
        "evaluate a.seg.nrrd .",
        "batch a.nii -o out",
        "batch . -o .",
        "demo -o a.nii",
    ],
)
def test_bad_input_exits_with_2_and_a_message_and_changes_no_file(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    write_image(IMAGE, "a.nii")
    write_segmentation(MADE, "a.seg.nrrd")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = run(*command.split(), "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"placentaseg {command.split()[0]}: ")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_paths_in_any_script_work_in_a_locale_that_is_not_utf_8(tmp_path):
    folder = tmp_path / "Åsa's 胎盘 scans"
    folder.mkdir()
    write_image(IMAGE, folder / "é.mha")
    write_segmentation(MADE, folder / "é ü.seg.nrrd")
    (folder / "list.csv").write_text("image,segmentation\né.mha,é ü.seg.nrrd\n", "utf-8")
    env = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    measured = run_process("measure", folder / "é ü.seg.nrrd", "--csv", folder / "ß.csv", env=env)
    assert (measured.returncode, measured.stderr) == (0, "")
    assert "\né ü," in (folder / "ß.csv").read_text("utf-8")
    batch = run_process("batch", folder / "list.csv", "-o", folder / "ø", "--jobs", 1, "--json", env=env)
    assert json.loads(batch.stdout)["ok"] == 1
