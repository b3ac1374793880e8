"""Normal scores of the ranks within each sample, which no increasing transform changes."""

import math

import numpy as np

from shrinkda._array.backend import Array, Host, namespace, to_numpy
from shrinkda._array.place import place_of


def normal_scores(rows: Array) -> Array:
    """(n, p) Φ⁻¹((rank − ½) / m), among the m values of each row that are not NaN.

    Tied values share their mean rank, and NaN stays NaN.
    """
    from scipy.special import ndtri  # slow to import, and not needed to apply most signatures

    xp, place, (n, p) = namespace(rows), place_of(rows), rows.shape
    missing = xp.isnan(rows)
    counts = p - to_numpy(xp.count_nonzero(missing, axis=1))
    if isinstance(rows, np.ndarray):
        doubled = _doubled_ranks(rows)
    else:
        # A stable sort orders ties alike in both directions, so their order cancels out.
        rising, falling = (
            xp.argsort(xp.argsort(x, axis=1, stable=True), axis=1, stable=False)
            for x in (0.0 + rows, 0.0 - rows)
        )
        doubled = rising - falling + place.index(np.maximum(counts - 1, 0)[:, None])

    # Mean ranks are multiples of ½, so one table serves all rows with the same number of values.
    sizes, which = np.unique(counts, return_inverse=True)
    table = ndtri(np.arange(1, 2 * p) / np.maximum(2 * sizes[:, None], 1))
    at = xp.reshape(doubled + place.index(which[:, None] * (2 * p - 1)), (-1,))
    scores = xp.reshape(xp.take(place.array(table.ravel()), at, axis=0), (n, p))
    return scores if counts.min() == p else xp.where(missing, math.nan, scores)


def _doubled_ranks(rows: Host) -> Host:
    """(n, p) twice the mean ranks from 0, with one sort where a device needs four."""
    (n, p), order = rows.shape, np.argsort(rows, axis=1)
    order += np.arange(n)[:, None] * p
    ordered = rows.take(order)
    starts = np.c_[np.ones(n, bool), ordered[:, 1:] != ordered[:, :-1]]
    edges = np.append(np.flatnonzero(starts), n * p)  # of the runs of equal values
    doubled = np.empty(n * p, int)
    doubled[order.ravel()] = np.repeat(edges[:-1] + edges[1:] - 1, np.diff(edges))
    return doubled.reshape(n, p) - np.arange(n)[:, None] * (2 * p)
