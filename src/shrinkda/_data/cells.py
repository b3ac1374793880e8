"""Weighted sums over the samples, by way of sums over *cells*.

A parent and its children treat all samples of one class in one inner fold alike. Each such cell is
added up once, and every weighted sum is then a short sum over the cells. Nothing is subtracted.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shrinkda._array import Array, Host
from shrinkda._array.rows import Index


@dataclass(frozen=True)
class Cells:
    rows: Host  # the rows that treat a cell's samples alike
    order: Host  # (n,) the samples, cell after cell
    starts: Host  # (c,) where each cell begins in that order

    @classmethod
    def of(cls, rows: Host, key: Host) -> "Cells":
        """From an (n,) key that is equal for the samples of a cell."""
        order = np.argsort(key, kind="stable")
        return cls(rows, order, np.flatnonzero(np.diff(key[order], prepend=np.nan) != 0))

    @property
    def first(self) -> Host:
        """(c,) a sample of each cell."""
        return self.order[self.starts]


@dataclass(frozen=True)
class Weights:
    """Of the samples, for sums of the values and sums of their squares."""

    n_terms: int
    of_values: Callable[[Index], Array]  # (R, c, m) of some samples, for c terms
    of_squares: Array  # (R, 1, n)
    cells: Callable[[], list[Cells]]  # of each parent's rows


def adder(families: list[Cells], dtype: np.dtype) -> sparse.csc_array:
    """The sparse matrix that adds up the cells of one family after another."""
    n, offsets = len(families[0].order), np.arange(len(families)) * len(families[0].order)
    samples = np.concatenate([cells.order for cells in families])
    starts = [cells.starts + offset for cells, offset in zip(families, offsets, strict=True)]
    bounds = np.concatenate([*starts, [len(samples)]])
    ones = np.ones(len(samples), dtype)
    return sparse.csr_array((ones, samples, bounds), (len(bounds) - 1, n)).tocsc()
