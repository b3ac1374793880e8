"""Threshold a statistic at every cell of a grid, touching only the genes that survive.

The statistic is (R, A, K, p): rows, alphas, classes and genes. A gene's *strength* is the threshold
at which it drops out of every class.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkda._array import Array, Host, namespace, soft_threshold, to_numpy
from shrinkda._array.host import HOST
from shrinkda._array.rows import Index, pick
from shrinkda._array.tiling import Tiling
from shrinkda._stats.bands import Bands
from shrinkda._stats.bins import equal_step, sums_by_bin, worth_bins
from shrinkda._stats.per_gene import PerGene, Probes

UNREACHED = 1e30  # a threshold that removes every gene


class Sums(NamedTuple):
    """Sums over the genes, for each row, alpha, threshold and class."""

    products: Array  # (R, A, T, K, m) with the probes
    lengths: Array  # (R, A, T, K, 1) with itself
    keeps: Callable[[int, float, Host], Host]  # (R, g) for an alpha's position, threshold and genes


@dataclass(frozen=True)
class Thresholded:
    statistic: PerGene
    hard: bool = False
    units: Array | None = None  # (R, p) what a threshold of 1 is for each gene, if it is not 1

    def sparing(self, genes: Host | None) -> "Thresholded":
        """The same, but no threshold shrinks the genes of an (R, p) mask."""
        if genes is None:
            return self
        others = self.statistic.tiling.place.array(~genes)
        return replace(self, units=others if self.units is None else self.units * others)

    def shrink(self, values: Array, cut: Array) -> Array:
        xp = namespace(values)
        return (
            xp.where(xp.abs(values) > cut, values, 0.0)
            if self.hard
            else soft_threshold(values, cut)
        )

    def _strength(self, values: Array, genes: Index) -> Array:
        xp = namespace(values)
        size = xp.max(xp.abs(values), axis=2)
        if self.units is None:
            return size
        units = pick(self.units, genes)[:, None, :]
        return xp.where(units > 0, size / xp.where(units > 0, units, 1.0), math.inf)

    def strength(self, genes: Host | None = None) -> Array:
        """(R, A, p), or on some genes."""
        return self.statistic.then(self._strength).formed(genes)

    def at(self, thresholds: Host, genes: Host) -> Array:
        """(R, K, g) a statistic with one alpha, shrunk by each row's threshold."""
        cut = self.statistic.tiling.place.array(thresholds[:, None, None])

        def shrunk(values: Array, at: Index) -> Array:
            own = cut if self.units is None else cut * pick(self.units, at)[:, None, :]
            return self.shrink(values[:, 0, ...], own)

        return self.statistic.then(shrunk).formed(genes)

    def sums(self, thresholds: Host, n_genes: Host, probes: Probes) -> Sums:
        """Shrink the statistic by (R, A, T) thresholds, and multiply it by the probes.

        `n_genes` says about how many genes each threshold keeps, which only affects the time.
        """
        tiling, p, (R, A, T) = self.statistic.tiling, self.statistic.p, thresholds.shape
        xp, place, known = tiling.place.xp, tiling.place, self.statistic.known_sums
        todo = (thresholds > 0) | (known is None)
        bands = Bands.of(tiling, self.shrink, np.where(todo, thresholds, UNREACHED), n_genes * todo)
        plain = xp is HOST and A == 1 and known is None and not self.hard and self.units is None
        step = equal_step(thresholds[:, 0, :]) if plain else None
        survived = n_genes.sum() / (R * p)
        # With one alpha the strengths take less room than the statistic, so they are kept.
        kept = place.empty(R, p) if A == 1 else None

        def kernel(genes: slice) -> Array:
            values, samples = self.statistic.on(genes), probes.on(genes)
            strength = self._strength(values, genes)
            if kept is not None:
                kept[:, genes] = strength[:, 0, :]
            if step is not None and (dense := worth_bins(samples, R, survived)) is not None:
                return sums_by_bin(values[:, 0, ...], dense, step, T)[:, bands.order]
            units = None if self.units is None else self.units[:, None, None, genes]
            return bands.sums(values, strength, units, samples)

        # With one alpha there are few sums to add up, so it pays to keep blocks within the cache.
        finer = 2 if A == 1 and not place.gpu else 1
        blocks = probes.blocks(p, finer * max(self.statistic.size, probes.size))
        sums = bands.as_in_grid(tiling.total(kernel, blocks, A * T * probes.size))
        sums = xp.reshape(sums, (R, A, T, *sums.shape[2:]))
        if known is not None:
            unshrunk = place.array(thresholds[..., None, None] == 0, xp.bool)
            sums = xp.where(unshrunk, known[:, :, None, ...], sums)
        keeps = self._keeps if kept is None else lambda _, cut, at: to_numpy(pick(kept, at) > cut)
        return Sums(sums[..., :-1], sums[..., -1:], keeps)

    def _keeps(self, alpha: int, threshold: float, genes: Host) -> Host:
        return to_numpy(self.strength(genes)[:, alpha, :] > threshold)


def count_above(tiling: Tiling, strength: Array, thresholds: Host) -> Host:
    """(R, A, T) how many of the (R, A, p) strengths exceed each of the thresholds."""
    xp, cuts, (R, A, p) = tiling.place.xp, tiling.place.array(thresholds[..., None]), strength.shape

    def kernel(genes: slice) -> Array:
        return xp.count_nonzero(strength[:, :, None, genes] > cuts, axis=3)

    return to_numpy(tiling.total(kernel, tiling.cut(p, R * A * thresholds.shape[2] // 4)))


def survivors(strength: Array, alphas: Host, thresholds: Host) -> tuple[Host, Host]:
    """The genes (g,) that any row keeps at its own cell, and the same (R, g) with −1 where not."""
    xp, (R, A, p) = namespace(strength), strength.shape
    own = to_numpy(pick(xp.reshape(strength, (R * A, p)), np.arange(R) * A + alphas, 0))
    kept = own > thresholds.astype(own.dtype)[:, None]
    genes = np.flatnonzero(kept.any(axis=0))
    return genes, np.where(kept[:, genes], genes, -1)
