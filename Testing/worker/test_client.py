import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from PlacentaSegLib.errors import CancelledError, InputError
from PlacentaSegLib.volume import Volume
from PlacentaSegLib.worker import client, process
from PlacentaSegLib.worker.client import Job, Worker
from PlacentaSegLib.worker.protocol import WorkerError
from PlacentaSegLib.worker.values import CaseFacts, CroppedLabelMap, MeasuredView
from PlacentaSegLib.worker.wording import for_the_panel

GRID = np.diag([2.0, 2.0, 5.0, 1.0])
IMAGE = Volume(np.zeros((20, 20, 10), np.int16), GRID)
CUBE = Volume(np.ones(IMAGE.shape, np.uint8), GRID).cropped((slice(5, 15), slice(5, 15), slice(2, 7)))


def measuring(key="scan", image=IMAGE, record=None, **options):
    case = CaseFacts("case", [MeasuredView("view", CroppedLabelMap(CUBE, record))])
    return Job("measure", [(key, image)], {"case": case, "shape": False}, **options)


def millilitres(worker, job):
    return worker.wait(worker.submit(job))["sections"][0]["values"]["placenta_ml"]


@pytest.fixture(scope="module")
def worker():
    worker = Worker()
    yield worker
    worker.stop()


def test_jobs_share_one_process_and_leave_no_scan_on_disk(worker):
    assert millilitres(worker, measuring()) == 10
    first = worker.process
    assert millilitres(worker, measuring()) == 10
    assert worker.process is first
    assert {path.name for path in first.folder.iterdir()} == {"log", "progress", "wanted"}


def test_an_image_is_sent_once_and_again_after_it_was_let_go(worker):
    other = Volume(IMAGE.array[:10], GRID)  # holds half of the cube
    assert millilitres(worker, measuring("cached")) == 10
    assert millilitres(worker, measuring("cached", other)) == 10
    for key in range(process.CACHED_IMAGES):
        millilitres(worker, measuring(key))
    assert millilitres(worker, measuring("cached", other)) == 5


def test_the_librarys_errors_arrive_as_they_were_raised(worker):
    with pytest.raises(InputError, match="record of how it was made is damaged"):
        millilitres(worker, measuring(record="{"))


def test_an_unforeseen_error_is_logged_and_the_process_lives_on(worker, caplog):
    millilitres(worker, measuring())
    before = worker.process
    with pytest.raises(WorkerError, match="unexpected error"):
        worker.wait(worker.submit(Job("measure")))
    assert "Traceback" in caplog.text
    assert millilitres(worker, measuring()) == 10
    assert worker.process is before


def test_a_cancelled_job_is_never_finished_and_the_next_gets_its_own_reply(worker):
    finished = []
    running, waiting = (worker.submit(measuring(finish=finished.append)) for _ in range(2))
    worker.poll()
    for job in (running, waiting):
        worker.cancel(job)
        assert isinstance(job.error, CancelledError)
    assert millilitres(worker, measuring("half", Volume(IMAGE.array[:10], GRID))) == 5
    assert not finished


def test_a_process_that_ignores_a_cancel_is_replaced(worker, monkeypatch):
    millilitres(worker, measuring())
    stuck = worker.process
    os.kill(stuck.pid, signal.SIGSTOP)
    monkeypatch.setattr(client, "CANCEL_GRACE_SECONDS", 0)
    job = worker.submit(measuring())
    worker.poll()
    worker.cancel(job, insist=True)
    assert millilitres(worker, measuring()) == 10
    assert not stuck.alive
    assert not stuck.folder.exists()


def test_a_process_that_died_while_idle_is_replaced_without_a_failure(worker):
    millilitres(worker, measuring())
    os.kill(worker.process.pid, signal.SIGKILL)
    while worker.process.alive:
        time.sleep(0.01)
    assert millilitres(worker, measuring()) == 10


def test_it_needs_no_pipe_that_can_be_read_without_waiting(monkeypatch):
    monkeypatch.delattr(os, "set_blocking")  # as in Python 3.11 on Windows
    worker, job = Worker(), measuring()
    assert millilitres(worker, job) == 10
    assert job.step == "Measuring"
    worker.stop()


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("It is outside. Give its position in RAS millimetres, not LPS.", "It is outside. Click it again."),
        ("It is in colour. Choose the grey series with --series.", "It is in colour. Choose the grey series."),
        ("It is not DICOM. Leave out --series.", "It is not DICOM."),
        ("Name them 'A', or choose with --placenta and --cavity.", "Name them 'A'."),
        ("Wrote P--1.csv to a--b.", "Wrote P--1.csv to a--b."),
    ],
)
def test_remedies_are_reworded_for_the_panel(said, shown):
    assert for_the_panel(said) == shown


def test_a_python_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(WorkerError, match=r"could not be started with .*nothing"):
        millilitres(Worker(str(tmp_path / "nothing")), measuring())


def test_a_python_without_the_packages_says_which_is_missing(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with pytest.raises(WorkerError, match="No module named 'numpy'"):
        millilitres(Worker(str(tmp_path / "bin" / "python")), measuring())


def test_the_child_ends_and_tidies_up_when_its_parent_is_gone(tmp_path):
    folder = tmp_path / "messages"
    folder.mkdir()
    subprocess.run([sys.executable, "-m", "PlacentaSegLib.worker", folder], input=b"", check=True)
    assert not folder.exists()
