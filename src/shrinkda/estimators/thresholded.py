"""The two ways to fit a thresholded method: at one cell, or over a grid."""

import warnings

import numpy as np

from shrinkda._backend import Host
from shrinkda._maths.path import PathSearch
from shrinkda.estimators import parameters
from shrinkda.estimators.base import Fit


def fit_one_cell(search: PathSearch, threshold: object) -> Fit:
    rule, statistics = search.rule(0, parameters.number("threshold", threshold))
    if not rule.genes.size:
        warnings.warn(
            f"threshold={threshold} removes every gene, so only the priors decide. The last gene "
            f"goes at {float(search.data.xp.max(search.strength)):.4g}.",
            stacklevel=5,
        )
    return Fit(rule, statistics)


def threshold_grid(search: PathSearch, given: int | Host, max_genes: int | None) -> Host:
    """(A, T) thresholds: those given, or so many from the data."""
    n_alphas, p = search.strength.shape
    if isinstance(given, np.ndarray):
        if given.ndim == 2 and len(given) != n_alphas:
            raise ValueError(f"thresholds has {len(given)} rows for {n_alphas} alphas.")
        return np.broadcast_to(given, (n_alphas, given.shape[-1])).copy()
    thresholds = search.method.grid(search.strength, given, None)
    if max_genes is not None and max_genes < p:
        counts = search.gene_counts(thresholds)
        if not ((counts > 0) & (counts <= max_genes)).any():
            return search.method.grid(search.strength, given, max_genes)
    return thresholds
