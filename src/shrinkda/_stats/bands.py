"""Any thresholds, by dense products over the genes that survive them.

Cells are grouped in *bands* by the share of the genes that they keep, and a band works on the genes
that any of its cells keeps. The first band takes all genes, which is cheaper than picking most.
"""

import itertools
from collections.abc import Callable

import numpy as np

from shrinkda._array import Array, Host, sum_squares, to_numpy
from shrinkda._array.tiling import Tiling, span, split
from shrinkda._data.operator import Samples

# With several alphas, each picked gene serves more cells, so narrower bands pay.
WIDE_BANDS, NARROW_BANDS = np.array([0.4, 0.1, 0.02]), np.array([0.6, 0.3, 0.1, 0.02])
WORTH_A_BAND = 1 / 4  # of a block; saving less than this does not pay for the extra calls
RUNS_IN_A_BLOCK = 3  # A run of cells is shrunk in one array, which should stay in the cache.


def sums_by_band(
    tiling: Tiling,
    shrink: Callable[[Array, Array], Array],
    values: Array,
    cuts: Array,
    units: Array | None,
    alive: Array,
    probes: list[Samples],
) -> Array:
    """(R, C, K, m + 1) the shrunken (R, A, K, b) values times the probes, and themselves.

    The C cells have (R, C, 1, 1) `cuts`, and `alive` (C, b) marks the genes that each keeps.
    """
    xp, place, (R, A, K, b), C = tiling.place.xp, tiling.place, values.shape, alive.shape[0]
    counts = to_numpy(xp.count_nonzero(alive, axis=1))
    order = np.argsort(-counts, kind="stable")
    # With one alpha and rising thresholds the cells are in order already, which saves copies.
    if not (in_order := A == 1 and (np.diff(order) == 1).all()):
        cells, alphas, back = xp.unstack(place.index([order, order // (C // A), np.argsort(order)]))
        cuts, alive = xp.take(cuts, cells, axis=1), xp.take(alive, cells, axis=0)

    sums = None
    edges = b * (WIDE_BANDS if A == 1 else NARROW_BANDS)
    for band in _bands(counts[order], edges[edges * R * K * C > WORTH_A_BAND * tiling.block]):
        if counts[order[band.start]] <= edges[0]:
            genes = xp.nonzero(xp.any(alive[band.start :, :], axis=0))[0]
            values, alive = xp.take(values, genes, axis=3), xp.take(alive, genes, axis=1)
            units = None if units is None else xp.take(units, genes, axis=3)
            probes = [samples.keep(genes) for samples in probes]
        g = values.shape[3]
        for run in split(span(band), tiling.block // RUNS_IN_A_BLOCK // max(R * K * g, 1)):
            at = slice(band.start + run.start, band.start + run.stop)
            cut = cuts[:, at, ...] if units is None else cuts[:, at, ...] * units
            chosen = values if A == 1 else xp.take(values, alphas[at], axis=1)
            shrunk = xp.reshape(shrink(chosen, cut), (R, span(at) * K, g))
            parts = [
                *(samples.times(shrunk) for samples in probes),
                sum_squares(shrunk)[..., None],
            ]
            ends = [0, *itertools.accumulate(part.shape[2] for part in parts)]
            sums = place.zeros(R, C * K, ends[-1]) if sums is None else sums
            for part, (low, high) in zip(parts, itertools.pairwise(ends), strict=True):
                sums[:, at.start * K : at.stop * K, low:high] = part
    sums = xp.reshape(sums, (R, C, K, -1))
    return sums if in_order else xp.take(sums, back, axis=1)


def _bands(counts: Host, edges: Host) -> list[slice]:
    """Runs of cells with similar gene counts, given in falling order.

    Empty cells are in none, unless all are empty.
    """
    stops = np.searchsorted(-counts, -np.append(edges, 0), side="left")
    bands = [slice(a, b) for a, b in itertools.pairwise([0, *stops.tolist()]) if b > a]
    return bands or [slice(0, 1)]
