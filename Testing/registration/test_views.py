import numpy as np
import pytest

from PlacentaSegLib import read_image, segment
from PlacentaSegLib.registration.views import register_views
from PlacentaSegLib.registration.warp import Warp
from PlacentaSegLib.volume import Volume, transform_points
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


def swelling_of(labels, warp):
    points = labels.to_world(np.argwhere(labels.array == 1)[::10])
    jacobians = np.stack([warp.forward(points + step) - warp.forward(points) for step in np.eye(3)], axis=-1)
    return np.linalg.det(jacobians).mean()


def test_the_warp_resists_swelling_even_where_that_would_match_better():
    axial, sagittal = small_scan(), small_scan(plane="sagittal", view=1).image
    larger = np.diag([1.05, 1.05, 1.05, 1])  # by 16 %
    larger[:3, 3] = -0.05 * axial.labels.to_world(np.argwhere(axial.labels.array == 1)).mean(axis=0)
    warp = register_views(axial.image, axial.labels, Volume(sagittal.array, larger @ sagittal.affine)).warp
    assert 1 < swelling_of(axial.labels, warp) < 1.12


def test_the_warp_between_real_stacks_keeps_the_placentas_volume(real_data):
    fixed, moving = (read_image(real_data / name / "image.nii.gz") for name in ("haste-coronal", "haste-sagittal"))
    labels = segment(fixed).labels
    assert swelling_of(labels, register_views(fixed, labels, moving).warp) == pytest.approx(1, abs=0.03)


def test_no_stage_is_kept_where_the_headers_are_right_already():
    axial = small_scan()
    assert register_views(axial.image, axial.labels, axial.image).stages == ()


def test_stacks_that_are_far_apart_have_no_registration():
    axial = small_scan()
    assert register_views(axial.image, axial.labels, with_moved_header(axial.image, 900, 0)[0]) is None
