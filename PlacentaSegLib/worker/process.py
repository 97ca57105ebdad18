"""One run of the child process, seen from its parent. No call here waits for the child to compute."""

import json
import os
import subprocess
import tempfile
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from ..progress import Progress
from ..threads import ONE_BLAS_THREAD
from ..volume import Volume
from . import protocol
from .protocol import Reply, Request, WorkerError

CACHED_IMAGES = 12  # the stacks of one pregnancy stay warm; those of earlier ones are let go

_LIBRARY_PARENT = Path(__file__).parents[2]


class Process:
    def __init__(self, python: str, environment: Mapping[str, str] | None) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="placentaseg-", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        self._cached: list[Hashable] = []
        self._bytes_read = 0
        with (self.folder / protocol.LOG).open("wb") as log:
            self._child = subprocess.Popen(
                [python, "-m", "PlacentaSegLib.worker", self.folder],
                cwd=_LIBRARY_PARENT,  # so that any Python runs this copy of the library
                env={**(os.environ if environment is None else environment), **ONE_BLAS_THREAD},
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        assert self._child.stdin
        self._input = self._child.stdin

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def send(self, task: str, images: list[tuple[Hashable, Volume]], arguments: Mapping[str, Any]) -> None:
        keys = tuple(key for key, _ in images)
        new = {key: volume for key, volume in images if key not in self._cached}
        self._cached = list(dict.fromkeys([*keys, *self._cached]))[: max(CACHED_IMAGES, len(keys))]
        (self.folder / protocol.WANTED).touch()
        (self.folder / protocol.PROGRESS).write_bytes(b"")
        self._bytes_read = 0
        request = Request(task, keys, arguments, {key: new.get(key) for key in self._cached})
        protocol.put(self.folder / protocol.REQUEST, request)
        self._input.write(b"\n")

    def receive(self, progress: Progress) -> Reply | None:
        """Pass on the progress so far, and return the reply if it has come."""
        alive = self.alive  # asked first, so that its last words are read below
        for line in self._new_lines():
            if (report := json.loads(line)) is None:
                return protocol.take(self.folder / protocol.REPLY)
            progress(*report)
        if not alive:
            raise WorkerError(
                f"The worker process stopped unexpectedly ({self._last_words()}). "
                "Nothing was changed, and a new one takes over: try again."
            )
        return None

    def cancel(self) -> None:
        (self.folder / protocol.WANTED).unlink(missing_ok=True)

    def stop(self) -> None:
        # Slicer's Python is a launcher, whose own child outlives it. Cancelling and closing its input end that one too.
        self.cancel()
        self._input.close()
        self._child.kill()
        self._child.wait()
        self._temporary.cleanup()

    def _new_lines(self) -> list[bytes]:
        try:
            *lines, _ = (self.folder / protocol.PROGRESS).read_bytes()[self._bytes_read :].split(b"\n")
        except FileNotFoundError:  # a child that has failed takes its folder with it
            return []
        self._bytes_read += sum(len(line) + 1 for line in lines)
        return lines

    def _last_words(self) -> str:
        log = self.folder / protocol.LOG
        lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
        return ": ".join([f"exit status {self._child.returncode}", *lines[-1:]])
