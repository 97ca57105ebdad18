"""What the module adds to the application, before its panel has ever been opened."""

import slicer

from . import resourcePath
from .scene import layout
from .scene.case import Case


def onStartupCompleted() -> None:
    register()
    slicer.mrmlScene.AddObserver(slicer.vtkMRMLScene.EndImportEvent, onSceneLoaded)


def register() -> None:
    """The terminology, the layouts and the sample. Calling it again changes nothing."""
    import SampleData

    slicer.modules.terminologies.logic().LoadTerminologyFromFile(resourcePath("Terminology/PlacentaSeg.term.json"))
    layout.register()
    if SampleData.SampleDataLogic.sampleDataSourcesByCategory("PlacentaSeg"):
        return
    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="PlacentaSeg",
        sampleName="Simulated pregnancy",
        uris=[],
        fileNames=[],
        thumbnailFileName=resourcePath("Icons/SimulatedPregnancy.png"),
        customDownloader=_loadSample,
    )


def _loadSample(source: object) -> None:
    slicer.util.selectModule("PlacentaSeg")
    slicer.util.getModuleWidget("PlacentaSeg").loadSample()


def onSceneLoaded(*_: object) -> None:
    """It is the panel that keeps tables in step with edits, so a scene with results needs one, even unseen."""
    if Case.all():
        slicer.modules.placentaseg.widgetRepresentation()
