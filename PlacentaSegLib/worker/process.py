"""One run of the child process, seen from its parent. No call here waits for the child to compute."""

import json
import os
import subprocess
import tempfile
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..progress import Progress
from ..volume import Volume
from . import protocol
from .protocol import Reply, Request, WorkerError

CACHED_IMAGES = 4  # the views of one pregnancy stay warm; those of earlier ones are let go

_LIBRARY_PARENT = Path(__file__).parents[2]


class Process:
    def __init__(self, python: str, environment: Mapping[str, str] | None) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="placentaseg-", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        self._cached: list[Hashable] = []
        self._unfinished_line = b""
        with (self.folder / protocol.LOG).open("wb") as log:
            self._child = subprocess.Popen(
                [python, "-m", "PlacentaSegLib.worker", self.folder],
                cwd=_LIBRARY_PARENT,  # so that any Python runs this copy of the library
                env=environment,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        assert self._child.stdin and self._child.stdout
        self._input, self._output = self._child.stdin, self._child.stdout
        os.set_blocking(self._output.fileno(), False)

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
        (self.folder / protocol.CANCEL).unlink(missing_ok=True)
        request = Request(task, keys, arguments, {key: new.get(key) for key in self._cached})
        protocol.put(self.folder / protocol.REQUEST, request)
        self._input.write(b"\n")

    def receive(self, progress: Progress) -> Reply | None:
        """Pass on the progress so far, and return the reply if it has come."""
        alive = self.alive  # asked first, so that its last words are read below
        *lines, self._unfinished_line = (self._unfinished_line + (self._output.read(1 << 16) or b"")).split(b"\n")
        for line in (line.strip() for line in lines):
            if line == b"null":
                return protocol.take(self.folder / protocol.REPLY)
            with suppress(ValueError):  # a launcher script may greet before Python starts
                progress(*json.loads(line))
        if not alive:
            raise WorkerError(
                f"The worker process stopped unexpectedly ({self._last_words()}). "
                "Nothing was changed, and a new one takes over: try again."
            )
        return None

    def cancel(self) -> None:
        with suppress(FileNotFoundError):  # a child that has failed takes its folder with it
            (self.folder / protocol.CANCEL).touch()

    def stop(self) -> None:
        # Slicer's Python is a launcher, whose own child outlives it. Closed pipes end that one too.
        self._input.close()
        self._output.close()
        self._child.kill()
        self._child.wait()
        self._temporary.cleanup()

    def _last_words(self) -> str:
        log = self.folder / protocol.LOG
        lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
        return ": ".join([f"exit status {self._child.returncode}", *lines[-1:]])
