"""Some samples on a block of genes, and their products with the coefficients of a plan's rows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shrinkda._array import Array, cached_property, contiguous, namespace
from shrinkda._array.linalg import times_transpose
from shrinkda._array.rows import pick, pick_lines


class Samples(Protocol):
    """For each of R rows, m samples on b genes."""

    def keep(self, genes: Array) -> "Samples":
        """The same samples on some of the genes."""

    def times(self, coef: Array) -> Array:
        """(R, q, m) the products of (R, q, b) coefficients with the samples."""

    def times_panels(self, members: Array, coef: Array) -> Array:
        """(R, A, K, m) the same for (R, A, K, g) coefficients of the (R, A, g) `members`."""


@dataclass(frozen=True)
class Baseline:
    """What to subtract from samples: each row's (R, m, c) `design` times (R, c, b) `effects`.

    Without a design, the one effect is subtracted from every sample.
    """

    effects: Array
    design: Array | None

    def formed(self) -> Array:
        """(R, m, b), or (R, 1, b) without a design."""
        return self.effects if self.design is None else self.design @ self.effects

    def times(self, coef: Array) -> Array:
        """(R, q, m) or (R, q, 1) its products with (R, q, b) coefficients."""
        products = coef @ self.effects.mT
        return products if self.design is None else products @ self.design.mT

    def keep(self, genes: Array) -> "Baseline":
        return Baseline(namespace(genes).take(self.effects, genes, axis=-1), self.design)


def product(a: Array, b: Array) -> Array:
    """(R, q, s) from (R, q, r) and (V, r, s), where each of V matrices serves R / V rows."""
    xp, (R, q, r), (V, _, s) = namespace(a), a.shape, b.shape
    if V == R > 1:
        return a @ b
    # Rows that share a matrix make one large product, which no library would find by itself.
    if V == 1:
        return xp.reshape(xp.reshape(a, (R * q, r)) @ b[0, ...], (R, q, s))
    return xp.reshape(xp.reshape(a, (V, R // V * q, r)) @ b, (R, q, s))


def by_row(x: Array, R: int) -> Array:
    """Something of each version, (V, ...), in a form that broadcasts against R rows."""
    V = x.shape[0]
    return x if V in (1, R) else pick(x, np.arange(R) // (R // V), 0)


@dataclass(frozen=True)
class DenseSamples:
    values: Array  # (V, m, b)
    scale: Array | None = None  # (R, b), if it has yet to be applied
    baseline: Baseline | None = None  # if it has yet to be subtracted

    @classmethod
    def scaled(cls, block: Array, scale: Array | None) -> "DenseSamples":
        """From a new (R, m, b) block, which is overwritten."""
        if scale is not None:
            block *= scale[:, None, :]
        return cls(block)

    def keep(self, genes: Array) -> "DenseSamples":
        xp, parts = namespace(self.values), (self.values, self.scale)
        values, scale = (x if x is None else xp.take(x, genes, axis=-1) for x in parts)
        return DenseSamples(values, scale, self.baseline and self.baseline.keep(genes))

    def times(self, coef: Array) -> Array:
        coef = coef if self.scale is None else coef * self.scale[:, None, :]
        products = self._products(coef)
        return products if self.baseline is None else products - self.baseline.times(coef)

    def _products(self, coef: Array) -> Array:
        if self.values.shape[0] < coef.shape[0]:
            return product(coef, self.values.mT)
        if self.values.shape[1] > coef.shape[1]:  # BLAS is quicker with the longer side first.
            return times_transpose(self.values, coef).mT
        return times_transpose(coef, self.values)

    @cached_property
    def _by_gene(self) -> Array:
        """(R, b, m), with the baseline and the scale applied."""
        values = self.values
        if self.baseline is not None:
            values = by_row(values, self.baseline.effects.shape[0]) - self.baseline.formed()
        return contiguous((values if self.scale is None else values * self.scale[:, None, :]).mT)

    def times_panels(self, members: Array, coef: Array) -> Array:
        xp, (R, A, g) = namespace(coef), members.shape
        lines = pick_lines(self._by_gene, xp.reshape(members, (R, A * g)))
        return coef @ xp.reshape(lines, (R, A, g, -1))
