"""Analytic shrinkage intensities (Ahdesmäki and Strimmer 2010), for each row."""

import math

import numpy as np

from shrinkda._array import Array, Host, clip, namespace, sum_squares
from shrinkda._stats.scatter import Correlation
from shrinkda._stats.training import Training


def _intensity(numerator: Array, denominator: Array) -> Array:
    """The ratio, between 0 and 1; 1 where there is no denominator."""
    xp = namespace(numerator)
    positive = denominator > 0
    return xp.where(positive, clip(numerator / xp.where(positive, denominator, 1.0), 0.0, 1.0), 1.0)


def shrink_frequencies(sizes: Host, given: float | None) -> tuple[Host, Host]:
    """(R, K) class frequencies drawn towards 1/K, and the (R, 1) intensity.

    A class that a row lacks is not counted in K, and keeps the frequency 0.
    """
    n = sizes.sum(axis=1, keepdims=True)
    shares, uniform = sizes / n, (sizes > 0) / np.count_nonzero(sizes, axis=1, keepdims=True)
    noise = np.vecdot(shares, 1 - shares)[:, None]
    intensity = _intensity(noise, (n - 1) * sum_squares(shares - uniform)[:, None])
    intensity = intensity if given is None else np.full_like(n, given)
    return intensity * uniform + (1 - intensity) * shares, intensity


def kurtosis(training: Training) -> Array:
    """(R, p) the residuals' mean fourth power over their squared mean square; 0 where flat."""
    data, design, deviation = training.data, training.design, training.moments.deviation
    place, n = data.place, design.n[:, None]
    unit = place.array(np.sqrt(n / design.degrees[:, None]))
    unit = unit / data.xp.where(deviation > 0, deviation, math.inf)
    shares = place.array((design.plan.weights / n)[:, None, :])
    return data.fourth_powers(shares, design.columns(place.dtype), training.moments.fitted, unit)


def variance_intensity(training: Training, kurtosis: Array) -> Array:
    """(R, 1) how far to draw the variances towards their median."""
    xp, moments = training.data.xp, training.moments
    variance, n = moments.deviation**2, training.data.place.array(training.design.n[:, None])
    unit = xp.max(variance, axis=1, keepdims=True)  # This keeps fourth powers in range.
    unit = xp.where(unit > 0, unit, 1.0)
    noise = xp.sum((variance / unit) ** 2 * (kurtosis - 1), axis=1, keepdims=True)
    spread = (variance - moments.median_variance) / unit
    if not moments.none_flat:
        spread = xp.where(moments.total > 0, spread, 0.0)
    return _intensity(noise, (n - 1) * sum_squares(spread)[:, None])


def correlation_intensity(training: Training, kurtosis: Array, correlation: Correlation) -> Array:
    """(R, 1) how far to draw the correlations towards zero.

    With residuals w scaled to mean square 1, it compares the mean over samples of
    Σ_{j≠l} w_j² w_l² with Σ_{j≠l} R_jl².
    """
    xp, place, design = training.data.xp, training.data.place, training.design
    values, weights = correlation.scatter.values, design.plan.weights
    off_diagonal = sum_squares(values) - xp.sum(values, axis=1)
    # A line of Z is w times the root of the sample's weight over n.
    factors = place.array(design.n[:, None] / np.where(weights > 0, weights, np.inf), place.wide)
    fourth = xp.sum(correlation.scatter.residual_lengths() ** 2 * factors, axis=1)
    fourth -= xp.sum(place.array(kurtosis, place.wide), axis=1)
    has_pairs = xp.sum(values, axis=1) > 1.5  # The eigenvalues add up to the number of genes.
    denominator = xp.where(has_pairs, place.array(design.n - 1, place.wide) * off_diagonal, 0.0)
    return _intensity(fourth - off_diagonal, denominator)[:, None]
