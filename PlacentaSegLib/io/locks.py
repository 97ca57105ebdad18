"""Lock files that several users can share. The system frees a lock when its process is killed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import InputError


@contextmanager
def locked(path: Path, wait_seconds: float, busy: str) -> Iterator[None]:
    """Raises with the message `busy` if another process holds the lock for longer."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        try:
            if path.exists() and not os.access(path, os.R_OK | os.W_OK):  # another user's, made private by her umask
                path.unlink(missing_ok=True)
            held.enter_context(FileLock(path, wait_seconds, mode=0o666))
        except Timeout as error:
            raise InputError(busy) from error
        except OSError as error:
            raise InputError(f"Cannot use {path}: {error.strerror}. Ask its owner to delete it.") from error
        yield
