"""Functions of the within-class scatter ZᵀZ, through the smaller of its two Gram matrices.

Z is a row's weighted residuals, with each gene multiplied by a scale. One decomposition serves
every function f of the eigenvalues, and so every alpha.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

import numpy as np

from shrinkda._array import Array, clip, eigh, namespace, sum_squares, to_numpy
from shrinkda._array.rows import ALL, Index, pick, pick_each, pick_lines
from shrinkda._data.operator import Data
from shrinkda._data.samples import DenseSamples, Samples, by_row, product
from shrinkda._folds.design import Design, ResidualMap
from shrinkda._stats.per_gene import PerGene, Probes
from shrinkda._stats.training import Training

LARGE_DECOMPOSITION = 800  # From this size, one decomposition can keep several cores busy.

WORST_CONDITION = 1e4  # of a matrix that float32 may invert

Gain: TypeAlias = Callable[[Array], Array]  # from eigenvalues (R, 1, r) to f of them (R, A, r)


class Scatter(Protocol):
    @property
    def values(self) -> Array:
        """(R, r) the eigenvalues, in rising order."""

    def times(self, gain: Gain, Y: Array) -> Array:
        """(R, K, p) f(ZᵀZ) Y, for one function."""

    def times_contrasts(self, gain: Gain) -> PerGene:
        """(R, A, K, p) f(ZᵀZ) M for the scaled class contrasts M, and A functions."""

    def residual_lengths(self) -> Array:
        """(R, n) the squared length of each line of Z."""

    def probes(self) -> Probes:
        """The vectors from whose products with b `read_off` can work."""

    def read_off(self, products: Array) -> tuple[Array, Array]:
        """For some vectors b: (R, ..., m) xᵀb for the held-out samples, and (R, ..., 1) bᵀZᵀZb."""


def decompose(training: Training, scale: Array, *, unscaled: bool = False) -> Scatter:
    """`unscaled` says that the (R, p) scale is 1 for every gene that varies."""
    if training.data.n > training.data.p:
        return GeneSide.of(training, scale)
    return SampleSide.of(training, scale, unscaled)


@dataclass(frozen=True)
class SampleSide:
    """For p ≥ n. Vectors are weights on the scaled samples, and the decomposition is n × n."""

    data: Data
    design: Design
    scale: Array | None  # (R, p)
    residuals: ResidualMap
    gram: Array  # (R, n, n) or (1, n, n) the scaled samples' products
    values: Array
    vectors: Array  # (R, r, n) the eigenvectors, as weights
    lengths: Array  # (R, n) of the lines of Z, squared

    @classmethod
    def of(cls, training: Training, scale: Array, unscaled: bool) -> "SampleSide":
        data, design, xp = training.data, training.design, training.data.xp
        residuals, wide = ResidualMap.of(design, data.place.wide), data.place.wide
        gram = by_row(data.gram(None if unscaled else scale), training.n_rows)
        trained = data.place.index(design.trained)
        half = pick_lines(residuals.apply(gram).mT, trained)
        own = pick_lines(residuals.apply(half).mT, trained)
        values, vectors = _eigh(data, own)
        # Rounding leaves the zero eigenvalues on either side of zero.
        floor = xp.finfo(wide).eps * values[:, -1:] + xp.finfo(wide).smallest_normal
        values = xp.maximum(values, floor)
        # A sample that is not trained on takes a neighbour's line here, and then a weight of zero.
        line = data.place.index(np.maximum(np.cumsum(design.plan.train > 0, axis=1) - 1, 0))
        vectors = residuals.transposed(pick_lines(vectors, line).mT) / xp.sqrt(values)[..., None]
        ones = unscaled and bool((training.moments.n_varying == data.p).all())
        lengths = xp.where(
            residuals.root[:, 0, :] > 0, pick_each(xp.linalg.diagonal(own), line), 0.0
        )
        return cls(data, design, None if ones else scale, residuals, gram, values, vectors, lengths)

    def _solve(self, gain: Gain, cross: Array) -> tuple[Array, Array]:
        """f(ZᵀZ) Y = rest × Y + weights × samples, from Y's (R, K, n) products with the samples.

        Returns `rest` (R, A, 1, 1), the gain outside the span of Z, and `weights` (R, A, K, n).
        """
        xp, values = self.data.xp, self.values[:, None, :]
        rest = gain(0 * values[..., :1])
        weights = (gain(values) - rest)[:, :, None, :] * (cross @ self.vectors.mT)[:, None, ...]
        R, A, K, r = weights.shape
        weights = xp.reshape(weights, (R, A * K, r)) @ self.vectors
        return rest[..., None], xp.reshape(weights, (R, A, K, self.data.n))

    def times(self, gain: Gain, Y: Array) -> Array:
        place, probes = self.data.place, self.probes()

        def project(genes: slice) -> Array:
            return probes.on(genes)[0].times(Y[..., genes])

        cross = self.data.tiling.total(project, probes.blocks(self.data.p, probes.size))
        rest, weights = self._solve(gain, place.array(cross, place.wide))
        rest = place.array(rest[:, 0, ...])
        spanned = _combination(self.data, place.array(weights), self.scale)
        return spanned.then(lambda part, at: part[:, 0, ...] + rest * pick(Y, at)).formed()

    def times_contrasts(self, gain: Gain) -> PerGene:
        xp, place = self.data.xp, self.data.place
        contrasts = self.residuals.estimator[:, : self.design.n_classes, :]
        rest, weights = self._solve(gain, product(contrasts, self.gram))
        weights = weights + rest * contrasts[:, None, ...]
        R, A, K, n = weights.shape
        products = xp.reshape(product(xp.reshape(weights, (R, A * K, n)), self.gram), weights.shape)
        sums = xp.concat([products, xp.sum(products * weights, axis=3, keepdims=True)], axis=3)
        solved = _combination(self.data, place.array(weights), self.scale)
        return replace(solved, known_sums=place.array(sums))

    def residual_lengths(self) -> Array:
        return self.lengths

    def probes(self) -> Probes:
        def on(genes: Index) -> list[Samples]:
            scale = None if self.scale is None else pick(self.scale, genes)
            return [DenseSamples(self.data.read(ALL, genes), scale)]

        tiling = self.data.tiling
        return Probes(tiling, tiling.cut, len(self.data.versions) * self.data.n, on)

    def read_off(self, products: Array) -> tuple[Array, Array]:
        xp, place, K, shape = self.data.xp, self.data.place, self.design.n_classes, products.shape
        products = xp.reshape(place.array(products, place.wide), (shape[0], -1, shape[-1]))
        residuals = self.residuals
        baseline = (products @ residuals.estimator[:, K:, :].mT) @ residuals.columns[:, K:, :]
        held_out = pick_each(products - baseline, self.design.held_out)
        scattered = sum_squares(residuals.apply(products))
        return (
            xp.reshape(place.array(held_out), (*shape[:-1], held_out.shape[2])),
            xp.reshape(place.array(scattered), (*shape[:-1], 1)),
        )


def _combination(data: Data, weights: Array, scale: Array | None) -> PerGene:
    """(R, A, K, p) the vectors that (R, A, K, n) weights on the scaled samples stand for."""
    xp, (R, A, K, n) = data.xp, weights.shape
    flat = xp.reshape(weights, (R, A * K, n))

    def on(genes: Index) -> Array:
        vectors = product(flat, data.read(ALL, genes))
        if scale is not None:
            vectors *= pick(scale, genes)[:, None, :]
        return xp.reshape(vectors, (R, A, K, vectors.shape[2]))

    return PerGene(data.tiling, data.p, R * A * K + len(data.versions) * n, on)


@dataclass(frozen=True)
class GeneSide:
    """For n > p. The p × p scatter itself is decomposed."""

    training: Training
    scale: Array  # (R, p)
    values: Array
    vectors: Array  # (R, p, p) the eigenvectors, as lines

    @classmethod
    def of(cls, training: Training, scale: Array) -> "GeneSide":
        values, vectors = _eigh(training.data, gene_scatter(training, scale))
        return cls(training, scale, clip(values, 0.0, None), vectors.mT)

    def _solve(self, gain: Gain, Y: Array) -> Array:
        """(R, A, K, p)."""
        xp, place = self.training.data.xp, self.training.data.place
        cross = place.array(Y, place.wide) @ self.vectors.mT
        weights = gain(self.values[:, None, :])[:, :, None, :] * cross[:, None, ...]
        R, A, K, p = weights.shape
        solved = place.array(xp.reshape(weights, (R, A * K, p)) @ self.vectors)
        # Genes without a scale would get rounding noise, not zero.
        solved *= xp.astype(self.scale > 0, solved.dtype)[:, None, :]
        return xp.reshape(solved, (R, A, K, p))

    def times(self, gain: Gain, Y: Array) -> Array:
        return self._solve(gain, Y)[:, 0, ...]

    def times_contrasts(self, gain: Gain) -> PerGene:
        solved = self._solve(gain, self.training.moments.contrasts * self.scale[:, None, :])
        tiling, (R, A, K, p) = self.training.data.tiling, solved.shape
        return PerGene(tiling, p, R * A * K, lambda genes: pick(solved, genes))

    def residual_lengths(self) -> Array:
        data, design, R = self.training.data, self.training.design, self.training.n_rows
        columns, fitted = design.columns(data.place.dtype), self.training.moments.fitted

        def kernel(samples: slice) -> Array:
            residuals = by_row(data.read(samples, ALL), R) - columns[..., samples].mT @ fitted
            residuals *= self.scale[:, None, :]
            return sum_squares(residuals)

        lengths = data.tiling.join(kernel, data.tiling.cut(data.n, R * data.p), axis=1)
        return data.place.array(lengths * data.place.array(design.plan.weights), data.place.wide)

    def probes(self) -> Probes:
        data, held_out = self.training.data, Probes.held_out(self.training, self.scale)
        root = data.place.array(self.vectors * data.xp.sqrt(self.values)[..., None])
        size = held_out.size + self.training.n_rows * data.p
        return replace(
            held_out, size=size, on=lambda at: [DenseSamples(pick(root, at)), *held_out.on(at)]
        )

    def read_off(self, products: Array) -> tuple[Array, Array]:
        p = self.training.data.p
        return products[..., p:], sum_squares(products[..., :p])[..., None]


def gene_scatter(training: Training, scale: Array) -> Array:
    """(R, p, p) ZᵀZ itself, in the device's highest precision."""
    place, design = training.data.place, training.design
    columns = design.columns(place.wide)
    fitted, scale = (place.array(x, place.wide) for x in (training.moments.fitted, scale))
    overlaps = (columns * place.array(design.plan.weights[:, None, :], place.wide)) @ columns.mT
    scatter = training.data.gene_products(design.plan.weights)
    scatter -= fitted.mT @ (overlaps @ fitted)
    scatter *= scale[:, None, :]
    scatter *= scale[:, :, None]
    return scatter


