"""The child process: `python -m PlacentaSegLib.worker FOLDER`. It ends when its input closes."""

import json
import shutil
import sys
import traceback
from collections.abc import Hashable
from pathlib import Path

from ..errors import CancelledError, PlacentaSegError
from ..progress import Progress
from . import protocol, tasks
from .protocol import Reply, Request, WorkerError
from .wording import for_the_panel


def serve(folder: Path) -> None:
    def say(line: object) -> None:
        with (folder / protocol.PROGRESS).open("a", encoding="ascii") as file:
            print(json.dumps(line), file=file)

    def progress(fraction: float, step: str) -> None:
        if not (folder / protocol.WANTED).exists():
            raise CancelledError("Cancelled.")
        say([float(fraction), step])

    cached: dict[Hashable, tasks.CachedImage] = {}
    while sys.stdin.readline():
        request: Request = protocol.take(folder / protocol.REQUEST)
        cached = {key: cached[key] if new is None else tasks.CachedImage(new) for key, new in request.cached.items()}
        protocol.put(folder / protocol.REPLY, _answer(request, [cached[key] for key in request.images], progress))
        say(None)


def _answer(request: Request, images: list[tasks.CachedImage], progress: Progress) -> Reply:
    try:
        return Reply(getattr(tasks, request.task)(*images, **request.arguments, progress=progress))
    except PlacentaSegError as error:
        error.args = (for_the_panel(str(error)),)
        return Reply(error=error)
    except MemoryError:
        return Reply(error=WorkerError("The computer ran out of memory. Close other programs or scans, and try again."))
    except ModuleNotFoundError as error:
        message = f"The worker's Python, {sys.executable}, has no package {error.name}. Install PlacentaSeg into it."
        return Reply(error=WorkerError(message))
    except Exception as error:
        message = f"An unexpected error stopped the work ({error!r}). The application log has the details."
        return Reply(error=WorkerError(message), traceback=traceback.format_exc())


if __name__ == "__main__":
    try:
        serve(Path(sys.argv[1]))
    finally:  # a parent that crashed cannot tidy up
        shutil.rmtree(sys.argv[1], ignore_errors=True)
