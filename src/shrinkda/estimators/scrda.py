"""Shrunken centroids regularised discriminant analysis."""

from typing import Any

import numpy as np

from shrinkda import _parameters as parameters
from shrinkda._array import Host
from shrinkda._folds.labels import Labels
from shrinkda._methods import portable
from shrinkda._methods.grids import Thresholds
from shrinkda._methods.scrda import Scrda
from shrinkda._tuning.search import Recipe
from shrinkda.estimators.base import LinearClassifier
from shrinkda.estimators.folds import tuning_of
from shrinkda.estimators.tuned import TunedClassifier

REGULARIZATIONS = ("standardized", "covariance", "correlation")


def _method(
    model: "SCRDA | SCRDACV", labels: Labels, alphas: Host, thresholds: Thresholds
) -> Scrda:
    regularization = parameters.one_of("regularization", model.regularization, REGULARIZATIONS)
    return Scrda(alphas, thresholds, labels.priors(model.priors), regularization)


class SCRDA(LinearClassifier):
    """Regularised discriminant analysis with thresholded coefficients, b_k = soft(Σ⁻¹ x̄_k, Δ).

    Parameters
    ----------
    alpha : float in [0, 1), default=0.5
        The weight of the pooled covariance S in Σ.
    threshold : float, default=0.0
        Δ.
    priors : None, "uniform", mapping or array of shape (K,), default=None
    regularization : {"standardized", "covariance", "correlation"}, default="standardized"
        "covariance" is Σ = αS + (1 − α)I, and "correlation" is Σ = αS + (1 − α) diag(S); both
        depend on the data's units. "standardized" is "covariance" on genes divided by their
        deviations, and does not.
    device, max_memory
        As in `PAM`.
    include, exclude, normalise, reference_genes
        As in `PAM`.

    Attributes
    ----------
    classes_, priors_, coef_, intercept_

    References
    ----------
    Guo, Hastie and Tibshirani (2007), Biostatistics 8:86.

    Examples
    --------
    >>> from shrinkda import SCRDA, datasets
    >>> srbct = datasets.load_srbct()
    >>> model = SCRDA(alpha=0.5, threshold=0.5).fit(srbct.X_train, srbct.y_train)
    >>> model.predict_proba(srbct.X_test).shape
    (20, 4)
    """

    def __init__(
        self,
        alpha: float = 0.5,
        threshold: float = 0.0,
        *,
        priors: Any = None,
        regularization: str = "standardized",
        include: Any = None,
        exclude: Any = None,
        normalise: str | None = None,
        reference_genes: Any = None,
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.alpha = alpha
        self.threshold = threshold
        self.priors = priors
        self.regularization = regularization
        self.include = include
        self.exclude = exclude
        self.normalise = normalise
        self.reference_genes = reference_genes
        self.device = device
        self.max_memory = max_memory

    def _recipe(self, labels: Labels) -> Recipe:
        alpha = np.array([parameters.number("alpha", self.alpha, 1)])
        threshold = np.array([parameters.number("threshold", self.threshold)])
        return Recipe(_method(self, labels, alpha, Thresholds(threshold)))


class SCRDACV(TunedClassifier):
    """`SCRDA`, with alpha and the threshold chosen by cross-validation.

    Parameters
    ----------
    alphas : int or array of shape (A,), default=10
        So many equal steps from 0 to 0.99, or the values to try.
    thresholds : int or array of shape (T,) or (A, T), default=10
        A count takes thresholds from the data, for each alpha, so that the number of genes falls
        geometrically from all to five. R's grid is ``np.linspace(0, 3, 10)``.
    priors, regularization, device, max_memory
        As in `SCRDA`.
    cv, n_repeats, rule, scoring, max_genes, calibrate, random_state
        As in `PAMCV`.
    include, exclude, normalise, reference_genes
        As in `PAM`.
    portable : bool, default=False
        Fit a rule on ranks, which calls single samples from other platforms. It has about 100
        genes, and alpha is 0.03 unless `alphas` lists values.

    Attributes
    ----------
    alpha_, threshold_ : float
    alphas_ : array of shape (A,)
    thresholds_, cv_errors_, n_genes_path_ : arrays of shape (A, T)
    best_pairs_, cv_results_, best_index_, calibration_
        As in `PAMCV`.
    classes_, priors_, coef_, intercept_

    Examples
    --------
    >>> from shrinkda import SCRDACV, datasets
    >>> srbct = datasets.load_srbct()
    >>> SCRDACV().fit(srbct.X_train, srbct.y_train).cv_errors_.shape
    (10, 10)
    """

    def __init__(
        self,
        alphas: Any = 10,
        thresholds: Any = 10,
        *,
        priors: Any = None,
        regularization: str = "standardized",
        cv: Any = 10,
        n_repeats: int = 1,
        rule: str = "min-min",
        scoring: str = "error",
        max_genes: int | None = None,
        calibrate: bool = True,
        random_state: Any = 0,
        include: Any = None,
        exclude: Any = None,
        normalise: str | None = None,
        reference_genes: Any = None,
        portable: bool = False,
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.alphas = alphas
        self.thresholds = thresholds
        self.priors = priors
        self.regularization = regularization
        self.cv = cv
        self.n_repeats = n_repeats
        self.rule = rule
        self.scoring = scoring
        self.max_genes = max_genes
        self.calibrate = calibrate
        self.random_state = random_state
        self.include = include
        self.exclude = exclude
        self.normalise = normalise
        self.reference_genes = reference_genes
        self.portable = portable
        self.device = device
        self.max_memory = max_memory

    def _recipe(self, labels: Labels) -> Recipe:
        tuning, alphas = tuning_of(self), parameters.grid("alphas", self.alphas, 1)
        if isinstance(alphas, int):
            alphas = np.array([portable.ALPHA]) if self.portable else np.linspace(0, 0.99, alphas)
        given = parameters.grid("thresholds", self.thresholds, ndim=2)
        if isinstance(given, np.ndarray) and given.ndim == 2 and len(given) != len(alphas):
            raise ValueError(f"thresholds has {len(given)} rows for {len(alphas)} alphas.")
        thresholds = Thresholds(given, tuning.max_genes)
        parameters.grid_size(len(alphas) * thresholds.count)
        return Recipe(_method(self, labels, alphas, thresholds), tuning)
