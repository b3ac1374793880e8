"""Make any scikit-learn estimator fit for use inside outer folds, and read off its genes."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import clone, config_context
from sklearn.base import OneToOneFeatureMixin
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from shrinkda._backend import Host, to_numpy
from shrinkda.estimators import parameters
from shrinkda.estimators.base import LinearClassifier
from shrinkda.estimators.labels import Labels


def parts(value: Any) -> Iterator[Any]:
    """An estimator and all those inside it: steps, wrapped estimators, candidates of a search."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from parts(item)


def seeded(splitter: Any, seed: int) -> Any:
    """A splitter that gives the same folds at every use."""
    if getattr(splitter, "random_state", 0) is None:
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    return splitter


class Nested:
    """An estimator whose randomness is seeded and whose inner folds keep groups whole."""

    def __init__(self, estimator: Any, seed: int, *, grouped: bool, device: str | None) -> None:
        for part in parts(estimator):
            cv = getattr(part, "cv", None)
            if isinstance(cv, Iterable) and not isinstance(cv, str):
                raise ValueError(
                    f"{type(part).__name__} has (train, test) pairs as its cv. They number all the "
                    "samples, so they cannot be nested in outer folds: use a count or a splitter."
                )
        self.estimator, self.takes_groups = clone(estimator), False
        for part in list(parts(self.estimator)):
            given = part.get_params(deep=False)
            if given.get("random_state", 0) is None:
                part.set_params(random_state=seed)
            if "cv" in given:
                part.set_params(cv=seeded(given["cv"], seed))
            if isinstance(part, LinearClassifier) and part.device is None:
                part.device = device
        if grouped:
            self.takes_groups = _route_groups(self.estimator)

    def fit(self, X: Any, labels: Labels, rows: Host, groups: Host | None) -> Any:
        """A fresh copy, fitted on `X`, which holds these rows."""
        model, codes = clone(self.estimator), labels.codes[rows]
        if len(present := np.unique(codes)) < len(labels.classes):
            for part in parts(model):
                priors = getattr(part, "priors", None)
                if isinstance(part, LinearClassifier) and not isinstance(priors, str | None):
                    priors = labels.priors(priors)[present]
                    part.set_params(priors=priors / priors.sum())
        if groups is None or not self.takes_groups:
            model.fit(X, labels.classes[codes])
        else:
            with config_context(enable_metadata_routing=True):
                model.fit(X, labels.classes[codes], groups=groups[rows])
        return model


def _route_groups(estimator: Any) -> bool:
    """Have scikit-learn send the groups to all inner folds, and say whether there are any."""
    for search in parts(estimator):
        grid = getattr(search, "param_grid", getattr(search, "param_distributions", None))
        if grid and _route_groups(grid) and not _route_groups(search.estimator):
            raise ValueError(
                f"{type(search).__name__} cannot pass groups to the cross-validated estimators in "
                "its grid. Build the pipeline that it searches with one of them as that step."
            )
    return sum(map(_request_groups, list(parts(estimator)))) > 0


def _request_groups(part: Any) -> bool:
    cv = part.get_params(deep=False).get("cv", "none")
    if not isinstance(part, LinearClassifier) and not isinstance(cv, str):
        if cv is None or parameters.is_count(cv):
            part.set_params(cv=StratifiedGroupKFold(cv or 5))
        elif hasattr(cv, "get_metadata_routing") and not cv.get_metadata_routing().consumes(
            "split", ["groups"]
        ):
            raise ValueError(
                f"{type(part).__name__} has cv={cv!r}, which would split the groups. Use a count "
                "or a group-aware splitter such as StratifiedGroupKFold."
            )
        return True
    if not has_fit_parameter(part, "groups"):
        return False
    with config_context(enable_metadata_routing=True):
        part.set_fit_request(groups=True)
    return True


def used_genes(model: Any, p: int) -> Host:
    """The positions of the genes that a fitted model depends on.

    Selections are followed through a pipeline, up to a step that mixes its columns, such as PCA.
    """
    genes = np.arange(p)
    for step in _steps(model):
        if getattr(step, "n_features_in_", len(genes)) != len(genes):
            break
        if hasattr(step, "get_support"):
            genes = genes[step.get_support()]
        elif hasattr(step, "coef_"):
            coef = step.coef_.toarray() if sparse.issparse(step.coef_) else to_numpy(step.coef_)
            return genes[np.atleast_2d(coef).any(axis=0)]
        elif hasattr(step, "get_feature_names_out") and not isinstance(step, OneToOneFeatureMixin):
            names = getattr(step, "feature_names_in_", [f"x{j}" for j in range(len(genes))])
            kept = pd.Index(names).get_indexer(step.get_feature_names_out(names))
            if (kept < 0).any():
                break
            genes = genes[kept]
    return genes


def _steps(model: Any) -> Iterator[Any]:
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _steps(step)
    elif hasattr(model, "best_estimator_"):
        yield from _steps(model.best_estimator_)
    else:
        yield model
