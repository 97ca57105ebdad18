from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from PlacentaSegLib.measure import measure, thickness_at
from PlacentaSegLib.segmentation import Estimate, Notice, Segmentation
from PlacentaSegLib.structures import ALL_SEGMENTS, RESULT_SEGMENTS
from PlacentaSegLib.volume import Volume
from Testing import shapes

_, SMALL = shapes.small_case()


def codes(measurements):
    return [notice.code for notice in measurements.warnings]


def relabelled(array):
    return replace(SMALL, labels=SMALL.labels.with_array(array.astype(np.uint8)))


@pytest.mark.parametrize("shape", [shapes.disc, shapes.lens, shapes.lining, shapes.dome])
@pytest.mark.parametrize("grid", [{}, {"degrees": (70, 30, 10)}, {"degrees": (12, -9, 5), "shear": 0.3}])
def test_known_shapes_on_oblique_thick_slices_give_their_known_measures(shape, grid):
    found = measure(shape().on_grid(**grid))
    for key, known in shape().known.items():
        assert getattr(found, key) == pytest.approx(known, rel=0.02 if key.endswith(("ml", "percent")) else 0.07), key
    assert not found.warnings


@given(axes=st.permutations(range(3)), flips=st.tuples(*[st.sampled_from([1, -1])] * 3), origin=st.integers(-500, 500))
def test_axis_order_flips_and_origin_change_no_measure(axes, flips, origin):
    affine = SMALL.labels.affine[:, [*axes, 3]]
    affine[:3, 3] += origin
    labels = Volume(SMALL.labels.array.transpose(axes), affine).cropped(tuple(slice(None, None, one) for one in flips))
    os = shapes.wall_point(75, radius=55)
    found, expected = (
        measure(Segmentation(labels, axes.index(2), RESULT_SEGMENTS), os=os + origin),
        measure(SMALL, os=os),
    )
    assert found.row() == pytest.approx(expected.row(), abs=0.002)


def test_the_thickness_map_follows_a_placenta_that_thins_towards_its_edge():
    labels = shapes.lens(75, 32).on_grid().labels
    radii = np.array([0, 30, 50])
    heights = 16 * np.sqrt(1 - (radii / 75) ** 2)
    assert thickness_at(labels, np.c_[radii, [0] * 3, heights]) == pytest.approx(2 * heights, rel=0.07)


@pytest.mark.parametrize("axis", range(3))
def test_a_placenta_cut_by_any_side_of_the_stack_gives_only_lower_bounds(axis):
    middle = int(np.median(np.nonzero(SMALL.labels.array == 1)[axis]))
    labels = SMALL.labels.cropped(tuple(slice(middle if one == axis else 0, None) for one in range(3)))
    found = measure(replace(SMALL, labels=labels), weeks=27)
    assert "placenta" in found.truncated and "placenta" in found.row()["truncated"] and "truncated" in codes(found)
    assert found.lines()[0].value.startswith("at least")
    assert found.references == ()
    for key in ("placenta_share_percent", "mean_thickness_mm", "maternal_area_cm2", "peterson", "svrtk"):
        assert "truncated" in found.omitted[key]
        assert key not in found.to_json()


def test_a_cavity_cut_by_the_bounds_withholds_the_share_but_not_the_placentas_measures():
    found = measure(replace(SMALL, cut_by_bounds=(2,)), weeks=27)
    assert (found.truncated, found.placenta_share_percent, len(found.references)) == (("cavity",), None, 2)


def test_unlabelled_slices_make_a_volume_a_lower_bound():
    array = SMALL.labels.array.copy()
    array[:, :, ::3] = 255
    assert measure(relabelled(array), shape=False).truncated == ("placenta", "cavity")


def test_without_a_cavity_its_volume_and_the_two_sides_are_unknown_rather_than_zero():
    found = measure(replace(relabelled(SMALL.labels.array == 1), structures=RESULT_SEGMENTS[:1]))
    assert (found.cavity_ml, found.total_ml, found.fetal_area_cm2) == (None, None, None)
    assert "not segmented" in found.omitted["fetal_area_cm2"]
    assert found.mean_thickness_mm == measure(SMALL).mean_thickness_mm


def test_slices_too_thick_for_the_placenta_give_no_shape():
    found = measure(shapes.disc(60, 12).on_grid(spacing=(2, 2, 8)))
    assert found.max_thickness_mm is None
    assert "too thin" in found.omitted["max_thickness_mm"]


