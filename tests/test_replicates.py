"""Copies and near-copies are found without being named, and nothing else is taken for them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from shrinkda import LDA, PAM, PAMCV, compare, datasets, evaluate

TWICE, THRICE = np.arange(80) // 2, np.arange(90) % 30
FEW = np.r_[np.arange(60), 3, 9, 9, 40]
OFTEN = np.r_[np.arange(30), [0] * 25, [1] * 14]


def found(X, y=None, **options):
    """The groups that a study of X keeps together, as a list."""
    y = np.arange(X.shape[0]) % 2 if y is None else y
    groups = evaluate(DummyClassifier(), X, y, cv=2, n_repeats=1, **options).groups
    return None if groups is None else groups.tolist()


def measured(rng, who, noise=0.2, p=600):
    level = rng.normal(8, 2, p) + rng.normal(size=(who.max() + 1, p))
    return level[who] + noise * rng.normal(size=(len(who), p))


def counted(rng, who):
    means = np.exp(rng.normal(4, 1.5, 600) + 0.6 * rng.normal(size=(who.max() + 1, 600)))
    return rng.poisson(means[who] * rng.uniform(0.5, 2, (len(who), 1)))


def mostly_zero(rng, who):
    X = sparse.random(who.max() + 1, 5000, 0.02, "csr", random_state=0)[who]
    X.data *= rng.normal(1, 0.2, X.nnz)
    return X


KINDS = {
    "exact": lambda rng, who: measured(rng, who, 0),
    "noisy": measured,
    "few genes": lambda rng, who: measured(rng, who, 0.05, 25),
    "shifted and rescaled": lambda rng, who: (
        measured(rng, who) * rng.uniform(0.5, 2, (len(who), 1)) + rng.normal(0, 3, (len(who), 1))
    ),
    "missing": lambda rng, who: np.where(
        rng.random((len(who), 600)) < 0.3, np.nan, measured(rng, who)
    ),
    "counts": counted,
    "genotypes": lambda rng, who: rng.integers(0, 3, (who.max() + 1, 600), dtype=np.uint8)[who],
    "sparse": mostly_zero,
    "zeros": lambda rng, who: mostly_zero(rng, who).toarray(),
    "with text": lambda rng, who: (
        pd.DataFrame(measured(rng, who)).add_prefix("g").assign(site="north")
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("who", [TWICE, THRICE, FEW], ids=["twice", "thrice", "few"])
def test_replicates_are_found(kind, who):
    assert found(KINDS[kind](np.random.default_rng(0), who)) == who.tolist()


def test_very_noisy_replicates_and_many_copies_are_found():
    rng = np.random.default_rng(0)
    assert found(measured(rng, TWICE, 0.7)) == TWICE.tolist()
    assert found(measured(rng, OFTEN, 0)) == OFTEN.tolist()


def test_replicates_among_many_samples_are_found():
    who = np.r_[np.arange(6000), np.arange(0, 6000, 20)]
    assert found(measured(np.random.default_rng(0), who, 0.1, 100)) == who.tolist()


def test_replicates_are_found_on_a_device(backend):
    X = measured(np.random.default_rng(0), TWICE)
    assert evaluate(PAM(), backend(X), TWICE % 2, cv=2, n_repeats=1).groups.tolist() == list(TWICE)


ORDINARY = {
    "normal": lambda rng, n, p: rng.normal(size=(n, p)),
    "skewed": lambda rng, n, p: rng.lognormal(size=(n, p)),
    "genotypes": lambda rng, n, p: rng.integers(0, 3, (n, p)),
    "mutations": lambda rng, n, p: rng.random((n, p)) < 0.03,
    "low counts": lambda rng, n, p: rng.poisson(0.5, (n, p)),
    "shallow cells": lambda rng, n, p: rng.poisson(np.where(np.arange(n) < 9, 0.002, 2), (p, n)).T,
    "with pools": lambda rng, n, p: (
        rng.normal(size=(n, p)) * (np.arange(n) > 0)[:, None] + np.arange(p)
    ),
    "two factors": lambda rng, n, p: (
        rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)) + 0.02 * rng.normal(size=(n, p))
    ),
    "tight clusters": lambda rng, n, p: (
        9 * rng.normal(size=(4, p))[np.r_[3, 3, 3, np.arange(n - 3) % 3]] + rng.normal(size=(n, p))
    ),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_chance_ties_and_clusters_are_not_replicates(kind):
    rng = np.random.default_rng(0)
    for n in (30, 150):
        for p in (1, 2, 5, 10, 20, 50, 300):
            assert found(ORDINARY[kind](rng, n, p)) is None


def test_many_small_tight_classes_are_not_replicates():
    y = np.arange(80) % 20
    assert found(measured(np.random.default_rng(0), y), y) is None


def test_public_data_has_no_replicates_but_srbcts_two_pairs(data_dir):
    for path in sorted((data_dir / "panel").glob("*.npz")):
        X = np.load(path)["X"]
        groups = found(X)
        assert (groups and len(X) - len(set(groups))) == (2 if path.stem == "srbct" else None)


def test_the_note_names_samples():
    X, y = datasets.load_srbct(return_X_y=True)
    result = evaluate(PAM(), X, y, cv=2, n_repeats=1)
    [note] = result.notes
    first, second = X.index[result.groups == result.groups[result.groups.duplicated()].min()]
    assert note.startswith("4 samples look like replicates")
    assert f"{first!r}, {second!r}" in note
    assert note == repr(result).splitlines()[1]


@pytest.fixture(scope="module")
def noise():
    """Gene 0 names the individual."""
    X = measured(np.random.default_rng(0), TWICE)
    X[:, 0] = TWICE / 40
    return X, TWICE % 2


class Unleaked(GaussianNB):
    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return super().fit(X, y)

    def predict(self, X):
        assert not np.isin(X[:, 0], self.seen_).any()
        return super().predict(X)


SHUFFLED = StratifiedKFold(4, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": 4},
        {"cv": SHUFFLED},
        {"cv": LeaveOneOut()},
        {"cv": list(SHUFFLED.split(TWICE, TWICE % 2))},
        {"cv": 4, "groups": np.minimum(np.arange(80), 70)},
        {"cv": 4, "groups": np.r_[1, np.arange(79) // 20]},
        {"cv": 4, "groups": (np.arange(80) + 1) // 20},
    ],
)
def test_no_fold_trains_on_a_replicate_of_its_test_samples(noise, options):
    result = evaluate(Unleaked(), *noise, n_repeats=1, n_permutations=1, **options)
    assert result.error > 0.25
    assert result.probabilities.notna().all(axis=None)
    assert "80 samples look like replicates" in result.notes[-1]


def test_replicates_join_the_users_groups(noise):
    assert found(*noise, groups=np.r_[0, 1, 1, np.arange(3, 80)]) == [0, 0, *(TWICE[2:] - 1)]


def test_compare_keeps_replicates_together(noise):
    result = compare(*noise, selectors=["SLDA", None], classifiers="SLDA", cv=4, n_repeats=1)
    assert result.error.min(axis=None) > 0.25
    assert "look like replicates" in repr(result)


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True)], ids=repr)
def test_inner_folds_keep_replicates_together(noise, cv):
    search = GridSearchCV(Unleaked(), {}, cv=cv, error_score="raise", scoring="accuracy")
    assert evaluate(search, *noise, cv=2, n_repeats=1).error > 0.25


@pytest.mark.parametrize(
    "estimator",
    [
        PAMCV(cv=KFold(3)),
        StackingClassifier([("pam", PAMCV(4))], cv=2),
        AdaBoostClassifier(n_estimators=2),
        GridSearchCV(make_pipeline(LDA()), {"lda": [PAMCV(4)]}, cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_replicates_do_not_break_an_estimator_that_takes_no_groups(noise, estimator):
    assert evaluate(estimator, *noise, cv=2, n_repeats=1).error > 0.25
