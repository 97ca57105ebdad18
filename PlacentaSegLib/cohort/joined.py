"""The outlines of a case that is an exam. A corrected stack is joined with the others again, and is never changed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..exam import Exam, Stack
from ..io.exams import read_stacks
from ..io.formats import SEG_NRRD
from ..io.record import as_edited, outline_checksum
from ..pipeline.exam import ExamRefusalError, StackResult, measure_exam, segment_exam
from ..pipeline.options import DEFAULTS, Options
from ..progress import Progress
from ..segmentation import Notice
from .cases import Case
from .fingerprints import fingerprint
from .layout import CaseFiles
from .outlines import Outline, conflict, new_outline, placed, read_outline
from .state import Outcome
from .work import CaseWork, ListedStack

_NO_SAY = ("model", "device", "structures")  # the model counts by its contents, and an exam has all structures


def work_on_exam(
    work: CaseWork, case: Case, files: CaseFiles, options: Options, earlier: Outcome, progress: Progress
) -> None:
    progress(0, "Reading the stacks")
    stacks, numbers = zip(*read_stacks(case.sources), strict=True)
    exam = Exam(tuple(_with_given_start(stack, case, n) for stack, n in zip(stacks, numbers, strict=True)))
    exam = replace(exam, name=case.name, weeks=case.weeks, os=case.os)
    work.own, work.inputs = files.outline(), work.inputs or _inputs(exam, options)
    work.watched = [work.own, *(files.stack(stack.name) for stack in stacks if stack.image)]
    work.stacks = [ListedStack(StackResult(s, False, s.problem), None, n) for s, n in zip(stacks, numbers, strict=True)]

    fused = read_outline(work.own, earlier.origin)
    joined = fused.origin.get("joined", {}) if fused and fused.origin.get("inputs") == work.inputs else {}
    kept = _kept(exam, files, work, keep_all=bool(joined))
    contents = {name: outline.content for name, outline in kept.items()}
    if fused and joined and contents == {name: each["content"] for name, each in joined.items() if each["content"]}:
        results = [_as_recorded(stack, joined.get(stack.name)) for stack in exam.stacks]
    elif fused and (fused.corrected or "inputs" not in fused.origin):
        raise conflict(work.own, "the exam's stacks, their outlines or the settings have changed too")
    else:
        work.obsolete.append(work.own)
        started = replace(exam, stacks=tuple(_started(s, kept.get(s.name), joined.get(s.name)) for s in exam.stacks))
        try:
            made = segment_exam(started, options, progress=progress)
        except ExamRefusalError as refusal:
            work.stacks = _listed(exam, refusal.stacks, kept, numbers)
            raise
        for each in made.stacks:
            if each.segmentation and each.stack.name not in kept:
                kept[each.stack.name] = new_outline(files.stack(each.stack.name), each.segmentation)
                work.unsaved.append(kept[each.stack.name])
        results, work.seconds = list(made.stacks), made.seconds
        readable = {stack.name for stack in exam.stacks if stack.image}
        record = {
            each.stack.name: _record(each, kept.get(each.stack.name)) for each in results if each.stack.name in readable
        }
        fused = new_outline(work.own, made.segmentation, inputs=work.inputs, joined=record)
        work.unsaved.append(fused)
    work.outlines, work.stacks = [fused, *kept.values()], _listed(exam, results, kept, numbers)
    work.watched += [outline.file for outline in kept.values()]
    work.measurements = measure_exam(fused.segmentation, exam)


def _with_given_start(stack: Stack, case: Case, number: int) -> Stack:
    """An outline that no method of ours made is a person's, which the other stacks do not change."""
    if not (stack.start and stack.image and (file := case.sources[number].segmentation)):
        return stack
    start = placed(stack.start, stack.image, file, case.sources[number].same_scan)
    return replace(stack, start=start if "method" in start.provenance else as_edited(start))


def _inputs(exam: Exam, options: Options) -> str:
    """Of what was read, so that a stray file that joins the folder changes nothing."""
    stacks = [
        (
            stack.name,
            stack.image.checksum,
            stack.image.affine.round(2).tolist(),
            stack.slices,
            stack.scribbles and outline_checksum(stack.scribbles),
            stack.start and outline_checksum(stack.start.labels, stack.start.others),
        )
        for stack in sorted(exam.stacks, key=lambda stack: stack.name)
        if stack.image
    ]
    changed = {key: value for key, value in vars(options).items() if value != getattr(DEFAULTS, key)}
    return fingerprint([options.model_path], stacks, [item for item in changed.items() if item[0] not in _NO_SAY])


def _kept(exam: Exam, files: CaseFiles, work: CaseWork, keep_all: bool) -> dict[str, Outline]:
    """The saved outlines that still count, by stack. A corrected one follows its scan through a change of name."""
    images = {stack.name: stack.image for stack in exam.stacks if stack.image}
    places, kept = {files.stack(name): name for name in images}, {}
    paths = sorted(files.stacks.glob(f"[!.]*{SEG_NRRD}"), key=lambda path: (path not in places, path))
    for outline in filter(None, (read_outline(path) for path in paths)):
        if "as_made" not in outline.origin:
            outline = replace(outline, stored=as_edited(outline.stored))
        if not (outline.corrected or keep_all):
            work.obsolete.append(outline.file)
            continue
        scan, name = outline.stored.provenance.get("scan"), places.get(outline.file)
        if name is None or scan not in (None, images[name].checksum):
            name = next((each for each, image in images.items() if image.checksum == scan and each not in kept), name)
        if name is None:
            work.warnings.append(_unused(outline.file))
            continue
        kept[name] = replace(outline, stored=placed(outline.stored, images[name], outline.file))
        if not keep_all and next(stack.scribbles or stack.start for stack in exam.stacks if stack.name == name):
            message = f"The corrected outline of {name} stands in for the scribbles or segmentation given with it."
            work.warnings.append(Notice("correction_first", message))
    for name, outline in kept.items():
        if places.get(outline.file, name) != name:
            raise conflict(outline.file, f"its scan is now called {name}, while another has taken its name")
    return kept


def _unused(file: Path) -> Notice:
    return Notice("correction_unused", f"{file} holds a correction that is not used, since its stack has gone.")


def _started(stack: Stack, outline: Outline | None, recorded: dict | None) -> Stack:
    if outline:
        return replace(stack, start=outline.segmentation, scribbles=None, slices=None)
    if recorded and not recorded["content"]:  # it would only be turned down again
        return replace(stack, image=None, problem=recorded["reason"])
    return stack


def _record(result: StackResult, outline: Outline | None) -> dict:
    return {"used": result.used, "reason": result.reason, "content": outline.content if outline else ""}


def _as_recorded(stack: Stack, recorded: dict | None) -> StackResult:
    if stack.image is None or recorded is None:
        return StackResult(stack, False, stack.problem)
    return StackResult(stack, recorded["used"], recorded["reason"])


def _listed(
    exam: Exam, results: Sequence[StackResult], kept: dict[str, Outline], numbers: Sequence[int]
) -> list[ListedStack]:
    """Each stack as it was read, with its outline as it is saved."""
    listed = []
    for stack, result, number in zip(exam.stacks, results, numbers, strict=True):
        outline = kept.get(stack.name)
        own = replace(result, stack=stack, segmentation=outline.segmentation if outline else None)
        listed.append(ListedStack(own, outline.file if outline else None, number))
    return listed
