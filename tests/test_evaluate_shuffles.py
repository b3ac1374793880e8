"""Permutation p-values: the shuffles keep the design, so the test is valid and has power."""

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin

from shrinkda import PAM, evaluate

Y, OWN = np.arange(24) % 2, np.arange(24)
SIZES = np.repeat(np.arange(14), np.arange(1, 15) % 7 + 1)
LOPSIDED = np.repeat(np.arange(16), np.tile([1, 5], 8))
PATIENTS = np.arange(60) // 5


def pairs(splitter, y=Y, groups=None):
    return list(splitter.split(y, y, groups))


DESIGNS = {
    "count": (Y, {}),
    "splitter": (Y, {"cv": ms.StratifiedKFold(4)}),
    "pairs": (Y, {"cv": pairs(ms.StratifiedKFold(4))}),
    "predefined": (Y, {"cv": ms.PredefinedSplit(OWN // 6)}),
    "repeated": (Y, {"cv": pairs(ms.RepeatedStratifiedKFold(n_splits=3, random_state=0))[:9]}),
    "leave one out": (Y, {"cv": pairs(ms.LeaveOneOut())}),
    "sorted": (np.sort(Y), {"cv": ms.KFold(6)}),
    "one mixed group": (Y, {"groups": np.r_[0, OWN[:-1]]}),
    "paired": (Y, {"groups": OWN // 2}),
    "unequal": (SIZES % 2, {"groups": SIZES}),
    "unequal, pairs": (
        SIZES % 2,
        {"groups": SIZES, "cv": pairs(ms.StratifiedGroupKFold(3), SIZES % 2, SIZES)},
    ),
    "lopsided": (LOPSIDED % 2, {"groups": LOPSIDED}),
    "nearly pure": ((PATIENTS % 2) ^ (np.arange(60) % 5 == 0), {"groups": PATIENTS}),
    "two sites": (Y, {"groups": OWN // 12}),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_signal_is_found(name):
    y, options = DESIGNS[name]
    X = np.random.default_rng(0).normal(size=(len(y), 20)) + 2 * y[:, None]
    options = {"cv": 3, "n_repeats": 1, "n_permutations": 19} | options
    assert evaluate(PAM(), X, y, **options).p_value <= 0.1


class Majority(ClassifierMixin, BaseEstimator):
    """Ignores X, whose one gene numbers the samples, and records what each fold trains on."""

    def __init__(self, record=None):
        self.record = record

    def fit(self, X, y):
        self.classes_, self.call_ = np.arange(2), np.bincount(y).argmax()
        if self.record:
            self.record(X[:, 0], y)
        return self

    def predict(self, X):
        return np.full(len(X), self.call_)


def trained_on(name):
    (y, options), folds = DESIGNS[name], []
    spy = Majority(lambda rows, labels: folds.append((rows, labels)))
    options = {"cv": 3, "n_repeats": 1, "n_permutations": 20} | options
    result = evaluate(spy, np.arange(len(y))[:, None], y, **options)
    assert len(folds) == 21 * result.n_folds
    assert np.mean([(labels != y[rows]).mean() for rows, labels in folds]) > 0.3
    return folds


@pytest.mark.parametrize("name", ["count", "splitter", "pairs", "predefined", "repeated"])
def test_folds_stay_stratified(name):
    assert all(labels.mean() == 0.5 for _, labels in trained_on(name))


def test_given_folds_of_one_partition_keep_their_samples():
    assert len({tuple(rows) for rows, _ in trained_on("pairs")}) == 4


@pytest.mark.parametrize(
    "name", ["one mixed group", "paired", "unequal", "unequal, pairs", "nearly pure"]
)
def test_groups_stay_whole_and_as_mixed_as_they_were(name):
    y, groups = DESIGNS[name][0], DESIGNS[name][1]["groups"]
    for rows, labels in trained_on(name):
        for group in np.unique(groups[rows]):
            shuffled, true = labels[groups[rows] == group], y[groups == group]
            assert sorted(np.bincount(shuffled, minlength=2)) == sorted(np.bincount(true, None, 2))


@pytest.mark.parametrize("name", DESIGNS)
def test_guessing_the_largest_class_is_never_significant(name):
    y, options = DESIGNS[name]
    options = {"cv": 4, "n_repeats": 1, "n_permutations": 39} | options
    assert evaluate(Majority(), np.zeros((len(y), 1)), y, **options).p_value > 0.2
