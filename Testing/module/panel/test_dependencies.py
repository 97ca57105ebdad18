"""Installing packages on first use. Slicer's installers are replaced by recorders, so nothing is installed."""

import importlib.metadata
import subprocess
import sys
from types import SimpleNamespace

import pytest
import slicer

from PlacentaSegModule import dependencies
from Testing.module import cases


@pytest.fixture
def lacking(monkeypatch):
    names = set()
    monkeypatch.setattr(dependencies, "isInstalled", lambda name: name not in names)
    return names


def test_only_missing_packages_are_asked_for_and_every_installed_one_is_pinned(desktop, lacking, monkeypatch):
    asked = []

    def record(requirements, constraints, requester):
        asked.append(([each.name for each in requirements], constraints.read_text().splitlines()))

    monkeypatch.setattr(slicer.packaging, "pip_ensure", record)
    assert not dependencies.ensure(gpu=True)
    lacking |= {"PyMaxflow", "torch", "onnx"}
    assert dependencies.ensure(gpu=False)
    ((names, pins),) = asked
    assert names == ["PyMaxflow"]
    assert f"numpy=={importlib.metadata.version('numpy')}" in pins


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (RuntimeError("User declined"), "Press again"),
        (subprocess.CalledProcessError(1, "pip"), "could not be installed"),
    ],
)
def test_a_declined_or_failed_install_starts_nothing_and_says_what_to_do(
    user, volume, lacking, monkeypatch, error, words
):
    def fail(*arguments, **options):
        raise error

    user.scribble(cases.scribbles())
    monkeypatch.setattr(slicer.packaging, "pip_ensure", fail)
    lacking.add("scikit-learn")
    user.press("propagate")
    assert user.workflow.job is None
    assert words in user.reads("message")


def test_torch_comes_through_the_pytorch_extension_and_only_for_a_gpu(user, volume, lacking, monkeypatch):
    lacking.add("torch")
    user.run("segment")
    user.ui.deviceCombo.currentText = "cuda"
    user.press("segment")
    assert "PyTorch extension" in user.reads("message")

    asked = []
    declining = SimpleNamespace(installTorch=lambda **options: asked.append(options))
    monkeypatch.setitem(sys.modules, "PyTorchUtils", SimpleNamespace(PyTorchUtilsLogic=lambda: declining))
    user.press("segment")
    assert [options["askConfirmation"] for options in asked] == [True]
    assert "was not installed" in user.reads("message")
    assert user.workflow.job is None
