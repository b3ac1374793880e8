"""Normal scores of the ranks within each sample, which no increasing transform changes."""

import numpy as np

from shrinkda._array import Array, Host
from shrinkda._array.backend import namespace, to_numpy
from shrinkda._array.place import place_of


def normal_scores(rows: Array, *, complete: bool = False) -> Array:
    """(n, p) Φ⁻¹((rank − ½) / m), among the m values of each row that are not NaN.

    Tied values share their mean rank, and NaN stays NaN. Rows that are known to be `complete` are
    ranked without waiting for their device.
    """
    xp, place, (n, p) = namespace(rows), place_of(rows), rows.shape
    order = xp.argsort(rows, axis=1, stable=False)  # NaN comes last in every library
    ordered = xp.take_along_axis(rows, order, axis=1)
    counts = np.full(n, p) if complete else p - to_numpy(xp.count_nonzero(xp.isnan(rows), axis=1))

    # Mean ranks are multiples of ½, so one table serves all rows with the same number of values.
    sizes, which = np.unique(counts, return_inverse=True)
    table = place.array(np.concatenate([_table(m, p) for m in sizes]))
    at = _first_plus_last(ordered) + place.index(2 * p * (which - np.arange(n)))[:, None]
    scores = xp.reshape(xp.take(table, xp.reshape(at, (-1,))), (n, p))
    if isinstance(rows, np.ndarray):
        np.put_along_axis(ordered := np.empty_like(scores), order, scores, axis=1)
        return ordered
    return xp.take_along_axis(scores, xp.argsort(order, axis=1, stable=False), axis=1)


def _table(m: int, p: int) -> Host:
    """(2p,) the score of each sum of a first and a last position, among m values."""
    from scipy.special import ndtri  # slow to import, and not needed to apply most signatures

    table = np.full(2 * p, np.nan)
    table[: max(2 * m - 1, 0)] = ndtri(np.arange(1, 2 * m) / max(2 * m, 1))
    return table


def _first_plus_last(ordered: Array) -> Array:
    """(n, p) the sum of the first and last flat position of each sorted value's run of ties."""
    xp, (n, p) = namespace(ordered), ordered.shape
    first = xp.ones((n, 1), dtype=xp.bool, device=ordered.device)
    starts = xp.reshape(xp.concat([first, ordered[:, 1:] != ordered[:, :-1]], axis=1), (-1,))
    if isinstance(ordered, np.ndarray):
        edges = np.append(np.flatnonzero(starts), n * p)
        return np.repeat(edges[:-1] + edges[1:] - 1, np.diff(edges)).reshape(n, p)
    # A device cannot list the runs without waiting for their number, but it can search them.
    runs = xp.cumulative_sum(xp.astype(starts, xp.int64))
    sums = xp.searchsorted(runs, runs) + xp.searchsorted(runs, runs, side="right") - 1
    return xp.reshape(sums, (n, p))
