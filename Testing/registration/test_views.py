import numpy as np
import pytest

from PlacentaSegLib.registration.views import register_views
from PlacentaSegLib.registration.warp import Warp
from PlacentaSegLib.volume import transform_points
from Testing.pregnancies import registration_error_mm, small_scan, with_moved_header


def test_a_known_deformation_is_recovered_and_can_be_undone():
    axial, sagittal = small_scan(), small_scan(plane="sagittal", view=1, deformation_mm=6)
    warp = register_views(axial.image, axial.labels, sagittal.image).warp
    assert registration_error_mm(axial, sagittal, warp) < 1.5 < 3 < registration_error_mm(axial, sagittal, Warp())
    points = axial.labels.to_world(np.argwhere(axial.labels.array == 1))
    assert np.abs(warp.backward(warp.forward(points)) - points).max() < 0.1


@pytest.mark.parametrize(("mm", "degrees"), [(10, 5), (30, 8)])
def test_a_moved_header_is_recovered(mm, degrees):
    axial = small_scan()
    moved, move = with_moved_header(small_scan(plane="sagittal", view=1).image, mm, degrees)
    points = axial.labels.to_world(np.argwhere(axial.labels.array == 1))
    found = register_views(axial.image, axial.labels, moved).warp.forward(points)
    assert np.linalg.norm(found - transform_points(move, points), axis=1).mean() < 2


def test_no_stage_is_kept_where_the_headers_are_right_already():
    axial = small_scan()
    assert register_views(axial.image, axial.labels, axial.image).stages == ()


def test_stacks_that_are_far_apart_have_no_registration():
    axial = small_scan()
    assert register_views(axial.image, axial.labels, with_moved_header(axial.image, 900, 0)[0]) is None
