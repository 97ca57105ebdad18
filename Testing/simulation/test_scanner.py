import numpy as np
import pytest
from scipy import ndimage

from PlacentaSegLib.measure.metrics import dice
from PlacentaSegLib.simulation import simulate
from PlacentaSegLib.simulation.tissues import Tissue
from Testing.pregnancies import small_scan

COARSE = {"pixel_mm": 4.0, "slice_mm": 8.0, "margin_mm": 10}


def millilitres(scan, label=1):
    return np.count_nonzero(scan.labels.array == label) * scan.labels.voxel_ml


def test_a_seed_always_gives_the_same_scan_and_another_seed_does_not():
    first, again, other = (simulate(seed, shape=(40, 40, 3)).image.array for seed in (5, 5, 6))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_two_views_show_the_same_placenta_in_the_same_place():
    axial, sagittal = small_scan(), small_scan(plane="sagittal", view=1)
    assert millilitres(axial) == pytest.approx(millilitres(sagittal), rel=0.02)
    assert dice(axial.labels.array == 1, sagittal.labels.resampled_to(axial.labels).array == 1) > 0.88


def test_the_recorded_slice_shifts_are_the_ones_in_the_scan():
    still, moved = (small_scan(motion_mm=motion) for motion in (0, 4))
    for index in range(12, 18):
        first, second = (ndimage.center_of_mass(scan.labels.array[..., index] > 0) for scan in (still, moved))
        assert np.subtract(first, second) * 2.0 == pytest.approx(moved.slice_shifts_mm[index], abs=0.4)


@pytest.mark.parametrize(("weeks", "lowest", "highest"), [(16, 60, 230), (28, 300, 900), (40, 500, 1500)])
def test_the_stack_covers_a_placenta_of_a_size_that_fits_its_age(weeks, lowest, highest):
    scan = small_scan(weeks=weeks, **COARSE)
    assert lowest < millilitres(scan) < highest
    assert scan.labels.array[1:-1, 1:-1, 1:-1].sum() == scan.labels.array.sum()


@pytest.mark.parametrize(
    ("site", "axis", "sign"), [("anterior", 1, 1), ("posterior", 1, -1), ("fundal", 2, 1), ("previa", 2, -1)]
)
def test_the_placenta_lies_at_its_site(site, axis, sign):
    labels = small_scan(site=site, **COARSE).labels
    placenta, cavity = (labels.to_world(ndimage.center_of_mass(labels.array == value)) for value in (1, 2))
    assert sign * (placenta - cavity)[axis] > 15


def test_fluid_gives_way_to_the_fetus_late_in_pregnancy():
    def fluid_share(weeks):
        scans = [small_scan(seed, weeks=weeks, **COARSE) for seed in range(3)]
        return np.mean([np.mean(s.tissues.array[s.labels.array == 2] == Tissue.AMNIOTIC_FLUID) for s in scans])

    assert fluid_share(39) < fluid_share(18) - 0.1


def test_wall_and_fibroids_stay_out_of_the_labels():
    scan = small_scan(fibroids=True, thick_wall=True, **COARSE)
    for tissue in (Tissue.WALL, Tissue.FIBROID):
        assert (scan.tissues.array == tissue).any() and not scan.labels.array[scan.tissues.array == tissue].any()


def test_a_person_who_is_not_pregnant_has_a_body_and_no_labels():
    scan = small_scan(pregnant=False, **COARSE)
    assert (scan.tissues.array == Tissue.MUSCLE).any() and not scan.labels.array.any()
