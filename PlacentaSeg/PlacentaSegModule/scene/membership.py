"""Which scans make a case. Those of one DICOM study group themselves, and the user ticks any others.

A scan that joins a case leaves its own behind, empty, and finds it again with its name, age and os if it is unticked.
"""

from collections.abc import Sequence

from PlacentaSegLib.errors import InputError

from . import dicom, nodes
from .case import CASE, NAME, WEEKS, Case
from .scan import Scan

_FORMER = "PlacentaSeg.FormerView"
_SORTED = "PlacentaSeg.SortedInto"  # a volume's study, once it was grouped: what the user does after that stands


def setViews(case: Case, scans: Sequence[Scan]) -> None:
    before = case.scans
    joining, leaving = [each for each in scans if each not in before], [each for each in before if each not in scans]
    for scan in joining:
        _requireFree(scan, case)
    for scan in joining:
        own = Case.of(scan)
        own.dropMeasured()
        nodes.remove(own.tableNode)
        own.setScans([])
        own.node.SetNodeReferenceID(_FORMER, scan.volume.GetID())
    case.setScans([*(scan for scan in before if scan in scans), *joining])
    for scan in leaving:
        if not _resume(scan):  # it began this case, so the name and the age are its own too
            for field in (NAME, WEEKS):
                Case.of(scan).setText(field, case.text(field))
    if len(scans) == 1 and (former := _formerCase(scans[0])) and _described(former):
        case.setScans([])
        _resume(scans[0])


def groupStudies() -> None:
    studies: dict[str, list[Scan]] = {}
    for volume in nodes.ofClass("vtkMRMLScalarVolumeNode"):
        if volume.GetClassName() == "vtkMRMLScalarVolumeNode" and (study := dicom.studyOf(volume)):
            studies.setdefault(study, []).append(Scan(volume))
    for study, scans in studies.items():
        new = [scan for scan in scans if scan.volume.GetAttribute(_SORTED) != study]
        if not new:
            continue
        free = [scan for scan in new if _isFree(scan)]
        cases = [Case.of(scan) for scan in scans if scan not in free] or [Case.of(free[0])]
        case = max(cases, key=lambda each: len(each.scans))
        setViews(case, list(dict.fromkeys([*case.scans, *free])))
        for scan in new:
            scan.volume.SetAttribute(_SORTED, study)


def _isFree(scan: Scan) -> bool:
    own = Case.holding(scan)
    return not own or (len(own.scans) == 1 and not _described(own) and not own.tableNode)


def _requireFree(scan: Scan, case: Case) -> None:
    own, first = Case.of(scan), case.scans[0]
    patients = {dicom.patientOf(each.volume) for each in (scan, *case.scans)} - {0}
    studies = {dicom.studyOf(each.volume) for each in (scan, *case.scans)} - {""}
    if len(patients) > 1 or len(studies) > 1:
        other = "patient" if len(patients) > 1 else "study"
        raise InputError(f"'{scan.name}' is of another {other} than '{first.name}', so it was not added.")
    if len(own.scans) > 1:
        raise InputError(f"'{scan.name}' is a stack of the case '{own.name}'. To move it, untick it there first.")
    for field, word in ((NAME, "name"), (WEEKS, "gestation")):
        if len({each.text(field).strip() for each in (own, case)} - {""}) > 1:
            raise InputError(
                f"'{scan.name}' belongs to a case with the {word} '{own.text(field)}', so it was not added. "
                f"If it is the same pregnancy, clear that {word} first."
            )


def _described(case: Case) -> bool:
    return bool(case.text(NAME) or case.text(WEEKS) or nodes.find(case.node, "os"))


def _formerCase(scan: Scan) -> Case | None:
    left = (node for node in nodes.own("vtkMRMLScriptedModuleNode") if node.GetAttribute(nodes.ROLE) == CASE)
    return next((Case(node) for node in left if node.GetNodeReference(_FORMER) is scan.volume), None)


def _resume(scan: Scan) -> bool:
    if former := _formerCase(scan):
        former.node.RemoveNodeReferenceIDs(_FORMER)
        former.setScans([scan])
    return bool(former)
