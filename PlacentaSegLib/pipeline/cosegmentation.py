"""Stacks that the user has put together: a result for each, and one volume. A stack that does not fit is an error."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from ..coseg.fusion import box_on, indices_on
from ..coseg.group import DIFFERENT_PEOPLE_BELOW, Grouping, group_views, ranked
from ..coseg.joining import Joined, join
from ..coseg.view import SegmentedView
from ..errors import InputError, RefusalError
from ..measure import Measurements, measure
from ..progress import Progress, part, silent
from ..registration.views import register_views
from ..segmentation import PLACENTA, Notice, Segmentation
from ..volume import Volume
from . import quality
from .options import DEFAULTS, Options
from .session import Session

_POOR_AGREEMENT = 0.8
_PRIOR_MARGIN_MM = 25


@dataclass(frozen=True, eq=False)
class View:
    """With neither scribbles nor a result to start from, a view is started by the network or by the other views."""

    image: Volume
    scribbles: Volume | None = None
    start: Segmentation | None = None


@dataclass(frozen=True, eq=False)
class CoSegmentation:
    segmentations: tuple[Segmentation, ...]
    fused: Segmentation | None
    """One outline over all that the views cover. None if they could not be registered, or if they disagree."""
    combined: Measurements | None
    """Its volumes."""
    agreement: float | None
    """The Dice between the views' placentas where they overlap."""
    agreement_before: float | None
    warnings: tuple[Notice, ...]
    seconds: float

    @property
    def combined_ml(self) -> float | None:
        return self.combined.placenta_ml if self.combined else None

    @property
    def combined_truncated(self) -> bool:
        return bool(self.combined and "placenta" in self.combined.truncated)


def cosegment(
    views: Sequence[View], *, options: Options = DEFAULTS, progress: Progress = silent, **changes: Any
) -> CoSegmentation:
    """The fields of `Options` may also be given as keywords."""
    if len(views) < 2:
        raise InputError("Co-segmentation needs at least two views. For one, use 'scribble' or 'auto'.")
    options = replace(options, **changes)
    sessions = [Session(view.image, options) for view in views]
    if any(view.start is None for view in views):
        sessions[0].load()
    began = time.perf_counter()
    segmented = _started(views, sessions, part(progress, 0, 0.6))
    grouping = group_views(segmented, part(progress, 0.6, 0.85))
    _require_one_person(grouping)
    progress(0.85, "Cutting all views together")
    joins = [join(segmented, members, options.slicseg.cut, vote=False) for members in grouping.groups]
    results = {number: result for joined in joins for number, result in joined.results.items()}
    finished = [replace(session.reviewed(results[number]), seconds=None) for number, session in enumerate(sessions)]
    fused, warnings = _fused(joins, grouping)
    combined = measure(fused, shape=False) if fused else None
    if combined and "placenta" in combined.truncated:
        message = "The placenta goes on where no view covers it, so the combined volume is a lower bound."
        warnings.append(Notice("truncated", message))
    progress(1, "Done")
    agreements = joins[0].agreement, joins[0].agreement_before
    return CoSegmentation(tuple(finished), fused, combined, *agreements, tuple(warnings), time.perf_counter() - began)


def _started(views: Sequence[View], sessions: Sequence[Session], progress: Progress) -> list[SegmentedView]:
    found: dict[int, SegmentedView] = {}
    refusals: dict[int, RefusalError] = {}
    by_user = any(view.start or view.scribbles for view in views)
    for number, (view, session) in enumerate(zip(views, sessions, strict=True)):
        step = part(progress, number / len(views), (number + 1) / len(views))
        with _about_view(number):
            if view.start:
                found[number] = SegmentedView(view.image, _checked(view.start, view.image), view.scribbles)
            elif view.scribbles:
                found[number] = SegmentedView(view.image, session.segment(view.scribbles, None, step), view.scribbles)
            elif session.guided or not by_user:
                try:
                    found[number] = SegmentedView(view.image, session.automatic(None, step))
                except RefusalError as error:
                    refusals[number] = error
    if not found:
        with _about_view(0):
            raise refusals[0]
    while waiting := sorted(set(range(len(views))) - set(found), key=lambda number: views[number].image.checksum):
        progress(1, "Starting a view from the others")
        number, prior = _next_prior(views, found, waiting)
        with _about_view(number):
            found[number] = SegmentedView(views[number].image, sessions[number].segment_from_prior(prior))
    return [found[number] for number in range(len(views))]


