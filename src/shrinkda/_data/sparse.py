"""Sparse storage, whose sums and products take time in proportion to the stored values.

They are SciPy's, on the host. Centring would fill the matrix, so it is done on their results.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from shrinkda._array import Array, Host, Place, cached_property, to_numpy
from shrinkda._array.rows import ALL, Index, as_slice, pick
from shrinkda._array.tiling import split
from shrinkda._data.cells import Cells, Weights
from shrinkda._data.operator import Data
from shrinkda._data.samples import Baseline, Samples, product

THIN = 0.04  # Below this share of stored values, a sparse XᵀX is quicker than a dense one.
PIECE = 1 << 16  # stored values whose columns are looked up at a time, within the cache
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
            if isinstance(genes, slice) or self.values.format == "csc":
                return self.by_gene[:, genes]
            return _columns(self.values, genes)
        lines = self.by_sample[samples]
        if not isinstance(genes, slice):
            return _columns(lines, genes)
        return lines if genes.indices(p) == (0, p, 1) else lines[:, genes]


def _columns(X: Any, genes: Host) -> Any:
    """Some distinct columns of a CSR matrix, three times as fast as SciPy picks them."""
    position = np.full(X.shape[1], -1, np.int32)
    position[genes] = np.arange(len(genes))
    wanted, pieces = position >= 0, split(X.nnz, PIECE)
    kept = np.concatenate([np.flatnonzero(wanted.take(X.indices[at])) + at.start for at in pieces])
    bounds = np.searchsorted(kept, X.indptr).astype(X.indptr.dtype)
    columns = position.take(X.indices.take(kept))
    return sparse.csr_array((X.data.take(kept), columns, bounds), (X.shape[0], len(genes)))


def _padded_columns(stored: Stored, genes: Host) -> Any:
    """As `Stored.part`, with an empty column for position −1."""
    real = np.flatnonzero(genes >= 0)
    X = stored.part(ALL, genes[real]).tocsr()
    return sparse.csr_array((X.data, real[X.indices], X.indptr), (X.shape[0], len(genes)))


class PowerSums(NamedTuple):
    first: Host  # (c,) a sample of each cell
    sizes: Host  # (c, 1)
    powers: list[Host]  # (c, p) each: the sums of the values, of their squares, and so on

    def centred(self, centre: Host) -> list[Host]:
        """The sums and the sums of squares, which are overwritten, about a (p,) centre."""
        (sums, squares), moved = self.powers, np.flatnonzero(centre)
        shift, raw = centre[moved], squares[:, moved]
        about = raw - shift * (2 * sums[:, moved] - self.sizes * shift)
        varies = about > ROUNDING * raw  # A constant gene must come out as zero exactly.
        sums[:, moved], squares[:, moved] = (
            (sums[:, moved] - self.sizes * shift) * varies,
            about * varies,
        )
        return self.powers


@dataclass(frozen=True)
class SparseSamples:
    place: Place
    matrices: list[Any]  # (m, b) for each row
    baseline: Baseline  # which includes the centre
    scale: Array  # (R, b)

    def keep(self, genes: Array) -> "SparseSamples":
        scale = self.place.xp.take(self.scale, genes, axis=-1)
        matrices = [_columns(matrix, to_numpy(genes)) for matrix in self.matrices]
        return SparseSamples(self.place, matrices, self.baseline.keep(genes), scale)

    def times(self, coef: Array) -> Array:
        coef = coef * self.scale[:, None, :]
        pairs = zip(self.matrices, to_numpy(coef), strict=True)
        parts = [matrix @ weights.T for matrix, weights in pairs]
        products = self.place.array(parts[0][None] if len(parts) == 1 else np.stack(parts))
        products -= self.baseline.times(coef).mT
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
            part = stored.part(ALL, own) if own.min() >= 0 else _padded_columns(stored, own)
            matrices.append(Stored(part))
            centres.append(np.where(own < 0, 0, centre[own]))
        return replace(
            self,
            stored=tuple(matrices),
            p=genes.shape[1],
            parts=None,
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

    def blocks(self, count: int, each: int) -> list[slice]:
        return [slice(0, count)]  # Every block would take a pass over the stored values.

    def _power_sums(self, stored: Stored, cells: Cells, order: int) -> Iterator[PowerSums]:
        """Of some cells after another, in one pass over the stored values."""
        samples, X, starts = cells.order, stored.by_sample, np.zeros(self.n, bool)
        starts[cells.starts] = True
        load = np.cumsum(np.diff(X.indptr)[samples] + self.p * starts) // (4 * self.tiling.largest)
        for low, high in itertools.pairwise([0, *np.flatnonzero(np.diff(load)) + 1, self.n]):
            part = X[samples[low:high]]
            bounds = np.flatnonzero(np.r_[True, starts[low + 1 : high], True])
            values, powers = part.data.astype(float, copy=False), []
            for power in itertools.accumulate([values] * order, np.multiply):
                # A cell's samples become one line, whose repeated entries `toarray` adds up.
                joined = (power, part.indices, part.indptr[bounds])
                powers.append(sparse.csr_array(joined, (len(bounds) - 1, self.p)).toarray())
            yield PowerSums(samples[low + bounds[:-1]], np.diff(bounds)[:, None], powers)

    def summer(self, weights: Weights) -> Callable[[slice], list[Array]]:
        of_squares, families = to_numpy(weights.of_squares), weights.cells()
        R, matrices = len(of_squares), self._of_rows(len(of_squares))
        totals = [np.zeros((R, terms, self.p)) for terms in (weights.n_terms, 1)]
        if self.version is not None:  # Each row reads its own values.
            families = [replace(cells, rows=row[None]) for cells in families for row in cells.rows]
        for cells in families:
            (stored, centre), rows = matrices[cells.rows[0]], as_slice(cells.rows)
            for some in self._power_sums(stored, cells, 2):
                of_cells = to_numpy(weights.of_values(some.first)), of_squares[..., some.first]
                for total, w, sums in zip(totals, of_cells, some.centred(centre), strict=True):
                    total[rows] += product(w[rows], sums[None])
        return lambda genes: [self.place.array(total[..., genes]) for total in totals]

    def fourth_powers(self, weights: Array, design: Array, fitted: Array, unit: Array) -> Array:
        weights, design, fitted = map(to_numpy, (weights, design, fitted))
        totals = np.zeros((len(weights), self.p))
        for r, (stored, centre) in enumerate(self._of_rows(len(weights))):
            patterns = np.r_[weights[r], design[r]]
            key = np.random.default_rng(0).random(len(patterns)) @ patterns
            cells = Cells.of(np.array([r]), key)
            for at, sizes, powers in self._power_sums(stored, cells, 4):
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

    def _gene_products(self, weights: Host) -> Array:
        rows = self._of_rows(len(weights))
        if max(stored.values.nnz for stored, _ in rows) > THIN * self.n * self.p:
            return super()._gene_products(weights)
        products = np.empty((len(rows), self.p, self.p))
        for out, (stored, centre), w in zip(products, rows, weights, strict=True):
            X, w = stored.by_sample[np.flatnonzero(w)].astype(float, copy=False), w[w > 0]
            half = np.outer(centre, X.T @ w - w.sum() * centre / 2)
            out[:] = (X.T @ (sparse.diags_array(w, dtype=float) @ X)).toarray() - half - half.T
        return self.place.array(products, self.place.wide)
