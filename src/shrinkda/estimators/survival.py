"""Nearest shrunken centroids for censored survival times."""

from typing import Any, cast

import numpy as np
from sklearn.utils import Tags

from shrinkda import _parameters as parameters
from shrinkda._array import Array, Place, place_of, to_numpy
from shrinkda._data.inputs import as_source
from shrinkda._data.source import Source
from shrinkda._folds.labels import Labels
from shrinkda._folds.risk_groups import encode_outcome, risk_groups
from shrinkda._methods.grids import Thresholds
from shrinkda._methods.pam import Pam
from shrinkda._model.rule import risk_weights
from shrinkda._survival.concordance import comparable_pairs
from shrinkda._tuning.choice import Tuning
from shrinkda._tuning.search import Found, Recipe
from shrinkda.estimators.base import for_caller
from shrinkda.estimators.folds import checked_weights
from shrinkda.estimators.tuned import CalibratedClassifier


class SurvivalPAMCV(CalibratedClassifier):
    """Genes and risk groups from censored survival times, by nearest shrunken centroids.

    The event times are cut at their quantiles into groups. A censored sample counts in each group
    by its Kaplan–Meier probability of belonging there. PAM is fitted to these groups with equal
    priors, at the threshold whose held-out risks correlate most with the samples' expected groups.

    `y` is a record array of event and time, as in scikit-survival, or a table of those two columns.
    The event is True or 1 where it happened, and False or 0 where the time is censored.

    Parameters
    ----------
    n_groups : int, default=2
        The number of risk groups. Group 0 has the lowest risk.
    thresholds, offset_quantile, cv, n_repeats, max_genes, random_state, device, max_memory
        As in `PAMCV`.
    include, exclude, normalise, reference_genes, portable
        As in `PAMCV`.

    Attributes
    ----------
    threshold_ : float
    thresholds_, cv_correlations_, n_genes_path_ : arrays of shape (T,)
        The grid, the correlation that was maximised, and the genes that all samples give.
    group_probabilities_ : array of shape (n, K)
        Each training sample's probability of each group, from its follow-up alone.
    calibration_, classes_, coef_, intercept_

    References
    ----------
    Bair and Tibshirani (2004), PLoS Biology 2:e108.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from shrinkda import SurvivalPAMCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 200))
    >>> death, end = rng.exponential(np.exp(-X[:, 0] - X[:, 1])), rng.exponential(3, 300)
    >>> y = pd.DataFrame({"event": death < end, "time": np.minimum(death, end)})
    >>> model = SurvivalPAMCV().fit(X[:200], y[:200])
    >>> sorted(model.gene_table().index[:2]), model.score(X[200:], y[200:]) > 0.7
    ([0, 1], True)
    """

    def __init__(
        self,
        n_groups: int = 2,
        *,
        thresholds: Any = 30,
        offset_quantile: float = 0.5,
        cv: Any = 10,
        n_repeats: int = 1,
        max_genes: int | None = None,
        random_state: Any = 0,
        include: Any = None,
        exclude: Any = None,
        normalise: str | None = None,
        reference_genes: Any = None,
        portable: bool = False,
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.n_groups = n_groups
        self.thresholds = thresholds
        self.offset_quantile = offset_quantile
        self.cv = cv
        self.n_repeats = n_repeats
        self.max_genes = max_genes
        self.random_state = random_state
        self.include = include
        self.exclude = exclude
        self.normalise = normalise
        self.reference_genes = reference_genes
        self.portable = portable
        self.device = device
        self.max_memory = max_memory

    def __sklearn_tags__(self) -> Tags:
        """It is no classifier to scikit-learn, which would try to stratify its folds by y."""
        tags = super().__sklearn_tags__()
        tags.estimator_type = tags.classifier_tags = None
        return tags

    def _labels(self, y: Any, source: Source, sample_weight: Any) -> Labels:
        n_groups = parameters.count("n_groups", self.n_groups, 2)
        outcome = encode_outcome(y, source)
        labels = risk_groups(outcome, n_groups)
        weights = checked_weights(sample_weight, source, labels)
        return labels if weights is None else risk_groups(outcome, n_groups, weights)

    def _recipe(self, labels: Labels) -> Recipe:
        most = None if self.max_genes is None else parameters.count("max_genes", self.max_genes)
        method = Pam(
            Thresholds(parameters.grid("thresholds", self.thresholds), most),
            labels.priors("uniform"),
            parameters.number("offset_quantile", self.offset_quantile, 1, closed=True),
        )
        n_repeats = parameters.count("n_repeats", self.n_repeats)
        return Recipe(method, Tuning(self.cv, n_repeats, self.random_state, max_genes=most))

    def _attributes(self, found: Found, home: Place) -> dict[str, Any]:
        thresholds, choice = found.grid.thresholds.ravel(), found.choice
        return super()._attributes(found, home) | {
            "threshold_": float(thresholds[choice.cell[0]]),
            "thresholds_": thresholds,
            "cv_correlations_": cast(np.ndarray, choice.merit)[0],
            "n_genes_path_": found.grid.n_genes.ravel(),
            "group_probabilities_": cast(np.ndarray, found.parents.design.plan.shares)[0],
        }

    def predict_risk(self, X: Any, *, covariates: Any = None) -> Array:
        """(n,) a score that rises with the risk. With two groups it is the log odds of group 1."""
        weights = risk_weights(len(self._model.classes))
        risks = self._from_scores(X, covariates, lambda s: s @ place_of(s).array(weights))
        return for_caller(risks, "predict_risk")

    def score(self, X: Any, y: Any, *, covariates: Any = None) -> float:  # type: ignore[override]
        """Harrell's concordance index of `predict_risk`. Chance gives 0.5."""
        outcome = encode_outcome(y, as_source(X))
        risks = to_numpy(self.predict_risk(X, covariates=covariates))
        return float(comparable_pairs(outcome, risks).concordance)
