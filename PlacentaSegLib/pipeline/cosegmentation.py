"""From several stacks to a result for each, and one volume."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..coseg import combining
from ..coseg.group import Group, names
from ..coseg.joint_cut import cut_together
from ..coseg.sharing import belief_of, testimony_for
from ..errors import InputError, RefusalError
from ..progress import Progress, silent
from ..segmentation import PLACENTA, Notice, Segmentation
from ..volume import Volume
from .options import DEFAULTS, Options
from .session import Session

_POOR_AGREEMENT = 0.8


@dataclass(frozen=True, eq=False)
class View:
    """With neither scribbles nor a result to start from, a view is started by the other views and the network."""

    image: Volume
    scribbles: Volume | None = None
    start: Segmentation | None = None


@dataclass(frozen=True, eq=False)
class CoSegmentation:
    segmentations: tuple[Segmentation, ...]
    combined_ml: float | None
    """The placenta over all that the views cover. None if two of them could not be registered, or if they disagree."""
    combined_truncated: bool
    agreement: float | None
    """The Dice between the views' placentas where they overlap."""
    agreement_before: float | None
    warnings: tuple[Notice, ...]
    seconds: float


def cosegment(
    views: Sequence[View], *, options: Options = DEFAULTS, progress: Progress = silent, **changes: Any
) -> CoSegmentation:
    options = replace(options, **changes)
    if len(views) < 2:
        raise InputError("Co-segmentation needs at least two views. For one, use 'scribble' or 'auto'.")
    began, group = time.perf_counter(), Group([view.image for view in views])
    session = partial(Session, options=options)

    def step(description: str) -> Progress:
        """Reports a view's own steps as one, whose only use is to let the user cancel."""
        return lambda *_: progress(0.85 * len(group.results) / len(views), description)

    for number, view in enumerate(views):
        with _about_view(number):
            if view.start is not None:
                group.results[number] = _checked(view.start, view.image)
            elif view.scribbles is not None:
                report = step(f"Segmenting view {number + 1}")
                group.results[number] = session(view.image).segment(view.scribbles, None, report)
    if not group.results:
        _start_with_network(group, options, step("Running the network"))
    for number in reversed(list(group.results)):
        step("Registering the views")(0, "")
        group.connect(number)
    while waiting := [number for number in range(len(views)) if number not in group.results]:
        number = _next_to_start(group, waiting)
        with _about_view(number):
            report = step(f"Starting view {number + 1}")
            if any(group.neighbours(number)):
                group.results[number] = session(views[number].image).segment_from_prior(
                    _prior(group, number), None, report
                )
            else:
                group.results[number] = session(views[number].image).automatic(None, report)
    _require_connected(group)

    progress(0.85, "Cutting all views together")
    before = combining.agreement(group)
    for number, result in cut_together(group, [view.scribbles for view in views], options.slicseg.cut).items():
        provenance = {**result.provenance, "method": "coseg", "started_by": result.provenance.get("method")}
        group.results[number] = replace(result, provenance=provenance | {"views": len(views)})
    outcome = _summary(group, before, began)
    progress(1, "Done")
    return outcome


def _checked(start: Segmentation, image: Volume) -> Segmentation:
    if not start.labels.same_grid(image):
        raise InputError("The result to start from is not on its image's grid. Check that they belong together.")
    if not (start.labels.array == PLACENTA).any():
        raise InputError("The result to start from holds no placenta. Segment it again, or leave it out.")
    return start


def _start_with_network(group: Group, options: Options, progress: Progress) -> None:
    """The first view that the network trusts starts the others."""
    for number, image in enumerate(group.images):
        try:
            group.results[number] = Session(image, options).automatic(None, progress)
            return
        except RefusalError:
            if number == len(group.images) - 1:
                raise


def _next_to_start(group: Group, waiting: list[int]) -> int:
    for number in waiting:
        group.connect(number)
    reached = [number for number in waiting if any(number in pair for pair in group.overlapping)]
    if not reached:
        raise _no_overlap(waiting[0])
    return next((number for number in reached if any(group.neighbours(number))), reached[0])


def _prior(group: Group, view: int) -> Volume:
    heard = testimony_for(group, view, {other: belief_of(group.results[other]) for other, _ in group.neighbours(view)})
    prior = np.full(group.images[view].shape, np.nan, np.float32)
    prior[heard.box] = np.where(heard.weight > 0.5, heard.probability, np.nan)
    return group.images[view].with_array(prior)


def _require_connected(group: Group) -> None:
    touching = np.zeros((len(group.images),) * 2, bool)
    for first, second in group.overlapping:
        touching[first, second] = True
    count, parts = connected_components(touching, directed=False)
    if count > 1:
        raise _no_overlap(int(np.argmax(parts != np.bincount(parts).argmax())))


def _no_overlap(view: int) -> InputError:
    return InputError(
        f"View {view + 1} does not overlap the placenta in the other views. "
        "Give stacks from one examination, with the positions that the scanner recorded."
    )


def _summary(group: Group, before: float | None, began: float) -> CoSegmentation:
    failed, agreement = group.unregistered, combining.agreement(group)
    disagreeing = agreement is not None and agreement < _POOR_AGREEMENT
    combinable = not (failed or disagreeing)
    truncated = combinable and combining.is_truncated(group)
    warnings = []
    for pair in failed:
        message = (
            f"{names(pair)} could not be registered, so they did not refine each other and there is no combined "
            "volume. A view registered to no other keeps its single-view 3D result."
        )
        warnings.append(Notice("registration_failed", message))
    if truncated:
        message = "The placenta goes on where no view covers it, so the combined volume is a lower bound."
        warnings.append(Notice("truncated", message))
    if disagreeing:
        message = (
            f"The views' placentas agree at a Dice of only {agreement:.2f}, so at least one is wrong and there is no "
            "combined volume. Correct them and refine again."
        )
        warnings.append(Notice("views_disagree", message))
    return CoSegmentation(
        tuple(replace(group.results[number], seconds=None) for number in range(len(group.images))),
        combining.combined_ml(group) if combinable else None,
        truncated,
        agreement,
        before,
        tuple(warnings),
        time.perf_counter() - began,
    )


@contextmanager
def _about_view(number: int) -> Iterator[None]:
    try:
        yield
    except (InputError, RefusalError) as error:
        raise type(error)(f"View {number + 1}: {error}") from error
