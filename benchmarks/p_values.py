"""How often permutation p-values are small, without and with a signal, in many designs.

Usage: python benchmarks/p_values.py [STUDIES]
"""

import sys
import warnings

import numpy as np
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin

from shrinkda import evaluate

GENES, SHUFFLES = 30, 19


class Centroids(ClassifierMixin, BaseEstimator):
    """Nearest centroids with priors, for classes 0 and 1. It checks nothing, and so is quick."""

    def fit(self, X, y):
        self.classes_, (a, b) = np.arange(2), (X[y == 0].mean(axis=0), X[y == 1].mean(axis=0))
        self.weights_ = (b - a) / 2
        self.offset_ = np.log(y.mean() / (1 - y.mean())) - self.weights_ @ (a + b) / 2
        return self

    def predict(self, X):
        return (X @ self.weights_ + self.offset_ > 0).astype(int)


def designs(rng):
    """Each design's labels, the samples that are alike, and the options of `evaluate`."""
    y, own = np.arange(24) % 2, np.arange(24)

    def pairs(splitter, y=y, groups=None):
        return list(splitter.split(y, y, groups))

    def grouped(y, groups, cv=4):
        return y, groups, {"groups": groups, "cv": cv}

    stratified = pairs(ms.StratifiedKFold(4))
    repeated = pairs(ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=3, random_state=0))
    sizes = np.repeat(np.arange(16), rng.integers(1, 8, 16))
    lopsided = np.repeat(np.arange(16), np.tile([1, 5], 8))
    sites, patients = np.arange(36) // 9, np.arange(60) // 5
    mostly = (sites % 2) ^ (np.arange(36) % 9 < 3)
    return {
        "No groups": (y, own, {"cv": 4}),
        "Stratified pairs": (y, own, {"cv": stratified}),
        "The same as a PredefinedSplit": (y, own, {"cv": ms.PredefinedSplit(own // 6)}),
        "Repeated stratified pairs": (y, own, {"cv": repeated}),
        "Sorted labels, KFold": (np.sort(y), own, {"cv": ms.KFold(5)}),
        "Pairs that leave out a site": (
            mostly,
            sites,
            {"cv": pairs(ms.LeaveOneGroupOut(), mostly, sites)},
        ),
        "One group has two classes": grouped(y, np.r_[0, own[:-1]]),
        "Paired samples": grouped(y, own // 2),
        "Groups of 1 to 7": grouped(sizes % 2, sizes),
        "The same, with stratified pairs": grouped(
            sizes % 2, sizes, pairs(ms.StratifiedGroupKFold(4), sizes % 2, sizes)
        ),
        "Groups of 1 in one class, 5 in the other": grouped(lopsided % 2, lopsided),
        "Groups with one sample of the other class": grouped(
            (patients % 2) ^ (np.arange(60) % 5 == 0), patients
        ),
        "Three large groups": grouped(np.arange(36) % 2, np.arange(36) // 12),
    }


def main(n_studies):
    warnings.simplefilter("ignore")
    rng, found = np.random.default_rng(0), {}
    for seed in range(n_studies + n_studies // 10):
        signal = seed >= n_studies
        for name, (y, alike, options) in designs(rng).items():
            X = 0.6 * rng.normal(size=(len(y), GENES))[alike] + rng.normal(size=(len(y), GENES))
            X[:, :5] += 2 * signal * y[:, None]
            settings = {"n_repeats": 1, "n_permutations": SHUFFLES, "progress": False}
            result = evaluate(Centroids(), X, y, random_state=seed, **settings, **options)
            found.setdefault(name, ([], []))[signal].append(result.p_value)
    print("| Design | p ≤ 0.05, no signal | p ≤ 0.1, no signal | p ≤ 0.05, signal |")
    print("|---|--:|--:|--:|")
    for name, (null, real) in found.items():
        shares = [np.mean(np.array(p) <= at) for p, at in ((null, 0.05), (null, 0.1), (real, 0.05))]
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
