from dataclasses import replace

import numpy as np
import pytest

from PlacentaSegLib.bounds import cut_to_bounds
from PlacentaSegLib.errors import InputError
from PlacentaSegLib.measure import measure
from PlacentaSegLib.scanned import with_scan_facts
from PlacentaSegLib.structures import RESULT_SEGMENTS
from Testing.shapes import chord_mm, lining, wall_point

WHOLE = lining(degrees=60).on_grid()
PLACENTA_ONLY = replace(WHOLE, labels=WHOLE.labels.with_array(WHOLE.labels.array % 2), structures=RESULT_SEGMENTS[:1])


def at(point, segmentation=WHOLE):
    found = measure(segmentation, os=point, shape=False)
    return found, [notice.code for notice in found.warnings if notice.code.startswith("os_")]


@pytest.mark.parametrize("segmentation", [WHOLE, PLACENTA_ONLY])
@pytest.mark.parametrize(("degrees", "relation"), [(66, "low-lying"), (71, "low-lying"), (77, "clear"), (95, "clear")])
def test_the_distance_to_the_edge_is_right_to_within_a_voxel(segmentation, degrees, relation):
    found, warnings = at(wall_point(degrees), segmentation)
    assert (found.os_relation, warnings) == (relation, [])
    assert found.os_distance_mm == pytest.approx(85 * np.sin(np.radians(degrees - 60)), abs=2)


@pytest.mark.parametrize("radius", [82, 85, 89])
def test_a_click_in_or_just_behind_the_placenta_is_covered(radius):
    found, _ = at(wall_point(40, radius=radius))
    assert (found.os_relation, found.os_distance_mm) == ("covers", 0)
    assert found.os_overlap_mm == pytest.approx(chord_mm(20), abs=4)


@pytest.mark.parametrize(
    ("point", "segmentation", "code"),
    [
        (wall_point(40, radius=89), PLACENTA_ONLY, "os_borderline"),
        (wall_point(45, radius=94), WHOLE, "os_borderline"),
        (WHOLE.labels.to_world((4, 4, 2)), WHOLE, "os_far"),
    ],
)
def test_a_click_that_does_not_settle_the_question_gets_a_warning(point, segmentation, code):
    assert at(point, segmentation)[1] == [code]


def test_an_os_outside_the_stack_gives_no_distance():
    found, warnings = at((0, 0, -900))
    assert (found.os_distance_mm, warnings) == (None, ["os_outside"])
    assert "RAS" in found.omitted["os_distance_mm"]


UPRIGHT = lining(degrees=60).on_grid(degrees=(0, 90, 0), spacing=(2, 2, 4))  # its slices go along R
POINTS = UPRIGHT.labels.to_world(np.moveaxis(np.indices(UPRIGHT.labels.shape), 0, -1))


def relabelled(where, value):
    return replace(UPRIGHT, labels=UPRIGHT.labels.with_array(np.where(where, np.uint8(value), UPRIGHT.labels.array)))


def cut(how, low_mm, high_mm):
    """With only the slices between two values of R."""
    seen = (POINTS[..., 0] > low_mm) & (POINTS[..., 0] < high_mm)
    first, last = np.flatnonzero(seen[0, 0])[[0, -1]].tolist()
    image = UPRIGHT.labels.with_array(np.random.default_rng(0).uniform(1, 9, seen.shape) * seen)
    return {
        "bounds": cut_to_bounds(replace(UPRIGHT, bounds=(first, last))),
        "grid": replace(UPRIGHT, labels=UPRIGHT.labels.cropped(np.s_[:, :, first : last + 1])),
        "padding": with_scan_facts(relabelled(~seen, 0), image),
        "unlabelled": relabelled(~seen, 255),
    }[how]


@pytest.mark.parametrize("how", ["bounds", "grid", "padding", "unlabelled"])
def test_truncation_withholds_the_distance_only_where_the_unseen_part_could_be_nearer(how):
    found, warnings = at(wall_point(85, azimuth=0), cut(how, -40, 89))
    assert "placenta" in found.truncated
    assert (found.os_relation, warnings) == ("clear", [])
    assert found.os_distance_mm == pytest.approx(85 * np.sin(np.radians(25)), abs=2.5)
    found, warnings = at(wall_point(85, azimuth=90), cut(how, -10, 89))
    assert (found.os_relation, found.os_distance_mm, warnings) == (None, None, ["os_unseen"])


def test_an_os_in_the_padding_is_outside_the_stack():
    assert at(wall_point(85, azimuth=180), cut("padding", -40, 89))[1] == ["os_outside"]


@pytest.mark.parametrize("sliver_mm", [3, 6, 9])
@pytest.mark.parametrize("degrees", [0, 40])
def test_a_previa_with_a_sliver_of_false_cavity_beneath_it_is_never_called_low_lying(sliver_mm, degrees):
    os = wall_point(degrees)
    sliver = (np.linalg.norm(POINTS, axis=-1) > 85 - sliver_mm) & (np.linalg.norm(POINTS - os, axis=-1) < 14)
    for label in (2, 0):
        found, warnings = at(os, relabelled(sliver & (UPRIGHT.labels.array == 1), label))
        assert found.os_relation == "covers" or (found.os_relation, warnings) == (None, ["os_borderline"])
        assert not found.os_distance_mm


def test_without_a_cavity_an_os_behind_the_placenta_is_not_called_low_lying():
    found, warnings = at(wall_point(20, radius=92), PLACENTA_ONLY)
    assert (found.os_relation, warnings) == (None, ["os_borderline"])


@pytest.mark.parametrize("away_degrees", [0, 8])
def test_a_stray_millilitre_near_the_os_decides_nothing(away_degrees):
    island = np.linalg.norm(POINTS - wall_point(130 + away_degrees, radius=83), axis=-1) < 6.5
    found, warnings = at(wall_point(130), relabelled(island, 1))
    assert (found.os_relation, found.os_distance_mm, warnings) == (None, None, ["os_borderline"])


def test_an_edge_at_the_limit_has_a_distance_but_no_relation():
    found, warnings = at(wall_point(73.5))
    assert (found.os_relation, warnings) == (None, ["os_borderline"])
    assert found.os_distance_mm == pytest.approx(20, abs=1.5)
    assert "20 mm" in found.omitted["os_relation"]


def test_an_os_that_is_not_a_point_is_refused():
    with pytest.raises(InputError, match="three numbers"):
        at((0, 0, np.nan))
