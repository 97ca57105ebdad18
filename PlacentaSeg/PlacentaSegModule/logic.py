"""Blocking calls for scripts. They use the same scene, jobs and worker as the panel, and no Qt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.progress import Progress, silent
from PlacentaSegLib.segmentation import BACKGROUND_SCRIBBLE, PLACENTA
from PlacentaSegLib.worker.client import Job, Worker

from . import jobs
from .jobs import FilePath
from .scene import choices, membership
from .scene.case import NAME, WEEKS, Case
from .scene.nodes import Node
from .scene.scan import Marks, Scan


@dataclass(frozen=True)
class Outcome:
    segmentationNode: Node
    tableNode: Node
    measurements: dict[str, Any]
    """As `placentaseg measure --json` prints them: `placenta_ml`, `truncated`, `warnings` and so on."""
    combined: dict[str, Any]
    """After refining across views: `combined_ml`, `combined_truncated`, `agreement` and `warnings`."""


class PlacentaSegLogic:
    """Failures raise a `PlacentaSegError` that names the remedy, and leave the scene's results as they were."""

    def __init__(self, worker: Worker | None = None, progress: Progress = silent) -> None:
        self.worker, self.progress = worker or Worker(), progress

    def close(self) -> None:
        """End the worker process. The next call would start another."""
        self.worker.stop()

    def configure(self, **settings: Any) -> None:
        """Set any of `model`, `device`, `structures`, `preset`, `refine` and `guide` for this scene."""
        choices.setSettings(replace(choices.settings(), **settings))

    def describeCase(
        self, volume: Node, *, name: str | None = None, weeks: str | None = None, os: Sequence[float] | None = None
    ) -> None:
        """`weeks` reads like `28+3` or `28.4`; `os` is the internal os in world RAS millimetres."""
        case = _caseOf(volume)
        for field, text in ((NAME, name), (WEEKS, weeks)):
            if text is not None:
                case.setText(field, str(text))
        if os is not None:
            case.os.set(tuple(os))

    def segmentAutomatically(self, volume: Node, slices: tuple[int, int] | None = None) -> Outcome:
        """Without `slices`, between the two clicked ones if there are any."""
        scan = Scan(volume)
        self._run(jobs.automatic(scan, slices or scan.bounds()))
        return self.measure(volume)

    def segmentScribbles(
        self,
        volume: Node,
        scribbles: Node | None = None,
        segmentIDs: tuple[str, str] | None = None,
        slices: tuple[int, int] | None = None,
    ) -> Outcome:
        """From the panel's scribbles, or from the placenta and background segments of any segmentation node."""
        scan = Scan(volume)
        marks = _marks(scan, scribbles, segmentIDs)
        self._run(jobs.propagate(scan, marks, slices or scan.bounds(marks)))
        return self.measure(volume)

    def correct(
        self, volume: Node, scribbles: Node | None = None, segmentIDs: tuple[str, str] | None = None
    ) -> Outcome:
        """Change the result where the scribbles disagree with it."""
        scan = Scan(volume)
        self._run(jobs.correct(scan, _marks(scan, scribbles, segmentIDs)))
        return self.measure(volume)

    def refineAcrossViews(self, volumes: Sequence[Node]) -> list[Outcome]:
        """Make the volumes the views of one pregnancy and segment them together."""
        case = Case.of(Scan(volumes[0]))
        membership.setViews(case, [Scan(volume) for volume in volumes])
        self._run(jobs.refine(case))
        measured = self._run(jobs.measure(case, shape=True))
        return [_outcome(Scan(volume), measured) for volume in volumes]

    def segmentExam(self, volumes: Node | Sequence[Node]) -> Outcome:
        """All the stacks of one woman, joined. One volume stands for its whole case, such as its DICOM study."""
        if isinstance(volumes, Sequence):
            case = Case.of(Scan(volumes[0]))
            membership.setViews(case, [Scan(volume) for volume in volumes])
        else:
            case = _caseOf(volumes)
        self._run(jobs.exam(case))
        measured, exam = self._run(jobs.measure(case, shape=True)), case.exam
        assert exam
        return Outcome(exam.node, case.tableNode, measured["sections"][-1]["values"], {})

    def measureSignal(self, volume: Node, series: Node, echoTimes: Sequence[float] = ()) -> dict[str, Any]:
        """A map, or the echoes or frames of a sequence, within the volume's outline."""
        section = self._run(jobs.signal(Scan(volume), series, " ".join(map(str, echoTimes))))
        self.measure(volume)
        return section["values"]

    def measure(self, volume: Node) -> Outcome:
        """Bring the table up to date with the result as it is now."""
        scan = Scan(volume)
        return _outcome(scan, self._run(jobs.measure(Case.of(scan), shape=True)))

    def mapThickness(self, volume: Node) -> Node:
        return self._run(jobs.thickness(Scan(volume)))

    def exportCsv(self, volume: Node, path: FilePath) -> None:
        self._run(jobs.export(Case.of(Scan(volume)), path, cohort=False))

    def addToCohort(self, volume: Node, path: FilePath) -> None:
        self._run(jobs.export(Case.of(Scan(volume)), path, cohort=True))

    def saveOutline(self, volume: Node, path: FilePath) -> None:
        """The ending picks the format; `.dcm` is a DICOM SEG."""
        self._run(jobs.save(Scan(volume), path))

    def writeReport(self, volume: Node, path: FilePath) -> None:
        self._run(jobs.report(Scan(volume), path))

    def _run(self, job: Job) -> Any:
        return self.worker.wait(self.worker.submit(job), self.progress)


def _caseOf(volume: Node) -> Case:
    membership.groupStudies()
    return Case.of(Scan(volume))


def _marks(scan: Scan, node: Node | None, segmentIDs: tuple[str, str] | None) -> Marks | None:
    if node is None or segmentIDs is None:
        return scan.scribbles(node)
    for segmentId in segmentIDs:
        if not node.GetSegmentation().GetSegment(segmentId):
            raise InputError(f"'{node.GetName()}' has no segment with the ID '{segmentId}'. Give IDs, not names.")
    return scan.scribbles(node, dict(zip(segmentIDs, (PLACENTA, BACKGROUND_SCRIBBLE), strict=True)))


def _outcome(scan: Scan, measured: dict[str, Any]) -> Outcome:
    case, result = Case.of(scan), jobs.resultOf(scan)
    section = measured["sections"][[each.scan for each in case.results].index(scan)]
    return Outcome(result.node, case.tableNode, section["values"], case.combined)
