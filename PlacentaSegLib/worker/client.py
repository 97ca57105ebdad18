"""A queue of jobs for the child process, moved along by polling, since Python threads starve inside Slicer."""

import logging
import shutil
import sys
import time
from collections import deque
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..errors import CancelledError, PlacentaSegError
from ..progress import Progress, silent
from ..volume import Volume
from .process import Process
from .protocol import Reply, WorkerError

POLL_SECONDS = 0.005
CANCEL_GRACE_SECONDS = 3.0


@dataclass(eq=False)
class Job:
    """A call of one function in `tasks`."""

    task: str
    images: list[tuple[Hashable, Volume]] = field(default_factory=list)
    """Each with a key that changes whenever the image does. An image is sent only once."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    finish: Callable[[Any], Any] = lambda value: value
    """Receives the task's result in the parent process and returns the job's `value`. Not called after a cancel."""

    fraction: float = 0
    step: str = "Starting"
    done: bool = False
    value: Any = None
    error: PlacentaSegError | None = None

    def report(self, fraction: float, step: str) -> None:
        self.fraction, self.step = fraction, step


AnyJob = TypeVar("AnyJob", bound=Job)


class Worker:
    """Runs jobs one at a time, and starts a new process whenever there is none."""

    def __init__(self, python: str = "", environment: Mapping[str, str] | None = None) -> None:
        """Without `python`, the application's own."""
        self.python, self.environment = python, environment
        self.process: Process | None = None
        self._waiting: deque[Job] = deque()
        self._current: Job | None = None
        self._kill_at: float | None = None

    @property
    def busy(self) -> bool:
        return bool(self._current or self._waiting)

    def submit(self, job: AnyJob) -> AnyJob:
        self._waiting.append(job)
        return job

    def poll(self) -> None:
        """Finish the current job if its reply has come, or else start the next."""
        try:
            if self._current:
                self._receive(self._current)
            elif self._waiting:
                self._current = self._waiting.popleft()
                self._send(self._current)
        except WorkerError as error:
            self._drop_process(error)

    def wait(self, job: Job, progress: Progress = silent) -> Any:
        """Block until the job is done; return its value or raise its error."""
        try:
            while not job.done:
                self.poll()
                progress(job.fraction, job.step)
                time.sleep(POLL_SECONDS)
        finally:
            self.cancel(job, insist=True)
        if job.error:
            raise job.error
        return job.value

    def cancel(self, job: Job, *, insist: bool = False) -> None:
        """End the job at once. The process stays warm, unless it is slow to give up and the caller insists."""
        if job.done:
            return
        job.done, job.error = True, CancelledError("Cancelled. Nothing was changed.")
        if job is not self._current:
            self._waiting.remove(job)
        elif self.process:
            self.process.cancel()
        if insist and self._current and self._current.done:
            self._kill_at = time.monotonic() + CANCEL_GRACE_SECONDS

    def stop(self) -> None:
        """Cancel every job and end the process."""
        for job in [*self._waiting]:
            self.cancel(job)
        self._drop_process(CancelledError("The worker was stopped. Nothing was changed."))

    def _send(self, job: Job) -> None:
        if self.process and not self.process.alive:
            self.process.stop()
            self.process = None
        # Until Slicer has finished starting, `sys.executable` is empty or is Slicer itself.
        python = self.python or shutil.which("PythonSlicer") or sys.executable
        try:
            self.process = self.process or Process(python, self.environment)
            self.process.send(job.task, job.images, job.arguments)
        except OSError as error:
            raise WorkerError(
                f"The worker process could not be started with {python} ({error.strerror}). "
                "Check that this is a Python program, and that the disk for temporary files has room."
            ) from error

    def _receive(self, job: Job) -> None:
        assert self.process
        if reply := self.process.receive(job.report):
            self._end_current(reply)
        elif self._kill_at and time.monotonic() > self._kill_at:
            raise WorkerError("The worker process did not answer.")

    def _drop_process(self, error: PlacentaSegError) -> None:
        if self.process:
            self.process.stop()
        self.process = None
        self._end_current(Reply(error=error))

    def _end_current(self, reply: Reply) -> None:
        job, self._current, self._kill_at = self._current, None, None
        if reply.traceback:
            logging.getLogger(__name__).error(reply.traceback)
        if job is None or job.done:
            return
        job.done, job.error = True, reply.error
        if not job.error:
            try:
                job.value = job.finish(reply.value)
            except PlacentaSegError as error:
                job.error = error
