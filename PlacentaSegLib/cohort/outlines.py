"""The outlines in a batch's folder: what each was made from, and whether a person has changed it since."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import __version__
from ..belonging import on_image
from ..errors import InputError
from ..io import read_segmentation
from ..io.exams import Source, read_stack_image
from ..io.recognition import SegmentNames
from ..io.record import as_edited, outline_checksum
from ..segmentation import PLACENTA, Segmentation
from ..volume import Volume
from .layout import CaseFiles
from .state import Outcome, StackOutcome

ORIGIN_KEYS = ("inputs", "as_made", "joined")
"""The batch's entries in a record's provenance: checksums of its inputs and of itself, and an exam's stacks."""


@dataclass(frozen=True, eq=False)
class Outline:
    file: Path
    stored: Segmentation

    @cached_property
    def content(self) -> str:
        return outline_checksum(self.stored.labels, self.stored.others)

    @property
    def origin(self) -> dict[str, Any]:
        return {key: value for key, value in self.stored.provenance.items() if key in ORIGIN_KEYS}

    @property
    def corrected(self) -> bool:
        """By hand or by strokes: a corrected file that PlacentaSeg itself saved has a record that fits it."""
        provenance = self.stored.provenance
        return self.content != provenance["as_made"] if "as_made" in provenance else bool(provenance.get("edited"))

    @property
    def segmentation(self) -> Segmentation:
        return as_edited(self.stored) if self.corrected else self.stored


def read_outline(
    file: Path, origin: Mapping[str, Any] | None = None, names: SegmentNames | None = None
) -> Outline | None:
    """`origin` stands in for what the record lacks."""
    if not file.exists():
        return None
    try:
        stored = read_segmentation(file, names)
    except InputError as error:
        raise InputError(f"{error} Or move it away to segment the case again.") from error
    known = {key: value for key, value in (origin or {}).items() if key in ORIGIN_KEYS}
    if stored.provenance.get("inputs", known.get("inputs")) != known.get("inputs"):
        known = {}
    return Outline(file, replace(stored, provenance={**known, **stored.provenance}))


def new_outline(file: Path, made: Segmentation, **origin: Any) -> Outline:
    provenance = {key: value for key, value in made.provenance.items() if key not in ORIGIN_KEYS}
    origin = {"as_made": outline_checksum(made.labels, made.others), **origin}
    version = {"version": __version__} if "method" in provenance else {}
    return Outline(file, replace(made, provenance=version | provenance | origin))


def placed(segmentation: Segmentation, image: Volume, name: object, same_scan: bool = False) -> Segmentation:
    """On the image's grid, if it belongs to that image."""
    try:
        return on_image(segmentation, image, same_scan=same_scan)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def conflict(file: Path, why: str) -> InputError:
    return InputError(
        f"{file} was edited, and {why}. It is left as it is. Name it in a case list's segmentation column to "
        "measure it, or move it away to segment again."
    )


def corrected_outline(new: Segmentation, stack: StackOutcome, outcome: Outcome, files: CaseFiles) -> Outline | None:
    """A reviewer's outline of a stack as it is to be stored, or None if it is the present one."""
    if not (new.labels.array == PLACENTA).any():
        raise InputError(f"The outline of {stack.name} holds no placenta. Undo the change, or exclude the case.")
    given = next((source.segmentation for source in outcome.case.sources), None)
    file = files.stack(stack.name) if outcome.exam else files.outline(given)
    old = None
    with suppress(InputError):  # a correction also mends a damaged file
        source = outcome.case.sources[0] if given and stack.segmentation == given else Source(file)
        old = stack.segmentation and read_segmentation(stack.segmentation, source.segments)
    if old and not new.labels.same_grid(old.labels) and stack.image is None:
        raise InputError(f"The outline of {stack.name} is not on the grid of the one that it corrects.")
    if old and new.labels.same_grid(old.labels):
        if outline_checksum(new.labels, new.others) == outline_checksum(old.labels, old.others):
            return None
    elif stack.image:
        new = placed(new, read_stack_image(stack.image, stack.series, stack.frame), stack.name)
    provenance = {**(old.provenance if old else {}), **new.provenance}
    origin = {"as_made": "", "inputs": outcome.inputs or provenance.get("inputs", "")}
    return new_outline(file, as_edited(replace(new, provenance=provenance)), **origin)
