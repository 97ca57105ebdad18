"""Mono-exponential decay, fitted to all voxels at once. Magnitudes have shape (echo, voxel)."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from ..errors import InputError
from ..image_series import listed
from ..volume import Floats, Mask
from .noise import Noise

LONGEST_MS = 1000.0
_FASTEST_DECAY = 6.0  # between the first two echoes, in log units; any faster looks the same
_LEAST_SIGNAL = 3.0  # sigmas above the floor, at the first echo
_STEPS, _SETTLED = 30, 1e-3
_NOISE_VOXELS = 1000
_CLEARLY_WORSE = 0.1
_FADED = 0.2  # sigmas
_LEAST_DECAY = 0.02
_WORST_MISFIT = 0.06  # of the first echo's signal
_MEDIAN_SQUARE = 0.455  # of a standard normal


@dataclass(frozen=True, eq=False)
class Decay:
    """The least-squares fit of the expected magnitude."""

    signal: Floats
    """The true signal at each echo."""
    rate: Floats
    """R2*, per millisecond."""
    residual: Floats
    """The sum of squares."""


@dataclass(frozen=True, eq=False)
class T2StarFit:
    t2star_ms: Floats
    """NaN where the fit failed."""
    relative_error: Floats
    """Each voxel's standard error, as a share of its value."""


def fit_t2star(magnitudes: Floats, times_ms: Floats, noise: Noise, averaged: Floats | float = 1) -> T2StarFit:
    """1 / R2* is too long on average wherever R2* is uncertain, so that bias is taken out to second order.

    Each magnitude is the mean of `averaged` voxels', which has less scatter but the same floor.
    """
    known = np.isfinite(magnitudes).all(axis=0)
    decay, delays = fit_decay(np.where(known, magnitudes, 0), times_ms, noise), (times_ms - times_ms[0])[:, None]
    _, slope, variance = noise.expected(decay.signal)
    by_level = slope * decay.signal
    gains = _solved(by_level, -delays * by_level, by_level, -delays * by_level)
    variance = variance * noise.sigma**2 / averaged
    spread = [(variance * gains[a] * gains[b]).sum(axis=0) for a, b in ((0, 0), (0, 1), (1, 1))]
    # The model's curvature shifts the rate itself: its second derivatives, weighted by the fit's covariance.
    curvature = by_level * (delays**2 * spread[2] - 2 * delays * spread[1])
    rate = decay.rate + np.clip((gains[1] * curvature).sum(axis=0) / 2, -decay.rate / 4, decay.rate / 4)
    good = known & _has_signal(decay, noise) & (decay.rate > 1 / LONGEST_MS) & (decay.rate < _fastest(times_ms))
    error = np.sqrt(spread[2]) / np.maximum(rate, 1 / LONGEST_MS)
    unbiased = 1 / np.maximum(rate, 1 / LONGEST_MS) / (1 + np.minimum(error, 0.5) ** 2)
    return T2StarFit(np.where(good, unbiased, np.nan), error)


def fit_decay(magnitudes: Floats, times_ms: Floats, noise: Noise) -> Decay:
    """Gauss–Newton steps from a weighted log-linear fit, on the voxels that have not yet settled."""
    data, delays = np.ascontiguousarray(magnitudes, np.float64), (times_ms - times_ms[0])[:, None]
    lifted = np.sqrt(np.maximum(data**2 - 2 * noise.channels * noise.sigma**2, (0.1 * noise.sigma) ** 2))
    weights = lifted * np.minimum.accumulate(lifted, axis=0) / lifted.max(axis=0) ** 2  # late noise is no signal
    weights = np.sqrt(weights) + 1e-4
    logs = weights * np.log(lifted)
    level, rate = _solved(weights, -delays * weights, *((each * logs).sum(0) for each in (weights, -delays * weights)))
    bounds = 0.0, _fastest(times_ms)
    level, rate, moving = np.minimum(level, np.log(2 * lifted.max(axis=0))), rate.clip(*bounds), np.arange(len(rate))
    for step in range(_STEPS):
        signal = np.exp(level[moving] - delays * rate[moving])
        mean, slope, _ = noise.expected(signal)
        by_level, misfit = slope * signal, data.take(moving, axis=1) - mean
        by_rate = -delays * by_level
        rise, faster = _solved(by_level, by_rate, _dot(by_level, misfit), _dot(by_rate, misfit))
        before = rate[moving]
        scale, damping = before + 1 / delays[-1], 1 if step < 8 else 0.5  # the last few would swing to and fro
        pinned = ((before <= bounds[0]) & (faster < 0)) | ((before >= bounds[1]) & (faster > 0))
        alone = _dot(by_level, misfit) / (_dot(by_level, by_level) + 1e-150)
        rise = np.where(pinned | (np.abs(faster) > scale / 2), alone, rise)  # the joint step is not taken whole
        rate[moving] = (before + damping * faster.clip(-scale / 2, scale / 2)).clip(*bounds)
        level[moving] += damping * rise.clip(-0.5, 0.5)
        moving = moving[np.maximum(np.abs(rate[moving] - before) / scale, 0.1 * np.abs(rise)) > _SETTLED]
        if not len(moving):
            break
    signal = np.exp(level - delays * rate)
    return Decay(signal, rate, np.square(data - noise.expected(signal)[0]).sum(axis=0))


