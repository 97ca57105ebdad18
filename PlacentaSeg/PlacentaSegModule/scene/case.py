"""One pregnancy: its views, and what holds for all of them. The next patient's scan gets a case of its own."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import slicer

from PlacentaSegLib import __version__

from . import nodes, table
from .nodes import Node
from .points import Point
from .result import Result
from .scan import Scan

CASE, OS = "case", "os"
NAME, WEEKS = "Name", "Weeks"

_VIEW = "PlacentaSeg.View"
_MEASURED, _COMBINED = "Measured", "Combined"


@dataclass(frozen=True)
class Case:
    node: Node

    @classmethod
    def all(cls) -> list["Case"]:
        found = (cls(node) for node in nodes.own("vtkMRMLScriptedModuleNode") if node.GetAttribute(nodes.ROLE) == CASE)
        return [case for case in found if case.scans]

    @classmethod
    def of(cls, scan: Scan) -> "Case":
        """The case that the scan is a view of, which is created if need be."""
        nodes.checkFormat()
        for case in cls.all():
            if scan in case.scans:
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

    def setViews(self, scans: Sequence[Scan]) -> None:
        before = self.scans
        for scan in scans:
            if scan not in before:
                self._takeOver(scan)
        self._refer([*(scan for scan in before if scan in scans), *(scan for scan in scans if scan not in before)])
        for scan in before:
            Case.of(scan)  # a view that has left still needs a table

    def text(self, field: str) -> str:
        """`NAME` or `WEEKS`, as the user typed it."""
        return self._load(field) or ""

    def setText(self, field: str, text: str) -> None:
        self._save(field, text)

    @property
    def name(self) -> str:
        return self.text(NAME).strip() or self.scans[0].name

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

    def setCombined(self, values: dict[str, Any]) -> None:
        self._save(_COMBINED, {"of": self._outlines(), "values": values})

    def fingerprint(self) -> str:
        """Of everything that the measurements depend on."""
        os = self.os.position
        described = [(result.scan.name, result.record) for result in self.results]
        parts = [__version__, self._outlines(), described, self.text(WEEKS), os and _micrometres(os), self.combined]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    @property
    def measured(self) -> dict[str, Any] | None:
        """The result of `tasks.measure`, unless anything has changed since."""
        saved = self._load(_MEASURED)
        return saved["values"] if saved and saved["of"] == self.fingerprint() else None

    def setMeasured(self, values: dict[str, Any]) -> None:
        self._save(_MEASURED, {"of": self.fingerprint(), "values": values})
        volume = self.scans[0].volume
        name = f"{volume.GetName()} measurements"
        table.fill(self.tableNode or nodes.create(self.node, table.TABLE, "vtkMRMLTableNode", name, volume), values)

    def dropMeasured(self) -> None:
        """An empty table is better than numbers that no longer match the outline."""
        if self._load(_MEASURED):
            self._save(_MEASURED, None)
            if self.tableNode:
                table.fill(self.tableNode, None)

    def _outlines(self) -> list[Any]:
        return [
            (result := Result.of(scan)) and [result.marks.digest, _micrometres(scan.worldImage.affine.ravel())]
            for scan in self.scans
        ]

    def _takeOver(self, scan: Scan) -> None:
        other = Case.of(scan)
        if len(other.scans) > 1:
            other._refer([each for each in other.scans if each != scan])
            return
        for field in (NAME, WEEKS):
            self.setText(field, self.text(field) or other.text(field))
        if other.os.node and not self.os.node:
            other.os.node.SetNodeReferenceID(nodes.OWNER, self.node.GetID())
        nodes.remove(other.tableNode)
        slicer.mrmlScene.RemoveNode(other.node)

    def _refer(self, scans: Sequence[Scan]) -> None:
        if scans != self.scans:
            with slicer.util.NodeModify(self.node):
                self.node.RemoveNodeReferenceIDs(_VIEW)
                for scan in scans:
                    self.node.AddNodeReferenceID(_VIEW, scan.volume.GetID())

    def _load(self, name: str) -> Any:
        return nodes.load(self.node, name)

    def _save(self, name: str, value: Any) -> None:
        nodes.save(self.node, name, value)


def _micrometres(values: Any) -> list[int]:
    """Rounded, so that saving and loading the scene changes nothing."""
    return [round(1000 * value) for value in values]
