"""A whole exam to one result: every usable stack is segmented, and those that fit each other are joined."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from ..coseg.group import group_views
from ..coseg.joining import join
from ..coseg.view import SegmentedView
from ..errors import InputError, RefusalError
from ..exam import Exam, Stack
from ..io.exams import read_exam
from ..measure import Measurements, measure
from ..measure.checks import missing_spacing
from ..progress import Progress, part, silent
from ..segmentation import Notice, Segmentation
from ..stack import StackOrder, acquired_axis
from ..unet.runner import load_network
from ..volume import Volume
from . import quality
from .options import DEFAULTS, Options
from .pooling import pool
from .session import Session

_FEWEST_SLICES = 5
_SAME_IMAGE = 0.999  # the correlation of a copy that was rescaled or compressed


@dataclass(frozen=True, eq=False)
class StackResult:
    stack: Stack
    used: bool
    reason: str
    """Why it was used or not, in a sentence."""
    segmentation: Segmentation | None = None
    """On its own grid. A stack that was outvoted has one too."""


@dataclass(frozen=True, eq=False)
class ExamResult:
    segmentation: Segmentation
    """The fused outline. With one stack it is that stack's own; with more it has a grid of its own."""
    measurements: Measurements
    stacks: tuple[StackResult, ...]
    """In the exam's order."""
    agreement: float | None
    """The Dice between the joined stacks' placentas, before they refined each other."""
    seconds: float


class ExamRefusalError(RefusalError):
    """Also lists what became of each stack."""

    stacks: tuple[StackResult, ...] = ()


def segment_exam(
    exam: Exam | str | PathLike[str], options: Options = DEFAULTS, *, progress: Progress = silent
) -> ExamResult:
    """One placental volume from all of a woman's stacks. Their order and their names have no say in it."""
    exam = exam if isinstance(exam, Exam) else read_exam(exam)
    if any(stack.image and not stack.start for stack in exam.stacks):
        splits = load_network(options.model_path, options.device).config.splits_cavity
        options = replace(options, structures="all") if splits and options.guided else options
    sessions = {n: Session(stack.image, options) for n, stack in enumerate(exam.stacks) if stack.image}
    began = time.perf_counter()
    outcomes = _segmented(exam.stacks, sessions, part(progress, 0, 0.6))
    numbers = [number for number, outcome in enumerate(outcomes) if outcome.used]
    views = [
        SegmentedView(sessions[n].image, own, exam.stacks[n].scribbles)
        for n in numbers
        if (own := outcomes[n].segmentation)
    ]
    if not views:
        raise _refusal("no stack is usable", outcomes)
    groups = group_views(views, part(progress, 0.6, 0.85)).groups
    progress(0.85, "Joining the stacks")
    joins = [join(views, members, options.slicseg.cut, vote=True) for members in groups]
    studies = {exam.stacks[number].study for number in numbers}
    pooled = pool(joins, one_study=len(studies) == 1 and "" not in studies)
    for joined, (used, reason) in zip(joins, pooled.decisions, strict=True):
        for view, result in joined.results.items():
            own = sessions[numbers[view]].reviewed(result)
            outcomes[numbers[view]] = StackResult(exam.stacks[numbers[view]], used, reason, own)
        for view, dice in joined.outvoted.items():
            reason = f"It was outvoted: its placenta agrees with the other stacks' at a Dice of only {dice:.2f}."
            outcomes[numbers[view]] = replace(outcomes[numbers[view]], used=False, reason=reason)
    fused = replace(quality.fused_result(pooled.main, "exam"), estimate=pooled.estimate)
    notices = (missing_spacing(views[view].image) for view in pooled.main.results)  # the fused grid would hide it
    fused = replace(fused, warnings=(*fused.warnings, *dict.fromkeys(filter(None, notices))))
    helped = any(views[view].result.corrected or views[view].scribbles for view in pooled.main.results)
    if problem := pooled.conflict or (not helped and quality.too_wide(fused.estimate)):
        raise _refusal(problem, [_unused(outcome) for outcome in outcomes])
    if left_out := [each.stack.name for each in outcomes if each.segmentation and not each.used]:
        message = f"Left out although it shows a placenta: {', '.join(left_out)}. The list of stacks says why."
        fused = replace(fused, warnings=(*fused.warnings, Notice("stack_left_out", message)))
    seconds = time.perf_counter() - began
    progress(1, "Done")
    return ExamResult(fused, measure_exam(fused, exam), tuple(outcomes), pooled.main.agreement_before, seconds)


def measure_exam(fused: Segmentation, exam: Exam) -> Measurements:
    found = measure(fused, os=exam.os, weeks=exam.weeks)
    if found.fetus_ml is not None:
        return found
    omitted = dict.fromkeys(("fetus_ml", "fluid_ml", "fetal_weight_kg"), "No stack shows the whole fetus.")
    return replace(found, omitted={**found.omitted, **omitted})


def _segmented(stacks: Sequence[Stack], sessions: dict[int, Session], progress: Progress) -> list[StackResult]:
    outcomes = [StackResult(stack, False, stack.problem or "It has no image.") for stack in stacks]
    # Of two copies, the one that a person has worked on is taken.
    order = sorted(sessions, key=lambda n: (not (stacks[n].start or stacks[n].scribbles), sessions[n].image.checksum))
    seen: list[int] = []
    for position, number in enumerate(order):
        stack, session = stacks[number], sessions[number]
        step = part(progress, position / len(order), (position + 1) / len(order))
        step(0, f"Segmenting {stack.name}")
        try:
            if (count := session.image.shape[acquired_axis(session.image)]) < _FEWEST_SLICES:
                raise RefusalError(f"It has only {count} slices, as a localiser does.")
            if (twin := next((n for n in seen if _is_copy(sessions[n].image, session.image)), None)) is not None:
                raise RefusalError(f"It is a duplicate of {stacks[twin].name}.")
            seen.append(number)
            outcomes[number] = StackResult(
                stack, True, "", session.run(stack.scribbles, stack.slices, stack.start, step)
            )
        except (InputError, RefusalError) as error:
            if isinstance(error, InputError) and (stack.scribbles or stack.start or stack.slices):
                raise InputError(f"{stack.name}: {error}") from error  # a person's work is never passed over
            outcomes[number] = StackResult(stack, False, quality.cause_of(error))
    return outcomes


def _is_copy(first: Volume, second: Volume) -> bool:
    if first.checksum == second.checksum or sorted(first.shape) != sorted(second.shape):
        return first.checksum == second.checksum
    one, other = (
        StackOrder.of(each, acquired_axis(each)).as_stack(each.array)[:, ::5, ::5] for each in (first, second)
    )
    if one.shape != other.shape or not (np.ptp(one) and np.ptp(other)):
        return False
    return bool(np.corrcoef(one.ravel(), other.ravel())[0, 1] > _SAME_IMAGE)


def _unused(outcome: StackResult) -> StackResult:
    if not (outcome.used and outcome.segmentation):
        return outcome
    volume = measure(outcome.segmentation, shape=False).lines()[0].value
    return replace(outcome, used=False, reason=f"It shows a placenta of {volume}, which the exam does not bear out.")


def _refusal(reason: str, outcomes: Sequence[StackResult]) -> ExamRefusalError:
    lines = "".join(f"\n  {outcome.stack.name}: {outcome.reason}" for outcome in outcomes)
    error = ExamRefusalError(f"No trustworthy volume: {reason}.{lines}")
    error.stacks = tuple(outcomes)
    return error
