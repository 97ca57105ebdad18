"""Jobs for the worker: each reads the scene now, and writes to it only once it has succeeded."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from vtk.util.numpy_support import vtk_to_numpy

from PlacentaSegLib.errors import CancelledError, InputError
from PlacentaSegLib.segmentation import Notice
from PlacentaSegLib.volume import Volume
from PlacentaSegLib.worker.client import Job
from PlacentaSegLib.worker.values import CaseFacts, Found, FoundExam, MeasuredExam, MeasuredView, StartingView

from .scene import choices, dicom, result, series, surfaces
from .scene.case import WEEKS, Case
from .scene.geometry import moved
from .scene.joined import Joined
from .scene.nodes import Node
from .scene.result import Result
from .scene.scan import Marks, Scan

FilePath = str | PathLike[str]

EXAM_OUTDATED = "A stack has changed since the exam was joined. Press Segment exam to join it again; your edits stay."

_NEW_SCRIBBLES = Notice("scribbles_unused", "Some scribbles were drawn after this result and have not been applied.")


class SceneJob(Job):
    """A job whose outcome is dropped if one of its scans is deleted or changed while it runs."""

    def __init__(
        self,
        task: str,
        scans: Sequence[Scan],
        arguments: Mapping[str, Any],
        apply: Callable[[Any], Any] = lambda value: value,
        *,
        world: bool = False,
    ) -> None:
        super().__init__(task, [scan.keyed(world=world) for scan in scans], arguments, self._finish)
        self.scans, self._apply, self._world = scans, apply, world

    @property
    def orphaned(self) -> bool:
        return not all(scan.volume.GetScene() for scan in self.scans)

    def _finish(self, value: Any) -> Any:
        if self.orphaned:
            raise CancelledError("The scan was removed, so the work on it was dropped.")
        if [scan.keyed(world=self._world)[0] for scan in self.scans] != [key for key, _ in self.images]:
            raise InputError("The scan was changed or moved during the run, so nothing was kept. Run it again.")
        return self._apply(value)


def prepareScribbles(scan: Scan) -> SceneJob:
    found = Result.of(scan)
    return SceneJob("prepare_scribbles", [scan], {"previous": found and found.outline(), "options": choices.settings()})


def prepareNetwork() -> SceneJob:
    return SceneJob("prepare_network", [], {"options": choices.settings()})


def preview(scan: Scan, scribbles: Marks) -> SceneJob:
    arguments = {"scribbles": scribbles.labels, "options": choices.settings()}
    return SceneJob("preview", [scan], arguments, lambda labels: result.showPreview(scan, labels))


def automatic(scan: Scan, slices: tuple[int, int] | None) -> SceneJob:
    """Like the four below, its value is the list of copies made to keep the user's edits."""
    return _segmenting("automatic", scan, None, slices=slices)


def propagate(scan: Scan, scribbles: Marks | None, slices: tuple[int, int] | None) -> SceneJob:
    return _segmenting("propagate", scan, _required(scribbles), slices=slices)


def correct(scan: Scan, scribbles: Marks | None) -> SceneJob:
    return _segmenting("correct", scan, _required(scribbles), previous=resultOf(scan).outline())


def refine(case: Case) -> SceneJob:
    scans = case.scans
    scribbles = [scan.scribbles() for scan in scans]
    views = [_startingView(scan, marks) for scan, marks in zip(scans, scribbles, strict=True)]

    def apply(value: tuple[list[Found], dict[str, Any]]) -> list[Node]:
        outlines, combined = value
        copies = [result.store(*each) for each in zip(scans, outlines, scribbles, strict=True)]
        if case.scans == scans:
            copies.append(case.setCombined(combined))
        return [copy for copy in copies if copy]

    return SceneJob("refine", scans, {"views": views, "options": choices.settings()}, apply, world=True)


def exam(case: Case) -> SceneJob:
    members, scans, unusable = case.scans, [], []
    for scan in members:
        try:
            scan.keyed()
            scans.append(scan)
        except InputError as error:  # a localiser under Slicer's own warp must not stop the others
            unusable.append((scan.name, str(error)))
    scribbles = [scan.scribbles() for scan in scans]
    views = [
        replace(
            _startingView(scan, marks),
            slices=scan.bounds(marks),
            study=dicom.studyOf(scan.volume),
            image_type=dicom.imageTypeOf(scan.volume),
        )
        for scan, marks in zip(scans, scribbles, strict=True)
    ]

    def apply(found: FoundExam) -> list[Node]:
        if case.scans != members:
            raise InputError("The stacks of the case changed during the run, so nothing was kept. Run it again.")
        for scan, listed in zip(
            [*scans, *(each for each in members if each not in scans)], found.facts["stacks"], strict=True
        ):
            listed["view"] = members.index(scan)
        stacks = zip(scans, found.stacks, scribbles, strict=True)
        copies = [result.store(scan, own, marks) for scan, own, marks in stacks if own]
        return [copy for copy in (*copies, case.setExam(found)) if copy]

    arguments = {"views": views, "unusable": unusable, "options": choices.settings()}
    return SceneJob("exam", scans, arguments, apply, world=True)


def measure(case: Case, *, shape: bool) -> SceneJob:
    results, asked = _resultsOf(case), case.fingerprint()

    def apply(values: dict[str, Any]) -> dict[str, Any]:
        if case.scans and case.fingerprint() == asked:
            case.setMeasured(values)
        return values

    arguments = {"case": _facts(case, results), "shape": shape}
    return SceneJob("measure", [each.scan for each in results], arguments, apply, world=True)


