"""One small simulated pregnancy with scribbles and its result, for the tests of Slic-Seg."""

from functools import cache

import numpy as np

from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.simulation import draw_scribbles
from PlacentaSegLib.slicseg import segment_scribbles
from Testing.pregnancies import small_scan


@cache
def case():
    """Image, scribbles, and the true placenta."""
    scan = small_scan()
    return scan.image, draw_scribbles(scan.labels, 0), scan.labels.array == 1


def segment(image=None, scribbles=None, guide="none", **options):
    return segment_scribbles(image or case()[0], scribbles or case()[1], guide=guide, **options)


@cache
def plain_result():
    return segment()


def placenta(result):
    return result.labels.array == 1


def true_dice(result):
    return dice(placenta(result), case()[2])


def start_slice():
    return int(np.nonzero(case()[1].array)[2][0])


def used_slices(mask):
    return np.flatnonzero(mask.any(axis=(0, 1)))


def obeys(result, scribbles):
    return placenta(result)[scribbles.array == 1].all() and not placenta(result)[scribbles.array == 2].any()


def codes(result):
    return [notice.code for notice in result.warnings]
