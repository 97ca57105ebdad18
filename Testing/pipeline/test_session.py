from functools import cache

import numpy as np
import pytest

from PlacentaSegLib import InputError, Options, RefusalError, Volume, measure, read_segmentation, segment, write_image
from PlacentaSegLib.io import write_segmentation
from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.measure.surface import padded
from PlacentaSegLib.simulation import draw_scribbles
from Testing.commands import run_json
from Testing.pregnancies import small_scan
from Testing.spoiling import in_a_dark_window, shaded, with_blank_slices


@cache
def plain(structures="default"):
    return segment(small_scan().image, options=Options(structures=structures))


def millilitres(result):
    return measure(result, shape=False).placenta_ml


def test_the_interval_holds_the_true_volume_and_is_saved_with_the_result(tmp_path):
    truth = small_scan().labels
    low, high = measure(plain(), shape=False).placenta_interval_ml
    assert low < np.count_nonzero(truth.array == 1) * truth.voxel_ml < high < 1.4 * low
    write_segmentation(plain(), tmp_path / "kept.nii.gz")
    assert run_json("measure", tmp_path / "kept.nii.gz")["placenta_interval_ml"] == pytest.approx([low, high], abs=0.01)


def test_all_structures_split_the_cavity_and_change_nothing_else():
    split, truth = plain("all"), small_scan().structures.array
    assert np.array_equal(split.merged.labels.array, plain().labels.array) and plain().labels.array.max() == 2
    assert dice(split.labels.array == 3, truth == 3) > 0.85 and dice(split.labels.array == 4, truth == 4) > 0.8
    assert measure(split, shape=False).cavity_ml == measure(plain(), shape=False).cavity_ml


@pytest.mark.parametrize("spoil", [lambda image: with_blank_slices(image, 18), in_a_dark_window, shaded])
def test_a_spoiled_copy_gives_about_the_clean_volume(spoil):
    assert millilitres(segment(spoil(small_scan().image))) == pytest.approx(millilitres(plain()), rel=0.1)


@pytest.mark.parametrize("guide", ["unet", "none"])
def test_scribbles_cross_blank_slices(guide):
    scan = small_scan()
    scribbles = draw_scribbles(scan.labels, 0)
    spoiled = with_blank_slices(scan.image, int(np.nonzero(scribbles.array)[2][0]) + 2)
    clean, bridged = (segment(image, scribbles, options=Options(guide=guide)) for image in (scan.image, spoiled))
    assert millilitres(bridged) == pytest.approx(millilitres(clean), rel=0.1)
    assert "blank_slices" in [notice.code for notice in bridged.warnings]


def test_padding_changes_no_label_and_hides_no_truncation():
    cut = small_scan().image.cropped(np.s_[:, :, :20])
    bare, wrapped = segment(cut), segment(padded(cut, np.array([9, 0, 4]), np.array([0, 30, 4])))
    assert np.array_equal(wrapped.labels.array[9:, :-30, 4:-4], bare.labels.array)
    assert measure(wrapped).truncated == ("placenta", "cavity") and measure(wrapped).placenta_interval_ml[1] is None


def test_a_pregnancy_with_no_placenta_in_view_is_named_as_such():
    scan = small_scan(site="fundal", weeks=30)
    lowest = np.flatnonzero((scan.labels.array == 1).any(axis=(0, 1)))[0]
    with pytest.raises(RefusalError, match="no placenta is in view"):
        segment(scan.image.cropped(np.s_[:, :, : lowest - 2]))


def test_one_kind_of_stroke_corrects_a_saved_result_which_keeps_its_structures_and_loses_its_interval(tmp_path):
    image, before = small_scan().image, plain("all")
    strokes = np.zeros(image.shape, np.uint8)
    strokes[..., 20][tuple(np.argwhere(before.labels.array[..., 20] == 1)[:40].T)] = 2
    write_image(image, tmp_path / "scan.nii")
    write_image(Volume(strokes, image.affine), tmp_path / "strokes.nii")
    write_segmentation(before, result := tmp_path / "result.seg.nrrd")
    printed = run_json("scribble", tmp_path / "scan.nii", tmp_path / "strokes.nii", "--from", result, "-o", result)
    after = read_segmentation(result).labels.array
    assert not (after[strokes == 2] == 1).any() and dice(after == 1, before.labels.array == 1) > 0.9
    assert "placenta_interval_ml" not in printed and printed["fetus_ml"] > 100


def test_the_fetus_needs_the_network():
    scan = small_scan()
    with pytest.raises(InputError, match="Only the network"):
        segment(scan.image, draw_scribbles(scan.labels, 0), options=Options(guide="none", structures="all"))


def test_bounds_past_the_stack_do_not_empty_a_previous_result():
    with pytest.raises(InputError, match="out of range"):
        segment(small_scan().image, previous=plain(), slices=(500, 600))
