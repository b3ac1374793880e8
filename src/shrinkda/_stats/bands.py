"""Any thresholds, by dense products over the genes that survive them.

Cells are grouped in *bands* by the share of the genes that they keep, and a band works on the genes
that any of its cells keeps. The first band takes all genes, which is cheaper than picking most.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkda._array import Array, Host, sum_squares, to_numpy
from shrinkda._array.rows import pick
from shrinkda._array.tiling import Tiling, span, split
from shrinkda._data.samples import Samples

# With several alphas, each picked gene serves more cells, so narrower bands pay.
WIDE_BANDS, NARROW_BANDS = np.array([0.4, 0.1, 0.02]), np.array([0.6, 0.3, 0.1, 0.02])
# Shares of a block: the least saving that pays for a band's extra calls, and the array in which a
# run of cells is shrunk. On a CPU that should stay in the cache, and on a card calls cost more.
ON_A_CPU, ON_A_CARD = (1 / 24, 1 / 5), (1 / 4, 1 / 3)


@dataclass(frozen=True)
class Bands:
    """The C cells of a grid, in the order of the numbers of genes that they should keep."""

    tiling: Tiling
    shrink: Callable[[Array, Array], Array]
    order: Host  # (C,) flat positions in the grid
    cells: Array | None  # the same on the device, unless there is one alpha and no cell has moved
    cuts: Array  # (R, C, 1, 1)
    lowest: Array  # (A, T, 1) of all rows' thresholds

    @classmethod
    def of(
        cls,
        tiling: Tiling,
        shrink: Callable[[Array, Array], Array],
        thresholds: Host,
        n_genes: Host,
    ) -> "Bands":
        """From (R, A, T) thresholds, and the genes that the rows' parents keep at them."""
        place, (R, A, _) = tiling.place, thresholds.shape
        order = np.argsort(-n_genes.max(axis=0).ravel(), kind="stable")
        cuts = place.array(thresholds.reshape(R, -1)[:, order, None, None])
        cells = None if A == 1 and (np.diff(order) == 1).all() else place.index(order)
        return cls(
            tiling, shrink, order, cells, cuts, place.array(thresholds.min(axis=0)[..., None])
        )

    def sums(
        self, values: Array, strength: Array, units: Array | None, probes: list[Samples]
    ) -> Array:
        """(R, C, K, m + 1) the shrunken (R, A, K, b) values times the probes, and themselves."""
        tiling, cells, cuts = self.tiling, self.cells, self.cuts
        xp, (R, A, K, b), C = tiling.place.xp, values.shape, len(self.order)
        alive = xp.reshape(xp.max(strength, axis=0)[:, None, :] > self.lowest, (C, b))
        if cells is not None:
            alive, alphas = xp.take(alive, cells, axis=0), cells // (C // A)
        # Here a cell may keep more genes than one before it, which must then count as many.
        counts = np.maximum.accumulate(to_numpy(xp.count_nonzero(alive, axis=1))[::-1])[::-1]

        sums, shares = None, ON_A_CARD if tiling.place.gpu else ON_A_CPU
        worth_a_band, in_a_run = (int(share * tiling.block) for share in shares)
        edges = b * (WIDE_BANDS if A == 1 else NARROW_BANDS)
        for band in _bands(counts, edges[edges * R * K * C > worth_a_band]):
            if counts[band.start] <= edges[0]:
                genes = xp.nonzero(xp.any(alive[band.start :, :], axis=0))[0]
                values, alive = xp.take(values, genes, axis=3), xp.take(alive, genes, axis=1)
                units = None if units is None else xp.take(units, genes, axis=3)
                probes = [samples.keep(genes) for samples in probes]
            g = values.shape[3]
            for run in split(span(band), in_a_run // max(R * K * g, 1)):
                at = slice(band.start + run.start, band.start + run.stop)
                cut = cuts[:, at, ...] if units is None else cuts[:, at, ...] * units
                chosen = values if A == 1 else xp.take(values, alphas[at], axis=1)
                shrunk = xp.reshape(self.shrink(chosen, cut), (R, span(at) * K, g))
                parts = [
                    *(samples.times(shrunk) for samples in probes),
                    sum_squares(shrunk)[..., None],
                ]
                ends = [0, *itertools.accumulate(part.shape[2] for part in parts)]
                sums = tiling.place.empty(R, C * K, ends[-1]) if sums is None else sums
                for part, (low, high) in zip(parts, itertools.pairwise(ends), strict=True):
                    sums[:, at.start * K : at.stop * K, low:high] = part
        sums = xp.reshape(sums, (R, C, K, -1))
        sums[:, band.stop :, ...] = 0  # These cells keep no gene.
        return sums

    def as_in_grid(self, sums: Array) -> Array:
        """(R, C, ...) with the cells in the grid's own order again."""
        return sums if self.cells is None else pick(sums, np.argsort(self.order), 1)


def _bands(counts: Host, edges: Host) -> list[slice]:
    """Runs of cells with similar gene counts, given in falling order.

    Empty cells are in none, unless all are empty.
    """
    stops = np.searchsorted(-counts, -np.append(edges, 0), side="left")
    bands = [slice(a, b) for a, b in itertools.pairwise([0, *stops.tolist()]) if b > a]
    return bands or [slice(0, 1)]
