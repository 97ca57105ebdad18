"""T2* of each multi-echo series among an exam's stacks, within the outlines that the exam has."""

from collections.abc import Sequence

from ..errors import InputError, RefusalError
from ..functional.result import SignalResult
from ..image_series import ImageSeries
from ..segmentation import Notice
from .exam import StackResult
from .signal import measure_signal


def measure_echoes(stacks: Sequence[StackResult]) -> tuple[dict[str, SignalResult], list[Notice]]:
    """The results by stack, the one with most of the placenta first, and why any series gave none."""
    found, notices = {}, []
    for each in stacks:
        try:
            if each.stack.echoes:
                found[each.stack.name] = _measured(each.stack.echoes(), each, stacks)
        except (InputError, RefusalError) as error:
            notices.append(Notice("no_t2star", f"{each.stack.name} gave no T2*. {error}"))
    order = sorted(found, key=lambda name: (-found[name].statistics.voxels * found[name].used.voxel_ml, name))
    return {name: found[name] for name in order}, notices


def _measured(series: ImageSeries, own: StackResult, stacks: Sequence[StackResult]) -> SignalResult:
    """Its own outline needs no registration. Without a good one, it borrows that of the surest stack."""
    if own.segmentation and (own.used or own.segmentation.provenance.get("edited")):
        return measure_signal(series, own.segmentation)
    outlined = [(each.segmentation, each.stack.image) for each in stacks if each.used and each.segmentation]
    outline, image = min(outlined, key=lambda pair: pair[0].estimate.log_half_width if pair[0].estimate else 0)
    return measure_signal(series, outline, image=image, same_scan=True)
