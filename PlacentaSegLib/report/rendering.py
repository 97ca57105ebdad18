"""The HTML rendering that all pages share."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import escape

from .. import __version__
from ..io.atomic import PathLike, write_text

_DECISION = re.compile(rb'(?<=<p id="decision">)[^<]*')
_HEAD_BYTES = 2**15  # the decision stands before the pictures


def render(template: str, path: PathLike, **values: Any) -> None:
    write_text(_templates().get_template(template).render(version=__version__, **values), path)


def show_decision(report: Path, text: str) -> None:
    """In a report that is written already, which saves reading its scans again."""
    wanted = str(escape(text)).encode("utf-8", "replace")
    with report.open("rb") as stream:
        shown = _DECISION.search(stream.read(_HEAD_BYTES))
    if shown and shown[0] != wanted:
        write_text(_DECISION.sub(lambda _: wanted, report.read_bytes(), 1).decode("utf-8", "surrogateescape"), report)


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
