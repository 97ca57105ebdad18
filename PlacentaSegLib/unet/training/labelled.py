"""Examples drawn from labelled scans."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from ...belonging import on_image
from ...errors import InputError
from ...io.exams import read_stack_image
from ...io.reading import read_structures
from ...io.recognition import structure_named
from ...progress import Progress, silent
from ...resampling import Resampling
from ...segmentation import CAVITY, FETUS, FLUID, PLACENTA, UNLABELLED, Segmentation
from ...stack import StackOrder, acquired_axis
from ...structures import ALL_SEGMENTS
from ...volume import Labels, Volume
from ..config import ModelConfig, Plausibility
from ..preprocessing import prepare
from .dataset import Case
from .source import Example, with_cord

_FINER = 0.8  # examples are kept at smaller pixels than the network's, since cropping blurs them once more
_SIZE_MARGIN = 3  # a result this many times smaller or larger than any labelled case is implausible

LabelMapping = Mapping[int, Sequence[int]]
"""For the placenta and the cavity, the user's label values that mean it. Other values are background."""


class LabelledSource:
    def __init__(
        self,
        training: Sequence[Case],
        validation: Sequence[Case],
        config: ModelConfig,
        mapping: LabelMapping | None = None,
        progress: Progress = silent,
    ) -> None:
        cases, examples, volumes, digest = [*training, *validation], [], [], hashlib.sha256()
        for number, case in enumerate(cases):
            progress(number / len(cases), f"Reading {case.name}")
            example, sizes = _load(case, config, mapping)
            examples.append(example)
            volumes.append(sizes)
            digest.update(example.image.tobytes() + example.labels.tobytes())
        self._training, self.validation = examples[: len(training)], examples[len(training) :]
        for name, group in (("training", volumes[: len(training)]), ("validation", volumes[len(training) :])):
            if group and not np.all(group, axis=1).any():
                raise InputError(
                    f"No {name} case has both structures. Give their label values with --placenta and --cavity."
                )
        # A patient with many stacks counts for more than one with a single stack, but not in proportion.
        stacks = Counter(case.patient for case in training)
        weights = np.array(
            [
                _interest(example) / stacks[case.patient] ** 0.6
                for case, example in zip(training, self._training, strict=True)
            ]
        )
        self._weights = weights / weights.sum()
        self.blocks_per_epoch = sum(len(example.image) for example in self._training)
        limits = _plausibility(config.plausibility, examples, np.array(volumes))
        self.config = replace(config, plausibility=limits)
        self.description: dict[str, Any] = {
            "data": "labelled scans",
            "training_cases": len(training),
            "validation_cases": len(validation),
            "fingerprint": digest.hexdigest()[:16],
        }

    def example(self, rng: Generator, position: int) -> Example:
        return self._training[rng.choice(len(self._training), p=self._weights)]


def read_case(case: Case, mapping: LabelMapping | None) -> tuple[Volume, Volume]:
    """The image, and its labels on its grid."""
    image, stored = read_stack_image(case.image, case.series, case.frame), read_structures(case.labels, case.segments)
    _require_same_place(stored, image, case)
    labels = stored.labels.with_array(_within_bounds(_mapped(stored, mapping, case), stored))
    before = np.count_nonzero(labels.array) * labels.voxel_ml
    labels = labels.resampled_to(image)
    if np.count_nonzero(labels.array) * labels.voxel_ml < 0.8 * before or (labels.array == UNLABELLED).all():
        raise InputError(f"{case.labels} does not label {case.image}. Check that they belong together.")
    return image, labels


def _load(case: Case, config: ModelConfig, mapping: LabelMapping | None) -> tuple[Example, list[float]]:
    image, labels = read_case(case, mapping)
    order = StackOrder.of(image, acquired_axis(image))
    stack = order.to_stack(image)
    settings = config.preprocessing
    if settings.pixel_mm:
        settings = replace(settings, pixel_mm=_FINER * settings.pixel_mm)
    prepared = prepare(stack, settings)
    truth = Resampling(stack.shape[1:], prepared.shape[1:]).nearest(order.to_stack(labels).array)
    counts = np.bincount(labels.array.ravel(), minlength=FLUID + 1) * labels.voxel_ml
    example = Example(prepared, with_cord(truth), stack.spacing * stack.shape / truth.shape)
    return example, [float(counts[PLACENTA]), float(counts[CAVITY : FLUID + 1].sum())]


