"""Writing a file so that it is there whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError

PathLike = str | os.PathLike[str]

PARTIAL_PREFIX = ".partial-"


def check_writable(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is one of the inputs."""
    path = Path(path)
    with _explained(path):
        if path.is_dir():
            raise InputError(f"The output {path} is a folder. Give a file name.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")
        if path.exists():
            if any(given is not None and Path(given).exists() and path.samefile(given) for given in inputs):
                raise InputError(f"The output {path} is also an input. Choose another name, so that it is not lost.")
            if not path.is_file() or not os.access(path, os.W_OK):
                raise InputError(f"Cannot write {path}: it is read-only or not a plain file. Choose another name.")
        # On Windows, tempfile takes a denial for a name clash and tries again almost for ever.
        probe = path.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(6)}")
        probe.touch(exist_ok=False)
        probe.unlink(missing_ok=True)


def make_folder(path: PathLike) -> Path:
    with _explained(Path(path)):
        Path(path).mkdir(parents=True, exist_ok=True)
    return Path(path)


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A hidden path with the same ending in lower case, which replaces `path` once the block has succeeded."""
    check_writable(path)
    target = Path(path).resolve()  # a link keeps pointing at the new contents
    partial = target.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(6)}{''.join(Path(path).suffixes[-2:]).lower()}")
    try:
        with _explained(Path(path)):
            yield partial
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(text: str, path: PathLike, encoding: str = "utf-8") -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(text.encode(encoding, "surrogateescape"))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Check that the disk has room, that you may write "
            "there and that no other program has the file open."
        ) from error
