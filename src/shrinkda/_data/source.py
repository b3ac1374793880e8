"""The user's matrix, read a dense block at a time, whatever its storage."""

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkda._array import Array, Host, Place, is_foreign
from shrinkda._array.rows import ALL, Index, pick
from shrinkda._array.tiling import Tiling, split, working

WHOLE_LINES = 1 << 16  # values of the samples from which genes are picked, within the cache


@dataclass(frozen=True)
class Source:
    """Some rows and columns of a dense, memory-mapped or SciPy sparse matrix, not yet copied.

    `sample_names` and `gene_names` describe `values` as a whole.
    """

    values: Any
    sample_names: Any = None
    gene_names: Any = None
    rows: Host | None = None
    columns: Host | None = None

    @property
    def shape(self) -> tuple[int, int]:
        n, p = self.values.shape
        return (
            n if self.rows is None else len(self.rows),
            p if self.columns is None else len(self.columns),
        )

    @property
    def whole(self) -> bool:
        return self.rows is None and self.columns is None

    @property
    def sparse(self) -> bool:
        return hasattr(self.values, "tocsr")

    @property
    def names(self) -> Any:
        """The names of the genes in view."""
        whole = self.gene_names
        return whole if whole is None or self.columns is None else whole[self.columns]

    def subset(self, rows: Index = ALL, genes: Index = ALL) -> "Source":
        """A view of some samples and genes."""
        n, p = self.values.shape
        return replace(
            self, rows=_narrow(self.rows, rows, n), columns=_narrow(self.columns, genes, p)
        )

    def stored(self, layout: str) -> "Source":
        """Sparse values rearranged to be read by rows ("csr") or by genes ("csc")."""
        if not self.sparse or self.values.format == layout:
            return self
        if self.columns is None:
            return replace(self, values=self.values.asformat(layout))
        values = self.values[:, self.columns].asformat(layout)
        return Source(values, self.sample_names, self.names, self.rows)

    def read(self, rows: Index = ALL, genes: Index = ALL) -> Any:
        """A block in the matrix's own library and type. It may be a view: never write to it."""
        rows = rows if self.rows is None else self.rows[rows]
        genes = genes if self.columns is None else self.columns[genes]
        X = self.values
        if self.sparse:
            if rows is ALL or genes is ALL:
                return X[rows, genes]
            return X[rows][:, genes] if X.format == "csr" else X[:, genes][rows]
        if isinstance(rows, slice):
            return pick(pick(X, rows, 0), genes, 1)
        if isinstance(genes, slice) or is_foreign(X):
            return pick(pick(X, genes, 1), rows, 0)
        # Picking on both axes at once is five times slower for each value.
        if X.flags.c_contiguous and 8 * len(genes) > X.shape[1]:
            block = np.empty((len(rows), len(genes)), X.dtype)
            # In its default mode, `take` would write to a copy of `out` first.
            for some in split(len(rows), WHOLE_LINES // X.shape[1]):
                X.take(rows[some], axis=0).take(genes, axis=1, out=block[some], mode="wrap")
            return block
        return X[:, genes][rows] if 5 * len(rows) > len(X) else X[np.ix_(rows, genes)]

    def dense(self, place: Place, rows: Index = ALL, genes: Index = ALL) -> Array:
        """A block as an array of `place`. It may be a view: never write to it."""
        whole = rows is ALL and genes is ALL
        if whole and place.gpu and isinstance(self.values, np.ndarray):
            # Reading some of the rows or columns copies them, so that too is done in blocks.
            by_columns = np.isfortran(self.values)
            read = (lambda at: self.read(ALL, at)) if by_columns else self.read
            return place.assemble(self.shape, read, place.dtype, by_columns=by_columns)
        block = self.read(rows, genes)
        return place.array(block.toarray() if self.sparse else block)

    def with_values(self, values: Any) -> "Source":
        """The samples and genes in view, with these values in place of theirs."""
        names = self.sample_names
        return Source(
            values, names if names is None or self.rows is None else names[self.rows], self.names
        )

    def describe(self, axis: int, position: int) -> str:
        """A sample (axis 0) or a gene (axis 1), as an error message names it."""
        names, view = ((self.sample_names, self.rows), (self.gene_names, self.columns))[axis]
        position = position if view is None else int(view[position])
        kind, line = (("sample", "row"), ("gene", "column"))[axis]
        where = f"{line} {position}"
        return where if names is None else f"{kind} {str(names[position])!r} ({where})"

    def working(
        self, place: Place, max_memory: float | None = None
    ) -> AbstractContextManager[Tiling]:
        """The context of a job on these values."""
        return working(
            place, math.prod(self.shape), max_memory, streamed=not is_foreign(self.values)
        )


def _narrow(view: Host | None, index: Index, length: int) -> Host | None:
    if index is ALL:
        return view
    return (np.arange(length) if view is None else view)[index]
