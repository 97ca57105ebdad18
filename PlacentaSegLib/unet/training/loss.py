"""Soft Dice plus cross-entropy, on labels that may say only part of the truth."""

import torch
from torch import Tensor

from ...segmentation import CAVITY, FETUS, FLUID, PLACENTA, UNLABELLED

_SMOOTHING = 1500  # voxels; without it, a block with a sliver of placenta would outweigh all others
_CONTENTS_WEIGHT = 0.5


def loss(logits: Tensor, labels: Tensor, cross_entropy: float) -> Tensor:
    """`logits` are (class, ...). The cavity's own label stands for any of its contents."""
    probability = logits.float().softmax(dim=0)
    background, placenta, *contents = probability.unbind()
    cavity, labelled = sum(contents[1:], contents[0]), labels != UNLABELLED
    in_placenta, in_cavity = labels == PLACENTA, labelled & (labels >= CAVITY)
    right = torch.where(in_placenta, placenta, torch.where(in_cavity, cavity, background))
    value = (_dice_loss(placenta, in_placenta, labelled) * 1.3 + _dice_loss(cavity, in_cavity, labelled) * 0.7) / 2
    surprise = -((right + 1e-7).log() * labelled).sum()
    if len(contents) > 1 and (split := in_cavity & (labels > CAVITY)).any():
        cord, fetus, fluid = contents
        which = torch.where(labels == FETUS, fetus, torch.where(labels == FLUID, fluid, cord))
        # A few split slices stand for all of the cavity.
        weight = _CONTENTS_WEIGHT * (in_cavity.sum() / split.sum()).clamp(max=4)
        surprise -= weight * (((which + 1e-7) / (cavity + 1e-7)).log() * split).sum()
        value += _CONTENTS_WEIGHT / 2 * _dice_loss(fetus, labels == FETUS, labelled & (split | ~in_cavity))
    return value + cross_entropy * surprise / labelled.sum().clamp(min=1)


def _dice_loss(probability: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    return 1 - (2 * (probability * truth).sum() + _SMOOTHING) / ((probability * known).sum() + truth.sum() + _SMOOTHING)
