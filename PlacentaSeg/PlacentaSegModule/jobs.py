"""Jobs for the worker: each reads the scene now, and writes to it only once it has succeeded."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from vtk.util.numpy_support import vtk_to_numpy

from PlacentaSegLib.errors import CancelledError, InputError
from PlacentaSegLib.segmentation import Notice
from PlacentaSegLib.worker.client import Job
from PlacentaSegLib.worker.values import CaseFacts, CroppedLabelMap, MeasuredView, StartingView

from .scene import choices, result, surfaces
from .scene.case import WEEKS, Case
from .scene.geometry import moved
from .scene.nodes import Node
from .scene.result import Result
from .scene.scan import Marks, Scan

FilePath = str | PathLike[str]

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
    return SceneJob("prepare_scribbles", [scan], {"options": choices.settings()})


def prepareNetwork() -> SceneJob:
    return SceneJob("prepare_network", [], {"options": choices.settings()})


def preview(scan: Scan, scribbles: Marks) -> SceneJob:
    arguments = {"scribbles": scribbles.labels, "options": choices.settings()}
    return SceneJob("preview", [scan], arguments, lambda labels: result.showPreview(scan, labels))


def automatic(scan: Scan, slices: tuple[int, int] | None) -> SceneJob:
    """Like the three below, its value is the list of copies made to keep the user's edits."""
    return _segmenting("automatic", scan, None, slices=slices)


def propagate(scan: Scan, scribbles: Marks | None, slices: tuple[int, int] | None) -> SceneJob:
    return _segmenting("propagate", scan, _required(scribbles), slices=slices)


def correct(scan: Scan, scribbles: Marks | None) -> SceneJob:
    return _segmenting("correct", scan, _required(scribbles), previous=resultOf(scan).outline())


def refine(case: Case) -> SceneJob:
    scans = case.scans
    scribbles = [scan.scribbles() for scan in scans]
    views = [_startingView(scan, marks) for scan, marks in zip(scans, scribbles, strict=True)]

    def apply(value: tuple[list[CroppedLabelMap], dict[str, Any]]) -> list[Node]:
        outlines, combined = value
        copies = [
            result.store(
                scan, CroppedLabelMap(moved(outline.labels, np.linalg.inv(scan.toWorld)), outline.record), marks
            )
            for scan, outline, marks in zip(scans, outlines, scribbles, strict=True)
        ]
        if case.scans == scans:
            case.setCombined(combined)
        return [copy for copy in copies if copy]

    return SceneJob("refine", scans, {"views": views, "options": choices.settings()}, apply, world=True)


def measure(case: Case, *, shape: bool) -> SceneJob:
    results, asked = _resultsOf(case), case.fingerprint()

    def apply(values: dict[str, Any]) -> dict[str, Any]:
        if case.scans and case.fingerprint() == asked:
            case.setMeasured(values)
        return values

    arguments = {"case": _facts(case, results), "shape": shape}
    return SceneJob("measure", [each.scan for each in results], arguments, apply, world=True)


def export(case: Case, path: FilePath, *, cohort: bool) -> SceneJob:
    return _writing("export", case, _resultsOf(case), path, cohort=cohort)


def report(scan: Scan, path: FilePath) -> SceneJob:
    return _writing("report", Case.of(scan), [resultOf(scan)], path)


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

    def apply(outline: CroppedLabelMap) -> list[Node]:
        copy = result.store(scan, outline, scribbles)
        return [copy] if copy else []

    return SceneJob(task, [scan], arguments, apply)


def _startingView(scan: Scan, scribbles: Marks | None) -> StartingView:
    """In world coordinates, where the views meet."""
    start, strokes = Result.of(scan), moved(scribbles.labels, scan.toWorld) if scribbles else None
    if start is None:
        return StartingView(scan.name, None, strokes, uncorrected=False)
    return StartingView(scan.name, start.outline(world=True), strokes, start.hasNewScribbles)


def _writing(task: str, case: Case, results: list[Result], path: FilePath, **arguments: Any) -> SceneJob:
    # The worker measures afresh, so a file never gets numbers that an edit has overtaken.
    arguments |= {"case": _facts(case, results, leaving=True), "path": Path(path).absolute()}
    return SceneJob(task, [each.scan for each in results], arguments, world=True)


def _facts(case: Case, results: list[Result], *, leaving: bool = False) -> CaseFacts:
    """Numbers that are `leaving` the panel take along the warning that its top line gives."""
    views = [
        MeasuredView(each.scan.name, each.outline(world=True), (_NEW_SCRIBBLES,) * (leaving and each.hasNewScribbles))
        for each in results
    ]
    return CaseFacts(case.name, views, case.text(WEEKS), case.os.position, case.combined)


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
