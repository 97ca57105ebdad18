"""How the two processes talk.

Arrays would fill a pipe and block the sender, so requests and replies are files in a folder that only this user can
read. An empty line on the child's input announces a request. The child answers with lines of JSON: a fraction and a
step for progress, then `null` once the reply is written.
"""

import pickle
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import PlacentaSegError
from ..volume import Volume

REQUEST, REPLY, CANCEL, LOG = "request", "reply", "cancel", "log"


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
