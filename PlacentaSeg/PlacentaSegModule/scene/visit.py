"""One case of a batch while it is in the scene."""

from PlacentaSegLib.worker.values import CroppedLabelMap, OpenedCase

from . import nodes, result, segments, views
from .case import NAME, WEEKS, Case
from .geometry import addVolume
from .nodes import Node
from .result import Result
from .scan import Scan


class Visit:
    def __init__(self, opened: OpenedCase) -> None:
        """Adds its stacks and outlines, and shows its most doubtful slice."""
        self.opened = opened
        self.scans = [Scan(addVolume(each.image, each.name, keepSliceNumbers=True)) for each in opened.stacks]
        for scan, stack in zip(self.scans, opened.stacks, strict=True):
            scan.volume.SetName(stack.name)  # not numbered on from an earlier case's
            if stack.found:
                result.store(scan, stack.found, None)
                for segment, mask in stack.found.outline.others:
                    segments.add(result.ensureNode(scan), segment, mask, scan.image)
        self._asOpened = [
            "unsaved" if stack.unsaved else digest for stack, digest in zip(opened.stacks, self.digests, strict=True)
        ]
        self._caseNode: Node | None = None
        if self.scans:
            self._describe(Case.of(self.scans[0]))
            views.switchTo(self.scans[0])
            if shown := Result.of(self.scans[0]):
                views.showDoubtfulSlice(shown)
        else:
            views.showNothing()

    @property
    def results(self) -> list[Result | None]:
        return [Result.of(scan) if scan.volume.GetScene() else None for scan in self.scans]

    @property
    def digests(self) -> list[str | None]:
        return [each.digest if each else None for each in self.results]

    @property
    def lacksAnOutline(self) -> bool:
        pairs = zip(self.digests, self._asOpened, strict=True)
        return not any(self.digests) or any(before and not now for now, before in pairs)

    @property
    def joinedEdited(self) -> bool:
        exam = self._caseNode and self._caseNode.GetScene() and Case(self._caseNode).exam
        return bool(exam and exam.edited)

    def corrections(self) -> dict[str, CroppedLabelMap]:
        stacks = zip(self.opened.stacks, self.results, self._asOpened, strict=True)
        return {stack.name: now.outline() for stack, now, before in stacks if now and now.digest != before}

    def remove(self) -> None:
        owners = [self._caseNode, *(scan.volume for scan in self.scans)]
        present = [owner for owner in owners if owner and owner.GetScene()]
        for node in [*(each for each in nodes.own() if each.GetNodeReference(nodes.OWNER) in present), *present]:
            nodes.remove(node)

    def _describe(self, case: Case) -> None:
        self._caseNode, opened = case.node, self.opened
        case.setScans(self.scans)
        case.setText(NAME, opened.name)
        case.setText(WEEKS, "" if opened.weeks is None else str(opened.weeks))
        if opened.os:
            case.os.set(opened.os)
            case.os.lock()
        if opened.exam:
            case.setExam(opened.exam)
