"""Echoes and time points in DICOM: classic, enhanced and Siemens mosaics."""

import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from pydicom.valuerep import TM

from ...errors import InputError
from ...image_series import LazyVolumes
from ...volume import Volume
from ..dicom.frames import Frame, identity_of, parsing, read_dataset
from ..dicom.series import SAME_PLACE_MM, DicomSeries, all_series, heights
from ..dicom.stacking import decoded, series_affine, stacked
from ..formats import swap_lps_ras
from .candidates import DIFFUSION, NOT_MAGNITUDE, SPIN_ECHO, Candidate, Place, is_magnitude, is_spin_echo

_GE_IMAGE_KIND = (0x0043, 0x102F)  # 0 for magnitude


def dicom_candidates(path: Path, stacks: list[DicomSeries] | None = None) -> list[Candidate]:
    """`stacks` are the folder's, if they have been read already."""
    groups: list[list[DicomSeries]] = []
    for stack in all_series(path, beside=True) if stacks is None else stacks:
        if group := next((group for group in groups if _belongs(stack, group)), None):
            group.append(stack)
        else:
            groups.append([stack])
    numbers, found = [group[0].label.split(".")[0] for group in groups], []
    for number, group in zip(numbers, groups, strict=True):
        if path.is_dir() or any(frame.path == path for stack in group for frame in stack.frames):
            label = number if numbers.count(number) == 1 else group[0].label
            try:
                with parsing(group[0].frames[0].path):
                    found.append(_candidate(group, label, path))
            except InputError as error:  # an odd header spoils no other series
                found.append(Candidate(label, f"series-{label}", (path,), 0, list, problem=str(error)))
    return found


def _belongs(stack: DicomSeries, group: list[DicomSeries]) -> bool:
    """To one series in one plane; or it is another echo of one scan, which some scanners save as a series apiece."""
    own, first = stack.frames[0], group[0].frames[0]

    def same(*keywords: str) -> bool:
        return all(own.header.get(keyword) == first.header.get(keyword) for keyword in keywords)

    with suppress(InputError), parsing(own.path):
        return own.parallel_to(first) and (
            same("SeriesInstanceUID")
            or (
                same("PatientID", "StudyInstanceUID", "SeriesDescription", "AcquisitionTime", "ImageType")
                and np.allclose(own.position, first.position, atol=SAME_PLACE_MM)
                and all(_echo_time(own) != _echo_time(other.frames[0]) for other in group)
            )
        )
    return False


def _candidate(stacks: list[DicomSeries], label: str, path: Path) -> Candidate:
    everything = [frame for stack in stacks for frame in stack.frames]
    frames = [frame for frame in everything if _is_magnitude(frame)] or everything
    if any("ORIGINAL" in _image_type(frame) for frame in frames):  # beside them may lie the scanner's own map
        frames = [frame for frame in frames if "ORIGINAL" in _image_type(frame)]
    by_echo: dict[float, list[Frame]] = defaultdict(list)
    for frame in frames:
        by_echo[_echo_time(frame)].append(frame)
    places = {time: _by_position(by_echo[time]) for time in sorted(by_echo)}
    volumes = [(time, list(slices)) for time in places for slices in zip(*places[time], strict=False)]
    first, problem = frames[0], ""
    if len({(len(own), len(place)) for own in places.values() for place in own}) > 1:
        problem = "lacks some slices of some echoes or time points. Export the whole series again."
    elif len(volumes) > 1 and _is_diffusion(frames):
        problem = DIFFUSION
    elif len(volumes) > 1 and not _is_magnitude(first):
        problem = NOT_MAGNITUDE
    elif len(places) > 1 and _is_spin_echo(first):
        problem = SPIN_ECHO
    elif any(len(set(map(_moment, place))) < len(place) for own in places.values() for place in own):
        problem = "has repeated slice positions, and nothing gives their order in time. Export it again."

    labels = {frame: stack.label for stack in stacks for frame in stack.frames}
    decode = lru_cache(1)(decoded)

    def read(index: int) -> Volume:
        stack = replace(stacks[0], label=label, frames=volumes[index][1])
        if "MOSAIC" in _image_type(first):
            return _mosaic(stack.frames[0])
        return stacked(stack, series_affine(stack, one_slice=True), decode)

    return Candidate(
        label,
        f"series-{label}",
        (path,),
        len(volumes),
        partial(LazyVolumes, len(volumes), read),
        tuple(time for time, _ in volumes) if all(places) and len(volumes) > 1 else None,
        _frame_seconds(places[min(places)][0]),
        float(first.header.get("MagneticFieldStrength") or 0) or None,
        problem and f"Series {label} {problem}",
        places=[Place(path, labels[slices[0]]) for _, slices in volumes],
    )


