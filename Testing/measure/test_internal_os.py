from dataclasses import replace

import numpy as np
import pytest

from PlacentaSegLib.errors import InputError
from PlacentaSegLib.measure import measure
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


def test_a_truncated_placenta_is_never_called_clear_when_its_unseen_part_could_be_nearer():
    point = wall_point(95)
    index = round(WHOLE.labels.to_index(point)[2])
    found, warnings = at(point, replace(WHOLE, bounds=(index - 1, WHOLE.labels.shape[2] - 1), cut_by_bounds=(1,)))
    assert (found.os_relation, warnings) == (None, ["os_unseen"])


def test_an_os_that_is_not_a_point_is_refused():
    with pytest.raises(InputError, match="three numbers"):
        at((0, 0, np.nan))