def _interest(example: Example) -> float:
    """How often to show a stack: less if it holds no placenta, and least if it holds no uterus."""
    return (
        0.15 + 0.35 * bool(np.isin(example.labels, (CAVITY, FETUS, FLUID)).any()) + 0.5 * (PLACENTA in example.labels)
    )


def _require_same_place(stored: Segmentation, image: Volume, case: Case) -> None:
    """Labels of the image's size were drawn on its voxels, so a header that puts them elsewhere is wrong."""
    labels = stored.labels
    if sorted(labels.shape) == sorted(image.shape):
        own, its = (each.to_world(list(product(*((0, size - 1) for size in each.shape)))) for each in (labels, image))
        apart_mm = np.linalg.norm(own[:, None] - its, axis=2).min(axis=1).max()
        if apart_mm > image.spacing.min() / 2:
            raise InputError(
                f"{case.labels} has the size of {case.image}, but its origin, spacing or orientation puts it up to "
                f"{apart_mm:.3g} mm away. Give it the image's header."
            )
    if stored.scan_sample and (labels.array == PLACENTA).any():
        try:
            on_image(stored, image)
        except InputError as error:
            raise InputError(f"{case.labels}: {error}") from error


def _within_bounds(labels: Labels, stored: Segmentation) -> Labels:
    """What the bounding slices cut off is not background."""
    if not (stored.bounds and stored.cut_by_bounds):
        return labels
    planes = np.moveaxis(labels := labels.copy(), stored.slice_axis, 0)
    planes[: stored.bounds[0]] = planes[stored.bounds[1] + 1 :] = UNLABELLED
    return labels


def _mapped(stored: Segmentation, mapping: LabelMapping | None, case: Case) -> Labels:
    ignored = [value for name, values in case.label_names.items() if name.casefold() == "ignore" for value in values]
    table = np.zeros(256, np.uint8)
    table[[UNLABELLED, *ignored]] = UNLABELLED
    meanings = mapping or _named(case) or {value: [value] for value in {CAVITY, *(s.label for s in stored.structures)}}
    for label in sorted(meanings, key=lambda label: (label == PLACENTA, label)):  # a uterus may include its parts
        table[[value for value in meanings[label] if mapping or value not in ignored]] = label
    if mapping is None and (
        others := [value for value in np.unique(stored.labels.array) if value and not table[value]]
    ):
        raise InputError(
            f"{case.labels} has the label values {list(map(int, others))} besides the placenta's and the cavity's. "
            "Say which values those are with --placenta and --cavity."
        )
    return table[stored.labels.array]


def _named(case: Case) -> LabelMapping:
    """The values that dataset.json gives to our structures, if it names any."""
    meanings: dict[int, list[int]] = {}
    for name, values in case.label_names.items():
        if structure := structure_named(name, ALL_SEGMENTS):
            meanings.setdefault(structure.label, []).extend(values)
    if meanings and PLACENTA not in meanings:
        raise InputError("No label in dataset.json is called placenta. Give the values with --placenta and --cavity.")
    return meanings


def _plausibility(inherited: Plausibility, examples: Sequence[Example], volumes: np.ndarray) -> Plausibility:
    """The inherited limits, widened to take in the user's own cases."""
    complete = [index for index, example in enumerate(examples) if (example.labels != UNLABELLED).all()]
    placenta, cavity = volumes[[index for index in complete if volumes[index].all()]].reshape(-1, 2).T

    def widened(limits: tuple[float, float], values: np.ndarray) -> tuple[float, float]:
        return float((values / _SIZE_MARGIN).min(initial=limits[0])), float(
            (values * _SIZE_MARGIN).max(initial=limits[1])
        )

    return Plausibility(
        widened(inherited.placenta_ml, placenta),
        widened(inherited.cavity_ml, cavity),
        widened(inherited.placenta_share, placenta / (placenta + cavity)),
        inherited.min_confidence,
        inherited.min_cavity_confidence,
        inherited.min_stability,
        one_piece=all(_is_one_piece(examples[index].labels > 0) for index in complete),
    )


def _is_one_piece(mask: np.ndarray) -> bool:
    # Two structures drawn one after the other often leave a thin gap between them.
    pieces, _ = ndimage.label(ndimage.maximum_filter(mask, (1, 3, 3)))
    sizes = np.bincount(pieces[mask], minlength=1)
    return bool(sizes.max() >= 0.97 * sizes.sum())
