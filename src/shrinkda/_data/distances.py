"""Data seen as distances from some reference values, which differ from row to row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkda._array import Array, cached_property
from shrinkda._array.rows import Index, pick
from shrinkda._data.dense import Dense
from shrinkda._data.operator import Data
from shrinkda._data.samples import by_row


@dataclass(frozen=True, kw_only=True)
class Distances(Dense):
    """|x − origin|, with a version for each row. Blocks are formed as they are read."""

    signed: Data
    origin: Array  # (V, p), less the centre of `signed`

    @classmethod
    def of(cls, data: Data, origin: Array) -> "Distances":
        """The distances of complete data from each row's own (R, p) origin."""
        return cls(
            tiling=data.tiling,
            n=data.n,
            p=data.p,
            centre=data.place.zeros(1, data.p),
            version=np.arange(origin.shape[0]),
            signed=data,
            origin=origin,
        )

    def _observed(self, samples: Index, genes: Index) -> Array:
        signed, origin = self.signed[self.versions], pick(self.origin, genes)
        if isinstance(samples, slice):
            block = by_row(signed.read(samples, genes), len(self.versions))
        else:
            block = signed.lines(samples, genes)
        return self.xp.abs(block - self.place.array(pick(origin, self.versions, 0))[:, None, :])

    @cached_property
    def widened(self) -> Self:
        return replace(self, tiling=self.tiling.widened(), signed=self.signed.widened)
