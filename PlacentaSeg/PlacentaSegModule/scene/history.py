"""Undo and redo for a case: its strokes and its outlines, whoever changed them.

The Segment Editor's own history holds one node, so it could take back a stroke but not what the stroke did.
"""

from dataclasses import dataclass, field

from PlacentaSegLib.structures import ALL_SEGMENTS, SCRIBBLE_SEGMENTS, Structure
from PlacentaSegLib.volume import Volume
from PlacentaSegLib.worker.values import CroppedLabelMap, Found, Grid

from . import joined, nodes, outlines, result, segments
from .case import JOINS, Case
from .nodes import Node
from .scan import SCRIBBLES, Scan

STEPS = 50

_ATTRIBUTES = (outlines.AS_WRITTEN, result.SCRIBBLES_USED)


@dataclass(frozen=True)
class _Held:
    """One node's contents. The voxels are those that `segments.read` keeps anyway, so a step costs what it changed."""

    place: tuple[str, bytes]
    record: str | None
    attributes: tuple[str | None, ...]
    structures: tuple[Structure, ...] = field(compare=False)
    labels: Volume = field(compare=False)


@dataclass(frozen=True)
class _Step:
    scribbles: tuple[_Held | None, ...]
    results: tuple[_Held | None, ...]
    joined: _Held | None
    joins: tuple[str, ...]


class History:
    """Of the case in hand. It begins anew with another case, other stacks or another frame."""

    def __init__(self) -> None:
        self._subject: object = None
        self._steps: list[_Step] = []
        self._at = 0

    @property
    def canUndo(self) -> bool:
        return self._at > 0

    @property
    def canRedo(self) -> bool:
        return self._at < len(self._steps) - 1

    def forget(self) -> None:
        self._subject, self._steps, self._at = None, [], 0

    def notice(self, case: Case) -> None:
        """Whatever has changed since the last call is one step."""
        subject = case.node.GetID(), [(scan.volume.GetID(), _modified(scan)) for scan in case.scans]
        step = _read(case)
        if subject != self._subject:
            self._subject, self._steps = subject, [step]
        elif step != self._steps[self._at]:
            self._steps = [*self._steps[: self._at + 1], step][-STEPS - 1 :]
        else:
            return
        self._at = len(self._steps) - 1

    def move(self, case: Case, steps: int) -> None:
        self.notice(case)
        if 0 <= self._at + steps < len(self._steps):
            _restore(case, self._steps[self._at], self._steps[self._at + steps])
            self._at += steps
            self._steps[self._at] = _read(case)


def _modified(scan: Scan) -> int:
    data = scan.volume.GetImageData()
    return data.GetMTime() if data else 0


def _read(case: Case) -> _Step:
    return _Step(
        tuple(_held(nodes.find(scan.volume, SCRIBBLES), SCRIBBLE_SEGMENTS) for scan in case.scans),
        tuple(_held(result.resultNode(scan), ALL_SEGMENTS) for scan in case.scans),
        _held(nodes.find(case.node, joined.JOINED), ALL_SEGMENTS),
        tuple(case.node.GetParameter(name) or "null" for name in JOINS),
    )


def _held(node: Node | None, kinds: tuple[Structure, ...]) -> _Held | None:
    if node is None:
        return None
    labels = outlines.labelsIn(node) if kinds == ALL_SEGMENTS else segments.labelsOf(node, kinds)
    if not (painted := segments.read(node, labels)):
        return None
    place = f"{painted.checksum}{painted.labels.shape}", (painted.labels.affine.round(3) + 0).tobytes()
    structures = tuple(each for each in kinds if each.label in labels.values())
    attributes = tuple(map(node.GetAttribute, _ATTRIBUTES))
    return _Held(place, outlines.recordIn(node), attributes, structures, painted.labels)


def _restore(case: Case, now: _Step, then: _Step) -> None:
    for index, scan in enumerate(case.scans):
        if (strokes := then.scribbles[index]) != (present := now.scribbles[index]):
            either = strokes or present
            assert either
            labels = either.labels if strokes else either.labels.with_array(either.labels.array * 0)
            segments.write(scan.scribblesNode(), SCRIBBLE_SEGMENTS, labels, scan.image)
        if then.results[index] != now.results[index]:
            _restoreOutline(then.results[index], result.ensureNode(scan), scan.image)
    for name, text in zip(JOINS, then.joins, strict=True):
        case.node.SetParameter(name, text)
    if then.joined != now.joined:
        grid = case.joinedGrid or Grid(case.scans[0].image.shape, case.scans[0].image.affine)
        _restoreOutline(then.joined, joined.ensureNode(case.node, case.scans[0].volume, grid), grid.blank())


def _restoreOutline(held: _Held | None, node: Node, grid: Volume) -> None:
    if held is None:
        outlines.clear(node)
        return
    outlines.write(node, Found(CroppedLabelMap(held.labels, held.record), held.structures, {}), grid)
    for name, value in zip(_ATTRIBUTES, held.attributes, strict=True):
        node.SetAttribute(name, value)
