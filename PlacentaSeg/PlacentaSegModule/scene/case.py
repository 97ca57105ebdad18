"""One pregnancy: its views, and what holds for all of them. The next patient's scan gets a case of its own."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer

from PlacentaSegLib import __version__
from PlacentaSegLib.worker.values import FoundExam, Grid

from . import joined, nodes, outlines, segments, table
from .joined import Joined
from .nodes import Node
from .points import Point
from .result import Result
from .scan import Scan

CASE, OS = "case", "os"
NAME, WEEKS = "Name", "Weeks"

_VIEW = "PlacentaSeg.View"
_MEASURED, _COMBINED, _EXAM, _SIGNAL = "Measured", "Combined", "Exam", "Signal"
JOINS = (_COMBINED, _EXAM)
"""The parameters that say what joining the views found."""


@dataclass(frozen=True)
class Case:
    node: Node

    @classmethod
    def all(cls) -> list["Case"]:
        found = (cls(node) for node in nodes.own("vtkMRMLScriptedModuleNode") if node.GetAttribute(nodes.ROLE) == CASE)
        return [case for case in found if case.scans]

    @classmethod
    def holding(cls, scan: Scan) -> "Case | None":
        return next((case for case in cls.all() if scan in case.scans), None)

    @classmethod
    def of(cls, scan: Scan) -> "Case":
        """The case that the scan is a view of, which is created if need be."""
        nodes.checkFormat()
        if case := cls.holding(scan):
            return case
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", "PlacentaSeg case")
        nodes.mark(node, CASE)
        node.AddNodeReferenceID(_VIEW, scan.volume.GetID())
        return cls(node)

    @property
    def scans(self) -> list[Scan]:
        count = self.node.GetNumberOfNodeReferences(_VIEW)
        return [Scan(volume) for index in range(count) if (volume := self.node.GetNthNodeReference(_VIEW, index))]

    @property
    def results(self) -> list[Result]:
        return [result for scan in self.scans if (result := Result.of(scan))]

    def setScans(self, scans: Sequence[Scan]) -> None:
        """Only this case's side of it: `membership` moves a scan between cases."""
        if scans != self.scans:
            with slicer.util.NodeModify(self.node):
                nodes.mark(self.node, CASE)
                self.node.RemoveNodeReferenceIDs(_VIEW)
                for scan in scans:
                    self.node.AddNodeReferenceID(_VIEW, scan.volume.GetID())

    def text(self, field: str) -> str:
        """`NAME` or `WEEKS`, as the user typed it."""
        return self._load(field) or ""

    def setText(self, field: str, text: str) -> None:
        self._save(field, text)

    @property
    def name(self) -> str:
        return self.text(NAME).strip() or self.defaultName

    @property
    def defaultName(self) -> str:
        """An exam's first stack is often its localiser."""
        return self.results[0].scan.name if self._load(_EXAM) and self.results else self.scans[0].name

    @property
    def os(self) -> Point:
        return Point(self.node, OS, "Internal os", self.scans[0].volume)

    @property
    def tableNode(self) -> Node | None:
        return nodes.find(self.node, table.TABLE)

    @property
    def combined(self) -> dict[str, Any]:
        """What the last co-segmentation found, for as long as every view is as it left it."""
        saved = self._load(_COMBINED)
        return saved["values"] if saved and saved["of"] == self._outlines() else {}

    def setCombined(self, values: dict[str, Any]) -> Node | None:
        """It takes the exam's place. Returns the copy that keeps the user's edits, if any."""
        copy = self.discardJoins()
        self._save(_COMBINED, {"of": self._outlines(), "values": values})
        return copy

    @property
    def exam(self) -> Joined | None:
        """The joined outline, for as long as every stack is as the joining left it."""
        saved = self._load(_EXAM)
        return self._lastJoined() if saved and saved["of"] == self._outlines() else None

    @property
    def examOutdated(self) -> bool:
        return bool(self._load(_EXAM)) and len(self.scans) > 1 and not self.exam

    @property
    def joinedGrid(self) -> Grid | None:
        saved = self._load(_EXAM)
        return saved and Grid(tuple(saved["shape"]), np.array(saved["affine"]))

    def setExam(self, found: FoundExam) -> Node | None:
        """After the stacks' own results were stored. Returns the copy that keeps the user's edits, if any."""
        copy = self._keepEdits()
        joined.store(self.node, self.scans[0].volume, found.joined, found.grid)
        grid = {"shape": found.grid.shape, "affine": found.grid.affine.tolist()}
        self._save(_EXAM, {"of": self._outlines(), "facts": found.facts, **grid})
        self._save(_COMBINED, None)
        return copy

    def discardJoins(self) -> Node | None:
        """Returns the copy that keeps the user's edits, if any."""
        copy = self._keepEdits()
        outlines.clear(nodes.find(self.node, joined.JOINED))
        for name in JOINS:
            self._save(name, None)
        return copy

    @property
    def signal(self) -> tuple[Result, dict[str, Any]] | None:
        """The result within which a signal was measured, and what `tasks.signal` found, until that outline changes."""
        saved = self._load(_SIGNAL)
        within = (result for result in self.results if saved and saved["of"] == _place(result))
        return next(((result, saved["values"]) for result in within), None)

    @property
    def signalColumns(self) -> list[str]:
        """Those of the last signal that was measured, whether or not it still holds."""
        saved = self._load(_SIGNAL)
        return list(saved["values"]["row"]) if saved else []

    def setSignal(self, result: Result, values: dict[str, Any]) -> None:
        self._save(_SIGNAL, {"of": _place(result), "values": values})

    def fingerprint(self) -> str:
        """Of everything that the measurements depend on."""
        os = self.os.position
        described = [(result.scan.name, result.record) for result in self.results]
        parts = [__version__, self._outlines(), described, self.text(WEEKS), os and _micrometres(os), self.combined]
        if exam := self.exam:
            parts += [exam.digest, exam.record, exam.facts]
        if signal := self.signal:
            parts.append(signal[1])
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    @property
    def measured(self) -> dict[str, Any] | None:
        """The result of `tasks.measure`, unless anything has changed since."""
        saved = self._load(_MEASURED)
        return saved["values"] if saved and saved["of"] == self.fingerprint() else None

    def setMeasured(self, values: dict[str, Any]) -> None:
        self._save(_MEASURED, {"of": self.fingerprint(), "values": values})
        for outline, section in zip([*self.results, self.exam], values["sections"], strict=False):
            if outline:  # an edit changes how it was made
                segments.setTags(outline.node, outlines.labelsIn(outline.node), section["tags"])
        volume, signal = self.scans[0].volume, self.signal
        views = len(self.results)
        sections = [*values["sections"][views:], *values["sections"][:views], *([signal[1]] if signal else [])]
        name = f"{volume.GetName()} measurements"
        table.fill(self.tableNode or nodes.create(self.node, table.TABLE, "vtkMRMLTableNode", name, volume), sections)

    def dropMeasured(self) -> None:
        """An empty table is better than numbers that no longer match the outline."""
        if self._load(_MEASURED):
            self._save(_MEASURED, None)
            if self.tableNode:
                table.fill(self.tableNode, [])

    def _outlines(self) -> list[Any]:
        return [(result := Result.of(scan)) and _place(result) for scan in self.scans]

    def _lastJoined(self) -> Joined | None:
        grid = self.joinedGrid
        return Joined.of(self.node, grid, self._load(_EXAM)["facts"]) if grid else None

    def _keepEdits(self) -> Node | None:
        last = self._lastJoined()
        return last.keepCopyIfEdited(self.scans[0].volume) if last else None

    def _load(self, name: str) -> Any:
        return nodes.load(self.node, name)

    def _save(self, name: str, value: Any) -> None:
        nodes.save(self.node, name, value)


def _place(result: Result) -> list[Any]:
    return [result.digest, _micrometres(result.scan.worldImage.affine.ravel())]


def _micrometres(values: Any) -> list[int]:
    """Rounded, so that saving and loading the scene changes nothing."""
    return [round(1000 * value) for value in values]
