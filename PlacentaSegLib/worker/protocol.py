"""How the two processes talk.

Arrays would fill a pipe and block the sender, and Python 3.11 on Windows cannot read a pipe without waiting. So all
that is said goes through files, in a folder that only this user can read. An empty line on the child's input announces
a request. The child appends lines of JSON to the progress file: a fraction and a step, then `null` once the reply is
written. It gives up as soon as the file `wanted` is gone.
"""

import pickle
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import PlacentaSegError
from ..volume import Volume

REQUEST, REPLY, PROGRESS, WANTED, LOG = "request", "reply", "progress", "wanted", "log"


class WorkerError(PlacentaSegError):
    """The child process could not start, died, or met an error that the library does not foresee."""


@dataclass(frozen=True)
class Request:
    task: str
    images: tuple[Hashable, ...]
    """The keys of the task's images."""
    arguments: Mapping[str, Any]
    cached: Mapping[Hashable, Volume | None]
    """Every image that the child is to hold from now on; None for those it has already."""


@dataclass(frozen=True)
class Reply:
    value: Any = None
    error: PlacentaSegError | None = None
    traceback: str = ""


def put(path: Path, message: Request | Reply) -> None:
    with path.open("wb") as file:
        pickle.dump(message, file, protocol=5)


def take(path: Path) -> Any:
    """Read a message and delete it, so that no scan stays on disk."""
    with path.open("rb") as file:
        message = pickle.load(file)
    path.unlink()
    return message
