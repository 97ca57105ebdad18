"""The one-page report, and the HTML rendering that other pages share."""

import base64
import io
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2

from .. import __version__
from ..errors import InputError
from ..io.atomic import PathLike, check_writable, write_text
from ..measure import Line, Measurements, measure
from ..segmentation import Segmentation
from ..volume import Volume
from .overlay import montage


def write_report(
    image: Volume,
    segmentation: Segmentation,
    path: PathLike,
    *,
    measurements: Measurements | None = None,
    name: str = "",
    os: Any = None,
) -> Measurements:
    """One self-contained HTML page headed `name`. Pass `measurements` that include the os or the gestational age."""
    check_report_output(path)
    picture = io.BytesIO()
    montage(image, segmentation).save(picture, "JPEG", quality=88, subsampling=0)
    measurements = measurements or measure(segmentation)
    provenance = dict(segmentation.provenance)
    provenance.pop("inputs", None)  # a batch's checksum
    render(
        "report.html",
        path,
        name=name,
        picture=base64.b64encode(picture.getvalue()).decode(),
        structures=segmentation.structures,
        lines=[line for line in measurements.lines() if line.value],
        left_out=_by_reason([line for line in measurements.lines() if not line.value]),
        warnings=measurements.warnings,
        segmentation=segmentation,
        method=provenance.pop("method", None),
        edited=provenance.pop("edited", False),
        made_by=provenance.pop("version", None),
        parameters=list(_flattened({"": provenance.pop("parameters", {})})),
        details=list(_flattened(provenance)),
    )
    return measurements


def write_exam_report(stacks: Any, fused: Segmentation, path: PathLike, **facts: Any) -> None:
    first = next(each for each in stacks if each.used)
    write_report(first.stack.image, first.segmentation, path, **facts)


def check_report_output(path: PathLike, *inputs: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report {path} would be a web page. End its name in .html; a browser prints it to PDF.")
    check_writable(path, inputs)


def render(template: str, path: PathLike, **values: Any) -> None:
    write_text(_templates().get_template(template).render(version=__version__, **values), path)


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _by_reason(lines: list[Line]) -> list[tuple[str, str]]:
    ordered = sorted(lines, key=lambda line: line.note)
    return [(", ".join(line.name for line in group), note) for note, group in groupby(ordered, lambda line: line.note)]


def _flattened(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from ((f"{key} {inner}".strip(), leaf) for inner, leaf in _flattened(value))
        else:
            yield key.replace("_", " "), f"{value:.4g}" if isinstance(value, float) else value