def _eigh(data: Data, matrices: Array) -> tuple[Array, Array]:
    R, size, _ = matrices.shape
    if R == 1 and size >= LARGE_DECOMPOSITION:
        with data.tiling.all_cores():
            return eigh(matrices)
    return eigh(matrices)


@dataclass(frozen=True)
class Correlation:
    """The within-class correlation matrix R of each row, which is never formed if p > n.

    Genes that are flat within classes correlate with nothing.
    """

    training: Training
    scatter: Scatter

    @classmethod
    def of(cls, training: Training) -> "Correlation":
        xp, deviation = training.data.xp, training.moments.deviation
        root = training.data.place.array(np.sqrt(training.design.degrees[:, None]))
        scale = 1 / xp.where(deviation > 0, deviation * root, math.inf)
        return cls(training, decompose(training, scale))

    @property
    def rounding(self) -> Array:
        """(R, 1, 1) the rounding error of the decomposition, in an eigenvalue."""
        data = self.training.data
        return data.xp.finfo(data.place.wide).eps * self.scatter.values[:, None, -1:]

    def needs_float64(self, intensity: Array | float) -> bool:
        """Whether float32 cannot invert R, once it is shrunk towards I by (R, 1).

        The error in every eigenvalue is a share of the largest, so a small one cannot be told from
        zero, and the inverse gives the small ones the most weight.
        """
        if not self.training.can_widen:
            return False
        xp, design, values = self.training.data.xp, self.training.design, self.scatter.values
        spread = to_numpy(xp.count_nonzero(self.training.moments.deviation, axis=1))
        samples = np.count_nonzero(design.plan.weights, axis=1) - (design.n - design.degrees)
        rank = np.clip(np.minimum(spread, samples), 1, values.shape[1]).astype(int)
        shrunken = intensity + (1 - intensity) * values
        smallest = pick_each(shrunken, values.shape[1] - rank[:, None])
        return bool(xp.any(shrunken[:, -1:] > WORST_CONDITION * smallest))

    def times(self, gain: Gain, Y: Array) -> Array:
        """(R, K, p) f(R) Y, for a function of the eigenvalues with f(1) = 1."""
        result, moments = self.scatter.times(gain, Y), self.training.moments
        if moments.none_flat:
            return result
        return namespace(Y).where((moments.deviation == 0)[:, None, :], Y, result)
