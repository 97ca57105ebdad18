import os
import signal
from contextlib import contextmanager, suppress

import pytest

from PlacentaSegModule.scene.result import Result
from Testing.module import cases
from Testing.standin.application import start


@pytest.fixture(scope="package")
def desktop():
    return start()


@pytest.fixture(scope="package")
def _shared_user(desktop):
    """One panel, and so one warm worker, for all the tests: as in a day's work."""
    from Testing.standin.user import User

    user = User(desktop)
    yield user
    user.panel.cleanup()


@pytest.fixture
def user(_shared_user, scene):
    _shared_user.panel.enter()
    yield _shared_user
    _shared_user.wait()


@pytest.fixture
def volume(user):
    volume = cases.add_scan()
    user.choose(volume)
    return volume


@pytest.fixture
def result(user, volume):
    """The result node, after scribbling and pressing Propagate."""
    user.scribble(cases.scribbles())
    user.run("propagate")
    return Result.of(user.scan).node


@pytest.fixture
def during(user):
    """Press a button, and hold the worker still in that run for as long as the block lasts. Gives its process ID."""

    @contextmanager
    def cached(button):
        user.wait()
        process = user.workflow.worker.process
        os.kill(process.pid, signal.SIGSTOP)
        try:
            user.press(button)
            user.wait_until((process.folder / "request").exists)
            yield process.pid
        finally:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGCONT)
        user.wait()

    return cached
