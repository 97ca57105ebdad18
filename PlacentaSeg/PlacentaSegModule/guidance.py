"""What the user should do next, and why a button cannot be pressed."""

from dataclasses import dataclass, field

from PlacentaSegLib.errors import PlacentaSegError
from PlacentaSegLib.segmentation import BACKGROUND_SCRIBBLE, PLACENTA

from .jobs import EXAM_OUTDATED
from .reviewing import Review
from .scene import choices, nodes, views
from .scene.case import Case
from .scene.result import Result, hasResultOfOtherVoxels
from .scene.scan import Scan

RUNS = (
    "exam",
    "segment",
    "propagate",
    "correct",
    "refine",
    "thickness",
    "export",
    "cohort",
    "report",
    "save",
    "signal",
)
ON_THE_CASE = ("export", "cohort", "report")
ON_AN_OUTLINE = ("outline", "show3D", "edit", "save")
ON_A_RESULT = ("correct", "thickness", "review", "signal")
ACTIONS = {"firstBound", "lastBound", "clearBounds", "brushes", "os", "clearOs", "startOver", "joined", "table"}
ACTIONS |= {"undo", "redo", *RUNS, *ON_AN_OUTLINE, *ON_A_RESULT}
IN_REVIEW = ("accept", "exclude", "skip", "previous", "endReview")

BUSY = "Wait for the run to end, or cancel it."
_NO_RESULT = "There is no result for this scan yet. Press Segment or Propagate first."


@dataclass
class Guidance:
    next: str = ""
    blocked: dict[str, str] = field(default_factory=dict)
    """The reason for each action that is not possible now."""
    scan: Scan | None = None
    """None unless it can be worked on."""

    def block(self, reason: str | None, *actions: str) -> None:
        """The first reason given for an action stands."""
        if reason:
            self.blocked = dict.fromkeys(actions, reason) | self.blocked


def advise(*, busy: bool, review: Review) -> Guidance:
    guidance = _advise(busy)
    guidance.block(BUSY if busy else None if review.isOpen else "No cohort is under review.", *IN_REVIEW)
    if review.isOpen:
        _adviseInReview(guidance, review, busy)
    return guidance


def _adviseInReview(guidance: Guidance, review: Review, busy: bool) -> None:
    objection, shown = review.objection(guidance.scan), review.shown
    guidance.block(objection, "accept")
    guidance.block(None if review.holds(guidance.scan) else objection, "exclude")
    guidance.block("Accepting joins the stacks again.", "exam", "refine")
    step = "Opening…" if busy and not shown else "Working." if busy else objection
    guidance.next = (
        f"{review.position} {step or 'Check the outline and correct it if need be, then accept or exclude.'}"
    )


def _advise(busy: bool) -> Guidance:
    try:
        nodes.checkFormat()
        scan = choices.activeScan()
        if scan is None:
            return _stuck("Load a fetal MRI exam, or try the sample.")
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
    guidance.block(boundsProblem, "exam", "segment", "propagate")
    guidance.block(_refineProblem(case), "refine")
    guidance.block(BUSY if busy else None, *RUNS, "startOver", "undo", "redo")
    guidance.block(EXAM_OUTDATED if case.examOutdated else None, *ON_THE_CASE, "joined")
    if not case.exam:
        guidance.block("Press Segment exam first.", "joined")
    if not (case.results or any(each.scribbles() or each.boundPoints[0].node for each in case.scans)):
        guidance.block("Nothing has been done yet.", "startOver")
    if not any(point.position for point in scan.boundPoints):
        guidance.block("No slice has been clicked.", "clearBounds")
    if not case.os.position:
        guidance.block("The internal os has not been clicked.", "clearOs")
    if not result:
        guidance.block(_NO_RESULT, *ON_A_RESULT)
        guidance.block(None if views.outlineOnShow(scan) else _NO_RESULT, *ON_AN_OUTLINE)
        guidance.block(None if case.exam else _NO_RESULT, *ON_THE_CASE, "table")
    else:
        if not result.hasNewScribbles:
            guidance.block("Draw a stroke where the outline is wrong.", "correct")
        if not result.reviewSlices:
            guidance.block("The method has marked no slice as doubtful. Scroll through them all the same.", "review")
    guidance.next = (
        ("Working. You can look around meanwhile." if busy else None)
        or _placing(scan, case)
        or (_afterResult(result, case) if result else boundsProblem or _beforeResult(scan, case, missingStroke))
    )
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
        return "Tick another view of this pregnancy under Exam."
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


def _beforeResult(scan: Scan, case: Case, missingStroke: str | None) -> str:
    if hasResultOfOtherVoxels(scan):
        return "The outline was made from another frame, or before the voxels changed. Go back, or segment this one."
    if scan.scribbles():
        return missingStroke or "Add strokes until the outline on this slice is right, then press Propagate."
    if case.exam:
        return "The exam did not use this stack; Details says why. Choose another to check its outline."
    if len(case.scans) > 1:
        return EXAM_OUTDATED if case.examOutdated else "Press Segment exam to segment the stacks and join them."
    if bounds := scan.bounds():
        return f"Press Segment to outline slices {min(bounds)} to {max(bounds)}."
    first, last = (point.label.split()[0].lower() for point in scan.boundPoints)
    return f"Press Segment. If you like, click the {first} and {last} slices first, or scribble on one slice."


def _afterResult(result: Result, case: Case) -> str:
    if result.hasNewScribbles:
        return "Press Correct to apply the new strokes. Until then the numbers do not include them."
    if case.examOutdated:
        return EXAM_OUTDATED
    if len(case.scans) > 1 and not (case.exam or case.combined):
        return "Check the outline, then press Segment exam to join the stacks into one volume."
    return "Scroll through the outline. Draw strokes where it is wrong; when it is right, export the numbers."
