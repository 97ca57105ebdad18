"""Installing what the worker needs into Slicer's Python: on first use, after asking, and replacing nothing."""

import importlib.metadata
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING

import slicer

from PlacentaSegLib.errors import InputError

from . import ROOT

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_OTHER_PYTHON = "choose a Python with PlacentaSeg installed, under Advanced"
_TRAINING_ONLY = "onnx"  # it writes a new model's graph
_CPU = "Set the device to auto"


def ensure(*, gpu: bool) -> bool:
    """Returns whether anything was installed. Only a GPU needs PyTorch."""
    import slicer.packaging

    listed = slicer.packaging.load_pyproject_dependencies(ROOT / "pyproject.toml")
    missing = [each for each in listed if each.name != _TRAINING_ONLY and not isInstalled(each.name)]
    needsTorch = gpu and not isInstalled("torch")
    try:
        if missing:
            _install(missing)
        if needsTorch:
            _installTorch()
    except RuntimeError as error:  # how Slicer says that the user declined
        raise InputError(
            f"This step needs Python packages. Press again to install them, or {_OTHER_PYTHON}."
        ) from error
    except subprocess.CalledProcessError as error:
        raise InputError(
            "The Python packages could not be installed without a connection, or without replacing Slicer's own. "
            f"The application log says which. Try again, or {_OTHER_PYTHON}."
        ) from error
    return bool(missing or needsTorch)


def isInstalled(name: str) -> bool:
    return any(importlib.metadata.distributions(name=name))


def _install(requirements: list["Requirement"]) -> None:
    # Where one package is there twice, the first is the one that Python imports.
    versions = {each.name: each.version for each in reversed(list(importlib.metadata.distributions())) if each.name}
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder, "constraints.txt")
        pins.write_text("".join(f"{name}=={version}\n" for name, version in versions.items()), encoding="utf-8")
        slicer.packaging.pip_ensure(requirements, constraints=pins, requester="PlacentaSeg")


def _installTorch() -> None:
    from packaging.requirements import Requirement

    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    torch = next(each for each in map(Requirement, extras["torch"]) if each.name == "torch")
    if torch.marker and not torch.marker.evaluate():
        raise InputError(f"No PyTorch fits Slicer's Python on a Mac, and a GPU needs it. {_CPU}, or {_OTHER_PYTHON}.")
    try:
        from PyTorchUtils import PyTorchUtilsLogic
    except ImportError as error:
        raise InputError(
            f"A GPU needs the PyTorch extension, from the Extensions Manager. {_CPU}, or add it."
        ) from error
    if not PyTorchUtilsLogic().installTorch(askConfirmation=True, torchVersionRequirement=str(torch.specifier)):
        raise InputError(f"PyTorch was not installed, and a GPU needs it. {_CPU}, or press again to install it.")
