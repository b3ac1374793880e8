"""Other libraries' estimators, pipelines and subclasses, on one outer fold at a time."""

import numpy as np
import pandas as pd

from shrinkda._array import Host, to_numpy
from shrinkda._array.rows import Index
from shrinkda._folds.labels import Labels
from shrinkda._model.rule import risk_weights
from shrinkda.studies.data import Shared
from shrinkda.studies.design import Fold
from shrinkda.studies.nesting import Grouping, Nested, used_genes
from shrinkda.studies.outcomes import Calls


def select(nested: Nested, data: Shared, fold: Fold, labels: Labels, grouping: Grouping) -> Host:
    """The genes that a selector keeps in a fold."""
    train = data.part(nested.estimator, fold.train)
    model = nested.fit(train, labels, fold, grouping)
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
    train, test = (data.part(nested.estimator, rows, genes) for rows in (fold.train, fold.test))
    model = nested.fit(train, labels, fold, grouping)
    position = pd.Index(labels.classes).get_indexer
    codes = position(to_numpy(model.predict(test)))
    errors = float(np.count_nonzero(codes != fold.codes[fold.test]))
    risks = None if fold.follow_up is None else _risks(to_numpy(model.decision_function(test)))
    if not detailed:
        return Calls(errors, codes, risks=risks)
    probabilities = None
    if hasattr(model, "predict_proba"):
        probabilities = np.zeros((len(codes), len(labels.classes)))
        probabilities[:, position(to_numpy(model.classes_))] = to_numpy(model.predict_proba(test))
    return Calls(errors, codes, probabilities, used_genes(model, data.X.shape[1]), risks)


def _risks(scores: Host) -> Host:
    """From a decision function, since a pipeline does not pass on `predict_risk`."""
    return scores if scores.ndim == 1 else scores @ risk_weights(scores.shape[1])
