"""`fit` with batches and covariates, against a naive regression."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax
from sklearn import clone
from test_evaluate_batches import ESTIMATORS, cohort

from shrinkda import LDA, PAM, PAMCV, SCRDA, SCRDACV, SDA, SDACV
from shrinkda._array import to_numpy

TABLE = ((12, 4, 5), (3, 11, 6), (6, 0, 10), (0, 7, 0))


def regression(X, y, batch, covariates):
    """Class means at the average batch and covariates, their effects, and the covariance."""
    members = pd.get_dummies(y).to_numpy(float)
    z = pd.get_dummies(covariates.assign(batch=batch.astype(str)), drop_first=True).to_numpy(float)
    design = np.c_[members, z - z.mean(axis=0)]
    coefficients = np.linalg.lstsq(design, X)[0]
    residuals, K = X - design @ coefficients, members.shape[1]
    covariance = residuals.T @ residuals / (len(y) - design.shape[1])
    return coefficients[:K], design[:, K : K + 2] @ coefficients[K : K + 2], covariance


def bayes(X, y, means, covariance):
    coef = np.linalg.solve(covariance, means.T)
    return softmax(X @ coef - np.vecdot(means, coef.T) / 2 + np.log(np.bincount(y)), axis=1)


def diagonal(covariance):
    deviation = np.sqrt(np.diag(covariance))
    return np.diag((deviation + np.median(deviation)) ** 2)


@pytest.mark.parametrize(
    ("model", "p", "regularised"),
    [
        (LDA(), 14, lambda S: S),
        (
            SDA(selection=None, lambda_corr=0.3, lambda_var=0, lambda_freq=0, calibrate=False),
            14,
            None,
        ),
        (
            SDA(selection=None, lambda_corr=0.3, lambda_var=0, lambda_freq=0, calibrate=False),
            90,
            None,
        ),
        (PAM(0), 90, diagonal),
    ],
    ids=["LDA", "tall SDA", "wide SDA", "PAM"],
)
def test_the_rule_is_that_of_a_regression(backend, model, p, regularised):
    X, y, batch, covariates = cohort(TABLE, p=p)
    means, effects, S = regression(X, y, batch, covariates)
    S = 0.7 * S + 0.3 * np.diag(np.diag(S)) if regularised is None else regularised(S)
    fitted = clone(model).fit(backend(X), y, batch=batch, covariates=covariates)
    found = to_numpy(fitted.predict_proba(backend(X), covariates=covariates))
    assert_allclose(found, bayes(X - effects, y, means, S), atol=1e-7)


@pytest.mark.parametrize("model", [*ESTIMATORS, SCRDA()], ids=repr)
@settings(max_examples=3, deadline=None, derandomize=True)
@given(seed=st.integers(0, 99), size=st.floats(1, 50))
def test_no_offset_or_effect_changes_the_rule(model, seed, size):
    X, y, batch, covariates = cohort(TABLE, offset=0, seed=seed)
    rng = np.random.default_rng(seed)
    moved = X + size * rng.normal(size=(4, 60))[batch]
    moved += covariates[["age"]].to_numpy() * rng.normal(size=60) / 100
    first, second = (
        clone(model).fit(values, y, batch=batch, covariates=covariates) for values in (X, moved)
    )
    assert_allclose(second.coef_, first.coef_, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("model", [PAMCV(), SCRDACV(), SDACV(), SDA(selection=6)], ids=repr)
def test_genes_that_follow_only_the_batch_or_age_are_not_chosen(backend, model):
    _, y, batch, covariates = cohort([(32, 8), (8, 32)] * 2)
    X = np.random.default_rng(1).normal(size=(160, 300))
    X[:, :6] += 1.3 * y[:, None]
    X[:, 6:16] += 5 * (batch % 2)[:, None]
    X[:, 16:26] += 0.2 * (age := covariates["age"] + 15 * y).to_numpy()[:, None]
    assert clone(model).fit(X, y).get_support()[6:26].any()
    chosen = clone(model).fit(backend(X), y, batch=batch, covariates=age).get_support()
    assert chosen[:6].sum() >= 4
    assert not chosen[6:26].any()


@pytest.mark.parametrize("model", [PAMCV(), SDACV()], ids=repr)
def test_inner_folds_find_nothing_in_noise_with_tied_batches(backend, model):
    X, y, batch, _ = cohort([(24, 6), (6, 24), (15, 0), (0, 15)], p=500, signal=0)
    fitted = clone(model).fit(backend(X[:, 12:]), y, batch=batch)
    assert fitted.cv_results_["error"].min() > 0.35


@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("gaps", [0, 0.05])
@pytest.mark.parametrize("floor", [-3, 2])
def test_sparse_equals_dense(model, gaps, floor):
    X, y, batch, covariates = cohort(TABLE)
    X[floor > X], X[np.random.default_rng(0).random(X.shape) < gaps] = 0, np.nan
    X[batch == 1] *= 4
    found, expected = (
        clone(model).fit(values, y, batch=batch, covariates=covariates)
        for values in (sparse.csr_array(X), X)
    )
    assert_allclose(found.coef_, expected.coef_, rtol=1e-5, atol=1e-7)


def test_missing_values_do_not_bring_batch_genes_back():
    _, y, batch, _ = cohort([(32, 8), (8, 32)] * 2)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(160, 200))
    X[:, :6] += 1.3 * y[:, None]
    X[:, 6:26] += 5 * (batch % 2)[:, None]
    X[rng.random(X.shape) < 0.1] = np.nan
    assert SDA(selection=6).fit(X, y, batch=batch).get_support()[:6].all()


def test_a_batch_on_another_scale_is_rescaled(backend):
    X, y, batch, _ = cohort([(20, 20)] * 3, p=200)
    X[0, 0] = np.nan
    other = np.where(batch[:, None] == 2, X * np.log2(10), X)
    found, expected = (PAM(1).fit(backend(values), y, batch=batch) for values in (other, X))
    assert_allclose(to_numpy(found.coef_), to_numpy(expected.coef_), atol=0.02)


def test_a_signature_adapts_as_well_as_if_there_had_been_no_batches():
    X, y, batch, _ = cohort([(25, 10), (10, 25), (15, 15), (54, 6)], signal=2, offset=4, p=100)
    train, new = batch < 3, X[batch == 3]
    signature = SDA(selection=6).fit(X[train], y[train], batch=batch[train]).signature()
    adapted = signature.adapt(new)
    assert np.mean(adapted.predict(new) != y[~train]) <= 0.05
    assert signature.report(X[train])["unknown"].mean() < 0.1


def test_a_covariate_that_gives_away_the_class_is_refused():
    X, y, _, covariates = cohort()
    with pytest.raises(ValueError, match="confounded with the covariates"):
        PAM().fit(X, y, covariates=covariates.assign(ward=np.array(["a", "b"])[y]))


def test_predict_asks_for_covariates():
    X, y, _, covariates = cohort()
    model = PAM(1).fit(X, y, covariates=covariates)
    with pytest.raises(ValueError, match="pass their values as covariates"):
        model.predict(X)
    with pytest.raises(ValueError, match="'sex' must be one of"):
        model.predict(X, covariates=covariates.assign(sex="x"))
    with pytest.raises(ValueError, match="'age' is missing"):
        model.predict(X, covariates=covariates.assign(age=np.nan))


def test_sda_allows_for_the_doubt_that_tied_batches_add():
    X, y, batch, _ = cohort([(27, 3), (3, 27)] * 2, p=2000, signal=0)
    model = SDA(diagonal=True, selection=None, calibrate=False).fit(X[:, 12:], y, batch=batch)
    assert model.gene_table()["score_0"].std() == pytest.approx(1, abs=0.1)
