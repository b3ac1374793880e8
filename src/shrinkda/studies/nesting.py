"""Make any scikit-learn estimator fit for use inside outer folds, and read off its genes."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import clone, config_context
from sklearn.base import OneToOneFeatureMixin
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from shrinkda import _parameters as parameters
from shrinkda._array import Host, to_numpy
from shrinkda._array.rows import ALL, Index
from shrinkda._data.source import Source
from shrinkda._folds.labels import Labels
from shrinkda._folds.nuisance import Nuisances
from shrinkda.estimators.base import LinearClassifier
from shrinkda.estimators.inputs import View
from shrinkda.estimators.survival import SurvivalPAMCV
from shrinkda.studies.adjusting import request
from shrinkda.studies.design import Fold


def is_ours(model: Any) -> bool:
    """Whether this is one of our estimators as we wrote it. A subclass may do anything."""
    return isinstance(model, LinearClassifier) and type(model).__module__.startswith("shrinkda.")


def parts(value: Any) -> Iterator[Any]:
    """An estimator and all those inside it: steps, wrapped estimators, candidates of a search."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from parts(item)


def n_risk_groups(model: Any) -> int | None:
    """Of a model of survival, or of a pipeline or search that ends in one. Otherwise None."""
    if isinstance(model, SurvivalPAMCV):
        return parameters.count("n_groups", model.n_groups, 2)
    last = model[-1] if isinstance(model, Pipeline) else getattr(model, "estimator", None)
    return None if last is None else n_risk_groups(last)


def seeded(splitter: Any, seed: int) -> Any:
    """A splitter that gives the same folds at every use."""
    if getattr(splitter, "random_state", 0) is None:
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    return splitter


class Grouping(NamedTuple):
    """What inner folds must keep whole."""

    groups: Host | None  # (n,) the user's groups, joined by the replicates
    replicates: Host | None  # (n,)
    given: bool  # whether the user gave groups

    def within(self, rows: Host) -> Host:
        """The groups of a fold's training samples. One group alone has to be split for tuning."""
        for units in (self.groups, self.replicates):
            if units is not None and np.ptp(units[rows]):
                return units[rows]
        return np.arange(len(rows))


class Nested:
    """An estimator whose randomness is seeded and whose inner folds keep groups whole."""

    def __init__(
        self,
        estimator: Any,
        seed: int,
        grouping: Grouping,
        device: str | None,
        source: Source,
        nuisances: Nuisances | None,
    ) -> None:
        # Only our own estimators, which are fitted in batches, have a view.
        self.view = View.of(estimator, source) if is_ours(estimator) else None
        for part in parts(estimator):
            cv = getattr(part, "cv", None)
            if isinstance(cv, Iterable) and not isinstance(cv, str):
                raise ValueError(
                    f"{type(part).__name__} has (train, test) pairs as its cv. They number all the "
                    "samples, so they cannot be nested in outer folds: use a count or a splitter."
                )
        self.estimator, self.takes_groups = clone(estimator), False
        if self.view is not None:  # A fold's samples may come without the genes' names.
            self.estimator.set_params(**self.view.as_masks(source.shape[1]))
        for part in list(parts(self.estimator)):
            given = part.get_params(deep=False)
            if given.get("random_state", 0) is None:
                part.set_params(random_state=seed)
            if "cv" in given:
                part.set_params(cv=seeded(given["cv"], seed))
            if isinstance(part, LinearClassifier) and given.get("device", 0) is None:
                part.set_params(device=device)
        if grouping.given:
            self.takes_groups = _route_groups(self.estimator, _request_groups)
        elif grouping.groups is not None and _route_replicates(routed := clone(self.estimator)):
            self.estimator, self.takes_groups = routed, True
        self.nuisances, self.adjusts_for = nuisances, request(self.estimator, nuisances)

    def adjustments(self, fold: Fold) -> dict[str, Any]:
        """The batches and covariates that `fit` is given in a fold."""
        if self.nuisances is None or not self.adjusts_for:
            return {}
        names = self.nuisances.separable(self.adjusts_for, fold.train, fold.codes[fold.train])
        return self.nuisances.for_fit(names, fold.train)

    def confined_to(self, genes: Index, p: int) -> tuple["Nested", Index]:
        """The estimator to fit on a selector's genes, and the columns to give it.

        One of ours that normalises samples, or that names genes, has to see all of them.
        """
        view = self.view
        if (
            genes is ALL
            or view is None
            or not (view.kind or len(view.included) or len(view.excluded))
        ):
            return self, genes
        excluded, confined = np.ones(p, bool), copy.copy(self)
        excluded[genes], excluded[view.included], excluded[view.excluded] = False, False, True
        confined.estimator = clone(self.estimator).set_params(exclude=excluded)
        return confined, ALL

    def fit(self, X: Any, labels: Labels, fold: Fold, grouping: Grouping, **given: Any) -> Any:
        """A fresh copy, fitted on `X`, which holds the fold's training samples."""
        rows, codes = fold.train, fold.codes[fold.train]
        model = with_priors_of(clone(self.estimator), labels, np.unique(codes).tolist())
        y = labels.classes[codes] if fold.follow_up is None else fold.follow_up[rows].records()
        if self.takes_groups:
            given["groups"] = groups = grouping.within(rows)
            for part in parts(model):
                if isinstance(cv := getattr(part, "cv", None), StratifiedGroupKFold):
                    cv.n_splits = min(cv.n_splits, len(np.unique(groups)))
        with config_context(enable_metadata_routing=True if given else None):
            model.fit(X, y, **given)
        return model


