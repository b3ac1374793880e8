"""Shrinkage discriminant analysis (Ahdesmäki and Strimmer 2010).

With frequencies π, deviations s and correlations R, all shrunken, and μ̄ = Σ π_k μ_k:

    CAT_k         = R^(−1/2) (μ_k − μ̄) / (s sqrt((1 − π_k) / (n π_k)))
    β_k           = R⁻¹ [(μ_k − μ̄) / s] / s
    evidence_k(x) = β_kᵀ (x − (μ_k + μ̄) / 2)

Genes are ranked by their CAT scores, and everything is then estimated again on the best alone.
"""

import math
from dataclasses import dataclass

import numpy as np

from shrinkda._array import Array, Host, namespace, to_numpy
from shrinkda._array.rows import padded, pick_each
from shrinkda._methods.interface import Inherited, Needs, Rules, SingleCell
from shrinkda._stats import intensities
from shrinkda._stats.fdr import HC_SHARE, fit_null, top_genes
from shrinkda._stats.scatter import Correlation
from shrinkda._stats.training import Training


@dataclass(frozen=True)
class Intensities:
    """Shrinkage intensities that the user gives. None is one to estimate."""

    correlation: float | None = None
    variance: float | None = None
    frequency: float | None = None


@dataclass(frozen=True)
class Estimates:
    """The shrunken estimates, and their (R, 1) intensities."""

    training: Training
    priors: Host  # (R, K)
    scale: Array  # (R, 1, p) 1 / s
    correlation: Correlation | None  # None in the diagonal model
    lambda_freq: Host
    lambda_var: Array
    lambda_corr: Array

    @classmethod
    def of(cls, training: Training, given: Intensities) -> "Estimates":
        place, ones = training.data.place, np.ones((training.n_rows, 1))
        priors, lambda_freq = intensities.shrink_frequencies(training.design.sizes, given.frequency)
        correlation = None if given.correlation == 1 else Correlation.of(training)
        if given.variance is None or given.correlation is None:
            kurtosis = intensities.kurtosis(training)
        if given.variance is None:
            lambda_var = intensities.variance_intensity(training, kurtosis)
        else:
            lambda_var = place.array(given.variance * ones)
        if given.correlation is None and correlation is not None:
            lambda_corr = intensities.correlation_intensity(training, kurtosis, correlation)
        else:
            lambda_corr = place.array(np.full_like(ones, given.correlation), place.wide)
        if correlation is not None and correlation.needs_float64(lambda_corr):
            return cls.of(training.widened(), given)
        scale = training.moments.shrunken_scale(lambda_var)[:, None, :]
        return cls(training, priors, scale, correlation, lambda_freq, lambda_var, lambda_corr)

    def _pooled(self) -> Array:
        """(R, 1, p) μ̄, less the overall mean."""
        priors = self.training.data.place.array(self.priors[:, None, :])
        return priors @ self.training.moments.contrasts

    def _decorrelated(self, power: float) -> Array:
        """(R, K, p) R^power (μ_k − μ̄) / s."""
        data, intensity = self.training.data, self.lambda_corr[..., None]
        contrasts = self.training.moments.contrasts - self._pooled()
        contrasts *= self.scale
        if self.correlation is None:
            return contrasts
        # Without shrinkage R may be singular, and its zero eigenvalues are then left out.
        cut = data.xp.where(intensity > 0, 0.0, max(data.n, 16) * self.correlation.rounding)

        def gain(values: Array) -> Array:
            shrunken = intensity + (1 - intensity) * values
            return data.xp.where(shrunken > cut, shrunken, math.inf) ** power

        return self.correlation.times(gain, contrasts)

    def cat_scores(self) -> Array:
        """(R, K, p) correlation-adjusted t scores; t scores in the diagonal model."""
        odds = self.priors / np.where(self.priors < 1, 1 - self.priors, np.inf)
        design = self.training.design
        factor = np.sqrt(design.n[:, None] * odds / design.inflation)[..., None]
        return self._decorrelated(-0.5) * self.training.data.place.array(factor)

    def discriminants(self) -> tuple[Array, Array]:
        """β (R, K, p) and the intercepts (R, K)."""
        beta = self._decorrelated(-1.0) * self.scale
        doubled_midpoints = self.training.moments.contrasts + self._pooled()
        return beta, self.training.data.xp.sum(beta * doubled_midpoints, axis=2) / -2


def gene_scores(squares: Array, priors: Array, ranking: str) -> Array:
    """(..., p) a score for each gene from (..., K, p) squared class scores and (..., K) priors."""
    xp = namespace(squares)
    if ranking == "entropy":
        return ((1 - priors)[..., None, :] @ squares)[..., 0, :]
    return xp.mean(squares, axis=-2) if ranking == "avg" else xp.max(squares, axis=-2)


@dataclass(frozen=True)
class SdaPath(SingleCell):
    cat_scores: Array  # (R, K, p)
    scores: Array  # (R, p)
    final: Estimates


@dataclass(frozen=True)
class Sda:
    given: Intensities
    ranking: str = "entropy"
    selection: str | int | None = "hc"
    alphas = np.zeros(1)

    def needs(self, p: int) -> Needs:
        kept = p // HC_SHARE if isinstance(self.selection, str) else self.selection or 0
        return Needs(decomposes=self.given.correlation != 1, shortlist=min(kept, p))

    def inherited(self, parents: Training) -> Inherited:
        priors, _ = intensities.shrink_frequencies(parents.design.sizes, self.given.frequency)
        return Inherited.of(priors, None)

    def fit(self, training: Training, inherited: Inherited) -> SdaPath:
        final = first = Estimates.of(training, self.given)
        training, cat = first.training, first.cat_scores()
        scores = gene_scores(cat * cat, training.data.place.array(first.priors), self.ranking)
        genes, shown = training.moments.varying(), cat
        if self.selection is not None:
            genes = self._select(training, to_numpy(scores), to_numpy(cat[:, 0, :]))
            final = Estimates.of(training.select(genes), self.given)
            shown = pick_each(cat, np.maximum(genes, 0))
        rules = Rules(
            final.training, np.arange(genes.shape[1]), genes, *final.discriminants(), shown
        )
        return SdaPath(rules, cat, scores, final)

    def _select(self, training: Training, scores: Host, first_class: Host) -> Host:
        """(R, g) each row's best genes and those that it must keep, padded with −1."""
        kept, included = [], training.included
        for row, genes in enumerate(training.moments.varying()):
            forced = np.arange(0) if included is None else np.flatnonzero(included[row])
            genes = genes[genes >= 0]
            own, cat = (x[row, genes].astype(float, copy=False) for x in (scores, first_class))
            if isinstance(self.selection, str):
                null = fit_null(cat, own, training.design.n_classes)
                count = len(genes) if null is None else null.n_selected(self.selection, own)
            else:  # A number of genes counts the forced ones.
                free = ~np.isin(genes, forced)
                genes, own, count = genes[free], own[free], (self.selection or 0) - len(forced)
            best = np.union1d(
                genes[top_genes(own, count)] if count and len(genes) else forced, forced
            )
            kept.append(best if len(best) else np.array([-1]))
        return padded(np.concatenate(kept), np.array([len(genes) for genes in kept]))
