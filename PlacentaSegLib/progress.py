"""The one callback that long calls take."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Receives the fraction done and the current step. It cancels by raising `CancelledError`."""


def silent(fraction: float, step: str) -> None:
    """Ignore progress."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The callback for a step that takes the whole from `start` to `end`."""
    return lambda fraction, step: progress(start + (end - start) * fraction, step)
