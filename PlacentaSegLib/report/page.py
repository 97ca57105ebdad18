"""The report: one offline file with every slice, the measurements and how they were made."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..functional.result import SignalResult
from ..io.atomic import PathLike, check_writable
from ..measure import Line, Measurements, measure
from ..measure.surface import sample
from ..pipeline.exam import StackResult
from ..pipeline.row import stack_facts
from ..segmentation import PLACENTA, Segmentation
from ..structures import ALL_SEGMENTS
from ..volume import Volume
from .growth import growth_charts
from .methods import methods
from .overlay import fitted
from .rendering import render
from .viewer import stack_view

_CHECKSUMS = ("inputs", "as_made", "joined", "scans")  # of no use to a reader
_HEADLINE = ("placenta_ml", "placenta_interval_ml")


def write_report(
    image: Volume,
    segmentation: Segmentation,
    path: PathLike,
    *,
    measurements: Measurements | None = None,
    name: str = "",
    os: ArrayLike | None = None,
    signals: Sequence[SignalResult] = (),
) -> Measurements:
    """One self-contained HTML page headed `name`, with the internal `os` marked on its pictures.

    Pass `measurements` that include the gestational age.
    """
    check_report_output(path)
    view = stack_view(image, fitted(segmentation, image), os)
    if view is None:
        raise InputError("The image is blank where the outline lies. Check that it is the MRI scan.")
    measurements = measurements or measure(segmentation, os=os)
    _write(path, name, segmentation, measurements, [view | {"name": name, "used": True}], signals)
    return measurements


def write_exam_report(
    stacks: Sequence[StackResult],
    fused: Segmentation,
    path: PathLike,
    *,
    measurements: Measurements,
    name: str = "",
    os: ArrayLike | None = None,
    signals: Sequence[SignalResult] = (),
) -> None:
    """The same with every stack of an exam, each under its own outline, and the fused one on the stack that it fits."""
    check_report_output(path)
    used = [each for each in stacks if each.used and each.segmentation]
    under_fused = max(used, key=lambda each: _overlap(each.segmentation, fused), default=None)
    views = []
    for each in sorted(stacks, key=lambda each: (not each.used, not each.segmentation)):
        own, image = each.segmentation, each.stack.image
        differs = each is under_fused and own and not _same_labels(own.labels, fused.labels)
        if image and (view := stack_view(image, own, os, fused if differs else None)):
            views.append(view | {"name": each.stack.name, "used": each.used})
    _write(path, name, fused, measurements, views, signals, stacks)


def check_report_output(path: PathLike, *inputs: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report {path} would be a web page. End its name in .html; a browser prints it to PDF.")
    check_writable(path, inputs)


def _write(
    path: PathLike,
    name: str,
    segmentation: Segmentation,
    measurements: Measurements,
    views: list[dict[str, Any]],
    signals: Sequence[SignalResult],
    stacks: Sequence[StackResult] = (),
) -> None:
    lines = measurements.lines()
    provenance = {key: value for key, value in segmentation.provenance.items() if key not in _CHECKSUMS}
    shown = {each for stack in stacks if stack.segmentation for each in stack.segmentation.structures}
    paragraph, sources = methods(segmentation, measurements, stacks, signals)
    render(
        "report.html",
        path,
        name=name,
        views=views,
        colours={each.label: [round(255 * part) for part in each.colour] for each in ALL_SEGMENTS},
        structures=[each for each in ALL_SEGMENTS if each in shown or each in segmentation.structures],
        headline={line.key: line.value for line in lines if line.key in _HEADLINE},
        lines=[line for line in lines if line.value and line.key not in _HEADLINE],
        left_out=_by_reason([line for line in lines if not line.value]),
        warnings=measurements.warnings,
        signals=_sections(signals),
        charts=growth_charts(measurements),
        stacks=[(each, stack_facts(each.stack), _volume_of(each)) for each in stacks],
        segmentation=segmentation,
        paragraph=paragraph,
        sources=sources,
        parameters=list(_flattened({"": provenance.pop("parameters", {})})),
        details=list(_flattened(provenance)),
    )


def _sections(signals: Sequence[SignalResult]) -> list[dict[str, Any]]:
    if not signals:  # matplotlib takes long to import
        return []
    from .signal_figures import pictures, section

    return [section(each, pictures(each)) for each in signals]


def _same_labels(first: Volume, second: Volume) -> bool:
    return first.same_grid(second) and np.array_equal(first.array, second.array)


def _overlap(own: Segmentation | None, fused: Segmentation) -> float:
    """Of a sample of the fused placenta, the share that is this stack's too."""
    points = fused.labels.to_world(np.argwhere(fused.labels.array[::3, ::3, ::3] == PLACENTA) * 3)
    return float(sample(own.labels.with_array(own.labels.array == PLACENTA), points).sum()) if own else 0


def _volume_of(stack: StackResult) -> dict[str, str]:
    lines = measure(stack.segmentation, shape=False).lines() if stack.segmentation else []
    return {line.key: line.value for line in lines}


def _by_reason(lines: list[Line]) -> list[tuple[str, str]]:
    ordered = sorted(lines, key=lambda line: line.note)
    return [(", ".join(line.name for line in group), note) for note, group in groupby(ordered, lambda line: line.note)]


def _flattened(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from ((f"{key} {inner}".strip(), leaf) for inner, leaf in _flattened(value))
        else:
            yield key.replace("_", " "), f"{value:.4g}" if isinstance(value, float) else value
