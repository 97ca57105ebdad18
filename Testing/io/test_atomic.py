import os
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import pytest

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import atomic_path, check_writable
from PlacentaSegLib.io.formats import visible_files


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.nii.gz"
    path.write_text("old")
    script = (
        "import sys; from PlacentaSegLib.io import atomic_path\n"
        "with atomic_path(sys.argv[1]) as partial: partial.write_text('half'); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline()
        child.kill()
    assert path.read_text() == "old"
    assert visible_files(tmp_path) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_disk_that_fills_up_gives_a_message_and_leaves_every_old_file(tmp_path):
    names = ["a.nii.gz", "a.nii", "a.seg.nrrd", "a.mha", "a.csv", "a.html"]
    for name in names:
        (tmp_path / name).write_text("old")
    script = """
import resource, sys
from PlacentaSegLib.errors import InputError
from PlacentaSegLib.io import write_segmentation
from PlacentaSegLib.io.tables import write_csv
from PlacentaSegLib.report import write_report
from Testing.shapes import small_case
image, made = small_case()
writers = {"csv": lambda path: write_csv([{"a": 1}] * 500, path), "html": lambda path: write_report(image, made, path)}
resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))
for path in sys.argv[1:]:
    try:
        writers.get(path.rsplit(".")[-1], lambda path: write_segmentation(made, path))(path)
    except InputError as error:
        print(error)
"""
    command = [sys.executable, "-B", "-c", script, *tmp_path.iterdir()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=__file__.rsplit("Testing", 1)[0])
    assert done.stdout.count("the disk has room") == len(names), done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(names, "old")


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a.txt") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_replaced_file_keeps_its_permissions_and_the_links_to_it(tmp_path):
    path, link = tmp_path / "a.txt", tmp_path / "link.txt"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_path(link) as partial:
        partial.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "is a folder"), ("missing/a.nii", "does not exist"), ("link.nii", "also an input"), ("x" * 300, "too long")],
)
def test_an_output_that_cannot_or_must_not_be_written_is_refused_beforehand(tmp_path, name, cause):
    (tmp_path / "input.nii").touch()
    (tmp_path / "link.nii").symlink_to(tmp_path / "input.nii")
    with pytest.raises(InputError, match=cause):
        check_writable(tmp_path / name, [None, tmp_path / "input.nii"])


def test_a_folder_that_denies_writing_is_tried_once(tmp_path, monkeypatch):
    """On Windows such a folder looks writable, and tempfile goes on trying other names."""
    attempts = []

    def denied(*arguments, **_):
        attempts.append(arguments)
        raise PermissionError(13, "Access is denied") if len(attempts) < 9 else SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", denied)
        patch.setattr(tempfile, "_os", SimpleNamespace(**vars(os) | {"name": "nt"}))
        with pytest.raises(InputError, match="Access is denied"):
            check_writable(tmp_path / "a.nii")
    assert len(attempts) == 1
