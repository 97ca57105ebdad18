"""The measurements as rich text for the panel: the few that matter at a glance, and all of them on demand."""

import re
from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from .scene.case import Case
from .scene.scan import Scan

Section = dict[str, Any]

WARNING_COLOUR = "#d55e00"  # legible on Slicer's light and dark themes
MOST_WARNINGS = 3

_QUIET_COLOUR = "#808080"
_BESIDES = {"fetus_ml": "Fetus", "fluid_ml": "Fluid", "cavity_ml": "Cavity", "os_relation": "Os:"}


class Summary:
    def __init__(self, scan: Scan) -> None:
        case = Case.of(scan)
        measured, segmented = case.measured, [result.scan for result in case.results]
        self._waiting = bool(segmented and not measured)
        self._sections: list[Section] = measured["sections"] if measured else []
        self._own = self._sections[segmented.index(scan)] if measured and scan in segmented else None
        self._whole = next(iter(self._sections[len(segmented) :]), None)
        self._several, self._signal = len(case.scans) > 1, case.signal

    def headline(self) -> str:
        """The volume to quote, its interval, and what it was taken from."""
        main = self._whole if self._whole and self._whole["lines"] else self._own
        if main is None:
            return "Measuring…" if self._waiting else ""
        values, own = _values(main), _values(self._own)
        title = "Placenta, this stack alone" if main is self._own and self._several else "Placenta"
        if "combined_ml" in values or "agreement" in values:
            title, values = "Placenta, views combined", values | {"placenta_ml": values.get("combined_ml", "no volume")}
        interval = values.get("placenta_interval_ml")
        lines = [
            f"{title} <big><big><b>{escape(values['placenta_ml'])}</b></big></big>",
            f"90 % interval: {escape(interval)}" if interval else "",
            " · ".join(f"{name} {escape(values[key])}" for key, name in _BESIDES.items() if values.get(key)),
        ]
        if main is not self._own and (self._several or len(main["values"].get("stacks", ())) > 1):
            source = f"{_used(main)} This stack: {own['placenta_ml']}." if own else _used(main)
            lines.append(_coloured(escape(source.strip()), _QUIET_COLOUR))
        return "<br>".join(line for line in lines if line)

    def warnings(self, shorten: Callable[[str], str]) -> str:
        """One line each, which links to the details. `shorten` cuts a line to the panel's width."""
        firsts = [re.split(r"(?<=\.) ", message)[0] for message in self.messages]
        if len(firsts) > MOST_WARNINGS:
            firsts[MOST_WARNINGS - 1 :] = [f"{len(firsts) - MOST_WARNINGS + 1} more warnings, under Details."]
        style = f"color: {WARNING_COLOUR}; text-decoration: none"
        return "<br>".join(f'<a href="details" style="{style}">{escape(shorten(f"⚠ {each}"))}</a>' for each in firsts)

    @property
    def messages(self) -> list[str]:
        """The warnings on the headline. An exam's leave out those of its stacks, which are mostly cut short."""
        isExam = self._whole and "stacks" in self._whole["values"]
        sections = [self._whole] if isExam else [self._whole, self._own]
        notices = [notice for section in sections if section for notice in section["warnings"]]
        return list({notice["code"]: notice["message"] for notice in reversed(notices)}.values())[::-1]

    def details(self) -> str:
        """Every line of the whole and of this scan; of the other views, the volume and the warnings."""
        parts: list[str] = []
        for section in sorted(self._sections, key=lambda each: (each is not self._whole, each is not self._own)):
            if self._several:
                parts.append(_spanning(f"<b>{escape(section['name'])}</b>"))
            parts += _rows(section, None if section is self._whole or section is self._own else 1)
        return _table(parts)

    def signal(self) -> str:
        if not self._signal:
            return ""
        result, section = self._signal
        return _table(
            [_spanning(escape(f"{section['name']}, within the outline of {result.scan.name}")), *_rows(section)]
        )


def _values(section: Section | None) -> dict[str, str]:
    return {key: value for key, _, value, _ in section["lines"]} if section else {}


def _used(section: Section) -> str:
    stacks = section["values"].get("stacks", ())
    out = [each["name"] for each in stacks if not each["used"]]
    without = f", without {', '.join(out)}" if 0 < len(out) <= 2 else "; Details says which" * bool(out)
    return f"From {len(stacks) - len(out)} of {len(stacks)} stacks{without}." if stacks else ""


def _rows(section: Section, count: int | None = None) -> list[str]:
    lines = section["lines"][:count]
    rows = [_row(name, value, note) for _, name, value, note in lines if value]
    rows += [_spanning(_coloured(f"⚠ {escape(each['message'])}", WARNING_COLOUR)) for each in section["warnings"]]
    for each in section["values"].get("stacks", ()):
        rows.append(_row(each["name"], "used" if each["used"] else "not used", each["reason"]))
    return rows + _omissions(lines)


def _row(name: str, value: str, note: str) -> str:
    row = f'<tr><td>{escape(name)}</td><td align="right">{escape(value)}</td></tr>'
    return row + (_note(note) if note not in ("", "truncated") else "")


def _omissions(lines: list[list[str]]) -> list[str]:
    byReason: dict[str, list[str]] = {}
    for _, name, value, note in lines:
        if not value:
            byReason.setdefault(note, []).append(name[0].lower() + name[1:])
    return [_note(f"{reason} Left out: {', '.join(names)}.") for reason, names in byReason.items()]


def _note(text: str) -> str:
    return _spanning(_coloured(f"<small>{escape(text)}</small>", _QUIET_COLOUR))


def _coloured(html: str, colour: str) -> str:
    return html and f'<span style="color: {colour}">{html}</span>'


def _spanning(html: str) -> str:
    return f'<tr><td colspan="2">{html}</td></tr>'


def _table(rows: Iterable[str]) -> str:
    return (html := "".join(rows)) and f'<table width="100%" cellspacing="0" cellpadding="1">{html}</table>'
