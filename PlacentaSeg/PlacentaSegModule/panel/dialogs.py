"""Asking for files."""

import qt
import slicer

CSV = {"CSV table (*.csv)": "csv"}
HTML = {"HTML page (*.html)": "html"}
OUTLINE = {"Slicer segmentation (*.seg.nrrd)": "seg.nrrd", "NIfTI (*.nii.gz)": "nii.gz", "DICOM SEG (*.dcm)": "dcm"}


def askOutput(title: str, kinds: dict[str, str], *, adding: bool = False) -> str:
    """Empty if cancelled. A file that is being added to is remembered, and choosing it raises no overwrite warning."""
    key = "PlacentaSeg/CohortTable" if adding else "PlacentaSeg/ExportFolder"
    settings = slicer.app.userSettings()
    dialog = qt.QFileDialog(slicer.util.mainWindow(), title, settings.value(key, ""), ";;".join(kinds))
    dialog.acceptMode = qt.QFileDialog.AcceptSave
    dialog.defaultSuffix = next(iter(kinds.values()))
    dialog.connect("filterSelected(QString)", lambda kind: dialog.setDefaultSuffix(kinds[kind]))
    dialog.setOption(qt.QFileDialog.DontConfirmOverwrite, adding)
    if path := _chosen(dialog):
        settings.setValue(key, path if adding else qt.QFileInfo(path).path())
    return path


def askFolder(title: str) -> str:
    key, settings = "PlacentaSeg/CohortFolder", slicer.app.userSettings()
    dialog = qt.QFileDialog(slicer.util.mainWindow(), title, settings.value(key, ""))
    dialog.fileMode = qt.QFileDialog.Directory
    if path := _chosen(dialog):
        settings.setValue(key, path)
    return path


def askInput(title: str) -> str:
    dialog = qt.QFileDialog(slicer.util.mainWindow(), title)
    dialog.fileMode = qt.QFileDialog.ExistingFile
    dialog.setOption(qt.QFileDialog.DontResolveSymlinks, True)  # a virtual environment's Python is a link
    return _chosen(dialog)


def _chosen(dialog: qt.QFileDialog) -> str:
    path = dialog.selectedFiles()[0] if dialog.exec_() else ""
    dialog.deleteLater()
    return path
