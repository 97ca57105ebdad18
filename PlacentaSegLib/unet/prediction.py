"""From an image to the network's labels, with the evidence for and against them."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..measure.metrics import dice
from ..progress import Progress
from ..resampling import Resampling
from ..scanned import ScannedRegion
from ..segmentation import CAVITY, PLACENTA, Segmentation
from ..stack import StackOrder
from ..strokes import Strokes
from ..structures import STRUCTURES
from ..volume import Floats, Labels, Volume
from .cleaning import labels_from, without_strays
from .inference import Passes
from .preprocessing import prepare
from .quality import Evidence
from .runner import Runner


@dataclass(frozen=True, eq=False)
class Prediction:
    segmentation: Segmentation
    """On every slice, also beyond the bounds, and with the probability of placenta."""
    evidence: Evidence


def predict_image(
    runner: Runner,
    image: Volume,
    region: ScannedRegion,
    strokes: Strokes,
    slices: tuple[int, int] | None,
    contents: bool,
    progress: Progress,
) -> Prediction:
    """The network also sees the slices beyond the bounds: they are context, and they show what the bounds cut off.

    With `contents`, the cavity is split as far as the model can.
    """
    axis, box = strokes.slice_axis, region.box
    scanned = image.cropped(box)
    order = StackOrder.of(scanned, axis)
    stack, config = order.to_stack(scanned), runner.config
    prepared = prepare(stack, config.preprocessing)
    spacing = stack.spacing * stack.shape / prepared.shape
    scribbles = _on_network_grid(strokes, image, stack, prepared.shape)
    passes, provenance, warnings = runner.run(
        prepared, spacing, scribbles, progress, config.blocks.reformats(stack.spacing.tolist())
    )

    structures = tuple(STRUCTURES[name] for name in config.architecture.structures)
    structures = tuple(each for each in structures if contents or each.part_of is None)
    labels, probability = np.zeros_like(image.array, np.uint8), np.zeros_like(image.array, np.float32)
    evidence = Evidence()
    if passes is not None:
        numbers = np.array([order.renumber(index) for index in range(stack.shape[0])]) + box[axis].start
        allowed = np.ones(len(numbers), bool) if slices is None else (numbers >= min(slices)) & (numbers <= max(slices))
        mean, marked = passes.probabilities.mean(axis=0), None if scribbles is None else scribbles[passes.box]
        placenta, cavity = mean[PLACENTA], mean[CAVITY:].sum(axis=0)
        if config.plausibility.one_piece:
            placenta, cavity = without_strays(placenta, cavity, allowed[passes.box[0]], spacing, marked)
        evidence = _evidence(passes, placenta, cavity, stack.voxel_ml * stack.array.size / prepared.size)
        maps = [placenta, cavity, *(mean[CAVITY + 1 :] - mean[CAVITY] if len(structures) > CAVITY else ())]
        place, (placenta, cavity, *parts) = Resampling(prepared.shape[1:], stack.shape[1:]).placed(passes.box, maps)
        order.as_stack(labels[box])[place] = labels_from(placenta, cavity, parts)
        order.as_stack(probability[box])[place] = placenta
    segmentation = Segmentation(
        image.with_array(labels),
        axis,
        structures,
        provenance=provenance,
        warnings=warnings,
        probability=image.with_array(probability),
    )
    return Prediction(replace(segmentation, bounds=(min(slices), max(slices)) if slices else None), evidence)


def _on_network_grid(strokes: Strokes, image: Volume, stack: Volume, shape: tuple[int, ...]) -> Labels | None:
    if not strokes.values.size:
        return None
    places = (stack.to_index(image.to_world(strokes.indices)) + 0.5) * shape / stack.shape + 1e-3
    places, scribbles = np.clip(places.astype(int), 0, np.array(shape) - 1), np.zeros(shape, np.uint8)
    for value in np.unique(strokes.values)[::-1]:  # where both fall on one pixel, the placenta's stays
        scribbles[tuple(places[strokes.values == value].T)] = value
    return scribbles


def _evidence(passes: Passes, placenta: Floats, cavity: Floats, voxel_ml: float) -> Evidence:
    """Sizes are of the whole uterus, so that narrow bounds do not make it implausible."""
    labels = labels_from(placenta, cavity, [])
    found, rest = labels == PLACENTA, labels == CAVITY
    size = max(int(found.sum()), 1)
    # Placenta found outside the uterus was dropped already, so it does not count against the rest.
    each = (passes.probabilities[:, PLACENTA] > 0.5) & (placenta > 0)
    return Evidence(
        placenta_ml=np.count_nonzero(found) * voxel_ml,
        cavity_ml=np.count_nonzero(rest) * voxel_ml,
        confidence=float(placenta[found].sum()) / size,
        cavity_confidence=float(cavity[rest].sum()) / max(int(rest.sum()), 1),
        stability=float(np.mean([dice(*pair) for pair in combinations(each, 2)] or 1)),
        doubt=float(np.abs(found - placenta).sum()) / size,
        three_planes=passes.three_planes,
    )