def _next_prior(views: Sequence[View], found: dict[int, SegmentedView], waiting: list[int]) -> tuple[int, Volume]:
    """A waiting view that a segmented one fits, and that one's probability on its grid: NaN where it does not see."""
    problem = _no_overlap(waiting[0])
    for number in waiting:
        image = views[number].image
        for other in np.array(list(found))[ranked(list(found.values()))].tolist():
            source = found[other]
            if not (registration := register_views(source.image, source.result.merged.labels, image)):
                continue
            if registration.match < DIFFERENT_PEOPLE_BELOW:
                problem = _not_one_person((other, number))
                continue
            box = box_on(image, registration.warp.forward(source.points(7, True)), _PRIOR_MARGIN_MM)
            seen = source.probability.cropped(source.covered_box)
            prior = np.full(image.shape, np.nan, np.float32)
            indices = indices_on(seen, image.cropped(box), registration.warp.backward)
            prior[box] = ndimage.map_coordinates(seen.array, indices, order=1, cval=np.nan)
            return number, image.with_array(prior)
    raise problem


def _checked(start: Segmentation, image: Volume) -> Segmentation:
    if not start.labels.same_grid(image):
        raise InputError("The result to start from is not on its image's grid. Check that they belong together.")
    if not (start.labels.array == PLACENTA).any():
        raise InputError("The result to start from holds no placenta. Segment it again, or leave it out.")
    return start


def _apart(grouping: Grouping) -> dict[tuple[int, int], float]:
    """The pairs that overlap, but that no other view joins either."""
    group_of = {member.number: index for index, members in enumerate(grouping.groups) for member in members}
    return {pair: match for pair, match in grouping.failures.items() if group_of[pair[0]] != group_of[pair[1]]}


def _require_one_person(grouping: Grouping) -> None:
    for members in grouping.groups[1:]:
        numbers = {member.number for member in members}
        matches = {pair: match for pair, match in _apart(grouping).items() if numbers & set(pair)}
        if not matches:
            raise _no_overlap(min(numbers))
        if max(matches.values()) < DIFFERENT_PEOPLE_BELOW:
            raise _not_one_person(next(iter(matches)))


def _fused(joins: Sequence[Joined], grouping: Grouping) -> tuple[Segmentation | None, list[Notice]]:
    warnings = [
        Notice(
            "registration_failed",
            f"{_names(pair)} could not be registered, so they did not refine each other and there is no combined "
            "volume. A view registered to no other keeps its own result.",
        )
        for pair in sorted(_apart(grouping), key=sorted)
    ]
    if (agreement := joins[0].agreement) is not None and agreement < _POOR_AGREEMENT:
        message = (
            f"The views' placentas agree at a Dice of only {agreement:.2f}, so at least one is wrong and there is no "
            "combined volume. Correct them and refine again."
        )
        warnings.append(Notice("views_disagree", message))
    return None if warnings else quality.fused_result(joins[0], "coseg"), warnings


def _names(pair: tuple[int, int]) -> str:
    return "Views {} and {}".format(*(view + 1 for view in sorted(pair)))


def _not_one_person(pair: tuple[int, int]) -> InputError:
    return InputError(
        f"{_names(pair)} do not show the same anatomy where they overlap. "
        "Check that both are of one person, from one examination."
    )


def _no_overlap(view: int) -> InputError:
    return InputError(
        f"View {view + 1} does not overlap the placenta in the other views. "
        "Give stacks from one examination, with the positions that the scanner recorded."
    )


@contextmanager
def _about_view(number: int) -> Iterator[None]:
    try:
        yield
    except (InputError, RefusalError) as error:
        raise type(error)(f"View {number + 1}: {error}") from error
