import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from PlacentaSegLib.errors import CancelledError, InputError, RefusalError
from PlacentaSegLib.graphcut.cut import minimum_cut
from PlacentaSegLib.graphcut.refinement import CutView
from PlacentaSegLib.io import read_image, read_labels, read_scribbles
from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.simulation import draw_scribbles
from PlacentaSegLib.slicseg import PRESETS, Parameters, ScribbleSession
from PlacentaSegLib.volume import Volume
from Testing.pregnancies import small_scan
from Testing.scribbled import case, codes, obeys, placenta, plain_result, segment, start_slice, true_dice, used_slices


def test_scribbles_on_one_slice_give_the_whole_placenta_and_its_ends():
    result, (image, scribbles, truth) = plain_result(), case()
    assert true_dice(result) > 0.85 and obeys(result, scribbles)
    assert np.abs(used_slices(placenta(result))[[0, -1]] - used_slices(truth)[[0, -1]]).max() <= 2
    assert result.labels.same_grid(image) and not result.has_cavity and not result.warnings
    assert dice(result.probability.array > 0.5, placenta(result)) > 0.95
    assert json.loads(json.dumps(result.provenance))["guide"] == "none"


@pytest.mark.parametrize("name", ["ssfse-axial", "haste-sagittal", "haste-axial"])
def test_the_real_cases_reach_their_model_labelled_outlines(real_data, name):
    folder = real_data / name
    result = segment(read_image(folder / "image.nii.gz"), read_scribbles(folder / "scribbles.nii.gz"))
    reference = read_labels(folder / "reference.nii.gz").array
    assert dice(placenta(result)[reference != 255], reference[reference != 255] == 1) > 0.82


def test_bounds_that_cut_the_placenta_say_so_and_nothing_lies_outside_them():
    result = segment(slices=(start_slice() + 1, start_slice() - 1))
    assert result.bounds == (start_slice() - 1, start_slice() + 1) and result.cut_by_bounds == (1,)
    for mask in (placenta(result), result.probability.array > 0):
        assert used_slices(mask).tolist() == [start_slice() - 1, start_slice(), start_slice() + 1]


def test_bounds_at_the_placentas_own_ends_cut_nothing():
    result = segment(slices=tuple(used_slices(case()[2])[[0, -1]].tolist()))
    assert result.cut_by_bounds == () and true_dice(result) > 0.85


def test_a_preview_is_the_start_slice_alone():
    image, scribbles, truth = case()
    found = placenta(ScribbleSession(image, guide="none").preview(scribbles, start_slice()))
    assert used_slices(found).tolist() == [start_slice()]
    assert dice(found[..., start_slice()], truth[..., start_slice()]) > 0.85


def test_a_preview_of_a_slice_without_a_placenta_stroke_is_refused():
    with pytest.raises(InputError, match="no placenta scribble"):
        ScribbleSession(case()[0], guide="none").preview(case()[1], 0)


def test_a_prior_that_covers_only_some_slices_starts_a_view():
    image, _, truth = case()
    prior = np.full(image.shape, np.nan, np.float32)
    known = np.s_[..., start_slice() - 2 : start_slice() + 2]
    prior[known] = ndimage.gaussian_filter(truth[known].astype(np.float32), (2, 2, 0))
    assert true_dice(ScribbleSession(image, guide="none").segment_from_prior(image.with_array(prior))) > 0.85


def test_a_prior_without_placenta_is_refused():
    image = case()[0]
    with pytest.raises(RefusalError, match="no placenta"):
        ScribbleSession(image, guide="none").segment_from_prior(image.with_array(np.full(image.shape, np.nan)))


def test_the_cut_over_one_view_is_the_3d_refinement():
    image, scribbles, _ = case()
    unrefined = segment(parameters=Parameters(refine="none"))
    view = CutView.of(image, unrefined, scribbles, Parameters().cut)
    refined = view.refined(*minimum_cut([view.grid], Parameters().energy))
    np.testing.assert_array_equal(refined.labels.array, plain_result().labels.array)
    assert (refined.labels.array != unrefined.labels.array).any()


def test_each_of_the_papers_variants_is_another_result_that_obeys_the_scribbles():
    changes = [{}, {"online": False}, {"features": "intensity"}, {"crf": False}, {"refine_on": "intensity"}]
    results = [segment(parameters=replace(PRESETS["paper"], **change)) for change in changes]
    assert all(obeys(result, case()[1]) for result in results)
    assert len({result.labels.array.tobytes() for result in results}) == len(changes)
    assert true_dice(results[0]) > 0.6


def test_slices_that_moved_are_aligned_and_the_result_goes_back_on_the_acquired_grid():
    scan = small_scan(motion_mm=5)
    scribbles = draw_scribbles(scan.labels, 0)
    result = segment(scan.image, scribbles, parameters=Parameters(correct_motion=True))
    assert dice(placenta(result), scan.labels.array == 1) > 0.85 and obeys(result, scribbles)


def test_scribbles_in_noise_bring_a_warning_and_slices_to_review():
    image = case()[0]
    result = segment(image.with_array(np.random.default_rng(0).random(image.shape)))
    assert "uncertain_outline" in codes(result)
    assert result.review_slices and all(0 <= index < image.shape[2] for index in result.review_slices)


def test_an_outline_larger_than_any_placenta_is_refused():
    image, scribbles = (Volume(each.array, each.affine @ np.diag([3.5, 3.5, 2, 1])) for each in case()[:2])
    with pytest.raises(RefusalError, match="larger than any placenta"):
        segment(image, scribbles)


def test_progress_rises_to_one_and_can_cancel():
    fractions = []
    segment(progress=lambda fraction, step: fractions.append(fraction))
    assert len(fractions) > 5 and fractions == sorted(fractions) and fractions[-1] == 1

    def cancel(fraction, step):
        raise CancelledError

    with pytest.raises(CancelledError):
        segment(progress=cancel)


@pytest.mark.parametrize("change", [{"refine": "4d"}, {"sigma2": 0}, {"lambda1": -1}])
def test_senseless_parameters_are_refused(change):
    with pytest.raises(InputError):
        Parameters(**change)