def export(case: Case, path: FilePath, *, cohort: bool) -> SceneJob:
    if case.examOutdated:
        raise InputError(EXAM_OUTDATED)
    return _writing("export", case, _resultsOf(case), path, cohort=cohort)


def save(scan: Scan, path: FilePath) -> SceneJob:
    """Without the scan's transform, so that it lies on the scan's own file."""
    arguments = {"outline": resultOf(scan).outline(), "path": Path(path).absolute()}
    return SceneJob("save", [scan], arguments | {"source": dicom.sourceOf(scan.volume)})


def saveJoined(joined: Joined, path: FilePath) -> SceneJob:
    return SceneJob("save_joined", [], {"exam": _measuredExam(joined), "path": Path(path).absolute()})


def signal(scan: Scan, volume: Node, echoTimes: str = "") -> SceneJob:
    """Within the scan's outline. Its value is the section that the table gains."""
    within, case = resultOf(scan), Case.of(scan)
    try:
        times = [float(each) for each in re.split(r"[\s;,]+", echoTimes) if each] or None
    except ValueError as error:
        raise InputError("Give the echo times in milliseconds, with spaces between, as in 13.8 70.4 127.") from error

    def apply(value: tuple[dict[str, Any], Volume]) -> dict[str, Any]:
        if resultOf(scan).digest != digest:
            raise InputError("The outline changed while the signal was measured. Measure again.")
        case.setSignal(resultOf(scan), value[0])
        if "t2star_mean_ms" in value[0]["values"]:
            series.showMap(scan, value[1])
        return value[0]

    digest, (name, volumes) = within.digest, series.read(volume)
    arguments = {"outline": within.outline(world=True), "series": volumes, "echo_times_ms": times, "name": name}
    return SceneJob("signal", [scan], arguments, apply, world=True)


def report(scan: Scan, path: FilePath) -> SceneJob:
    case = Case.of(scan)
    return _writing("report", case, case.results if case.exam else [resultOf(scan)], path)


def thickness(scan: Scan) -> SceneJob:
    shown = resultOf(scan)
    surface, asked = surfaces.worldSurface(shown), surfaces.mapState(shown)

    def apply(millimetres: np.ndarray) -> Node:
        if surfaces.mapState(Result.of(scan)) != asked:
            raise InputError("The outline changed while its thickness was mapped. Ask for the map again.")
        return surfaces.showThickness(shown, surface, millimetres)

    arguments = {"outline": shown.outline(world=True), "points": vtk_to_numpy(surface.GetPoints().GetData())}
    return SceneJob("thickness", [scan], arguments, apply, world=True)


def _segmenting(task: str, scan: Scan, scribbles: Marks | None, **arguments: Any) -> SceneJob:
    Case.of(scan)  # so that the result gets a table
    arguments |= {"options": choices.settings()} | ({"scribbles": scribbles.labels} if scribbles else {})

    def apply(found: Found) -> list[Node]:
        copy = result.store(scan, found, scribbles)
        return [copy] if copy else []

    return SceneJob(task, [scan], arguments, apply)


def _startingView(scan: Scan, scribbles: Marks | None) -> StartingView:
    start, strokes = Result.of(scan), moved(scribbles.labels, scan.toWorld) if scribbles else None
    outline, uncorrected = (start.outline(world=True), start.hasNewScribbles) if start else (None, False)
    return StartingView(scan.name, outline, strokes, uncorrected, np.linalg.inv(scan.toWorld))


def _writing(task: str, case: Case, results: list[Result], path: FilePath, **arguments: Any) -> SceneJob:
    # The worker measures afresh, so a file never gets numbers that an edit has overtaken.
    arguments |= {"case": _facts(case, results, leaving=True), "path": Path(path).absolute()}
    return SceneJob(task, [each.scan for each in results], arguments, world=True)


def _facts(case: Case, results: list[Result], *, leaving: bool = False) -> CaseFacts:
    """Numbers that are `leaving` the panel take along the warning that its top line gives."""
    unused = [(_NEW_SCRIBBLES,) * (leaving and each.hasNewScribbles) for each in results]
    views = [
        MeasuredView(each.scan.name, each.outline(world=True), each.digest, warnings, case.scans.index(each.scan))
        for each, warnings in zip(results, unused, strict=True)
    ]
    joined, scans = case.exam, [each.scan for each in results]
    exam = _measuredExam(joined, max(unused, key=len)) if joined else None
    facts = CaseFacts(case.name, views, case.text(WEEKS), case.os.position, case.combined, exam)
    if (signal := case.signal) and signal[0].scan in scans:
        return replace(facts, signal_cells=signal[1]["row"], signal_view=scans.index(signal[0].scan))
    return replace(facts, signal_cells=dict.fromkeys(case.signalColumns))  # or a cohort's row would keep the old ones


def _measuredExam(joined: Joined, warnings: tuple[Notice, ...] = ()) -> MeasuredExam:
    outline = joined.packed(joined.marks.labels, np.eye(4))
    return MeasuredExam(MeasuredView(joined.node.GetName(), outline, warnings=warnings), joined.grid, joined.facts)


def _required(scribbles: Marks | None) -> Marks:
    if scribbles is None:
        raise InputError("There are no scribbles. Draw a stroke in the placenta and one outside it.")
    return scribbles


def resultOf(scan: Scan) -> Result:
    if not (found := Result.of(scan)):
        raise InputError(f"'{scan.name}' has no result yet. Segment it first.")
    return found


def _resultsOf(case: Case) -> list[Result]:
    return case.results or [resultOf(case.scans[0])]