def _by_position(frames: list[Frame]) -> list[list[Frame]]:
    """For each slice position, its frames in the order of time."""
    levels = heights(frames)
    order = np.argsort(levels, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(levels[order]) > SAME_PLACE_MM) + 1)
    return [sorted((frames[index] for index in part), key=_moment) for part in parts]


def _moment(frame: Frame) -> tuple[int, ...]:
    numbers = (frame.header.get(key) for key in ("TemporalPositionIdentifier", "AcquisitionNumber", "InstanceNumber"))
    index = frame.value("FrameContentSequence", "TemporalPositionIndex")
    return (*(int(number or 0) for number in (index, *numbers)), frame.index)


def _frame_seconds(one_slice: list[Frame]) -> float | None:
    """By the clock, since a frame takes one repetition time only in single-shot scans."""
    stamps = [
        str(frame.value("FrameContentSequence", "FrameAcquisitionDateTime") or "")[8:21].split("+")[0].split("-")[0]
        or str(frame.header.get("AcquisitionTime") or "")
        for frame in one_slice
    ]
    if len(stamps) > 1 and all(stamps):
        clock = [3600 * at.hour + 60 * at.minute + at.second + at.microsecond / 1e6 for at in map(TM, stamps)]
        if (seconds := float(np.median(np.diff(clock)))) > 0:
            return round(seconds, 4)
    return None


def _echo_time(frame: Frame) -> float:
    return round(float(frame.value("MREchoSequence", "EffectiveEchoTime") or frame.header.get("EchoTime") or 0), 3)


def _image_type(frame: Frame) -> list[str]:
    return list(frame.value("MRImageFrameTypeSequence", "FrameType") or frame.header.get("ImageType") or ())


def _is_magnitude(frame: Frame) -> bool:
    if str(frame.header.get("Manufacturer")).startswith("GE") and _GE_IMAGE_KIND in frame.header:
        return frame.header[_GE_IMAGE_KIND].value in (0, b"\0\0")
    return is_magnitude([*_image_type(frame), frame.value("MRImageFrameTypeSequence", "ComplexImageComponent")])


def _is_diffusion(frames: list[Frame]) -> bool:
    weighted = any(frame.value("MRDiffusionSequence", "DiffusionBValue") for frame in frames)
    return weighted or "DIFFUSION" in _image_type(frames[0])


def _is_spin_echo(frame: Frame) -> bool:
    return frame.header.get("EchoPulseSequence") == "SPIN" or is_spin_echo(str(frame.header.get("ScanningSequence")))


def _mosaic(frame: Frame) -> Volume:
    with parsing(frame.path, "a Siemens mosaic"), warnings.catch_warnings(action="ignore"):
        from nibabel.nicom.dicomwrappers import wrapper_from_data

        wrapper = wrapper_from_data(read_dataset(frame.path, pixels=True))
        if not wrapper.is_mosaic:
            raise InputError(
                f"{frame.path} is a mosaic without the Siemens header that places its slices. Export it again, "
                "keeping the private tags."
            )
        affine = swap_lps_ras(wrapper.affine)[:, [1, 0, 2, 3]]
        return Volume(wrapper.get_data().transpose(1, 0, 2), affine, identity_of(frame.header))
