"""The loop over folds: select genes, fit and predict, with any scikit-learn estimators."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._backend import to_numpy
from shrinkda._maths.source import ALL
from shrinkda.estimators.labels import Labels
from shrinkda.estimators.pam import PAM, PAMCV
from shrinkda.estimators.scrda import SCRDA, SCRDACV
from shrinkda.studies.data import Data, Part
from shrinkda.studies.design import Fold
from shrinkda.studies.nesting import Grouping, Nested, is_ours, used_genes
from shrinkda.studies.outcomes import Calls, Outcome


@dataclass(frozen=True)
class Loop:
    """All that a worker needs to run any fold. A selector of None keeps every gene."""

    data: Data
    labels: Labels
    grouping: Grouping
    selectors: list[Nested | None]
    classifiers: list[Nested]
    detailed: bool  # report probabilities and genes, for the true labels
    average_ties: bool

    def __call__(self, folds: list[Fold]) -> list[Outcome]:
        with self.data.on_its_device():
            return [self._outcome(fold) for fold in folds]

    def _outcome(self, fold: Fold) -> Outcome:
        labels, p = replace(self.labels, codes=fold.codes), self.data.X.shape[1]
        train = Part(self.data, fold.train, training=True)
        test = Part(self.data, fold.test, training=False)
        learnable = len(np.unique(fold.codes[fold.train])) > 1
        outcome = Outcome(fold.permutation, fold.test, fold.codes[fold.test], [], [])
        for selector in self.selectors:
            genes = np.arange(p if learnable else 0)
            if selector and learnable:
                genes = used_genes(self._fit(selector, train, labels), p)
            chosen = genes if selector else ALL
            parts = train.select(chosen), test.select(chosen)
            detailed = self.detailed and not fold.permutation
            outcome.n_genes.append(len(genes))
            outcome.calls.append(
                [
                    self._classify(classifier, *parts, labels, detailed)
                    if genes.size
                    else _guess(fold, len(labels.classes))
                    for classifier in self.classifiers
                ]
            )
        return outcome

    def _fit(self, nested: Nested, train: Part, labels: Labels) -> Any:
        return nested.fit(train.given_to(nested.estimator), labels, train.rows, self.grouping)

    def _classify(
        self, classifier: Nested, train: Part, test: Part, labels: Labels, detailed: bool
    ) -> Calls:
        model = self._fit(classifier, train, labels)
        X, truth = test.given_to(model), labels.codes[test.rows]
        position, probabilities = pd.Index(labels.classes).get_indexer, None
        if detailed and hasattr(model, "predict_proba"):
            probabilities = np.zeros((len(truth), len(labels.classes)))
            probabilities[:, position(to_numpy(model.classes_))] = to_numpy(model.predict_proba(X))
        if is_ours(model) and probabilities is not None:
            codes = probabilities.argmax(axis=1)  # what `predict` gives, without a second pass
        else:
            codes = position(to_numpy(model.predict(X)))
        errors = [np.count_nonzero(codes != truth)]
        for tie in _ties(model) if self.average_ties else []:
            tie.fit(train.given_to(tie), labels.classes[labels.codes[train.rows]])
            errors.append(np.count_nonzero(position(tie.predict(X)) != truth))
        genes = used_genes(model, self.data.X.shape[1]) if detailed else np.arange(0)
        return Calls(sum(errors) / len(errors), codes, probabilities, genes)


def _guess(fold: Fold, n_classes: int) -> Calls:
    """With no gene or a single class to learn from, only the classes' shares are left."""
    shares = np.bincount(fold.codes[fold.train], minlength=n_classes) / len(fold.train)
    probabilities = np.tile(shares, (len(fold.test), 1))
    codes = probabilities.argmax(axis=1)
    errors = float(np.count_nonzero(codes != fold.codes[fold.test]))
    return Calls(errors, codes, probabilities)


def _ties(model: Any) -> list[Any]:
    """Plain estimators for the cells that tied with the one that a tuned model chose."""
    if type(model) not in (PAMCV, SCRDACV):
        return []
    plain, settings = (PAM if isinstance(model, PAMCV) else SCRDA), model.get_params()
    names = plain().get_params()
    return [
        plain(**{name: (settings | cell)[name] for name in names})
        for alpha, threshold in model.best_pairs_
        if (alpha, threshold) != (model.alpha_, model.threshold_)
        for cell in [{"alpha": alpha, "threshold": threshold}]
    ]
