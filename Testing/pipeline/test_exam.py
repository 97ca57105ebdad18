"""Most stacks start from their true labels, so that these tests are of the joining and not of the network."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from PlacentaSegLib import Exam, RefusalError, Segmentation, Stack, Volume, read_image, segment_exam
from PlacentaSegLib.segmentation import Estimate
from PlacentaSegLib.structures import ALL_SEGMENTS
from Testing.pregnancies import restored, small_scan, with_moved_header

PLANES = ("axial", "sagittal", "coronal")


def stack(plane, box=np.s_[:, :, :], width=0.1, **options):
    scan = small_scan(plane=plane, view=PLANES.index(plane), deformation_mm=2.0 * PLANES.index(plane), **options)
    start = Segmentation(scan.structures.cropped(box), 2, ALL_SEGMENTS, estimate=Estimate.within(width))
    return Stack(plane, scan.image.cropped(box), start=start)


def moved(one):
    image = with_moved_header(one.image, 30, 80)[0]
    return replace(one, image=image, start=replace(one.start, labels=image.with_array(one.start.labels.array)))


def true_ml(label=1):
    return np.count_nonzero(small_scan().structures.array == label) * small_scan().image.voxel_ml


def through(share):
    return int(np.quantile(np.nonzero(small_scan().labels.array == 1)[2], share))


@cache
def both():
    return segment_exam(Exam([stack("axial"), stack("sagittal")]))


def used(result):
    return [each.used for each in result.stacks]


def test_two_stacks_give_the_true_volumes_and_an_interval_as_wide_as_their_own():
    found = both().measurements
    assert (
        found.placenta_ml == pytest.approx(true_ml(), rel=0.05) and not found.truncated and used(both()) == [True] * 2
    )
    assert found.fetus_ml == pytest.approx(true_ml(3), rel=0.1)
    assert both().segmentation.estimate.log_half_width == pytest.approx(0.1)


def test_order_names_a_localiser_a_copy_and_another_womans_stack_change_nothing():
    axial, sagittal = replace(stack("axial"), name="z"), replace(stack("sagittal"), name="a")
    copy = restored(axial.image.with_array(axial.image.array * 2.5), (1, 0, 2), (True, False, True))
    localiser = axial.image.cropped(np.s_[:, :, ::4])
    result = segment_exam(Exam([stack("coronal", seed=3), copy, sagittal, localiser, axial]))
    assert np.array_equal(result.segmentation.labels.array, both().segmentation.labels.array)
    assert used(result) == [False, False, True, False, True]
    for outcome, words in zip(result.stacks, ("not hers", "duplicate of z", "joined", "20 mm apart"), strict=False):
        assert words in outcome.reason


@pytest.mark.parametrize("overlap", [0, 4])
def test_stacks_that_each_cover_a_part_give_the_whole_placenta(overlap):
    lower, upper = stack("axial", np.s_[:, :, : through(0.5) + overlap]), stack("axial", np.s_[:, :, through(0.5) :])
    found = segment_exam(Exam([lower, upper])).measurements
    assert found.placenta_ml == pytest.approx(true_ml(), rel=0.05) and not found.truncated
    assert found.fetus_ml is None and "whole fetus" in found.omitted["fetus_ml"]


def test_a_placenta_that_no_stack_covers_is_truncated():
    parts = [stack("axial", np.s_[:, :, : through(0.5)]), stack("axial", np.s_[:, :, 5 : through(0.7)])]
    found = segment_exam(Exam(parts)).measurements
    assert "placenta" in found.truncated and found.placenta_interval_ml[1] is None


def test_a_wrong_outline_is_outvoted_and_named():
    wrong = stack("coronal")
    swapped = np.uint8([0, 2, 2, 1, 4])[wrong.start.labels.array]
    wrong = replace(wrong, start=replace(wrong.start, labels=wrong.image.with_array(swapped)))
    result = segment_exam(Exam([wrong, stack("axial"), stack("sagittal")]))
    assert used(result) == [False, True, True] and "outvoted" in result.stacks[0].reason
    assert result.measurements.placenta_ml == pytest.approx(true_ml(), rel=0.05)
    assert "coronal" in next(each.message for each in result.measurements.warnings if each.code == "stack_left_out")


@pytest.mark.parametrize("how", ["edited", "corrections"])
@pytest.mark.parametrize(("others", "share"), [(PLANES[1:2], 0.62), (PLANES[1:], 0.45)])
def test_a_large_correction_is_neither_outvoted_nor_a_reason_to_refuse(how, others, share):
    own = stack("axial")
    labels = own.start.labels.array.copy()
    labels[..., through(share) :] *= labels[..., through(share) :] != 1
    start = replace(own.start, labels=own.image.with_array(labels), estimate=None, provenance={how: 1})
    result = segment_exam(Exam([replace(own, start=start), *(stack(plane, width=0.06) for plane in others)]))
    assert used(result)[0]
    if len(others) == 1:
        assert result.measurements.placenta_ml == pytest.approx(np.sum(labels == 1) * own.image.voxel_ml, rel=0.1)
        assert "uncertain" in [notice.code for notice in result.measurements.warnings]


def test_a_mother_who_moved_has_her_stacks_combined_by_volume():
    stacks = [stack("axial"), moved(stack("sagittal"))]
    volumes = [np.count_nonzero(each.start.labels.array == 1) * each.image.voxel_ml for each in stacks]
    result = segment_exam(Exam(stacks))
    assert used(result) == [True, True] and result.measurements.placenta_ml == pytest.approx(np.sqrt(np.prod(volumes)))
    assert "combined_by_volume" in [notice.code for notice in result.measurements.warnings]


def test_two_women_with_a_stack_each_are_refused():
    with pytest.raises(RefusalError, match="two women"):
        segment_exam(Exam([stack("axial"), stack("sagittal", seed=3, weeks=31)]))


def test_an_exam_with_nothing_usable_gives_each_stacks_reason():
    noise = Volume(np.random.default_rng(0).random((60, 60, 20)), np.diag([3, 3, 5, 1]))
    with pytest.raises(RefusalError, match=r"(?s)1: No pregnant uterus.*2: It has only 3 slices"):
        segment_exam(Exam([noise, noise.cropped(np.s_[:, :, :3])]))


def test_the_real_stacks_give_one_volume_in_any_order(real_data):
    images = [read_image(real_data / f"haste-{name}" / "image.nii.gz") for name in PLANES]
    first, second = (segment_exam(Exam(order)) for order in (images, images[::-1]))
    assert used(first) == [True] * 3 and first.measurements.placenta_ml == second.measurements.placenta_ml
