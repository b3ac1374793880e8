"""Hand batches and covariates to the estimators that take them, and call a left-out batch."""

import inspect
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from shrinkda._array import Host
from shrinkda._data.source import Source
from shrinkda._folds.nuisance import Nuisances
from shrinkda.estimators.base import LinearClassifier

CALLS = ("predict", "predict_proba", "decision_function")


def takes(model: Any, method: str, name: str) -> bool:
    """Whether a method has this keyword. A subclass of ours is trusted to pass on `**kwargs`."""
    if not hasattr(model, method):
        return False
    found = inspect.signature(getattr(model, method)).parameters
    open_ended = any(each.kind is each.VAR_KEYWORD for each in found.values())
    return name in found or (open_ended and isinstance(model, LinearClassifier))


def request(estimator: Any, nuisances: Nuisances | None) -> list[str]:
    """Have scikit-learn send batches and covariates to each step, and name those that any takes."""
    taken = []
    for name in [] if nuisances is None else nuisances.names:
        steps = [step for step in _steps(estimator, name) if takes(step, "fit", name)]
        # Inside a pipeline or a search, only a keyword that is spelt out can be asked for.
        inner = [step for step in steps if step is not estimator and has_fit_parameter(step, name)]
        if inner or any(step is estimator for step in steps):
            taken.append(name)
        with config_context(enable_metadata_routing=True):
            for step in inner:
                step.set_fit_request(**{name: True})
                if name in step.get_metadata_routing().score.requests:
                    step.set_score_request(**{name: True})
    if "covariates" in taken:
        for search in _steps(estimator, "covariates"):
            searched = getattr(search, "estimator", None)
            if isinstance(searched, Pipeline) and getattr(search, "scoring", False) is None:
                search.scoring = PipelineScore(searched)
    return taken


class PipelineScore:
    """A pipeline's own `score`. scikit-learn 1.6's default scorer drops what its steps ask for."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.get_metadata_routing = pipeline.get_metadata_routing

    def __call__(self, fitted: Pipeline, X: Any, y: Any, **given: Any) -> float:
        return fitted.score(X, y, **given)


def _steps(model: Any, name: str) -> Iterator[Any]:
    """A pipeline's steps, or a search with its estimator and those that its grid puts in place."""
    grid = getattr(model, "param_grid", getattr(model, "param_distributions", None))
    if isinstance(model, Pipeline):
        yield from _steps([step for _, step in model.steps], name)
    elif isinstance(model, Mapping | list | tuple):
        for item in model.values() if isinstance(model, Mapping) else model:
            yield from _steps(item, name)
    elif grid is not None:
        inner = list(_steps([model.estimator, grid], name))
        if model.scoring is not None and any(takes(step, "fit", name) for step in inner):
            last = model.estimator[-1] if isinstance(model.estimator, Pipeline) else model.estimator
            if name == "covariates" and takes(last, "predict", name):
                raise ValueError(
                    f"The scorers of {type(model).__name__} cannot pass covariates to predict. "
                    "Leave its scoring as None."
                )
        yield from [model, *inner]
    elif hasattr(model, "fit"):
        yield model


def can_adapt(model: Any) -> bool:
    """Whether it has a signature that makes its calls, as ours do unless a subclass alters them."""
    return isinstance(model, LinearClassifier) and all(
        getattr(type(model), name) is getattr(LinearClassifier, name) for name in CALLS
    )


def adapted(
    model: LinearClassifier, X: Any, batch: Host, given: dict[str, Any], plain: Host
) -> Host:
    """(m, K) probabilities, from the signature as it is adapted to each batch in turn.

    A batch that the signature refuses, for lack of too many genes, keeps its `plain` ones.
    """
    signature, probabilities = model.signature(), plain.astype(float)
    for number in np.unique(batch):
        rows = np.flatnonzero(batch == number)
        own = X.iloc[rows] if hasattr(X, "iloc") else _rows(X, rows)
        options = {name: table.iloc[rows] for name, table in given.items()} | {"check_scale": False}
        try:
            probabilities[rows] = signature.adapt(own, **options).predict_proba(own, **options)
        except ValueError as error:
            warnings.warn(f"A left-out batch was called without adapting. {error}", stacklevel=2)
    return probabilities


def _rows(X: Any, rows: Host) -> Any:
    return X[rows.tolist()] if hasattr(X, "columns") else Source(X).read(rows)
