"""Where the outline on a series comes from: the network, or a segmentation that is carried over."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from .. import __version__
from ..errors import InputError, RefusalError
from ..functional.alignment import Alignment
from ..functional.region import Region, carry
from ..image_series import ImageSeries, nearest_first
from ..measure import measure
from ..progress import Progress, part
from ..registration.warp import Warp
from ..scanned import with_scan_facts
from ..segmentation import PLACENTA, Notice, Segmentation
from ..stack import acquired_axis, check_scale
from ..volume import Volume
from . import quality
from .options import Options
from .session import segment

_T2_LIKE_ECHO_MS = 90
_ECHOES_TRIED = 3
_FRAMES_TRIED = 12
_CLEARLY_SHARPER, _FAR_CLEARER = 1.03, 1.1
_SURE_MATCH = 0.4  # the correlation of the two images' detail


@dataclass(frozen=True, eq=False)
class Placed:
    """An outline, and how it lies on one frame and echo."""

    original: Segmentation
    region: Region
    how: str
    reference: tuple[int, int]
    warnings: tuple[Notice, ...] = ()


def _first_frames(series: ImageSeries, echo: int) -> list[Volume]:
    return [series.volume(frame, echo) for frame in range(min(series.frame_count, _FRAMES_TRIED))]


def _typical_frame(series: ImageSeries, echo: int) -> int:
    """Among the first ones, the nearest to their median: unspoiled, and in the mother's usual position."""
    small = np.nan_to_num([each.array[::2, ::2].astype(np.float32) for each in _first_frames(series, echo)])
    return int(np.square(small - np.median(small, axis=0)).sum(axis=(1, 2, 3)).argmin())


def found_outline(series: ImageSeries, frame: int | None, options: Options, progress: Progress) -> Placed:
    """On the echo whose volume has the narrowest interval."""
    echoes, found, refusals = nearest_first(series.echoes_ms)[:_ECHOES_TRIED], {}, []
    frame = _typical_frame(series, echoes[0]) if frame is None else frame
    for number, echo in enumerate(echoes):
        step = part(progress, number / len(echoes), (number + 1) / len(echoes))
        try:
            found[echo] = segment(series.volume(frame, echo), options=options, progress=step)
        except RefusalError as error:
            refusals.append(quality.cause_of(error))
    if not found:
        reason = refusals[0][0].lower() + refusals[0][1:-1]
        raise quality.refusal(reason, "Outline the placenta on this or another series, and give that segmentation.")
    echo = min(found, key=lambda echo: estimate.log_half_width if (estimate := found[echo].estimate) else 0)
    outline = found[echo]
    doubts = tuple(notice for notice in measure(outline, shape=False).warnings if notice.code != "truncated")
    return Placed(outline, carry(outline.labels, series.grid, Warp()), "network", (frame, echo), doubts)


def carried_outline(series: ImageSeries, frame: int | None, segmentation: Segmentation, image: Volume | None) -> Placed:
    labels, echo = segmentation.merged.labels, nearest_first(series.echoes_ms, _T2_LIKE_ECHO_MS)[0]
    if not (labels.array == PLACENTA).any():
        raise InputError("The segmentation holds no placenta. Give it the label value 1.")
    check_scale(labels)
    patients = {each.identity[0] for each in (labels, image, series.grid) if each and each.identity}
    if len(patients - {""}) > 1:
        raise InputError("The segmentation and the series name different patients. Give those of one examination.")
    region = carry(labels, series.grid, Warp())
    if frame is None:
        frame, echo = _drawn_on(series, segmentation) or (_clearest_frame(series, region, echo), echo)
    placed = Placed(segmentation, region, "same_grid" if labels.same_grid(series.grid) else "headers", (frame, echo))
    if image is not None:
        placed = _registered(placed, image, series)
    elif placed.how == "headers":
        message = "Only the headers place the outline, and the mother may have moved. Check it, or give its image."
        placed = replace(placed, warnings=(Notice("unregistered", message),))
    if placed.how != "same_grid" and (mm := Alignment(series.volume(frame, echo), placed.region).misplaced_mm()):
        remedy = "Outline the series itself" if image else "Give the image that it was made on, to register it by"
        raise RefusalError(
            f"No trustworthy signal: the outline lies about {mm:.0f} mm off the placenta in this series, as when the "
            f"mother has moved. {remedy}."
        )
    return placed


def _drawn_on(series: ImageSeries, segmentation: Segmentation) -> tuple[int, int] | None:
    """The frame and echo, if the segmentation's record names one of the first."""
    scan = segmentation.provenance.get("scan")
    for frame in range(min(series.frame_count, _FRAMES_TRIED)) if scan else ():
        if scan in (checksums := [volume.checksum for volume in series.echoes(frame)]):
            return frame, checksums.index(scan)
    return None


def _clearest_frame(series: ImageSeries, region: Region, echo: int) -> int:
    """People mostly draw on the first, so another must fit far better."""
    clarities = np.array([Alignment(each, region).clarity() for each in _first_frames(series, echo)])
    return int(clarities.argmax()) if clarities.max() > _FAR_CLEARER * clarities[0] else 0


def _registered(by_headers: Placed, image: Volume, series: ImageSeries) -> Placed:
    """The two contrasts differ, so correlation is a poor guide. The fit that lies best on the edges is taken."""
    from ..registration.views import register_views

    labels, shown = by_headers.original.merged.labels, series.volume(*by_headers.reference)
    on_image, placed, match = labels.resampled_to(image), by_headers, 0.0
    best = _CLEARLY_SHARPER * Alignment(shown, placed.region).edge_strength()
    for echo in {by_headers.reference[1], nearest_first(series.echoes_ms)[0]}:
        if not (fitted := register_views(image, on_image, series.volume(by_headers.reference[0], echo))):
            continue
        match = max(match, fitted.match)
        for warp in (Warp(fitted.warp.rigid), fitted.warp)[: 1 + bool(fitted.warp.displacement)]:
            with suppress(InputError):  # a fit that leaves the series
                region = carry(labels, shown, warp)
                if (strength := Alignment(shown, region).edge_strength()) > best:
                    best, placed = strength, replace(placed, region=region, how="registration")
    message = "The segmentation's image matches the series poorly, so the outline may be misplaced. Check it."
    return placed if match > _SURE_MATCH else replace(placed, warnings=(Notice("poor_match", message),))


def on_series(placed: Placed, image: Volume) -> Segmentation:
    if placed.how in ("network", "same_grid"):
        return placed.original
    made = {**placed.original.provenance, "version": __version__, "carried_by": placed.how, "scan": image.checksum}
    made.pop("edited", None)  # of this file, that will mean a correction after it was carried
    labels = image.with_array(placed.region.outline.array.astype(np.uint8))
    return with_scan_facts(Segmentation(labels, acquired_axis(image), provenance=made), image)
