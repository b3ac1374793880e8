"""Some genes of a cohort, read a block of samples at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shrinkda._array import Host, to_numpy
from shrinkda._array.rows import Index
from shrinkda._array.tiling import split
from shrinkda._data.source import Source
from shrinkda._model.normaliser import log_of

BLOCK = 1 << 19  # values read at a time


@dataclass(frozen=True)
class Genes:
    """Some genes of a cohort. Those that it lacks read as NaN."""

    source: Source | None  # those that are `present`
    present: Host  # (m,)
    factors: Host | None  # (n,) what `log_of` takes, if there is a transform
    n: int
    logged: bool = False  # If so, the factors are only added.

    def read(self, rows: Index) -> Host:
        """A new float64 block, in which every value that cannot be used is NaN."""
        if self.source is None:
            return np.full((len(np.arange(self.n)[rows]), len(self.present)), np.nan)
        block = self.source.read(rows)
        values = np.array(block.toarray() if self.source.sparse else to_numpy(block), float)
        if self.factors is not None and self.logged:
            values += self.factors[rows, None]
        elif self.factors is not None:
            values[values < 0] = np.nan
            values = log_of(values, self.factors[rows, None])
        values[np.isinf(values)] = np.nan
        if not self.present.all():
            found, values = values, np.full((len(values), len(self.present)), np.nan)
            values[:, self.present] = found
        return values

    def slices(self) -> list[slice]:
        return split(self.n, max(8, BLOCK // (len(self.present) + 1)))

    def blocks(self) -> Iterator[Host]:
        return map(self.read, self.slices())
