"""Summaries of the values that are not missing, from which `censoring` chooses their fill."""

import math

import numpy as np

from shrinkda._array import Array, Host, clip
from shrinkda._array.rows import ALL
from shrinkda._data.operator import Data
from shrinkda._data.samples import by_row
from shrinkda._stats.censoring import Observed


def summarise_observed(data: Data, weights: Host) -> Observed:
    """For each row of (R, n) weights, in the device's highest precision."""
    xp, place, R = data.xp, data.place, len(weights)
    w, trained = place.array(weights[:, None, :]), place.array(weights[..., None] > 0, xp.bool)

    def kernel(genes: slice) -> Array:
        block = by_row(data.read(ALL, genes), R)
        seen = ~xp.isnan(block) & trained
        lowest = xp.min(xp.where(seen, block, math.inf), axis=1, keepdims=True)
        lowest = xp.where(lowest < math.inf, lowest, 0.0)
        # Measured from its lowest value, a constant gene's mean is that value exactly.
        block, seen = xp.where(seen, block - lowest, 0.0), xp.astype(seen, place.dtype)
        count = w @ seen
        divisor = clip(count, float(weights[weights > 0].min()), None)
        mean = w @ block / divisor
        block -= mean * seen
        squares = block * block
        moments = [w @ squares / divisor, w @ (squares * block) / divisor]
        return xp.concat([count, lowest + mean, *moments, lowest], axis=1)

    with np.errstate(over="ignore", invalid="ignore"):
        table = data.tiling.join(kernel, data.tiling.cut(data.p, 2 * R * data.n), axis=2)
    count, mean, variance, third, lowest = xp.unstack(place.array(table, place.wide), axis=1)
    n = place.array(weights.sum(axis=1, keepdims=True), place.wide)
    centre = place.array(data.centre, place.wide)
    return Observed(n, count, mean + centre, variance, third, lowest + centre)
