"""Dense storage: arrays, memory maps and streams to a card, and small copies of them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shrinkda._array import Array, Host, contiguous
from shrinkda._array.host import HOST
from shrinkda._array.rows import ALL, Index, pick, pick_each, pick_lines
from shrinkda._array.tiling import span
from shrinkda._data.cells import Cells, Weights, adder
from shrinkda._data.inspection import first_observed, robust_centre
from shrinkda._data.operator import Data
from shrinkda._data.samples import Baseline, DenseSamples, Samples, by_row, product
from shrinkda._data.source import Source

MANY_SUMS, MANY_VALUES = 24, 1 << 18  # Smaller jobs do not repay the search for cells.


@dataclass(frozen=True, kw_only=True)
class Dense(Data):
    """Missing values are filled as each block is read, so versions cost no copy of the data."""

    fill: Array | None = None  # (V, p), less the centre

    @abstractmethod
    def _observed(self, samples: Index, genes: Index) -> Array:
        """As `read`, with NaN where missing. Values that versions share come once."""

    def _observed_columns(self, genes: Host) -> Array:
        """(R, n, g) each row's own (R, g) genes."""
        columns = self._observed(ALL, genes.ravel())
        return self._as_rows(columns, *genes.shape)

    def _as_rows(self, columns: Array, R: int, g: int) -> Array:
        """(R, n, g) from (V, n, R / V × g)."""
        xp, V = self.xp, columns.shape[0]
        apart = xp.permute_dims(xp.reshape(columns, (V, self.n, R // V, g)), (0, 2, 1, 3))
        return xp.reshape(contiguous(apart), (R, self.n, g))

    def _of_versions(self, x: Array) -> Array:
        """The part of an array with a first axis of all versions that the rows use."""
        if x.shape[0] == 1:
            return x
        first, count = int(self.versions[0]), len(self.versions)
        consecutive = (np.diff(self.versions) == 1).all()
        return pick(x, slice(first, first + count) if consecutive else self.versions, 0)

    def read(self, samples: Index, genes: Index) -> Array:
        block = self._observed(samples, genes)
        if self.fill is None:
            return block
        fill = self.place.array(pick(self._of_versions(self.fill), genes))
        return self.xp.where(self.xp.isnan(block), fill[:, None, :], block)

    def _squared(self, block: Array) -> Array:
        """The squares of a block from `read`, which may be overwritten unless it is a view."""
        return block * block

    def summer(self, weights: Weights) -> Callable[[slice], list[Array]]:
        R, _, n = weights.of_squares.shape
        worth_it = R * weights.n_terms >= MANY_SUMS and n * self.p >= MANY_VALUES
        # SciPy adds up whole lines at the speed of memory, if their values lie together.
        if worth_it and self.xp is HOST and self.version is None and self._lies_by_sample():
            families = weights.cells()
            if 3 * max(len(cells.starts) for cells in families) <= n:
                return self._summer_by_cells(weights, families)
        of_values = weights.of_values(ALL)

        def sums(genes: slice) -> list[Array]:
            def kernel(samples: slice) -> list[Array]:
                block = self.read(samples, genes)
                first = product(of_values[..., samples], block)
                return [first, product(weights.of_squares[..., samples], self._squared(block))]

            return self.over_strips(kernel, len(self.versions) * span(genes))

        return sums

    def _lies_by_sample(self) -> bool:
        corner = self.read(slice(0, 2), slice(0, 2))
        return bool(corner.strides[2] <= corner.strides[1])

    def _summer_by_cells(
        self, weights: Weights, families: list[Cells]
    ) -> Callable[[slice], list[Array]]:
        add, (R, _, n) = adder(families, self.place.dtype), weights.of_squares.shape
        of_cells = [weights.of_values(cells.first)[cells.rows] for cells in families]
        ends = np.cumsum([len(cells.starts) for cells in families])

        def sums(genes: slice) -> list[Array]:
            def kernel(samples: slice) -> list[Array]:
                block = self.read(samples, genes)
                by_cell = (add if span(samples) == n else add[:, samples]) @ block[0]
                return [by_cell, product(weights.of_squares[..., samples], self._squared(block))]

            by_cell, squares = self.over_strips(kernel, span(genes))
            parts = [
                product(w, own[None])
                for w, own in zip(of_cells, np.split(by_cell, ends[:-1]), strict=True)
            ]
            if len(parts) == 1:
                return [parts[0], squares]
            first = self.place.empty(R, weights.n_terms, span(genes))
            for cells, part in zip(families, parts, strict=True):
                first[cells.rows] = part
            return [first, squares]

        return sums

    def samples(
        self, samples: Host, genes: Index, baseline: Baseline, scale: Array | None
    ) -> Samples:
        # Rows with the same samples need no copy each, and share one large product.
        if len(samples) > len(self.versions) and (samples == samples[0]).all():
            shared = self.read(samples[: len(self.versions)], genes)
            return DenseSamples(shared, scale, baseline)
        return DenseSamples.scaled(self._less(baseline, samples, genes), scale)

    def _less(self, baseline: Baseline, samples: Host, genes: Index) -> Array:
        block = self.lines(samples, genes)
        block -= baseline.formed()
        return block

    def filled(self, fill: Array) -> Data:
        version = None if fill.shape[0] == 1 else np.arange(fill.shape[0])
        return replace(self, fill=fill, version=version, gaps=False)

    def select(self, genes: Host) -> Data:
        xp, (R, g), positions = self.xp, genes.shape, np.maximum(genes, 0)
        values, index = self._observed_columns(positions), self.place.index(positions)
        if self.fill is not None:
            fill = pick_each(by_row(self._of_versions(self.fill), R), index)
            values = xp.where(xp.isnan(values), self.place.array(fill)[:, None, :], values)
        if (genes < 0).any():
            values = xp.where(self.place.array(genes[:, None, :] >= 0, xp.bool), values, 0.0)
        return Loaded(
            tiling=self.tiling,
            n=self.n,
            p=g,
            centre=pick_each(by_row(self._of_versions(self.centre), R), index),
            version=None if R == 1 else np.arange(R),
            gaps=self.gaps,
            values=values,
        )


@dataclass(frozen=True, kw_only=True)
class Streamed(Dense):
    """The user's own matrix, of which each block is converted and centred as it is read."""

    source: Source
    trusted: bool = True  # to be complete, until its sums say otherwise

    def _observed(self, samples: Index, genes: Index) -> Array:
        centre = pick(self.centre, genes)
        if isinstance(samples, slice):
            return (self.source.dense(self.place, samples, genes) - centre)[None, ...]
        block = self.source.dense(self.place, samples.ravel(), genes)
        block -= centre  # Picking the samples has made a copy.
        return self.xp.reshape(block, (*samples.shape, block.shape[1]))

    def _squared(self, block: Array) -> Array:
        block *= block
        return block

    def _less(self, baseline: Baseline, samples: Host, genes: Index) -> Array:
        if self.fill is not None or baseline.design is not None:
            return super()._less(baseline, samples, genes)
        block = self.source.dense(self.place, samples.ravel(), genes)
        block = self.xp.reshape(block, (*samples.shape, block.shape[1]))
        block -= baseline.effects + pick(self.centre, genes)  # This saves a pass over the block.
        return block

    def inspected(self) -> Data:
        if not self.trusted:
            return self
        if (stand_in := first_observed(self.source, self.tiling)) is None:
            return replace(self, trusted=False)
        centre = robust_centre(self.source, self.place, stand_in)
        return replace(self, centre=centre, gaps=True, trusted=False)

    def loaded(self) -> Data:
        if self.n * self.p > self.tiling.largest:
            return self
        shared = {name: getattr(self, name) for name in ("tiling", "n", "p", "centre", "gaps")}
        return Loaded(**shared, values=self._observed(ALL, ALL))

    def select(self, genes: Host) -> Data:
        # Wide data is read many times over, which repays a larger copy.
        room = self.tiling.largest * (2 if self.n < genes.size else 1)
        if len(genes) > 1 or self.n * genes.size <= room:
            return super().select(genes)
        return replace(
            self,
            source=self.source.subset(genes=genes[0]),
            p=genes.size,
            parts=None,
            centre=pick(self.centre, genes[0]),
            fill=None if self.fill is None else pick(self._of_versions(self.fill), genes[0]),
            version=None,
        )


@dataclass(frozen=True, kw_only=True)
class Loaded(Dense):
    """A centred copy, on the device."""

    values: Array  # (V, n, p) or (1, n, p)

    def _observed(self, samples: Index, genes: Index) -> Array:
        values = self._of_versions(self.values)
        if isinstance(samples, slice):
            block = pick(values[:, samples, :], genes)
        elif values.shape[0] == 1:
            lines = pick(pick(values[0, ...], genes), samples.ravel(), 0)
            block = self.xp.reshape(lines, (*samples.shape, lines.shape[1]))
        else:
            block = pick_lines(pick(values, genes), samples)
        return self.place.array(block)

    def _observed_columns(self, genes: Host) -> Array:
        values = self._of_versions(self.values)
        if values.shape[0] == 1:
            return super()._observed_columns(genes)
        columns = pick_each(values, genes.reshape(values.shape[0], -1))
        return self._as_rows(self.place.array(columns), *genes.shape)
