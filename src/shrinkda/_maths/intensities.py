"""Analytic shrinkage intensities (Ahdesmäki and Strimmer 2010), over any leading axes."""

import numpy as np

from shrinkda._backend import Array, Host, clip, namespace, sum_squares


def _intensity(numerator: Array, denominator: Array) -> Array:
    """The ratio, between 0 and 1; 1 where there is no denominator."""
    xp = namespace(numerator)
    positive = denominator > 0
    return xp.where(positive, clip(numerator / xp.where(positive, denominator, 1.0), 0.0, 1.0), 1.0)


def shrink_frequencies(sizes: Host, given: float | None) -> tuple[Host, Host]:
    """Class frequencies (K,) drawn towards 1/K, and the intensity."""
    n, K = sizes.sum(), len(sizes)
    shares = sizes / n
    intensity = (
        np.asarray(given)
        if given is not None
        else _intensity(
            np.asarray(shares @ (1 - shares)), np.asarray((n - 1) * sum_squares(shares - 1 / K))
        )
    )
    return intensity / K + (1 - intensity) * shares, intensity


def variance_intensity(variance: Array, kurtosis: Array, median: Array, n: Array) -> Array:
    """How far to draw variances (..., p) towards their median (..., 1). Returns (..., 1).

    `kurtosis` is each gene's mean fourth power of residuals over their squared mean square.
    """
    xp = namespace(variance)
    unit = xp.max(variance, axis=-1, keepdims=True)  # keeps fourth powers in range
    unit = xp.where(unit > 0, unit, 1.0)
    noise = xp.sum((variance / unit) ** 2 * (kurtosis - 1), axis=-1, keepdims=True)
    return _intensity(noise, (n - 1) * sum_squares((variance - median) / unit)[..., None])


def correlation_intensity(fourth: Array, off_diagonal: Array, n: Array) -> Array:
    """How far to draw correlations towards zero.

    For residuals w scaled to mean square 1, `fourth` is the mean over samples of
    Σ_{j≠l} w_j² w_l², and `off_diagonal` is Σ_{j≠l} R_jl².
    """
    return _intensity(fourth - off_diagonal, (n - 1) * off_diagonal)
