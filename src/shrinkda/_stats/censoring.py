"""Tell values that fell below a detection limit from gaps of chance, and choose their fill.

No label is used. One gene says too little, so the decision is made for the whole matrix, from how
the genes' shares of missing values go with their observed values. Chance is the default.

Every array is (..., p), with any leading axes of independent training sets.
"""

import math
from dataclasses import dataclass

import numpy as np

from shrinkda._array import Array, clip, namespace

DEPTH = 2.0  # how many deviations below the observed mean a censored value is taken to lie
FEWEST_VALUES = 4  # that a gene needs to take part in the decision
LEAST_CORRELATION, LEAST_T = 0.2, 4.0  # of a trend across genes
LEAST_FALL = 0.35  # of the log tail with the root of the missing share; a limit gives about 0.8


@dataclass(frozen=True)
class Observed:
    """Each gene's values that are not missing. Moments are central, with divisor `count`."""

    n: Array  # the number of samples, (..., 1) or a number
    count: Array
    mean: Array
    variance: Array
    third_moment: Array
    lowest: Array

    @property
    def missing(self) -> Array:
        """The share of the samples."""
        return 1 - self.count / self.n


@np.errstate(over="ignore", invalid="ignore")  # Values too large to square are refused later.
def fill_values(observed: Observed) -> Array:
    """What each gene's missing values count as: its mean, lowered as far as they are censored."""
    xp = namespace(observed.mean)
    usable = (observed.count >= FEWEST_VALUES) & (observed.variance > 0)
    usable &= xp.isfinite(observed.third_moment)
    deviation = xp.sqrt(xp.where(usable, observed.variance, 1.0))
    tail = clip((observed.mean - observed.lowest) / deviation, 0.1, None)
    skewness = observed.third_moment / deviation**3

    # Under a limit that takes about as much from every gene, no gene shows the rate of chance.
    alike = _are_cut_alike(observed, tail, skewness, usable)
    chance = xp.where(alike, 0.0, _lower_quartile(observed.missing, usable))
    trend = _gaps_follow_the_level(observed, usable) | _tails_shorten(observed, tail, usable)
    censored = alike | (trend & ~_is_one_block(observed, usable))
    depth = DEPTH * _censored_share(observed, chance) * xp.sqrt(observed.variance)
    return observed.mean - xp.where(censored, depth, 0.0)


def _gaps_follow_the_level(observed: Observed, usable: Array) -> Array:
    """(..., 1) the sign of a limit that genes share, be it sharp, soft, or one for each sample.

    Low genes then miss more. If the genes were centred, it is the other way round: cutting off more
    of a gene raises the mean of the rest.
    """
    xp = namespace(usable)
    order = xp.argsort(xp.where(usable, observed.mean, math.inf), axis=-1)
    rank = xp.astype(xp.argsort(order, axis=-1), observed.mean.dtype)
    between = _mean((observed.mean - _mean(observed.mean, usable)) ** 2, usable)
    centred = between < _mean(observed.variance, usable) / 2
    slope = _slope(xp.sqrt(observed.missing), rank, usable)
    return (slope < 0) | (centred & (slope > 0))


def _tails_shorten(observed: Observed, tail: Array, usable: Array) -> Array:
    """(..., 1) the sign of a limit for each gene: the more it misses, the shorter its lower tail.

    `tail` is the distance from the mean down to the lowest value, in deviations. Fewer values reach
    less far by chance too, so it is measured against what so many normal values would give.
    """
    xp = namespace(usable)
    by_chance = xp.sqrt(2 * xp.log(clip(observed.count, FEWEST_VALUES, None))) - 0.48
    return _slope(xp.sqrt(observed.missing), xp.log(tail / by_chance), usable) < -LEAST_FALL


def _is_one_block(observed: Observed, usable: Array) -> Array:
    """(..., 1) whether all genes with gaps miss the same share, as when one batch lacks them.

    They may differ from the other genes in any way, which a trend would mistake for a limit.
    """
    has_gaps = usable & (observed.missing > 0)
    return _mean((observed.missing - _mean(observed.missing, has_gaps)) ** 2, has_gaps) < 1e-10


def _are_cut_alike(observed: Observed, tail: Array, skewness: Array, usable: Array) -> Array:
    """(..., 1) whether the genes all look like normal values whose missing share was cut off.

    This sees a limit that leaves no trend across genes. Data that are skewed by nature must not
    pass, so the match has to be close, on enough values that are not counts, with 15 to 36% lost.
    """
    xp, share = namespace(usable), clip(observed.missing, 0.01, None)
    # These two formulas approximate a truncated normal's tail and skewness.
    tail_ratio = tail / (1.11 - 0.283 * xp.log(share))
    skew_ratio = _mean(skewness, usable) / clip(_mean(1.42 * xp.sqrt(share), usable), 0.1, None)
    typical, count = _mean(tail_ratio, usable), clip(_mean(observed.count, usable), 1.0, None)
    lost = _mean(share, usable)
    whole = xp.astype(observed.lowest == xp.round(observed.lowest), tail.dtype)
    return (
        (lost > 0.15)
        & (lost < 0.36)
        & (count >= 20)
        & (_mean(whole, usable) < 0.5)
        & (typical > 0.8)
        & (typical < 1.08 - 1.5 / count)
        & (_mean((tail_ratio - typical) ** 2, usable) < 2.5 / count)
        & (xp.abs(skew_ratio - 0.9) < 0.3)
    )


def _censored_share(observed: Observed, chance: Array) -> Array:
    """The share of each gene's gaps that are clearly beyond the (..., 1) rate of chance."""
    xp, n = namespace(chance), observed.n
    standard_error = xp.sqrt((chance + 1 / n) * (1 - chance) / n)
    excess = (observed.missing - chance - standard_error) / (1 - chance)
    return clip(excess, 0.0, None) / clip(observed.missing, 1e-12, None)


def _slope(x: Array, y: Array, usable: Array) -> Array:
    """(..., 1) the slope of y on x across genes, or 0 unless the trend is strong and sure."""
    xp = namespace(x)
    x, y = x - _mean(x, usable), y - _mean(y, usable)
    # The floor is above the rounding error that is left of x when all genes miss the same share.
    variance, covariance = clip(_mean(x * x, usable), 1e-8, None), _mean(x * y, usable)
    r = covariance / xp.sqrt(variance * clip(_mean(y * y, usable), 1e-8, None))
    degrees = xp.sum(xp.astype(usable, x.dtype), axis=-1, keepdims=True) - 2
    sure = (degrees > 0) & (degrees * r * r > LEAST_T**2 * (1 - r * r))
    return xp.where(sure & (xp.abs(r) > LEAST_CORRELATION), covariance / variance, 0.0)


def _mean(values: Array, usable: Array) -> Array:
    xp = namespace(values)
    count = xp.sum(xp.astype(usable, values.dtype), axis=-1, keepdims=True)
    return xp.sum(xp.where(usable, values, 0.0), axis=-1, keepdims=True) / clip(count, 1.0, None)


def _lower_quartile(shares: Array, usable: Array) -> Array:
    xp = namespace(shares)
    ordered = xp.sort(xp.where(usable, shares, 1.0), axis=-1, stable=False)
    position = xp.count_nonzero(usable[..., None, :], axis=-1) // 4
    return clip(xp.take_along_axis(ordered, position, axis=-1), None, 0.99)
