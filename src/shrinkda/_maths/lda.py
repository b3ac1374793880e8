"""Classical linear discriminant analysis, with a pseudo-inverse of a singular covariance."""

import math

import numpy as np

from shrinkda._backend import Array, Host, clip
from shrinkda._maths.folds import Folds
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.moments import class_moments, varying_genes
from shrinkda._maths.rule import LinearRule
from shrinkda._maths.scatter import Correlation, scatter_bytes
from shrinkda._maths.source import pick

SMALLEST_SINGULAR_VALUE = 1e-4


def fit_lda(data: Matrix, folds: Folds, priors: Host) -> tuple[LinearRule, Array]:
    """The rule, and its coefficients for genes scaled to unit deviation."""
    xp, place = data.xp, data.place
    scatter_bytes(data)  # refuses at once what cannot fit
    moments = class_moments(data, folds)
    genes = varying_genes(moments)
    correlation = Correlation(data, folds, moments)
    correlation.insist_on_precision(0.0)
    # On a device without float64, the rounding of the Gram matrix can exceed the tolerance.
    noise = 4 * xp.finfo(place.wide).eps * math.sqrt(data.n) * correlation.values[0, -1]
    cut = clip(noise, SMALLEST_SINGULAR_VALUE**2, None)

    scale = moments.reciprocal(moments.deviation)
    contrasts = moments.contrasts[0, ...] * scale
    solved = correlation.apply(lambda v: 1 / xp.where(v > cut, v, math.inf), contrasts)
    intercept = place.array(np.log(priors)) - xp.sum(solved * contrasts, axis=1) / 2
    centre = pick(moments.mean[0, :] + data.centre, genes)
    return LinearRule(genes, centre, pick(solved * scale, genes), intercept), pick(solved, genes)
