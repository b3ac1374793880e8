"""The data as the methods see it: sums, products and a few dense columns, whatever its storage.

The values are complete and roughly centred. The rows of a plan usually share them. Where rows need
values of their own, as with missing values filled in each outer fold or with each fold's own genes,
the data has several *versions*, and `version` says which one each row sees.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkda._array import Array, Host, Place, cached_property
from shrinkda._array.linalg import times_transpose
from shrinkda._array.rows import ALL, Index, Rows
from shrinkda._array.tiling import Tiling, span, split
from shrinkda._data.cells import Weights
from shrinkda._data.samples import Baseline, Samples, by_row

STRIP = 1024  # samples; a block of taller data is read in strips


@dataclass(frozen=True, kw_only=True)
class Data(Rows, ABC):
    """n samples on p genes. A storage supplies `read`, and may have quicker sums of its own."""

    tiling: Tiling
    n: int
    p: int
    centre: Array  # (V, p) or (1, p): what has been subtracted from the user's values
    version: Host | None = None  # (R,), unless all rows share the values
    gaps: bool = False  # whether it is known to have missing values that are not yet filled
    parts: Host | None = None  # (n,) numbers for a few sets of samples that every row weights alike

    @property
    def place(self) -> Place:
        return self.tiling.place

    @property
    def xp(self) -> Any:
        return self.tiling.place.xp

    def __getitem__(self, rows: Index) -> Self:
        return self if self.version is None else replace(self, version=self.version[rows])

    @cached_property
    def versions(self) -> Host:
        """(V,) the versions in use, each of which serves R / V consecutive rows."""
        if self.version is None:
            return np.zeros(1, int)
        changes = np.flatnonzero(np.diff(self.version)) + 1
        return self.version[:: math.gcd(len(self.version), *changes.tolist())]

    @property
    def shares_passes(self) -> bool:
        """Whether many parents take less time together than one after another."""
        return True

    @abstractmethod
    def read(self, samples: Index, genes: Index) -> Array:
        """(V, m, b) a dense block of each version. `samples` is a slice, or (V, m) positions.

        A block that two slices give may be a view of the data. Any other is new.
        """

    @abstractmethod
    def select(self, genes: Host) -> "Data":
        """The data on each row's own (R, g) genes. Position −1 gives a constant gene."""

    @abstractmethod
    def filled(self, fill: Array) -> "Data":
        """A version for each of (R, p) sets of values, which stand in for the missing ones."""

    def inspected(self) -> "Data":
        """The same data, with `gaps` known, and with values that cannot be used refused."""
        return self

    @cached_property
    def widened(self) -> Self:
        """The same data, read in the device's highest precision."""
        return replace(self, tiling=self.tiling.widened())

    def with_cores(self, tiling: Tiling) -> Self:
        """The same data for a later job, which has its own threads."""
        return replace(self, tiling=replace(self.tiling, cores=tiling.cores))

    def loaded(self) -> "Data":
        """The same data, in the form that is quickest for many passes, if there is room."""
        return self

    def lines(self, samples: Host, genes: Index = ALL) -> Array:
        """(R, m, b) a new dense block of each row's own (R, m) samples."""
        block = self.read(samples.reshape(len(self.versions), -1), genes)
        return self.xp.reshape(block, (*samples.shape, block.shape[2]))

    def blocks(self, count: int, each: int) -> list[slice]:
        """Blocks for `summer` and `samples`, of genes or samples that take `each` values each."""
        return self.tiling.cut(count, each)

    def over_strips(self, kernel: Callable[[slice], Any], each: int) -> Any:
        """The sum of a kernel over strips of the samples, of which one takes `each` values."""
        return self.tiling.total(kernel, split(self.n, self.tiling.largest // each))

    @abstractmethod
    def summer(self, weights: Weights) -> Callable[[slice], list[Array]]:
        """A function from some genes to their (R, c, b) sums and (R, 1, b) sums of squares."""

    def fourth_powers(self, weights: Array, design: Array, fitted: Array, unit: Array) -> Array:
        """(R, p) weighted sums of ((x − designᵀ fitted) × unit)⁴.

        `weights` is (R, 1, n), `design` (R, c, n), `fitted` (R, c, p) and `unit` (R, p).
        """
        R = weights.shape[0]

        def on(genes: slice) -> Array:
            def kernel(samples: slice) -> Array:
                residuals = design[..., samples].mT @ fitted[..., genes]
                residuals -= by_row(self.read(samples, genes), R)
                residuals *= unit[:, None, genes]
                residuals *= residuals
                residuals *= residuals
                return (weights[..., samples] @ residuals)[:, 0, :]

            return self.over_strips(kernel, R * span(genes))

        return self.tiling.join(on, self.tiling.cut(self.p, 2 * R * min(self.n, STRIP)), axis=1)

    @abstractmethod
    def samples(
        self, samples: Host, genes: Index, baseline: Baseline, scale: Array | None
    ) -> Samples:
        """Each row's own (R, m) samples, less their baseline, times an (R, b) scale."""

    def gram(self, scale: Array | None = None) -> Array:
        """(R, n, n) the samples' products, after an (R, p) scale; (V, n, n) without one."""
        if scale is None:
            return self._unscaled_gram
        return self._gram(scale)

    @cached_property
    def _unscaled_gram(self) -> Array:
        return self._gram(None)

    def _gram(self, scale: Array | None) -> Array:
        xp, n, R = self.xp, self.n, len(self.versions) if scale is None else scale.shape[0]
        # Adding up the results would take longer than the products, were the blocks narrow.
        width = max(self.tiling.largest // (2 * n * len(self.versions)), n)

        def kernel(genes: slice) -> list[Array]:
            shared, products = by_row(self.read(ALL, genes), R), []
            for rows in split(R, self.tiling.largest // (2 * n * min(width, self.p))):
                block = shared if shared.shape[0] == 1 else shared[rows, ...]
                block = block if scale is None else block * scale[rows, None, genes]
                products.append(
                    xp.astype(times_transpose(block, block), self.place.wide, copy=False)
                )
            return products

        parts = self.tiling.total(kernel, self.tiling.even(self.p, width, R * n), R * n * n)
        return parts[0] if len(parts) == 1 else xp.concat(parts, axis=0)

    def gene_products(self, weights: Host) -> Array:
        """(R, p, p) Xᵀ diag(w) X for each row's (R, n) weights.

        Nothing is subtracted from a total, so a held-out outlier leaves no trace.
        """
        if self.parts is None:
            return self._gene_products(weights)
        xp, place, first = self.xp, self.place, np.unique(self.parts, return_index=True)[1]
        products = place.array(weights[:, first], place.wide) @ self._products_of_parts
        return xp.reshape(products, (len(weights), self.p, self.p))

    @cached_property
    def _products_of_parts(self) -> Array:
        """(c, p × p)."""
        parts, place = np.asarray(self.parts), self.place
        products = replace(place, dtype=place.wide).empty(parts.max() + 1, self.p**2)

        def kernel(part: int) -> None:
            own = self._gene_products((parts == part)[None, :].astype(float))
            products[part, :] = self.xp.reshape(own, (-1,))

        self.tiling.map(kernel, range(products.shape[0]))
        return products

    def _gene_products(self, weights: Host) -> Array:
        xp, place, R = self.xp, self.place, len(weights)
        samples = np.argsort(weights == 0, axis=1, kind="stable")
        samples = samples[:, : np.count_nonzero(weights, axis=1).max()]
        root = np.sqrt(np.take_along_axis(weights, samples, axis=1))

        def kernel(strip: slice) -> Array:
            block = self.lines(samples[:, strip])
            if not (root[:, strip] == 1).all():
                block *= place.array(root[:, strip, None])
            return xp.astype(block.mT @ block, place.wide, copy=False)

        height = max(2 * self.tiling.largest // (R * self.p), self.p)
        return self.tiling.total(kernel, self.tiling.even(samples.shape[1], height), R * self.p**2)
