"""What Slicer's DICOM module knows about a volume that it has loaded."""

from pathlib import Path

import slicer

from .nodes import Node

_IMAGE_TYPE = "0008,0008"


def studyOf(volume: Node) -> str:
    """The study's UID. Empty for a volume that is no DICOM series, though it may have been put beside one."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    uid, item = slicer.vtkMRMLSubjectHierarchyConstants.GetDICOMUIDName(), hierarchy.GetItemByDataNode(volume)
    if not (item and hierarchy.GetItemUID(item, uid)):
        return ""
    study = hierarchy.GetItemAncestorAtLevel(item, slicer.vtkMRMLSubjectHierarchyConstants.GetDICOMLevelStudy())
    return hierarchy.GetItemUID(study, uid) if study else ""


def patientOf(volume: Node) -> int:
    """Her item in the subject hierarchy, or 0."""
    hierarchy, names = slicer.mrmlScene.GetSubjectHierarchyNode(), slicer.vtkMRMLSubjectHierarchyConstants
    item = hierarchy.GetItemByDataNode(volume)
    return hierarchy.GetItemAncestorAtLevel(item, names.GetDICOMLevelPatient()) if item else 0


def sourceOf(volume: Node) -> Path | None:
    """One of its DICOM files; or else the file that it was read from, of whatever format."""
    storage = volume.GetStorageNode()
    name = slicer.dicomDatabase.fileForInstance(uid) if (uid := _instance(volume)) else ""
    return Path(name) if (name := name or (storage and storage.GetFileName())) else None


def imageTypeOf(volume: Node) -> tuple[str, ...]:
    uid = _instance(volume)
    return tuple(slicer.dicomDatabase.instanceValue(uid, _IMAGE_TYPE).split("\\")) if uid else ()


def _instance(volume: Node) -> str:
    database = getattr(slicer, "dicomDatabase", None)
    return (volume.GetAttribute("DICOM.instanceUIDs") or "").partition(" ")[0] if database and database.isOpen else ""
