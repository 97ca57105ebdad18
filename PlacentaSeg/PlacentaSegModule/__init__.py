"""The Slicer module. Only `panel` uses Qt."""

from pathlib import Path

import PlacentaSegLib

ROOT = Path(PlacentaSegLib.__file__).parents[1]
"""The folder with the library, `Resources` and `pyproject.toml`, in a checkout and in an installed extension alike."""


def resourcePath(name: str) -> str:
    return str(ROOT / "Resources" / name)
