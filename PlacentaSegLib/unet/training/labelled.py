"""Blocks drawn from labelled scans."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from ...errors import InputError
from ...io import read_image, read_labels
from ...progress import Progress, silent
from ...resampling import Resampling
from ...segmentation import CAVITY, PLACENTA, UNLABELLED
from ...stack import StackOrder, acquired_axis
from ...volume import Labels, Volume
from ..config import ModelConfig, Plausibility
from ..preprocessing import prepare
from .dataset import Case
from .source import Example

_ON_STRUCTURE = 0.7  # the share of blocks centred on a slice with a label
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
            if not np.all(group, axis=1).any():
                raise InputError(
                    f"No {name} case has both structures. Give their label values with --placenta and --cavity."
                )
        self._slices = config.blocks.slices
        self.blocks_per_epoch = sum(len(example.image) for example in self._training)
        # Slic-Seg's judges know the simulator's outlines, and would overrule those that the user has taught.
        limits = _plausibility(config.plausibility, examples, np.array(volumes))
        self.config = replace(config, plausibility=limits, second_opinion=False)
        self.description: dict[str, Any] = {
            "data": "labelled scans",
            "training_cases": len(training),
            "validation_cases": len(validation),
            "fingerprint": digest.hexdigest()[:16],
        }

    def block(self, rng: Generator, position: int) -> Example:
        example = self._training[rng.integers(len(self._training))]
        labelled = example.labels != UNLABELLED
        choices = np.flatnonzero((labelled & (example.labels > 0)).any(axis=(1, 2)))
        if not len(choices) or rng.random() > _ON_STRUCTURE:
            choices = np.flatnonzero(labelled.any(axis=(1, 2)))
        indices = rng.choice(choices) + (np.arange(self._slices) - rng.integers(self._slices)) * example.slice_step
        indices = np.clip(indices, 0, len(example.image) - 1)
        return Example(example.image[indices], example.labels[indices])


def _load(case: Case, config: ModelConfig, mapping: LabelMapping | None) -> tuple[Example, list[float]]:
    image, labels = read_image(case.image), read_labels(case.labels)
    labels = labels.with_array(_mapped(labels, mapping, case))
    before = np.count_nonzero(labels.array) * labels.voxel_ml
    labels = labels.resampled_to(image)
    if np.count_nonzero(labels.array) * labels.voxel_ml < 0.8 * before or (labels.array == UNLABELLED).all():
        raise InputError(f"{case.labels} does not label {case.image}. Check that they belong together.")
    order = StackOrder.of(image, acquired_axis(image))
    stack = order.to_stack(image)
    prepared = prepare(stack, config.preprocessing)
    truth = Resampling(stack.shape[1:], prepared.shape[1:]).nearest(order.to_stack(labels).array)
    sizes = [int(np.count_nonzero(labels.array == value)) * labels.voxel_ml for value in (PLACENTA, CAVITY)]
    return Example(prepared, truth, config.preprocessing.slice_step(stack.spacing[0])), sizes


def _mapped(labels: Volume, mapping: LabelMapping | None, case: Case) -> Labels:
    if mapping is None:
        if others := set(np.unique(labels.array).tolist()) - {0, PLACENTA, CAVITY, UNLABELLED}:
            raise InputError(
                f"{case.labels} has the label values {sorted(others)} besides 1 and 2. "
                "Say which values are the placenta and the cavity with --placenta and --cavity."
            )
        return labels.array
    table = np.zeros(256, np.uint8)
    table[UNLABELLED] = UNLABELLED
    for structure, values in mapping.items():
        table[list(values)] = structure
    return table[labels.array]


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
        inherited.min_stability,
        inherited.sure_confidence,
        one_piece=all(_is_one_piece(examples[index].labels > 0) for index in complete),
    )


def _is_one_piece(mask: np.ndarray) -> bool:
    # Two structures drawn one after the other often leave a thin gap between them.
    pieces, _ = ndimage.label(ndimage.maximum_filter(mask, (1, 3, 3)))
    sizes = np.bincount(pieces[mask], minlength=1)
    return bool(sizes.max() >= 0.97 * sizes.sum())
