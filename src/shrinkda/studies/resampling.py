"""The outer loop of every study: select genes, fit and predict, in each fold."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from shrinkda._backend import Host, to_numpy
from shrinkda._maths.folds import Splits
from shrinkda._maths.source import ALL
from shrinkda.estimators import parameters
from shrinkda.estimators.base import LinearClassifier
from shrinkda.estimators.labels import Labels, encode_groups, encode_labels
from shrinkda.estimators.pam import PAM, PAMCV
from shrinkda.estimators.scrda import SCRDA, SCRDACV
from shrinkda.estimators.splits import make_splits, random_generator, warn_if_absent
from shrinkda.studies import workers
from shrinkda.studies.data import Data, Part, prepare_data, uses_a_device
from shrinkda.studies.nesting import Nested, seeded, used_genes


class Fold(NamedTuple):
    permutation: int  # 0 for the true labels
    codes: Host  # (n,) the class of every sample
    train: Host
    test: Host


class Calls(NamedTuple):
    """One classifier's verdicts on a fold's m held-out samples."""

    errors: float
    codes: Host = np.arange(0)  # (m,)
    probabilities: Host | None = None  # (m, K)
    genes: Host = np.arange(0)  # those that it used


class Outcome(NamedTuple):
    permutation: int
    test: Host
    n_genes: list[int]  # by selector
    calls: list[list[Calls]]  # by selector and classifier


@dataclass(frozen=True)
class Job:
    """All that a worker needs to run any fold. A selector of None keeps every gene."""

    data: Data
    labels: Labels
    groups: Host | None
    selectors: list[Nested | None]
    classifiers: list[Nested]
    detailed: bool  # report more than errors, for the true labels
    average_ties: bool

    def __call__(self, fold: Fold) -> Outcome:
        labels, p = replace(self.labels, codes=fold.codes), self.data.X.shape[1]
        train = Part(self.data, fold.train, training=True)
        test = Part(self.data, fold.test, training=False)
        learnable = len(np.unique(fold.codes[fold.train])) > 1
        outcome = Outcome(fold.permutation, fold.test, [], [])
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
        return nested.fit(train.given_to(nested.estimator), labels, train.rows, self.groups)

    def _classify(
        self, classifier: Nested, train: Part, test: Part, labels: Labels, detailed: bool
    ) -> Calls:
        model = self._fit(classifier, train, labels)
        X, truth = test.given_to(model), labels.classes[labels.codes[test.rows]]
        if not detailed:
            models = [model]
            if self.average_ties and (ties := _ties(model)):
                y = labels.classes[labels.codes[train.rows]]
                models += [tie.fit(train.given_to(tie), y) for tie in ties]
            errors = [np.count_nonzero(to_numpy(each.predict(X)) != truth) for each in models]
            return Calls(float(np.mean(errors)))

        position, probabilities = pd.Index(labels.classes).get_indexer, None
        if hasattr(model, "predict_proba"):
            probabilities = np.zeros((len(truth), len(labels.classes)))
            probabilities[:, position(to_numpy(model.classes_))] = to_numpy(model.predict_proba(X))
        if isinstance(model, LinearClassifier) and probabilities is not None:
            codes = probabilities.argmax(axis=1)  # what `predict` gives, without a second pass
        else:
            codes = position(to_numpy(model.predict(X)))
        errors_made = float(np.count_nonzero(codes != labels.codes[test.rows]))
        return Calls(errors_made, codes, probabilities, used_genes(model, self.data.X.shape[1]))


def _guess(fold: Fold, n_classes: int) -> Calls:
    """With no gene or a single class to learn from, only the classes' shares are left."""
    shares = np.bincount(fold.codes[fold.train], minlength=n_classes) / len(fold.train)
    probabilities = np.tile(shares, (len(fold.test), 1))
    codes = probabilities.argmax(axis=1)
    errors = float(np.count_nonzero(codes != fold.codes[fold.test]))
    return Calls(errors, codes, probabilities)


