from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from PlacentaSegLib import InputError, Segmentation, measure_signal
from Testing.echoes import TIMES_MS, echoes, gradient_echo_scan

GAINS = np.repeat([1, 1.1], 12)


@cache
def frames():
    return list(gradient_echo_scan().frames(GAINS, 5, 25))


def course_of(volumes, **options):
    return measure_signal(volumes, Segmentation(gradient_echo_scan().labels, 2), **options).time_course


def test_a_step_is_recovered_under_motion():
    course = course_of(frames(), baseline=(0, 11), response=(23, 12))
    assert course.response_percent == pytest.approx(10, abs=0.5)
    assert course.change_percent == pytest.approx(100 * (GAINS - 1), abs=1)
    assert course.good.all() and course.motion_mm.max() == pytest.approx(5, abs=1)


def test_lasting_motion_beside_bright_fluid_is_no_response():
    dark = gradient_echo_scan(20).echoes([45], 40)[0]
    moved = dark.with_array(ndimage.shift(dark.array, (1.5, 0.5, 0.5), order=1))
    assert course_of([dark] * 3 + [moved] * 3).change_percent == pytest.approx(0, abs=0.5)


def test_spoiled_frames_are_marked_and_left_out():
    volumes, slices = list(frames()), np.arange(frames()[0].shape[2])
    for frame, factor in {3: np.where(slices % 2, 0.3, 1), 7: 0, 16: 1.3}.items():
        volumes[frame] = volumes[frame].with_array(volumes[frame].array * factor)
    course = course_of(volumes, baseline=(0, 11), response=(12, 23))
    assert np.flatnonzero(~course.good).tolist() == [3, 7, 16]
    assert course.response_percent == pytest.approx(10, abs=0.5)
    with pytest.raises(InputError, match="all spoiled"):
        course_of(volumes[:9], baseline=(7, 7))


def test_the_frame_that_the_outline_lies_on_is_found():
    found = measure_signal(frames()[3:10] + frames()[:1], Segmentation(gradient_echo_scan().labels, 2))
    assert found.time_course.motion_mm[-1] < 1.5 and found.frame != 0


def test_repeated_echo_trains_give_a_course_of_t2star():
    found = measure_signal(
        [*echoes(60), *echoes(60, 31), *gradient_echo_scan(66).echoes(TIMES_MS, 30)],
        Segmentation(gradient_echo_scan().labels, 2),
        echo_times_ms=TIMES_MS * 3,
    )
    assert found.time_course.means == pytest.approx([60, 60, 66], rel=0.02)
    assert found.statistics.mean == pytest.approx(62, rel=0.02)
