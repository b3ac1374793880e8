"""Soft thresholds at equal steps from zero, all in one pass over the genes.

In units of the step, a statistic is a whole number w and a remainder f of the same sign. Threshold
t leaves f + sign × (|w| − t) of it if |w| ≥ t, and nothing otherwise. So the genes are added up in
a *bin* for each w, and every threshold's sums are short sums over the bins.

Adding to scattered bins is no Array API function, so this runs on the host alone.
"""

import functools

import numpy as np
from scipy import sparse

from shrinkda._array import Host
from shrinkda._data.samples import DenseSamples, Samples

# Bins take as long as dense products do at so many thresholds, and at one more for so many samples.
BREAK_EVEN, SAMPLES_PER_THRESHOLD = 2, 18
LEAST_STEP = 1e-9  # In smaller units, a statistic's square could overflow float32.


def equal_step(thresholds: Host) -> Host | None:
    """(R,) the step of each row's (R, T) thresholds, if all rise from zero in equal steps."""
    step = thresholds[:, -1:] / max(thresholds.shape[1] - 1, 1)
    off = np.abs(thresholds - step * np.arange(thresholds.shape[1]))
    equal = step.min() > LEAST_STEP and (off < 1e-14 * thresholds[:, -1:]).all()
    return step[:, 0] if equal else None


def worth_bins(probes: list[Samples], R: int, survived: float) -> Host | None:
    """(R, m, b) the probes, if bins suit them, where the mean gene survives so many thresholds."""
    only, *others = probes
    if others or not isinstance(only, DenseSamples) or only.scale is not None or only.baseline:
        return None
    rows, m, _ = only.values.shape
    return only.values if rows == R and survived > BREAK_EVEN + m / SAMPLES_PER_THRESHOLD else None


def sums_by_bin(values: Host, samples: Host, step: Host, T: int) -> Host:
    """(R, T, K, m + 1) the shrunken (R, K, b) values times (R, m, b) samples, and themselves."""
    (R, K, b), m, dtype = values.shape, samples.shape[1], values.dtype
    unit, (reached, left, share) = step.astype(dtype)[:, None, None], _shrinking(T, dtype)
    # SciPy wants each gene's values side by side. A sample of ones gives their plain sums.
    lines, rest = np.empty((R, b, m + 1), dtype), np.empty((R, b, K), dtype)
    lines[..., :m], lines[..., m] = samples.mT, 1
    np.multiply(values, 1 / unit, out=rest.mT)
    whole = np.trunc(rest)
    whole.clip(1 - T, T - 1, out=whole)
    rest -= whole

    bins = whole.astype(np.int32).reshape(R, b * K)
    bins.clip(1 - T, T - 1, out=bins)  # SciPy does not check them, and a NaN could give any.
    bins *= R * K
    bins += np.tile(np.arange(K, dtype=np.int32), b)
    bins += np.arange(R, dtype=np.int32)[:, None] * K + (T - 1) * R * K
    starts = np.arange(0, bins.size + 1, K, dtype=np.int32)
    adder = sparse.csc_array((rest.ravel(), bins.ravel(), starts), ((2 * T - 1) * R * K, R * b))

    def binned(weights: Host, of: Host) -> Host:
        adder.data = weights.ravel()
        return (adder @ of.reshape(R * b, -1)).reshape(2 * T - 1, -1)

    of_rests, of_wholes = binned(rest, lines), binned(whole, lines)
    rest *= rest
    ones = slice(m, None, m + 1)
    sums = reached @ of_rests + share @ of_wholes
    sums[:, ones] = (
        reached @ binned(rest, np.ones(R * b, dtype))
        + 2 * left @ of_rests[:, ones]
        + (left * share) @ of_wholes[:, ones]
    )
    sums = sums.reshape(T, R, K, m + 1) * unit
    sums[..., m:] *= unit
    return sums.transpose(1, 0, 2, 3)


@functools.lru_cache(maxsize=8)
def _shrinking(T: int, dtype: np.dtype) -> Host:
    """(3, T, bins) whether each threshold reaches a bin, what it leaves of w, and that over w."""
    w, t = np.arange(1 - T, T), np.arange(T)[:, None]
    reached = np.abs(w) >= t
    left = reached * (w - np.sign(w) * t)
    return np.array([reached, left, left / np.where(w, w, 1)], dtype)