def estimate_noise(magnitudes: Floats, times_ms: Floats, channels: int = 1) -> Noise:
    """From what the fits leave over, since the noise in the air is weaker than in the mother, or filtered away.

    The higher floor of several `channels` is taken unless Rician noise fits better.
    """
    data = magnitudes[:, _measured(magnitudes)].astype(np.float64)
    least = 1e-6 * float(np.median(data[0]))
    if len(times_ms) == 2:  # an exact fit leaves nothing, so neighbouring voxels stand in
        ratio = np.median(data[1] / data[0])
        steps = np.diff(data[1] - ratio * data[0]) ** 2 / (2 + 2 * ratio**2)
        return Noise(max(float(np.sqrt(np.median(steps) / _MEDIAN_SQUARE)), least), channels)
    data = data[:, :: data.shape[1] // _NOISE_VOXELS + 1]
    median_per_mean = (1 - 2 / (9 * (len(times_ms) - 2))) ** 3  # of chi-squared

    def scatter(noise: Noise) -> float:
        decay = fit_decay(data, times_ms, noise)
        typical = np.median(decay.residual / noise.expected(decay.signal[2:])[2].sum(axis=0))
        return max(float(np.sqrt(typical / median_per_mean)), least)

    def deviance(log_sigma: float, count: int) -> float:
        return (scatter(Noise(np.exp(log_sigma), count)) / np.exp(log_sigma)) ** 2 + 2 * log_sigma

    bounds = np.log(scatter(Noise(least))) + np.array([-2, 0.2])  # with no floor, that counts as scatter too
    fits = {
        count: optimize.minimize_scalar(deviance, bounds=bounds, args=(count,), options={"xatol": 0.02})
        for count in {1, channels}
    }
    count = channels if fits[channels].fun < fits[1].fun + _CLEARLY_WORSE else 1
    noise = Noise(float(np.exp(fits[count].x)), count)
    if np.median(fit_decay(data, times_ms, noise).signal[-1]) > _FADED * noise.sigma:
        return noise
    last = magnitudes[-1][magnitudes[-1] < noise.floor + 4 * noise.sigma]  # it shows the floor itself
    return Noise(max(noise.sigma * float(last.mean()) / noise.floor, least), count) if len(last) else noise


def check_decay(magnitudes: Floats, times_ms: Floats) -> None:
    """Refuse volumes that are not the echoes that they are said to be, by the placenta's mean signal in each."""
    if np.mean(magnitudes < 0) > 0.01:
        raise InputError("The echoes hold negative values, as phase, real and imaginary images do. Give the magnitude.")
    if not (measured := _measured(magnitudes)).any():
        raise InputError("The series misses the outline: it has no signal there. Check the segmentation.")
    curve = magnitudes[:, measured].mean(axis=1, dtype=np.float64)
    shown = f"At {listed(times_ms.tolist())} ms the placenta's signal is {listed((100 * curve / curve[0]).round())} %"
    if curve[-1] > (1 - _LEAST_DECAY) * curve[0] or np.diff(curve).max() > _WORST_MISFIT * curve[0]:
        raise InputError(
            f"The signal does not fall with the echo times. {shown}. Check their order, and that the frames are "
            "magnitude echoes and not time points or diffusion weightings."
        )
    floors = [Noise(share * curve.min() / 8, 32) for share in (1e-6, 0.5, 0.7, 0.85, 0.95, 1)]
    misfit = min(fit_decay(curve[:, None], times_ms, noise).residual[0] for noise in floors)
    on_plateau = len(curve) > 3 and curve[-1] > max(0.35 * curve[0], 0.9 * curve[1]) and curve[1] < 0.8 * curve[0]
    if on_plateau or np.sqrt(misfit / len(curve)) > _WORST_MISFIT * curve[0]:
        raise InputError(
            f"The signal does not decay as echoes do. {shown}. Check the echo times, and that this is no diffusion "
            "series."
        )


def _measured(magnitudes: Floats) -> Mask:
    return np.isfinite(magnitudes).all(axis=0) & (magnitudes[0] > 0)


def _has_signal(decay: Decay, noise: Noise) -> Mask:
    return noise.expected(decay.signal[0])[0] > noise.floor + _LEAST_SIGNAL * noise.sigma


def _fastest(times_ms: Floats) -> float:
    return _FASTEST_DECAY / float(times_ms[1] - times_ms[0])


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("ev,ev->v", first, second)


def _solved(first: Floats, second: Floats, right_first: Floats, right_second: Floats) -> tuple[Floats, Floats]:
    """Each voxel's normal equations, for a Jacobian with the columns `first` and `second`."""
    a, b, c = _dot(first, first), _dot(first, second), _dot(second, second)
    determinant = a * c * (1 + 1e-9) - b * b + 1e-150
    return (c * right_first - b * right_second) / determinant, (a * right_second - b * right_first) / determinant