def _ties(model: Any) -> list[Any]:
    """Plain estimators for the cells that tied with the one that a tuned model chose."""
    if not isinstance(model, PAMCV | SCRDACV):
        return []
    plain, settings = (PAM if isinstance(model, PAMCV) else SCRDA), model.get_params()
    names = plain().get_params()
    return [
        plain(**{name: (settings | cell)[name] for name in names})
        for alpha, threshold in model.best_pairs_
        if (alpha, threshold) != (model.alpha_, model.threshold_)
        for cell in [{"alpha": alpha, "threshold": threshold}]
    ]


class Study:
    """Checked inputs and the outer folds. `source` is X with its names."""

    def __init__(
        self,
        X: Any,
        y: Any,
        groups: Any,
        selectors: Sequence[Any],
        classifiers: Sequence[Any],
        *,
        cv: Any,
        n_repeats: int,
        random_state: Any,
        device: str | None = None,
    ) -> None:
        for model in [*classifiers, *(s for s in selectors if s is not None)]:
            if isinstance(model, type) or not hasattr(model, "get_params"):
                raise TypeError(f"Expected an estimator, such as PAMCV(), not {model!r}.")
        for model in classifiers:
            if not is_classifier(model):
                raise TypeError(f"{type(model).__name__} is not a classifier.")
        self._rng = random_generator(random_state)
        seed, grouped = int(self._rng.integers(2**31)), groups is not None
        self.selectors = [
            None if model is None else Nested(model, seed, grouped=grouped, device=device)
            for model in selectors
        ]
        self.classifiers = [
            Nested(model, seed, grouped=grouped, device=device) for model in classifiers
        ]
        self._models = [each.estimator for each in [*self.selectors, *self.classifiers] if each]
        self.data, self.source = prepare_data(X, self._models)
        self.labels, self.groups = encode_labels(y, self.source), encode_groups(groups, self.source)
        self._cv = list(cv) if isinstance(cv, Iterator) else seeded(cv, seed)
        self._n_repeats = parameters.count("n_repeats", n_repeats)
        self.splits = self._split(self.labels.codes)
        self.n_folds = len(self.splits) - 1

    def run(
        self,
        *,
        n_jobs: int | None,
        progress: bool,
        detailed: bool = False,
        average_ties: bool = False,
        n_permutations: int = 0,
    ) -> Generator[Outcome]:
        """Each fold's outcome, for the true labels and then for each permutation of them."""
        models = (self.selectors, self.classifiers)
        return workers.run(
            Job(self.data, self.labels, self.groups, *models, detailed, average_ties),
            self._folds(n_permutations),
            self.n_folds * (n_permutations + 1),
            heeded=self.n_folds,
            n_jobs=n_jobs,
            threads=uses_a_device(self.data, self._models),  # they share one copy on the device
            progress=progress,
        )

    def _split(self, codes: Host) -> Splits:
        return make_splits(self._cv, codes, self.groups, self._n_repeats, self._rng)

    def _folds(self, n_permutations: int) -> Iterable[Fold]:
        codes, splits = self.labels.codes, self.splits
        warn_if_absent(splits, self.labels)
        for permutation in range(n_permutations + 1):
            if permutation:
                codes = permuted(self.labels.codes, self.groups, self._rng)
                splits = self._split(codes)
            for weights, test in zip(splits.train[1:], splits.test[1:], strict=True):
                train = np.repeat(np.arange(len(codes)), weights)
                yield Fold(permutation, codes, train, test[test >= 0])


def permuted(codes: Host, groups: Host | None, rng: np.random.Generator) -> Host:
    """Labels shuffled between whole groups if each has one class, and otherwise within groups."""
    if groups is None:
        return rng.permutation(codes)
    of_group = codes[np.unique(groups, return_index=True)[1]]
    if (of_group[groups] == codes).all():
        return rng.permutation(of_group)[groups]
    shuffled = np.empty_like(codes)
    shuffled[np.argsort(groups)] = codes[np.lexsort((rng.random(len(codes)), groups))]
    return shuffled
