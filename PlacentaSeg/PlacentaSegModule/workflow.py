"""What goes on behind the panel, without waiting: the user's run, and the chores that follow the scene."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from PlacentaSegLib.errors import CancelledError, PlacentaSegError
from PlacentaSegLib.worker.client import Worker
from PlacentaSegLib.worker.protocol import WorkerError

from . import jobs
from .jobs import SceneJob
from .scene import choices, layout, membership, nodes, points, result, series, surfaces, views
from .scene.case import Case
from .scene.history import History
from .scene.result import Result
from .scene.scan import SCRIBBLES, Scan

Wish = tuple[Hashable, Callable[[], SceneJob]]
"""The state of the scene that a chore is for, and how to make its job."""

_WARM_UPS = ("prepareScribbles", "prepareNetwork")


@dataclass(frozen=True)
class Message:
    text: str = ""
    failed: bool = False


@dataclass
class _Chore:
    state: Hashable
    job: SceneJob
    retried: bool = False
    seen: bool = False


class Workflow:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.job: SceneJob | None = None
        """The user's run, while it lasts."""
        self.message = Message()
        """How the last run ended."""
        self.inUse = False
        """Whether the panel is on show. Tables follow edits either way."""
        self.history = History()
        self._shownFor: object = None
        self._onSuccess: Callable[[Any], str] = str
        self._chores: dict[Hashable, _Chore] = {}

    def start(self, job: SceneJob, onSuccess: Callable[[Any], str]) -> None:
        """`onSuccess` turns the job's value into the message to show."""
        self._forgetChores()  # the user goes first
        self.job, self._onSuccess, self.message = self.worker.submit(job), onSuccess, Message()

    def say(self, text: str, *, failed: bool = False) -> None:
        self.message = Message(text, failed)

    def cancel(self) -> None:
        if self.job:
            self.worker.cancel(self.job, insist=True)

    def _forgetChores(self) -> None:
        """Whatever is unfinished or has failed is asked for again at the next update."""
        for name, chore in list(self._chores.items()):
            if not chore.job.done or chore.job.error:
                self.worker.cancel(self._chores.pop(name).job)

    def reset(self) -> None:
        """For a scene that is closing."""
        self.cancel()
        self._forgetChores()
        self._chores.clear()
        self.history.forget()
        self.job, self.message = None, Message()

    def restartWorker(self) -> None:
        self.worker.stop()
        self._chores.clear()

    def usePython(self, python: str, environment: Mapping[str, str] | None) -> None:
        if python != self.worker.python or environment != self.worker.environment:
            self.worker.python, self.worker.environment = python, environment
            self.message = Message()
            self.restartWorker()

    def switchTo(self, scan: Scan | None) -> None:
        self.message = Message()
        points.stopPlacing()  # the click would go to the last scan's point
        if scan:
            views.switchTo(scan)
        else:
            choices.setActiveScan(None)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn a failure into the message."""
        try:
            yield
        except PlacentaSegError as error:
            self._report(error)

    def poll(self) -> bool:
        """Move the worker along. Returns whether a job has ended, so that an `update` is due."""
        self.worker.poll()
        return bool(self.job and self.job.done) or any(c.job.done and not c.seen for c in self._chores.values())

    def update(self) -> None:
        """Catch up with the scene and with the jobs that have ended."""
        if self.job and self.job.orphaned:
            self.cancel()
        if self.job and self.job.done:
            self._endRun(self.job)
        points.dropReplacedPoints()
        with suppress(PlacentaSegError):  # the guidance explains it
            self._followScene()
        wishes = dict(self._wishes())
        for name in list(self._chores):
            if name not in wishes or wishes[name][0] != self._chores[name].state:
                self.worker.cancel(self._chores.pop(name).job)
        for name, (state, make) in wishes.items():
            if chore := self._chores.get(name):
                self._review(name, chore, make)
            elif not self.job:
                self._chores[name] = _Chore(state, self.worker.submit(make()))

    def _followScene(self) -> None:
        nodes.checkFormat()
        scan, shown = choices.activeScan(), views.shownVolume()
        if self.inUse or Case.all():
            membership.groupStudies()
        if self.inUse and shown and not (scan and views.isShown(scan)):  # such as the next patient, newly loaded
            self.switchTo(scan := Scan(shown))
        if scan:
            case = Case.of(scan)
            self.history.notice(case)
            layout.fillTableView(case.tableNode)
            if self._shownFor != (now := (scan, result.resultNode(scan), bool(case.exam))):
                self._shownFor = now  # another frame has another outline, and an outdated exam's must go
                views.showOwnNodes(joined=bool(case.exam) and not now[1])

    def _endRun(self, job: SceneJob) -> None:
        self.job = None
        if job.error:
            self._report(job.error)
        else:
            self.message = Message(self._onSuccess(job.value))
        if self.worker.process is None:  # the next one starts cold
            for name in _WARM_UPS:
                self._chores.pop(name, None)

    def _review(self, name: Hashable, chore: _Chore, make: Callable[[], SceneJob]) -> None:
        if chore.seen or not chore.job.done:
            return
        error = chore.job.error
        if name in _WARM_UPS:
            error = None  # it is met again, and reported, when the user asks for that step
        if error and not isinstance(error, CancelledError):
            self._report(error)
        if isinstance(error, WorkerError) and not chore.retried:
            chore.job, chore.retried = self.worker.submit(make()), True
        else:
            chore.seen = True

    def _report(self, error: PlacentaSegError) -> None:
        self.message = Message(str(error), failed=not isinstance(error, CancelledError))

    def _wishes(self) -> Iterator[tuple[Hashable, Wish]]:
        """In the order in which the user wants them. The guidance explains what cannot be read here."""
        try:
            nodes.checkFormat()
        except PlacentaSegError:
            return
        for case in Case.all():
            try:
                yield from _measuring(case)
            except PlacentaSegError:
                case.dropMeasured()
        if self.inUse and (scan := choices.activeScan()):
            try:
                yield from _preparing(scan)
            except PlacentaSegError:
                result.clearPreview(scan)


def _measuring(case: Case) -> Iterator[tuple[Hashable, Wish]]:
    for scan in case.scans:
        surfaces.removeOutdatedThickness(scan)
        if not (case.signal and case.signal[0].scan == scan):
            series.removeMap(scan)
    if not (measured := case.measured):
        case.dropMeasured()
    if case.results and not (measured and measured["shape"]):
        shape = bool(measured)  # the volumes come first, and at once
        yield case.node.GetID(), ((case.fingerprint(), shape), partial(jobs.measure, case, shape=shape))


def _preparing(scan: Scan) -> Iterator[tuple[Hashable, Wish]]:
    settings, key = choices.settings(), scan.keyed()[0]
    scribbles = scan.scribbles()
    if scribbles and len(scribbles.values) == 2 and not Result.of(scan):
        yield "preview", ((key, settings, scribbles.digest), partial(jobs.preview, scan, scribbles))
    else:
        result.clearPreview(scan)
    if nodes.find(scan.volume, SCRIBBLES):  # a brush has been picked up
        yield "prepareScribbles", ((key, settings, bool(Result.of(scan))), partial(jobs.prepareScribbles, scan))
    yield "prepareNetwork", ((settings.model_path, settings.device), jobs.prepareNetwork)
