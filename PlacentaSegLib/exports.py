"""Public names that are imported on first use, so that `--help` and Slicer's start-up wait for nothing."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazily(modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, from each name's module within the library."""

    def export(name: str) -> Any:
        if name not in modules:
            raise AttributeError(name)
        return getattr(import_module(f"{__package__}.{modules[name]}"), name)

    return export