@pytest.mark.parametrize(("spacing", "doubtful"), [((1, 1, 1), True), ((0.74, 0.74, 1), True), ((1, 1, 4), False)])
def test_a_header_without_real_spacing_gets_a_warning_and_no_centiles(spacing, doubtful):
    found = measure(replace(SMALL, labels=Volume(SMALL.labels.array, np.diag([*spacing, 1]))), weeks=27, shape=False)
    assert ("no_spacing" in codes(found), not found.references) == (doubtful, doubtful)


def test_odd_labels_get_their_warnings_beside_the_methods_own():
    array = np.zeros(SMALL.labels.shape)
    array[5:9, 5:9, 5:9] = array[20:24, 5:9, 5:9] = 1
    array[30, 30, 9] = 3
    found = measure(replace(relabelled(array), warnings=(Notice("own", ""),)))
    assert set(codes(found)) == {"own", "pieces", "other_labels", "implausible_volume"}


@pytest.mark.parametrize("voxels", [0, 1])
def test_an_empty_or_tiny_placenta_is_measured_with_a_warning(voxels):
    array = np.zeros(SMALL.labels.shape)
    array[9, 9, 9] = voxels
    found = measure(relabelled(array), os=(0, 0, 0))
    assert found.placenta_ml == voxels * SMALL.labels.voxel_ml
    assert "implausible_volume" in codes(found)


def with_fetus(segmentation=SMALL):
    """A ball of 20 mm radius in the fluid."""
    labels = segmentation.labels
    radii = np.linalg.norm(labels.to_world(np.moveaxis(np.indices(labels.shape), 0, -1)) - (0, 0, -20), axis=-1)
    array = np.where(labels.array == 2, np.where(radii < 20, 3, 4), labels.array).astype(np.uint8)
    return replace(segmentation, labels=labels.with_array(array), structures=ALL_SEGMENTS)


def test_the_fetus_and_the_fluid_add_up_to_the_cavity_and_give_a_weight_and_centiles():
    found, ball_ml = measure(with_fetus(), weeks=30), 4 / 3 * np.pi * 2**3
    assert found.fetus_ml == pytest.approx(ball_ml, rel=0.02)
    assert found.fetus_ml + found.fluid_ml == pytest.approx(found.cavity_ml) == measure(SMALL).cavity_ml
    assert found.fetal_area_cm2 == measure(SMALL).fetal_area_cm2
    assert found.fetal_weight_kg == pytest.approx(0.12 + 1.031 * ball_ml / 1000, abs=0.001)
    medians = {reference.id: round(reference.p50_ml) for reference in found.references}
    assert medians == {"svrtk": 644, "svrtk_fetus": 1418, "svrtk_fluid": 618}
    assert found.row()["svrtk_fetus_position"] == "below"
    assert not found.warnings


def test_a_cut_fetus_has_no_weight_and_a_cut_cavity_makes_the_fluid_a_lower_bound():
    found = measure(replace(with_fetus(), cut_by_bounds=(2,)), weeks=30, shape=False)
    assert (found.truncated, "svrtk_fluid" in found.omitted) == (("cavity", "fluid"), True)
    assert found.fetal_weight_kg
    found = measure(replace(with_fetus(), cut_by_bounds=(3,)), weeks=30, shape=False)
    assert (found.fetal_weight_kg, "svrtk_fetus" in found.omitted) == (None, True)
    assert "cavity" in found.truncated


def test_the_interval_scales_the_outline_and_has_no_upper_end_if_truncated():
    outline_ml, sure = measure(SMALL).placenta_ml, replace(SMALL, estimate=Estimate(0.9, 1.1))
    found = measure(sure, shape=False)
    assert (found.placenta_interval_ml, codes(found)) == (pytest.approx((0.9 * outline_ml, 1.1 * outline_ml)), [])
    assert measure(replace(sure, cut_by_bounds=(1,)), shape=False).to_json()["placenta_interval_ml"][1] is None
    found = measure(replace(SMALL, estimate=Estimate.within(0.3, best=1.2)), shape=False)
    assert (found.placenta_ml, codes(found)) == (pytest.approx(1.2 * outline_ml), ["uncertain", "combined_by_volume"])


def test_a_placenta_that_fills_the_uterus_gets_a_warning():
    assert codes(measure(relabelled(np.array([0, 2, 1])[SMALL.labels.array]), shape=False)) == ["implausible_share"]
