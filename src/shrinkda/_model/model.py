"""All that a fit leaves behind for new samples."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Array, Host, to_numpy
from shrinkda._array.tiling import Tiling
from shrinkda._data.inputs import as_source, some
from shrinkda._data.inspection import first_observed
from shrinkda._data.source import Source
from shrinkda._folds.nuisance import Coding, covariate_table
from shrinkda._model.normaliser import Normaliser
from shrinkda._model.profile import Profile
from shrinkda._model.rule import LinearRule


@dataclass(frozen=True)
class Adjustment:
    """The covariates' part in the scores: (z − centre) coefᵀ, for the columns z of their coding."""

    coding: Coding
    centre: Host  # (q,)
    coef: Host  # (K, q)
    effects: Host  # (q, g) how far a unit of each column moves the rule's genes

    def scores(self, covariates: Any, source: Source) -> Host:
        """(n, K)."""
        return (
            self.coding.numbers(covariate_table(covariates, source)) - self.centre
        ) @ self.coef.T


@dataclass(frozen=True)
class Model:
    method: str  # the estimator's name, for messages
    rule: LinearRule
    statistics: Array  # (K, g) the scores of the rule's genes that a gene table shows
    classes: Host
    names: pd.Index | None  # of all p genes, if they had any
    p: int
    profile: Profile
    normaliser: Normaliser
    adjustment: Adjustment | None
    survival: bool = False  # whether the classes are risk groups

    @property
    def gene_names(self) -> pd.Index:
        """Every gene's name, or its position if it had none."""
        return pd.RangeIndex(self.p) if self.names is None else self.names

    @property
    def censored(self) -> Host:
        """(g,) whether a gene's gaps count as low: its fill is not its centre, beyond rounding."""
        rule = self.rule
        fill, centre, coef = (
            to_numpy(x).astype(float) for x in (rule.fill, rule.centre, rule.coef)
        )
        return np.abs(fill - centre) * np.ptp(coef, axis=0) > 1e-3 * self.profile.weights

    def scores(self, source: Source, covariates: Any, tiling: Tiling) -> Array:
        """(n, K), computed where `tiling` is."""
        if self.adjustment is None and covariates is not None:
            raise ValueError(f"This {self.method} was fitted without covariates, so it takes none.")
        rule, normaliser = self.rule, self.normaliser
        if normaliser.kind == "ranks":  # Even an infinity has a rank, so ranks are inspected.
            source, normaliser = normaliser.apply(source, tiling), Normaliser()
        # All genes are inspected, since a sample that lacks only the rule's is not an empty one.
        complete = first_observed(source, tiling) is None
        if normaliser.kind is not None and len(rule.genes):  # Only its genes are copied.
            source = normaliser.apply(source, tiling, rule.genes)
            rule = replace(rule, genes=np.arange(len(rule.genes)))
        lined = ~self.censored if self.normaliser.kind == "ranks" and not complete else None
        scores = rule.scores(source, tiling, complete=complete, lined=lined)
        if self.adjustment is None:
            return scores
        return scores + tiling.place.array(self.adjustment.scores(covariates, source))

    def new_samples(self, X: Any) -> Source:
        """`X` with the genes of the fit, in the same order.

        An AnnData's genes are picked by name. A table's columns must be in order already, as
        scikit-learn demands.
        """
        source, fitted = as_source(X), self.gene_names
        if hasattr(X, "var_names") and X.var_names.is_unique and not fitted.equals(X.var_names):
            columns = X.var_names.get_indexer(fitted)
            source = source.subset(genes=columns) if (columns >= 0).all() else source
        given = source.names
        # Columns 0, 1, ... that have been moved are as wrong as names that have.
        comparable = given is not None and (self.names is not None or fitted.isin(given).all())
        if comparable and not fitted.equals(given):
            raise ValueError(_name_mismatch(fitted, pd.Index(given)))
        if source.shape[1] != self.p:
            raise ValueError(
                f"X has {source.shape[1]} features, but {self.method} is expecting "
                f"{self.p} features as input."
            )
        if self.names is not None and given is None:
            warnings.warn(
                f"X does not have valid feature names, but {self.method} was fitted with feature "
                "names. Its genes are taken to be in the same order.",
                stacklevel=4,
            )
        return source


def _name_mismatch(fitted: pd.Index, given: pd.Index) -> str:
    lines = ["The feature names should match those that were passed during fit."]
    if (unseen := given[~given.isin(fitted)]).size:
        lines.append(f"Feature names unseen at fit time: {some(unseen)}.")
    if (absent := fitted[~fitted.isin(given)]).size:
        lines.append(f"Feature names seen at fit time, yet now missing: {some(absent)}.")
    if len(lines) == 1:
        lines.append("Feature names must be in the same order as they were in fit.")
    return "\n".join([*lines, "To match genes by name, use signature().predict(X)."])
