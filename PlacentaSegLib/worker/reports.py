"""The report on what a scene holds."""

from collections.abc import Sequence
from pathlib import Path

from ..exam import Stack
from ..pipeline.exam import StackResult
from ..progress import Progress
from ..report.page import write_exam_report, write_report
from . import cases
from .cached import CachedImage
from .values import CaseFacts


def write(images: Sequence[CachedImage], case: CaseFacts, path: Path, progress: Progress) -> None:
    progress(0.2, "Writing the report")
    if not case.exam:
        segmentation, measurements = cases.measured(images[0], case.views[0], case)
        name = ": ".join(dict.fromkeys((case.name, case.views[0].name)))
        write_report(images[0].image, segmentation, path, measurements=measurements, name=name, os=case.os)
        return
    listed, stacks = list(case.exam.facts["stacks"]), []
    for cached, view in zip(images, case.views, strict=True):
        own = next(each for each in listed if each.get("view") == view.number)
        listed.remove(own)
        stacks.append(
            StackResult(Stack(view.name, cached.image), own["used"], own["reason"], cached.in_place(view.outline))
        )
    stacks += [StackResult(Stack(each["name"], None), False, each["reason"]) for each in listed]
    fused, measurements = cases.measured_exam(case.exam, case)
    write_exam_report(stacks, fused, path, measurements=measurements, name=case.name, os=case.os)
