"""The stacks of a scene, through the same pipeline as an exam's folder."""

from collections.abc import Sequence

from ..exam import NOT_ANATOMY, Exam, Stack
from ..pipeline.exam import segment_exam
from ..pipeline.options import Options
from ..progress import Progress
from .cached import CachedImage
from .packing import packed
from .values import FoundExam, Grid, StartingView


def joined(
    images: Sequence[CachedImage],
    views: Sequence[StartingView],
    unusable: Sequence[tuple[str, str]],
    options: Options,
    progress: Progress,
) -> FoundExam:
    """`unusable` gives the name and the problem of each stack that has no image to send."""
    stacks = [_stack(cached, view) for cached, view in zip(images, views, strict=True)]
    stacks += [Stack(name, None, problem=problem) for name, problem in unusable]
    result = segment_exam(Exam(tuple(stacks)), options, progress=progress)
    own = [
        cached.packed(outcome.segmentation, view.from_world) if outcome.segmentation else None
        for cached, view, outcome in zip(images, views, result.stacks, strict=False)
    ]
    listed = [{"name": each.stack.name, "used": each.used, "reason": each.reason} for each in result.stacks]
    labels = result.segmentation.labels
    facts = {"stacks": listed, "agreement": result.agreement}
    return FoundExam(own, packed(result.segmentation), Grid(labels.shape, labels.affine), facts)


def _stack(cached: CachedImage, view: StartingView) -> Stack:
    if kinds := set(view.image_type) & {"LOCALIZER", *NOT_ANATOMY}:
        return Stack(view.name, None, problem=f"Its DICOM image type is {min(kinds)}.", study=view.study)
    start = cached.in_place(view.outline) if view.outline else None
    if start and start.automatic and not view.scribbles:
        start = None  # the network makes it again, so that pressing twice gives what pressing once does
    scribbles = view.scribbles if view.uncorrected or not (start and start.provenance.get("edited")) else None
    return Stack(view.name, cached.image, scribbles, start, view.slices, study=view.study)
