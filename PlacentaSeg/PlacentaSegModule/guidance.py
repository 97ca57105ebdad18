"""What the user should do next, and why a button cannot be pressed."""

from dataclasses import dataclass, field

from PlacentaSegLib.errors import PlacentaSegError
from PlacentaSegLib.segmentation import BACKGROUND_SCRIBBLE, PLACENTA

from .scene import choices, nodes, views
from .scene.case import Case
from .scene.result import Result
from .scene.scan import Scan

RUNS = ("segment", "propagate", "correct", "refine", "thickness", "export", "cohort", "report")
ON_A_RESULT = ("correct", "show3D", "thickness", "review", "edit", "export", "cohort", "report")
ACTIONS = {"firstBound", "lastBound", "clearBounds", "brushes", "history", "os", "clearOs", *RUNS, *ON_A_RESULT}


@dataclass
class Guidance:
    next: str = ""
    blocked: dict[str, str] = field(default_factory=dict)
    """The reason for each action that is not possible now."""
    hints: dict[str, str] = field(default_factory=dict)
    """Those of the reasons that are worth a line of their own under the button."""
    scan: Scan | None = None
    """None unless it can be worked on."""

    def block(self, reason: str | None, *actions: str) -> None:
        """The first reason given for an action stands."""
        if reason:
            self.blocked = dict.fromkeys(actions, reason) | self.blocked


def advise(*, busy: bool) -> Guidance:
    try:
        nodes.checkFormat()
        scan = choices.activeScan()
        if scan is None:
            return _stuck("Load a fetal MRI scan, or the simulated one in Sample Data, and choose it under Scans.")
        return _adviseOn(scan, busy)
    except PlacentaSegError as error:
        return _stuck(str(error))


def _stuck(reason: str) -> Guidance:
    return Guidance(reason, dict.fromkeys(ACTIONS, reason))


def _adviseOn(scan: Scan, busy: bool) -> Guidance:
    case, result = Case.of(scan), Result.of(scan)
    guidance = Guidance(scan=scan)
    boundsProblem, missingStroke = _boundsProblem(scan), _missingStroke(scan)
    guidance.block(missingStroke, "propagate")
    guidance.block(boundsProblem, "segment", "propagate")
    guidance.block(_refineProblem(case), "refine")
    hints = dict(guidance.blocked)
    guidance.block("Wait for the run to end, or cancel it." if busy else None, *RUNS)
    if not any(point.position for point in scan.boundPoints):
        guidance.block("No slice has been clicked.", "clearBounds")
    if not case.os.position:
        guidance.block("The internal os has not been clicked.", "clearOs")
    if not result:
        guidance.block("There is no result for this scan yet. Press Segment or Propagate first.", *ON_A_RESULT)
    else:
        if not result.hasNewScribbles:
            guidance.block("Draw a stroke where the outline is wrong.", "correct")
        if not result.reviewSlices:
            guidance.block("The method has marked no slice as doubtful. Scroll through them all the same.", "review")
    guidance.next = (
        ("Working. You can look around meanwhile." if busy else None)
        or _placing(scan, case)
        or _otherVolumeShown(scan)
        or (_afterResult(result, case) if result else boundsProblem or _beforeResult(scan, case, missingStroke))
    )
    if result and missingStroke:  # what the brushes are for now
        hints["propagate"] = "To correct the result, draw strokes where it is wrong and press Correct."
    guidance.hints = {action: hint for action, hint in hints.items() if hint != guidance.next}
    return guidance


def _boundsProblem(scan: Scan) -> str | None:
    try:
        scan.bounds()
    except PlacentaSegError as error:
        return str(error)
    return None


def _missingStroke(scan: Scan) -> str | None:
    scribbles = scan.scribbles()
    if not scribbles or PLACENTA not in scribbles.values:
        return "With the Placenta brush, draw along the middle of the placenta on one slice."
    if BACKGROUND_SCRIBBLE not in scribbles.values:
        return "With the Background brush, draw on each side of the placenta, on the same slice."
    return None


def _refineProblem(case: Case) -> str | None:
    if len(case.scans) < 2:
        return "Tick another view of this pregnancy under Scans."
    if case.combined and not any(result.hasNewScribbles for result in case.results):
        return "The views are refined, and nothing has changed since."
    return None


def _placing(scan: Scan, case: Case) -> str | None:
    if case.os.placing:
        return "Click the internal os of the cervix in any slice view."
    for point in scan.boundPoints:
        if point.placing:
            return f"Scroll to the {point.label.lower()} that shows the uterus, and click anywhere on it."
    return None


def _otherVolumeShown(scan: Scan) -> str | None:
    if views.isShown(scan):
        return None
    return f"This panel works on '{scan.name}', which the views do not show. To work on another scan, choose it below."


def _beforeResult(scan: Scan, case: Case, missingStroke: str | None) -> str:
    if scan.scribbles():
        return missingStroke or "Add strokes until the outline on this slice is right, then press Propagate."
    if case.results:
        return "Press Refine to segment this view from the others, or start it with Segment or scribbles."
    if bounds := scan.bounds():
        return f"Press Segment to outline slices {min(bounds)} to {max(bounds)}."
    first, last = (point.label.split()[0].lower() for point in scan.boundPoints)
    return f"Click the {first} and {last} slices and press Segment, or scribble on one slice."


def _afterResult(result: Result, case: Case) -> str:
    if result.hasNewScribbles:
        return "Press Correct to apply the new strokes. Until then the numbers do not include them."
    if not _refineProblem(case):
        return "Check the outline, then press Refine to let the views improve each other."
    return "Scroll through the outline. Draw strokes where it is wrong; when it is right, export the numbers."