def with_priors_of(model: Any, labels: Labels, present: list[int]) -> Any:
    """The estimator for a fold with only some classes, which share the priors given to ours."""
    if len(present) == len(labels.classes):
        return model
    for part in parts(model := clone(model)):
        given = part.get_params(deep=False).get("priors")
        if isinstance(part, LinearClassifier) and not isinstance(given, str | None):
            priors = np.asarray(labels.priors(given))[present]
            part.set_params(priors=priors / priors.sum())
        given = part.get_params(deep=False).get("threshold_scale")
        if isinstance(part, LinearClassifier) and not isinstance(given, str | None):
            part.set_params(threshold_scale=labels.by_class("threshold_scale", given)[present])
    return model


def _route_groups(estimator: Any, request: Callable[[Any], bool]) -> bool:
    """Have scikit-learn send the groups to all inner folds, and say whether there are any."""
    for search in parts(estimator):
        grid = getattr(search, "param_grid", getattr(search, "param_distributions", None))
        if grid and _route_groups(grid, request) and not _route_groups(search.estimator, request):
            raise ValueError(
                f"{type(search).__name__} cannot pass groups to the cross-validated estimators in "
                "its grid. Build the pipeline that it searches with one of them as that step."
            )
    return sum(map(request, list(parts(estimator)))) > 0


def _route_replicates(estimator: Any) -> bool:
    """Likewise for groups that the user did not give, which must not make an estimator fail.

    Where they cannot be sent, only the estimator's tuning suffers. The outer folds stay honest.
    """
    if any(hasattr(part, "stack_method") for part in parts(estimator)):
        return False  # stacking has inner folds, but sends no groups to them
    with contextlib.suppress(ValueError, NotImplementedError):
        if _route_groups(estimator, _request_replicates):
            return bool(estimator.get_metadata_routing().consumes("fit", ["groups"]))
    return False


def _request_replicates(part: Any) -> bool:
    if _ignores_groups(cv := part.get_params(deep=False).get("cv")):
        if isinstance(part, LinearClassifier):
            return False  # it finds the replicates itself, and adjusts its splitter's folds
        part.set_params(cv=max(2, getattr(cv, "n_splits", 5)))
    return _request_groups(part)


def _request_groups(part: Any) -> bool:
    cv = part.get_params(deep=False).get("cv", "none")
    if not isinstance(part, LinearClassifier) and not isinstance(cv, str):
        if cv is None or parameters.is_count(cv):
            part.set_params(cv=StratifiedGroupKFold(cv or 5))
        elif _ignores_groups(cv):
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


def _ignores_groups(cv: Any) -> bool:
    if not hasattr(cv, "get_metadata_routing"):
        return False
    return not cv.get_metadata_routing().consumes("split", ["groups"])


def used_genes(model: Any, p: int) -> Host:
    """The positions of the genes that a fitted model depends on.

    Selections are followed through a pipeline, up to a step that mixes its columns, such as PCA.
    """
    genes = np.arange(p)
    for step in fitted_steps(model):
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


def fitted_steps(model: Any) -> Iterator[Any]:
    """The estimators that the data passes through, in order."""
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from fitted_steps(step)
    elif hasattr(model, "best_estimator_"):
        yield from fitted_steps(model.best_estimator_)
    else:
        yield model
