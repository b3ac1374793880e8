"""A study of our estimators is one batched job, which must equal a loop of `fit` calls."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from cases import MAKERS, every_estimator, pairs, study
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from shrinkda import LDA, PAMCV, SCRDA, SCRDACV, SDA, SDACV, compare, evaluate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def awkward(kind, n=42, p=130):
    """X, y and groups."""
    rng, (X, y), groups = np.random.default_rng(1), study(n, p, effect=0.9), None
    if kind == "tall":
        X, y = study(90, 14, effect=0.7)
    elif kind == "groups":
        groups = rng.integers(14, size=n)
    elif kind == "missing":
        X[rng.random(X.shape) < 0.1] = np.nan
    elif kind == "censored":
        X[np.quantile(X, 0.2) > X] = np.nan
    elif kind == "rare genes":  # Some folds have fewer varying genes than others.
        X[:, 40:] *= rng.random((n, p - 40)) < 0.04
    elif kind == "rare class":  # One outer fold lacks it.
        y[0] = 3
    elif kind == "replicates":
        X, y = X[np.arange(n) // 2] + 0.01 * rng.normal(size=X.shape), y[np.arange(n) // 2]
    return X, y, groups


KINDS = ["wide", "tall", "groups", "missing", "censored", "rare genes", "rare class", "replicates"]


def assert_same(result, expected, atol=1e-7):
    assert_array_equal(result.confusion, expected.confusion)
    assert_array_equal(result.selection_frequency, expected.selection_frequency)
    assert_allclose(result.probabilities, expected.probabilities, atol=atol)
    assert result.p_value == expected.p_value


@every_estimator
@pytest.mark.parametrize("kind", KINDS)
def test_it_equals_the_loop_that_a_pipeline_takes(make, kind):
    X, y, groups = awkward(kind)
    options = {"groups": groups, "cv": 4, "n_repeats": 1, "n_permutations": 2}
    assert_same(evaluate(make(), X, y, **options), evaluate(make_pipeline(make()), X, y, **options))


@every_estimator
@pytest.mark.parametrize("kind", ["missing", "tall", "rare genes"])
def test_it_equals_plain_fits_on_every_backend(backend, make, kind):
    X, y, _ = awkward(kind)
    result, used = evaluate(make(), backend(X), y, cv=pairs(len(y), 3)), 0
    for train, test in pairs(len(y), 3):
        model = make().fit(X[train], y[train])
        assert_allclose(result.probabilities.iloc[test], model.predict_proba(X[test]), atol=1e-7)
        used += model.get_support()
    assert_allclose(result.selection_frequency, used / 3)


@every_estimator
@pytest.mark.parametrize("kind", ["wide", "tall", "missing"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_the_budget_and_the_storage_change_nothing(make, kind, storage):
    X, y, _ = awkward(kind)
    X[np.abs(X) < 0.7] = 0
    tight = make(max_memory="300KB")
    assert_same(
        *(evaluate(*job, y, cv=3, n_repeats=1) for job in ((tight, storage(X)), (make(), X)))
    )


@pytest.mark.parametrize("kind", ["groups", "missing", "censored", "rare genes"])
def test_compare_equals_pipelines(kind):
    X, y, groups = awkward(kind)
    selectors = [SCRDA(threshold=0.2), SDACV([30, 20, 12], cv=3)]
    classifiers = [LDA(), PAMCV(cv=3), SCRDACV(3, 4, cv=3), SDA(selection=None), SDACV(cv=3)]
    options = {"groups": groups, "cv": 3, "n_repeats": 1}
    result = compare(X, y, selectors=selectors, classifiers=classifiers, **options)
    expected = [
        [evaluate(make_pipeline(s, c), X, y, **options).error for c in classifiers]
        for s in selectors
    ]
    assert_allclose(result.error, expected)


def test_outer_folds_may_repeat_samples():
    X, y, _ = awkward("wide")
    train = np.sort(np.random.default_rng(0).integers(30, size=45))
    result = evaluate(PAMCV(calibrate=False), X, y, cv=[(train, np.arange(30, 42))])
    model = PAMCV(calibrate=False).fit(X[train], y[train], groups=train)
    assert_allclose(result.probabilities[30:], model.predict_proba(X[30:]), atol=1e-9)


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("kind", ["wide", "tall", "missing", "censored"])
def test_held_out_samples_change_nothing_that_their_fold_learns(name, kind):
    """Each outer fold also holds out a witness, whose probabilities show what the fold has learnt.

    The second fold trains on the samples that are changed, in the same batch as the first.
    """
    X, y, _ = awkward(kind)
    changed, witnesses, rest = np.split(np.arange(len(y)), [8, 14])
    folds = [(rest, np.r_[changed, witnesses[:3]]), (np.r_[changed, rest], witnesses[3:])]
    other_X, other_y = X.copy(), y.copy()
    other_X[changed] = np.random.default_rng(2).normal(5, 20, size=(8, X.shape[1]))
    other_y[changed] = (y[changed] + 1) % 3
    before, after = (
        evaluate(MAKERS[name](), *data, cv=folds).probabilities
        for data in ((X, y), (other_X, other_y))
    )
    pd.testing.assert_frame_equal(before.iloc[8:11], after.iloc[8:11], atol=1e-9, rtol=0)
    assert not np.allclose(before.iloc[11:14], after.iloc[11:14], atol=1e-9, rtol=0)
