import sys
import traceback

import pytest
import slicer

from PlacentaSegLib.pipeline.options import Options
from PlacentaSegModule import sample
from PlacentaSegModule.logic import PlacentaSegLogic
from PlacentaSegModule.scene import choices
from Testing.module import cases
from Testing.standin.core import add_slice_views, application_logic


@pytest.fixture(autouse=True)
def scene(monkeypatch):
    """An empty scene. Qt slots and VTK observers swallow exceptions, so any that they meet fails the test here."""
    add_slice_views()
    monkeypatch.setattr(slicer, "mrmlScene", application_logic().GetMRMLScene())
    swallowed = []
    monkeypatch.setattr(sys, "excepthook", lambda *error: swallowed.append("".join(traceback.format_exception(*error))))
    choices.setSettings(Options(guide="none"))  # or the network would run on every scan that a test loads
    yield slicer.mrmlScene
    slicer.mrmlScene.Clear(False)
    assert not swallowed, swallowed[0]


@pytest.fixture
def small_sample(monkeypatch):
    recipe = sample.recipe
    monkeypatch.setattr(sample, "recipe", lambda plane: recipe(plane) | cases.SMALL)


@pytest.fixture(scope="package")
def logic():
    logic = PlacentaSegLogic()
    yield logic
    logic.close()
