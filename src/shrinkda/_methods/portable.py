"""What a method must allow for if its rule is to work on another platform.

The data are normal scores of ranks within each sample. On another platform they are about

    shift + stretch × (training levels) + (an offset for each gene) + (the sample's own biology)

The offsets act as further variance within classes, so genes with large differences are preferred
to genes with small variances, and many genes to few. The shift and the stretch are two directions
of large variance, to which a rule is made nearly blind. Log ratios have a stretch near zero.
"""

from dataclasses import dataclass, replace
from typing import Any

from shrinkda._array import Array, Host, clip, namespace, solve
from shrinkda._array.rows import pick_lines
from shrinkda._methods.interface import Inherited, Method, Needs, Path
from shrinkda._stats.ridge import Ridge
from shrinkda._stats.training import Training

PLATFORM_VARIANCE = 0.25
PRIOR_POWER = 1 / 3  # Another site's mix of classes is only roughly the training set's.
ALPHA = 0.03  # Correlations travel badly, so they count for little.
GENES, GENES_PER_CLASS = 100, 10
SHORTLISTED = 3  # genes for each one of the panel, when they are eliminated step by step
CLEAR_LEVELS = 0.1  # the variance of the genes' means at which shift and stretch have variance 1


def panel_size(n_classes: int) -> int:
    """The number of genes to aim at. Tuning within one cohort would choose too few."""
    return max(GENES, GENES_PER_CLASS * n_classes)


@dataclass(frozen=True)
class PortableMethod:
    """Any method, with the platform's variance added to each gene's."""

    method: Method

    @property
    def alphas(self) -> Host:
        return self.method.alphas

    def needs(self, p: int) -> Needs:
        return self.method.needs(p)

    def inherited(self, parents: Training) -> Inherited:
        inherited = self.method.inherited(parents)
        roots = inherited.estimated_priors**PRIOR_POWER
        estimated = roots / roots.sum(axis=1, keepdims=True)
        priors = estimated if inherited.priors is inherited.estimated_priors else inherited.priors
        return replace(inherited, estimated_priors=estimated, priors=priors)

    def fit(self, training: Training, inherited: Any) -> Path:
        training = training.precise_for_ridge(self.alphas)
        xp, moments = training.data.xp, training.moments
        deviation = xp.sqrt(moments.deviation**2 + PLATFORM_VARIANCE)
        moments = replace(moments, deviation=xp.where(moments.total > 0, deviation, 0.0))
        return self.method.fit(replace(training, moments=moments), inherited)


def nuisance(training: Training, some: Training) -> Array:
    """(R, 2, g) a typical shift and stretch of `some` of the genes of `training`."""
    xp, place = training.data.xp, training.data.place
    # Where all genes have about the same mean, as in centred data, the only levels are the class
    # differences themselves, and a rule that is blind to them would see nothing.
    means = _means(training)
    variance = xp.mean((means - xp.mean(means, axis=1, keepdims=True)) ** 2, axis=1)
    variance -= place.array(1 / training.design.n)  # what chance gives
    size = (clip(variance, 0.0, None) / CLEAR_LEVELS) ** 2
    levels = _means(some) + xp.mean(some.moments.contrasts, axis=1)
    return size[:, None, None] * xp.stack([0 * levels + 1, levels], axis=1)


def blinded(coef: Array, directions: Array, solved: Array) -> Array:
    """M (Σ + Nᵀ N)⁻¹ by Woodbury's identity, from (..., K, g) M Σ⁻¹, (..., 2, g) N, and N Σ⁻¹."""
    xp = namespace(coef)
    inner = solved @ directions.mT + xp.eye(2, dtype=coef.dtype, device=coef.device)
    return coef - solve(inner, directions @ coef.mT).mT @ solved


@dataclass(frozen=True)
class BlindRidge(Ridge):
    """Another ridge, with a large variance added along the (R, 2, G) `directions`."""

    ridge: Ridge
    directions: Array

    def solve(self, members: Array, W: Array, alpha: Array, M: Array) -> Array:
        xp, (R, A, g) = self.place.xp, members.shape
        lines = pick_lines(self.directions.mT, xp.reshape(members, (R, A * g)))
        directions = xp.reshape(lines, (R, A, g, 2)).mT
        solved = self.ridge.solve(members, W, alpha, xp.concat([M, directions], axis=2))
        return blinded(solved[..., :-2, :], directions, solved[..., -2:, :])


def _means(training: Training) -> Array:
    """(R, p) in the units of the normal scores."""
    return training.moments.baseline[:, 0, :] + training.data.centre
