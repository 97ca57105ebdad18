import numpy as np
import pytest
from scipy import special
from scipy.ndimage import binary_dilation
from scipy.optimize import curve_fit

from PlacentaSegLib import InputError, RefusalError, Segmentation, Volume, measure_signal
from PlacentaSegLib.functional.t2star import estimate_noise, fit_decay, fit_t2star
from PlacentaSegLib.simulation import Protocol, scan
from PlacentaSegLib.simulation.relaxometry import magnitude
from Testing.echoes import TIMES_MS, echoes, gradient_echo_scan, subject
from Testing.pregnancies import restored, with_moved_header

TIMES = np.array(TIMES_MS)


def decays(t2star_ms, times=TIMES, snr=20):
    clean = 1000 * np.exp(-(times - times[0])[:, None] / np.full(4000, t2star_ms))
    return magnitude(clean, 1000 / snr, np.random.default_rng(0))


def measured(volumes, times=TIMES_MS, labels=None, **options):
    outline = Segmentation(labels or gradient_echo_scan().labels, 2)
    return measure_signal(volumes, outline, echo_times_ms=times, **options)


def test_the_fit_is_that_of_curve_fit():
    data = decays(40)
    noise = estimate_noise(data, TIMES)
    assert noise.sigma == pytest.approx(50, rel=0.1)

    def rician(times, level, t2star_ms):
        x = (level * np.exp(-times / t2star_ms) / noise.sigma) ** 2 / 4
        return noise.sigma * np.sqrt(np.pi / 2) * ((1 + 2 * x) * special.i0e(x) + 2 * x * special.i1e(x))

    theirs = [curve_fit(rician, TIMES, voxel, (1000, 50))[0][1] for voxel in data.T[:50]]
    assert 1 / fit_decay(data[:, :50], TIMES, noise).rate == pytest.approx(theirs, rel=1e-3)


@pytest.mark.parametrize(
    ("known", "times"), [(20, (10, 30, 50, 70, 90, 110, 130, 150)), (200, (10, 25, 40, 55, 70)), (60, (15, 60))]
)
def test_neither_the_floor_nor_a_short_echo_train_biases_the_mean(known, times):
    times = np.array(times, float)
    data = decays(known, times)
    assert np.nanmean(fit_t2star(data, times, estimate_noise(data, times)).t2star_ms) == pytest.approx(known, rel=0.02)


@pytest.mark.parametrize("known", [20, 60, 200])
def test_the_mean_of_a_simulated_placenta(known):
    found = measured(echoes(known, 20))
    assert found.statistics.mean == pytest.approx(known, rel=0.03)
    assert found.relaxometry.failed_percent < 1 and found.covered_percent == 100
    assert found.map.array[found.used.array == 1].mean() == pytest.approx(found.statistics.mean)


def test_the_higher_floor_of_a_sum_of_squares_is_found():
    found = measured(gradient_echo_scan().echoes(TIMES_MS, 25, channels=8))
    assert found.relaxometry.noise.channels == 8
    assert found.statistics.mean == pytest.approx(60, rel=0.02)


def test_echoes_without_noise_and_in_any_order_or_storage():
    assert measured(gradient_echo_scan().echoes(TIMES_MS, 1e6)).statistics.mean == pytest.approx(60, rel=0.02)
    turned = [restored(each.with_array(each.array * 1e-3), (2, 0, 1), (1, 0, 1)) for each in echoes()[::-1]]
    assert measured(turned, TIMES_MS[::-1]).statistics.mean == pytest.approx(measured(echoes()).statistics.mean, 2e-3)


def test_a_finer_outline_is_carried_by_headers_or_registration_and_refused_if_it_lies_beside_the_placenta():
    fine = scan(subject(), Protocol("sagittal", "t2", 2, 2.5, 4, 25, 0))
    found = measured(echoes(), labels=fine.labels)
    assert (found.outline_from, found.statistics.mean) == ("headers", pytest.approx(60, rel=0.03))
    assert found.outline.labels.same_grid(echoes()[0])

    image, labels = (with_moved_header(each, 14, 3)[0] for each in (fine.image, fine.labels))
    found = measured(echoes(), labels=labels, image=image)
    assert (found.outline_from, found.statistics.mean) == ("registration", pytest.approx(60, rel=0.03))
    with pytest.raises(RefusalError, match="mm off the placenta"):
        measured(echoes(), labels=labels)


def test_fluid_that_the_outline_reaches_into_stays_out():
    labels = gradient_echo_scan().labels
    wide = binary_dilation(labels.array == 1, iterations=2, mask=labels.array > 0)
    found = measured(echoes(), labels=labels.with_array(wide.astype(np.uint8)))
    assert found.statistics.mean == pytest.approx(60, rel=0.05)
    assert "outline_in_fluid" in [notice.code for notice in found.warnings]


def test_failed_fits_are_counted_and_left_out():
    dead = np.indices(echoes()[0].shape)[2] % 5 == 0
    noise = magnitude(np.zeros((4, *dead.shape)), 20, np.random.default_rng(0))
    found = measured(
        [each.with_array(np.where(dead, own, each.array)) for each, own in zip(echoes(), noise, strict=True)]
    )
    assert found.relaxometry.failed_percent == pytest.approx(20, abs=3)
    assert found.statistics.mean == pytest.approx(60, rel=0.03)


def test_a_faint_second_echo_is_fitted_on_neighbourhoods_and_noise_alone_is_refused():
    times = (14, 70, 127, 184)
    found = measured(gradient_echo_scan(20).echoes(times, 20), times)
    assert found.statistics.mean == pytest.approx(20, rel=0.07)
    assert "smoothed_fit" in [notice.code for notice in found.warnings]
    with pytest.raises(RefusalError, match="No trustworthy T2"):
        measured(gradient_echo_scan().echoes(TIMES_MS, 2.5))


@pytest.mark.parametrize(
    ("order", "times", "cause"),
    [
        ((0, 1, 2, 3), (12, 42, 72), "3 echo times for 4 frames"),
        ((0, 1, 2, 3), (0.012, 0.042, 0.072, 0.102), "look like seconds"),
        ((0, 1, 2, 3), (12e3, 42e3, 72e3, 102e3), "look like microseconds"),
        ((0, 1, 2, 3), (0, 42, 72, 102), "above zero"),
        ((0, 1, 2, 3), (12, 42, 42, 102), "unequal numbers"),
        ((0, 1, 2, 3), None, "no echo times"),
        ((0, 2, 1, 3), TIMES_MS, "does not fall"),
        ((1, 1, 1, 1), TIMES_MS, "does not fall"),
        ((0, 1, 1, 1), TIMES_MS, "diffusion"),
    ],
)
def test_frames_that_are_not_these_echoes_are_refused(order, times, cause):
    with pytest.raises(InputError, match=cause):
        measured([echoes()[each] for each in order], times)


def test_a_series_that_misses_the_outline_is_refused():
    labels = gradient_echo_scan().labels
    with pytest.raises(InputError, match="misses the outline"):
        measured(echoes(), labels=Volume(labels.array, labels.affine + 400 * np.eye(4, k=3)))
