"""Other libraries' estimators, pipelines and subclasses, on one outer fold at a time."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Host, to_numpy
from shrinkda._array.rows import Index
from shrinkda._folds.labels import Labels
from shrinkda._model.rule import risk_weights
from shrinkda.studies.adjusting import adapted, can_adapt, takes
from shrinkda.studies.data import Shared
from shrinkda.studies.design import Fold
from shrinkda.studies.nesting import Grouping, Nested, fitted_steps, used_genes
from shrinkda.studies.outcomes import Calls


def select(nested: Nested, data: Shared, fold: Fold, labels: Labels, grouping: Grouping) -> Host:
    """The genes that a selector keeps in a fold."""
    train = data.part(nested.estimator, fold.train)
    model = nested.fit(train, labels, fold, grouping, **nested.adjustments(fold))
    return used_genes(model, data.X.shape[1])


def classify(
    nested: Nested,
    data: Shared,
    fold: Fold,
    genes: Index,
    labels: Labels,
    grouping: Grouping,
    *,
    detailed: bool,
) -> Calls:
    """A classifier's verdicts in a fold, with its probabilities and genes if `detailed`."""
    nested, genes = nested.confined_to(genes, data.X.shape[1])
    train, test = (data.part(nested.estimator, rows, genes) for rows in (fold.train, fold.test))
    adjustments, nuisances = nested.adjustments(fold), nested.nuisances
    last = model = nested.fit(train, labels, fold, grouping, **adjustments)
    given, batch = {}, None
    if nuisances is not None and nested.adjusts_for:
        last, test = _last_step(model, test)
        if "covariates" in adjustments and takes(last, "predict", "covariates"):
            given["covariates"] = nuisances.for_predict(fold.test, fold.train)
        if nuisances.batch is not None and fold.follow_up is None and can_adapt(last):
            batch = nuisances.batch[fold.test]

    position = pd.Index(labels.classes).get_indexer
    codes = position(to_numpy(last.predict(test, **given)))
    risks = unadapted = probabilities = None
    if fold.follow_up is not None:
        risks = _risks(to_numpy(last.decision_function(test, **given)))
    if (detailed or batch is not None) and hasattr(last, "predict_proba"):
        probabilities = np.zeros((len(codes), len(labels.classes)))
        known, own = position(to_numpy(last.classes_)), to_numpy(last.predict_proba(test, **given))
        probabilities[:, known] = own if batch is None else adapted(last, test, batch, given, own)
        if batch is not None:
            codes, unadapted = probabilities.argmax(axis=1), codes
    errors = float(np.count_nonzero(codes != fold.codes[fold.test]))
    if not detailed:
        return Calls(errors, codes, risks=risks)
    return Calls(errors, codes, probabilities, used_genes(model, data.X.shape[1]), risks, unadapted)


def _last_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The classifier at the end of a fitted pipeline or search, and X as it reaches it."""
    *steps, last = fitted_steps(model)
    for step in steps:
        X = step.transform(X) if hasattr(step, "transform") else X
    return last, X


def _risks(scores: Host) -> Host:
    """From a decision function, since a pipeline does not pass on `predict_risk`."""
    return scores if scores.ndim == 1 else scores @ risk_weights(scores.shape[1])
