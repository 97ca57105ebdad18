"""Taking one case of a batch from its files to its row, without repeating what an earlier run finished."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import __version__
from ..errors import InputError, PlacentaSegError, RefusalError
from ..io import read_image, read_scribbles, read_segmentation, write_segmentation
from ..io.atomic import write_text
from ..io.formats import SEG_NRRD, ending, visible_files, with_detached_data
from ..io.reading import existing, is_dicom
from ..io.tables import path_cell
from ..measure import measure
from ..pipeline.options import Options
from ..pipeline.row import result_row
from ..pipeline.session import segment
from ..report import montage, write_picture, write_report
from ..segmentation import Segmentation
from .cases import Case
from .layout import REPORTS, SEGMENTATIONS, STATE_FOLDER, THUMBNAILS, file_name

STATE_VERSION = 1


@dataclass(frozen=True)
class Outcome:
    """What became of a case. Paths are relative to the output folder."""

    name: str
    status: str
    """`ok`, `failed` (bad input) or `refused` (no trustworthy segmentation)."""
    message: str = ""
    cells: dict[str, Any] = field(default_factory=dict)
    volume: str = ""
    warnings: list[str] = field(default_factory=list)
    report: str = ""
    thumbnail: str = ""
    reused: bool = False

    def row(self) -> dict[str, Any]:
        empty = result_row(self.name, None, None)
        return {"case": self.name, "status": self.status, **empty, **self.cells, "message": self.message}


def run_case(case: Case, folder: Path, options: Options) -> Outcome:
    """Never raises for the case's own sake."""
    try:
        if case.problem or case.image is None:
            raise InputError(case.problem or "It has no image.")
        return _run(case, case.image, folder, options)
    except PlacentaSegError as error:
        return Outcome(case.name, "refused" if isinstance(error, RefusalError) else "failed", str(error))
    except Exception as error:
        message = f"Unexpected {type(error).__name__}. Run this case alone to see the details, and report them."
        return Outcome(case.name, "failed", message)


def _run(case: Case, image_path: Path, folder: Path, options: Options) -> Outcome:
    name = file_name(case.name)
    report, thumbnail, own = f"{REPORTS}/{name}.html", f"{THUMBNAILS}/{name}.jpg", f"{SEGMENTATIONS}/{name}{SEG_NRRD}"
    state, result = folder / STATE_FOLDER / f"{name}.json", case.segmentation or folder / own
    sources = [*_image_files(existing(image_path)), case.scribbles, options.model_path]
    inputs = _fingerprint(sources, case.series, case.slices, case.scribbles and options.guide)

    def fingerprint() -> str:
        return _fingerprint([result], inputs, case.name, case.weeks, case.os, __version__, STATE_VERSION)

    if all(path.exists() for path in (state, result, folder / report, folder / thumbnail)):
        with suppress(ValueError, LookupError, TypeError):  # a damaged note only costs measuring again
            saved = json.loads(state.read_bytes())
            if saved["fingerprint"] == fingerprint():
                return replace(Outcome(**saved["outcome"]), reused=True)

    image = read_image(image_path, case.series)
    segmentation = read_segmentation(result) if case.segmentation else _earlier_result(result, inputs)
    if segmentation is None:
        made = segment(
            image, read_scribbles(case.scribbles) if case.scribbles else None, slices=case.slices, options=options
        )
        segmentation = replace(made, provenance={"version": __version__, **made.provenance, "inputs": inputs})
        write_segmentation(segmentation, result)
    measurements = measure(segmentation, os=case.os, weeks=case.weeks)
    write_report(image, segmentation, folder / report, measurements=measurements, name=case.name)
    write_picture(montage(image, segmentation, count=1), folder / thumbnail)
    outcome = Outcome(
        case.name,
        "ok",
        cells=result_row(case.name, segmentation, measurements) | {"file": path_cell(result, folder)},
        volume=measurements.lines()[0].value,
        warnings=[notice.message for notice in measurements.warnings],
        report=report,
        thumbnail=thumbnail,
    )
    saved = {"format_version": STATE_VERSION, "fingerprint": fingerprint(), "outcome": asdict(outcome)}
    write_text(json.dumps(saved), state)
    return outcome


def _earlier_result(path: Path, inputs: str) -> Segmentation | None:
    """The segmentation that these same inputs gave before, with any corrections that were saved over it."""
    if not path.exists():
        return None
    try:
        earlier = read_segmentation(path)
    except InputError as error:
        raise InputError(f"{error} Or delete it to segment the case again.") from error
    if earlier.provenance.get("inputs") == inputs:
        return earlier
    if earlier.provenance.get("edited") or "inputs" not in earlier.provenance:
        raise InputError(
            f"{path} was edited, and is not known to come from this case's present files and settings. "
            "Name it in the list's segmentation column to measure it, or move it away to segment again."
        )
    return None


def _fingerprint(paths: Iterable[Path | None], *values: object) -> str:
    """Of the files' contents, not their dates, so that it outlives copying a study to another disk."""
    digest = hashlib.sha256(repr(values).encode())
    for path in filter(None, paths):
        for file in with_detached_data(existing(path)):
            try:
                with file.open("rb") as stream:
                    digest.update(hashlib.file_digest(stream, "sha256").digest())
            except OSError as error:
                raise InputError(f"Cannot read {file}: {error.strerror}. Ask for access to it.") from error
    return digest.hexdigest()[:16]


def _image_files(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for file in visible_files(path) if not ending(file)]
    if is_dicom(path):  # one slice stands for its series
        return sorted(file for file in path.parent.iterdir() if file.suffix == path.suffix and file.is_file())
    return [path]
