"""Stepping through a batch's cases. Work goes to disk at once, and a second worker then takes it into the batch."""

import time
from collections.abc import Callable
from pathlib import Path

from PlacentaSegLib.cohort.decisions import ACCEPTED, EXCLUDED, UNDECIDED
from PlacentaSegLib.errors import PlacentaSegError
from PlacentaSegLib.worker import journal
from PlacentaSegLib.worker.client import POLL_SECONDS, Job, Worker
from PlacentaSegLib.worker.values import OpenedCase

from .jobs import SceneJob
from .scene.scan import Scan
from .scene.visit import Visit
from .workflow import Workflow

__all__ = ["ACCEPTED", "EXCLUDED", "Review"]

_PATIENCE_SECONDS = 20  # as Slicer quits. What is left then is taken in when the folder is next opened


class Review:
    def __init__(self, workflow: Workflow, beforeLeaving: Callable[[], None]) -> None:
        self._workflow, self._beforeLeaving = workflow, beforeLeaving
        self._saver = Worker()
        self._saving: list[tuple[str, Job]] = []
        self._folder = Path()
        self._decisions: dict[str, str] = {}
        """By case, the most doubtful first."""
        self._name = ""
        self._due = False
        """Whether the case of that name has yet to be opened."""
        self._ahead: SceneJob | None = None
        self._journalled: object = None
        self.shown: Visit | None = None
        self.note = ""

    @property
    def isOpen(self) -> bool:
        return bool(self._decisions)

    @property
    def saving(self) -> bool:
        return bool(self._saving)

    @property
    def position(self) -> str:
        names, decision = list(self._decisions), self._decisions[self._name]
        left = list(self._decisions.values()).count(UNDECIDED)
        title = f"{self._name} ({decision})" if decision else self._name
        return f"{title}: {names.index(self._name) + 1} of {len(names)}, {left} left."

    def open(self, folder: Path) -> None:
        def opened(value: tuple[dict[str, str], list[str]]) -> str:
            self._folder, (self._decisions, problems) = folder.absolute(), value
            self._name = list(self._decisions)[-1]
            self._goTo(self._nextUndecided() or next(iter(self._decisions)))
            return " ".join(problems)

        self._drain()
        self._workflow.start(SceneJob("open_batch", [], {"folder": folder.absolute()}), opened)

    def holds(self, scan: Scan | None) -> bool:
        """Whether the case is what the user is looking at."""
        return bool(self.shown and (scan in self.shown.scans or not self.shown.scans))

    def objection(self, scan: Scan | None) -> str | None:
        """Why the case cannot be accepted now."""
        if not self.shown:
            return "Opening…" if self._due else "It is not open. Step to it again, or on."
        if not self.holds(scan):
            return "The views show another scan. Choose one of this case's stacks."
        if self.shown.lacksAnOutline:
            remedy = "Scribble and press Propagate, or exclude it." if self.shown.scans else "Exclude it, or go on."
            cause = self.shown.opened.problem.split("\n")[0] or "An outline is missing."
            return f"{cause} {remedy}"
        if any(each and each.hasNewScribbles for each in self.shown.results):
            return "Press Correct to apply the new strokes, or undo them."
        if self.shown.joinedEdited:
            return "A batch makes the joined outline from its stacks. Undo that edit, and correct a stack."
        return None

    def decide(self, decision: str) -> None:
        name = self._name
        self._leave(decision)
        if following := self._nextUndecided():
            self._goTo(following)
            self._workflow.say(f"{name}: {decision}.")
        else:
            self._decisions = {}
            self._workflow.say(f"{name}: {decision}. Every case in {self._folder} is decided.")

    def step(self, by: int) -> None:
        names = list(self._decisions)
        self._leave()
        self._goTo(names[(names.index(self._name) + by) % len(names)])
        self._workflow.say("")

    def setNote(self, text: str) -> None:
        self.note = text

    def close(self) -> None:
        self._leave()
        self._decisions, self._due = {}, False

    def abandon(self) -> None:
        """For a scene that is closing. What was done has been written down already."""
        if self.shown:
            self._submit()
        self.shown, self._decisions, self._due, self._ahead = None, {}, False, None

    def finish(self) -> None:
        self.abandon()
        self._drain()
        self._saver.stop()

    def poll(self) -> bool:
        """Returns whether a case has been taken in, so that an `update` is due."""
        self._saver.poll()
        return any(job.done for _, job in self._saving)

    def update(self) -> None:
        for name, job in [each for each in self._saving if each[1].done]:
            self._saving.remove((name, job))
            if job.error:
                self._workflow.say(f"{name} is still undecided. {job.error}", failed=True)
                if name in self._decisions:
                    self._decisions[name] = UNDECIDED
        if self._due and not self._workflow.job and self._name not in dict(self._saving):
            self._open()
        elif self.shown:
            self._writeDown()
            following = self._nextUndecided()
            if not (self._ahead or self._workflow.worker.busy or following in (None, self._name, *dict(self._saving))):
                self._ahead = self._workflow.worker.submit(self._opening(following or ""))

    def _nextUndecided(self) -> str | None:
        names = list(self._decisions)
        after = names.index(self._name) + 1
        return next((name for name in names[after:] + names[:after] if not self._decisions[name]), None)

    def _goTo(self, name: str) -> None:
        self._name, self._due, self.note = name, True, ""

    def _opening(self, name: str) -> SceneJob:
        return SceneJob("open_case", [], {"folder": self._folder, "name": name})

    def _open(self) -> None:
        ahead, self._ahead, self._due, message = self._ahead, None, False, self._workflow.message
        if ahead and ahead.done and ahead.value and ahead.value.name == self._name:
            self._show(ahead.value)
        else:
            if ahead:
                self._workflow.worker.cancel(ahead)
            self._workflow.start(self._opening(self._name), lambda opened: self._show(opened) or message.text)
            self._workflow.message = message

    def _show(self, opened: OpenedCase) -> str:
        self.shown, self.note, self._journalled = Visit(opened), opened.note, None
        self._decisions[opened.name] = opened.decision
        return ""

    def _writeDown(self, decision: str | None = None) -> None:
        """Whatever differs from the batch. A correction ends an earlier decision, and a note does not."""
        assert self.shown
        state, opened = (self.shown.digests, self.note, decision), self.shown.opened
        if state == self._journalled:
            return
        self._journalled, corrections = state, self.shown.corrections()
        if decision is None and not corrections and self.note == opened.note:
            journal.path_of(self._folder, opened.name).unlink(missing_ok=True)
            self._decisions[opened.name] = opened.decision
            return
        standing = UNDECIDED if corrections else opened.decision
        entry = journal.Entry(opened.name, opened.seen, decision or standing, self.note, corrections)
        try:
            journal.write(entry, self._folder)
        except PlacentaSegError:
            self._journalled = None
            raise
        self._decisions[opened.name] = entry.decision

    def _leave(self, decision: str | None = None) -> None:
        if self.shown:
            self._writeDown(decision)
            self._submit()
            self._beforeLeaving()
            self.shown.remove()
            self.shown = None

    def _submit(self) -> None:
        if (entry := journal.path_of(self._folder, self._name)).exists():
            worker = self._workflow.worker
            self._saver.python, self._saver.environment = worker.python, worker.environment
            job = self._saver.submit(Job("store_case", arguments={"folder": self._folder, "entry": entry}))
            self._saving.append((self._name, job))

    def _drain(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._saver.busy and time.monotonic() < deadline:
            self._saver.poll()
            time.sleep(POLL_SECONDS)
