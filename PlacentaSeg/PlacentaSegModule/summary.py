"""The measurements as rich text for the panel."""

from html import escape
from typing import Any

from .scene.case import Case
from .scene.scan import Scan

_HEADLINES = ("placenta_ml", "combined_ml")
WARNING_COLOUR = "#d55e00"  # legible on Slicer's light and dark themes
_QUIET_COLOUR = "#808080"


def of(scan: Scan) -> str:
    """Every line of this scan and of the views combined; of the other views, the volume and the warnings."""
    case = Case.of(scan)
    segmented = [result.scan for result in case.results]
    if not (measured := case.measured):
        return "Measuring…" if segmented else ""
    return _richText(measured, segmented.index(scan) if scan in segmented else None, named=len(case.scans) > 1)


def _richText(measured: dict[str, Any], detailed: int | None, *, named: bool) -> str:
    parts = []
    # Every volume comes before the details, and the one over all views first.
    for index, section in sorted(
        enumerate(measured["sections"]), key=lambda each: (each[0] == detailed, not _isCombined(each[1]))
    ):
        whole = index == detailed or _isCombined(section)
        lines = [line for line in section["lines"] if whole or line[0] in _HEADLINES]
        if named:
            parts.append(_spanning(f"<b>{escape(section['name'])}</b>"))
        parts += [_row(*line) for line in lines[:1]]
        parts += [_spanning(f"⚠ {escape(notice['message'])}", WARNING_COLOUR) for notice in section["warnings"]]
        parts += [_row(*line) for line in lines[1:] if line[2]]
        parts += _omissions(lines)
    return f'<table width="100%" cellspacing="0" cellpadding="1">{"".join(parts)}</table>'


def _isCombined(section: dict[str, Any]) -> bool:
    return "combined_ml" in section["values"]


def _row(key: str, name: str, value: str, note: str) -> str:
    shown = f"<big><b>{escape(value)}</b></big>" if key in _HEADLINES else escape(value)
    row = f'<tr><td valign="bottom">{escape(name)}</td><td align="right">{shown}</td></tr>'
    return row + (_spanning(f"<small>{escape(note)}</small>", _QUIET_COLOUR) if note not in ("", "truncated") else "")


def _omissions(lines: list[list[str]]) -> list[str]:
    byReason: dict[str, list[str]] = {}
    for _, name, value, note in lines:
        if not value:
            byReason.setdefault(note, []).append(name[0].lower() + name[1:])
    return [
        _spanning(f"<small>{escape(reason)} Left out: {escape(', '.join(names))}.</small>", _QUIET_COLOUR)
        for reason, names in byReason.items()
    ]


def _spanning(html: str, colour: str = "") -> str:
    style = f' style="color: {colour}"' if colour else ""
    return f'<tr><td colspan="2"{style}>{html}</td></tr>'
