"""Normal scores of the ranks within each sample, which no increasing transform changes."""

import functools
import math

import numpy as np

from shrinkda._array.backend import Array, Host, namespace, to_numpy
from shrinkda._array.place import place_of
from shrinkda._array.rows import ALL, Index, pick

FEW = 1 / 16  # of the genes; for so few, a search in the sorted values beats ranking them all


def normal_scores(rows: Array, genes: Index = ALL) -> Array:
    """(n, g) Φ⁻¹((rank − ½) / m) of some genes, among each row's m values that are not NaN.

    Tied values share their mean rank, and NaN stays NaN.
    """
    xp, place, p = namespace(rows), place_of(rows), rows.shape[1]
    missing = xp.isnan(rows)
    counts = p - to_numpy(xp.count_nonzero(missing, axis=1))
    if isinstance(rows, np.ndarray):
        some = rows[:, genes]
        doubled = (
            _searched(rows, some) if some.shape[1] < FEW * p else _doubled_ranks(rows)[:, genes]
        )
    else:
        # A stable sort orders ties alike in both directions, so their order cancels out.
        rising, falling = (
            xp.argsort(xp.argsort(x, axis=1, stable=True), axis=1, stable=False)
            for x in (0.0 + rows, 0.0 - rows)
        )
        doubled = pick(rising - falling, genes) + place.index(np.maximum(counts - 1, 0)[:, None])

    # Mean ranks are multiples of ½, so one table serves all rows with the same number of values.
    sizes, which = np.unique(counts, return_inverse=True)
    table = np.stack([_table(size, p) for size in sizes.tolist()])
    at = xp.reshape(doubled + place.index(which[:, None] * (2 * p - 1)), (-1,))
    scores = xp.reshape(xp.take(place.array(table.ravel()), at, axis=0), doubled.shape)
    return scores if counts.min() == p else xp.where(pick(missing, genes), math.nan, scores)


@functools.lru_cache(maxsize=1)
def _table(count: int, p: int) -> Host:
    """The score of each doubled rank among so many values. Blocks of samples ask for the same."""
    from scipy.special import ndtri  # slow to import, and not needed to apply most signatures

    return ndtri(np.arange(1, 2 * p) / max(2 * count, 1))


def _searched(rows: Host, some: Host) -> Host:
    """(n, g) twice the mean ranks from 0 of some of each row's values."""
    pairs = zip(np.sort(rows, axis=1), some, strict=True)
    return np.array([row.searchsorted(x) + row.searchsorted(x, "right") - 1 for row, x in pairs])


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
