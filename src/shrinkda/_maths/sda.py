"""Shrinkage discriminant analysis (Ahdesmäki and Strimmer 2010).

With frequencies π, deviations s and correlations R, all shrunken, and μ̄ = Σ π_k μ_k:

    β_k        = R⁻¹ [(μ_k − μ̄) / s] / s
    score_k(x) = β_kᵀ (x − (μ_k + μ̄) / 2) + log π_k
    CAT_k      = R^(−1/2) (μ_k − μ̄) / (s sqrt((1 − π_k) / (n π_k)))
"""

import math
from dataclasses import dataclass

import numpy as np

from shrinkda._backend import Array, namespace, sum_squares
from shrinkda._maths.folds import Folds
from shrinkda._maths.intensities import (
    correlation_intensity,
    shrink_frequencies,
    variance_intensity,
)
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.moments import Moments, class_moments, varying_genes
from shrinkda._maths.rule import LinearRule
from shrinkda._maths.scatter import Correlation, scatter_bytes


@dataclass(frozen=True)
class Intensities:
    """Shrinkage intensities; None is one to estimate."""

    correlation: float | None = None
    variance: float | None = None
    frequency: float | None = None


class ShrinkageFit:
    """The shrunken estimates from all samples. `genes` are those that vary, and all it covers."""

    def __init__(self, data: Matrix, folds: Folds, given: Intensities) -> None:
        xp, place, n = data.xp, data.place, data.n
        if given.correlation != 1:
            scatter_bytes(data)  # refuses at once what cannot fit
        moments = class_moments(data, folds)
        self.genes = varying_genes(moments)
        if len(self.genes) < data.p:
            data, moments = data.select(self.genes), moments.select(self.genes)
        self.data, self.moments = data, moments
        self.priors, frequency = shrink_frequencies(folds.sizes[0], given.frequency)

        variance, correlation = given.variance, 1.0 if data.p == 1 else given.correlation
        if variance is None or correlation is None:
            kurtosis, lengths = _fourth_moments(data, folds, moments)
        median = moments.median_variance()
        if variance is None:
            variance = float(variance_intensity(moments.deviation**2, kurtosis, median, n)[0, 0])
        self.scale = moments.shrunken_scale(variance, median)

        self._correlation = None if correlation == 1 else Correlation(data, folds, moments)
        if self._correlation is not None and correlation is None:
            values = self._correlation.values[0, :]
            off_diagonal = sum_squares(values) - xp.sum(values)
            fourth = sum_squares(place.array(lengths, place.wide)) / n
            fourth -= xp.sum(place.array(kurtosis, place.wide))
            correlation = float(correlation_intensity(fourth, off_diagonal, n))
        if self._correlation is not None and correlation is not None:
            self._correlation.insist_on_precision(correlation)
        self.intensities = Intensities(correlation, variance, float(frequency))

        contrasts = moments.contrasts[0, ...]
        self._pooled = place.array(self.priors[None, :]) @ contrasts
        self._contrasts = (contrasts - self._pooled) * self.scale

    def _power(self, exponent: float) -> Array:
        """(K, p) the scaled contrasts, times a power of the shrunken correlation matrix."""
        xp, intensity = self.data.xp, self.intensities.correlation
        if self._correlation is None or intensity is None or intensity == 1:
            return self._contrasts
        largest = self._correlation.values[0, -1]
        rounding = max(self.data.n, 16) * xp.finfo(self.data.place.wide).eps * largest
        cut = 0.0 if intensity else rounding

        def function(values: Array) -> Array:
            shrunken = intensity + (1 - intensity) * values
            return xp.where(shrunken > cut, shrunken, math.inf) ** exponent

        return self._correlation.apply(function, self._contrasts)

    def cat_scores(self) -> Array:
        """(K, p) correlation-adjusted t scores; t scores in the diagonal model."""
        factor = np.sqrt(self.data.n * self.priors / (1 - self.priors))
        return self._power(-0.5) * self.data.place.array(factor[:, None])

    def rule(self) -> LinearRule:
        xp, place = self.data.xp, self.data.place
        coef = self._power(-1.0) * self.scale
        midpoints = (self.moments.contrasts[0, ...] + self._pooled) / 2
        intercept = place.array(np.log(self.priors)) - xp.sum(coef * midpoints, axis=1)
        return LinearRule(self.genes, self.moments.mean[0, :] + self.data.centre, coef, intercept)


def gene_scores(squares: Array, priors: Array, ranking: str) -> Array:
    """(..., p) one score per gene from (..., K, p) squared class scores and (K, 1) priors."""
    xp = namespace(squares)
    if ranking == "entropy":
        return xp.sum((1 - priors) * squares, axis=-2)
    return xp.mean(squares, axis=-2) if ranking == "avg" else xp.max(squares, axis=-2)


def _fourth_moments(data: Matrix, folds: Folds, moments: Moments) -> tuple[Array, Array]:
    """For residuals w scaled to mean square 1: each gene's mean w⁴, and each sample's Σ w²."""
    xp, place, work = data.xp, data.place, data.work
    y, means = place.index(folds.y), moments.contrasts[0, ...] + moments.mean
    variances = moments.deviation[0, :] ** 2 * float(folds.degrees[0] / data.n)
    precision = 1 / xp.where(variances > 0, variances, math.inf)
    kurtosis, shares = place.empty(1, data.p), place.array(np.full((1, data.n), 1 / data.n))

    def kernel(genes: slice) -> Array:
        block = data.centred(genes=genes)
        block -= xp.take(means[:, genes], y, axis=0)
        block *= block
        block *= precision[genes]
        lengths = xp.sum(block, axis=1)
        block *= block
        kurtosis[:, genes] = shares @ block
        return lengths

    return kurtosis, work.sum(kernel, work.slices(data.p, data.n, least=64, fine=8))
