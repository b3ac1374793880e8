"""Sparse storage, whose sums and products take time in proportion to the stored values.

They are SciPy's, on the host. Centring would fill the matrix, so it is done on their results.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from shrinkda._array import Array, Host, Place, cached_property, to_numpy
from shrinkda._array.rows import ALL, Index, pick
from shrinkda._data.operator import Baseline, Data, Samples

THIN = 0.04  # Below this share of stored values, a sparse XᵀX is quicker than a dense one.
ROUNDING = 1e-13  # of a sum of squares in float64


class Stored:
    """A SciPy matrix, rearranged by sample or by gene when that is first needed."""

    def __init__(self, values: Any) -> None:
        self.values = values

    @cached_property
    def by_sample(self) -> Any:
        return self.values.tocsr()

    @cached_property
    def by_gene(self) -> Any:
        return self.values.tocsc()

    def part(self, samples: Index, genes: Index) -> Any:
        n, p = self.values.shape
        if isinstance(samples, slice) and samples.indices(n) == (0, n, 1):
            # Picking genes from CSR takes a pass, but a copy by gene takes several.
            return (self.by_gene if isinstance(genes, slice) else self.values)[:, genes]
        lines = self.by_sample[samples]
        return (
            lines if isinstance(genes, slice) and genes.indices(p) == (0, p, 1) else lines[:, genes]
        )


class Cells(NamedTuple):
    """Sets of samples that a sum treats alike."""

    first: Host  # (c,) a sample of each
    sizes: Host  # (c, 1)
    powers: list[Host]  # (c, p) each: the sums of the values, of their squares, and so on


@dataclass(frozen=True)
class SparseSamples:
    place: Place
    matrices: list[Any]  # (m, b) for each row
    baseline: Baseline  # which includes the centre
    scale: Array  # (R, b)

    def keep(self, genes: Array) -> "SparseSamples":
        effects, scale = (self.place.xp.take(x, genes, axis=-1) for x in self._by_gene)
        matrices = [matrix[:, to_numpy(genes)] for matrix in self.matrices]
        return SparseSamples(self.place, matrices, replace(self.baseline, effects=effects), scale)

    @property
    def _by_gene(self) -> tuple[Array, Array]:
        return self.baseline.effects, self.scale

    def times(self, coef: Array) -> Array:
        coef = coef * self.scale[:, None, :]
        pairs = zip(self.matrices, to_numpy(coef), strict=True)
        products = self.place.array(np.stack([matrix @ weights.T for matrix, weights in pairs]))
        products -= self.baseline.of(self.baseline.effects @ coef.mT)
        return products.mT

    def times_panels(self, members: Array, coef: Array) -> Array:
        (R, A, K, _), b = coef.shape, self.scale.shape[1]
        spread = np.zeros((R, A, K, b))
        np.put_along_axis(spread, to_numpy(members)[:, :, None, :], to_numpy(coef), axis=3)
        used = np.flatnonzero(spread.any(axis=(0, 1, 2)))
        flat = self.place.array(spread[..., used].reshape(R, A * K, len(used)))
        return self.place.xp.reshape(self.keep(self.place.index(used)).times(flat), (R, A, K, -1))


@dataclass(frozen=True, kw_only=True)
class Sparse(Data):
    stored: tuple[Stored, ...]  # one for each version

    @property
    def shares_passes(self) -> bool:
        return False  # Together, their folds would leave a cell for every sample.

    def _of_rows(self, R: int) -> list[tuple[Stored, Host]]:
        """Each row's matrix and centre."""
        centre = self._host_centre
        versions = np.repeat(self.versions, R // len(self.versions))
        return [(self.stored[v], centre[v % len(centre)]) for v in versions]

    @cached_property
    def _host_centre(self) -> Host:
        return to_numpy(self.centre).astype(float)

    def read(self, samples: Index, genes: Index) -> Array:
        blocks = []
        for v, (stored, centre) in enumerate(self._of_rows(len(self.versions))):
            part = stored.part(samples if isinstance(samples, slice) else samples[v], genes)
            blocks.append(self.place.array(part.toarray()))
            blocks[-1] -= self.place.array(centre[genes])
        return blocks[0][None, ...] if len(blocks) == 1 else self.xp.stack(blocks)

    def select(self, genes: Host) -> Data:
        matrices, centres = [], []
        for (stored, centre), own in zip(self._of_rows(len(genes)), genes, strict=True):
            part = stored.part(ALL, np.maximum(own, 0))
            if (own < 0).any():
                part = part @ sparse.diags_array(own >= 0, dtype=part.dtype)
            matrices.append(Stored(part))
            centres.append(np.where(own < 0, 0, centre[own]))
        return replace(
            self,
            stored=tuple(matrices),
            p=genes.shape[1],
            centre=self.place.array(np.stack(centres)),
            version=None if len(genes) == 1 else np.arange(len(genes)),
        )

    def filled(self, fill: Array) -> Data:
        matrices = []
        for (stored, centre), own in zip(self._of_rows(fill.shape[0]), to_numpy(fill), strict=True):
            X = stored.by_sample
            values = np.where(np.isnan(X.data), (own + centre)[X.indices], X.data)
            matrices.append(Stored(sparse.csr_array((values, X.indices, X.indptr), X.shape)))
        version = None if len(matrices) == 1 else np.arange(len(matrices))
        return replace(self, stored=tuple(matrices), version=version, gaps=False)

    def gene_blocks(self, count: int, each: int) -> list[slice]:
        return [slice(0, count)]  # Every block would take a pass over the stored values.

    def _cells(self, stored: Stored, patterns: Host, order: int) -> Iterator[Cells]:
        """Sums of powers over the samples that have the same column in (·, n) `patterns`.

        Folds and classes leave few such cells, so one pass serves every weighted sum.
        """
        key = np.random.default_rng(0).random(len(patterns)) @ patterns
        samples, X = np.argsort(key, kind="stable"), stored.by_sample
        starts = np.append(True, np.diff(key[samples]) != 0)
        load = np.cumsum(np.diff(X.indptr)[samples] + self.p * starts) // (2 * self.tiling.largest)
        for low, high in itertools.pairwise([0, *np.flatnonzero(np.diff(load)) + 1, self.n]):
            part = X[samples[low:high]]
            bounds = np.flatnonzero(np.r_[True, starts[low + 1 : high], True])
            values, powers = part.data.astype(float, copy=False), []
            for power in itertools.accumulate([values] * order, np.multiply):
                # A cell's samples become one line, whose repeated entries `toarray` adds up.
                joined = (power, part.indices, part.indptr[bounds])
                powers.append(sparse.csr_array(joined, (len(bounds) - 1, self.p)).toarray())
            yield Cells(samples[low + bounds[:-1]], np.diff(bounds)[:, None], powers)

    def sums(self, weights: Array, of_squares: Array, genes: slice) -> list[Array]:
        V, R = len(self.versions), weights.shape[0]
        first, second = (to_numpy(w).reshape(V, -1, self.n) for w in (weights, of_squares))
        totals = [np.zeros((V, w.shape[1], self.p)) for w in (first, second)]
        for v, (stored, centre) in enumerate(self._of_rows(V)):
            moved = np.flatnonzero(centre)
            for at, sizes, (sums, squares) in self._cells(stored, np.r_[first[v], second[v]], 2):
                shift, raw = centre[moved], squares[:, moved]
                centred = raw - shift * (2 * sums[:, moved] - sizes * shift)
                varies = centred > ROUNDING * raw  # A constant gene must come out as zero exactly.
                squares[:, moved] = centred * varies
                sums[:, moved] = (sums[:, moved] - sizes * shift) * varies
                totals[0][v] += first[v][:, at] @ sums
                totals[1][v] += second[v][:, at] @ squares
        return [self.place.array(total.reshape(R, -1, self.p)[..., genes]) for total in totals]

    def fourth_powers(self, weights: Array, design: Array, fitted: Array, unit: Array) -> Array:
        weights, design, fitted = map(to_numpy, (weights, design, fitted))
        totals = np.zeros((len(weights), self.p))
        for r, (stored, centre) in enumerate(self._of_rows(len(weights))):
            for at, sizes, powers in self._cells(stored, np.r_[weights[r], design[r]], 4):
                mean, sums = design[r][:, at].T @ fitted[r] + centre, sizes
                for factor, power in zip((-4, 6, -4, 1), powers, strict=True):
                    sums = sums * mean + factor * power  # Σ (x − mean)⁴, by Horner's rule
                totals[r] += weights[r, 0, at] @ sums
        return self.place.array(totals * to_numpy(unit).astype(float) ** 4)

    def samples(
        self, samples: Host, genes: Index, baseline: Baseline, scale: Array | None
    ) -> Samples:
        rows = self._of_rows(len(samples))
        matrices = [stored.part(own, genes) for (stored, _), own in zip(rows, samples, strict=True)]
        effects = self.xp.asarray(baseline.effects, copy=True)
        effects[:, 0, :] += pick(self.place.array(np.stack([centre for _, centre in rows])), genes)
        scale = self.place.zeros(*effects.shape[::2]) + 1 if scale is None else scale
        return SparseSamples(self.place, matrices, replace(baseline, effects=effects), scale)

    def gene_products(self, weights: Host) -> Array:
        rows = self._of_rows(len(weights))
        if max(stored.values.nnz for stored, _ in rows) > THIN * self.n * self.p:
            return super().gene_products(weights)
        products = np.empty((len(rows), self.p, self.p))
        for out, (stored, centre), w in zip(products, rows, weights, strict=True):
            X, w = stored.by_sample[np.flatnonzero(w)].astype(float, copy=False), w[w > 0]
            half = np.outer(centre, X.T @ w - w.sum() * centre / 2)
            out[:] = (X.T @ (sparse.diags_array(w, dtype=float) @ X)).toarray() - half - half.T
        return self.place.array(products, self.place.wide)
