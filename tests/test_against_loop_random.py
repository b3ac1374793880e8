"""The batched code equals a plain loop over folds and cells, on seeded random problems."""

import naive
import numpy as np
import pytest
from cases import study
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import RepeatedStratifiedKFold, ShuffleSplit

from shrinkda import LDA, PAMCV, SCRDACV, SDA

hypothesis = pytest.importorskip("hypothesis")
given, st = hypothesis.given, pytest.importorskip("hypothesis.strategies")
quick = hypothesis.settings(max_examples=30, deadline=None, derandomize=True, database=None)
problems = st.builds(
    study, st.integers(24, 50), st.integers(2, 90), st.integers(2, 4), st.integers(0, 10**6)
)
budgets = st.sampled_from([None, "200KB"])


def splits(kind, y):
    n, rng = len(y), np.random.default_rng(0)
    if kind == "bootstrap":
        draws = [rng.integers(n, size=2 * n) for _ in range(3)]
        return [(d[d % 5 != k], np.arange(k, n, 5)) for k, d in enumerate(draws)]
    splitter = {
        "repeated": RepeatedStratifiedKFold(n_splits=3, n_repeats=4, random_state=0),
        "partial": ShuffleSplit(3, test_size=0.2, train_size=0.7, random_state=0),
    }[kind]
    return list(splitter.split(y, y))


split_kinds = st.sampled_from(["repeated", "partial", "bootstrap"])


def assert_same_search(model, loop, cell):
    assert_array_equal(model.cv_errors_, loop.errors)
    assert_array_equal(model.n_genes_path_, loop.n_genes)
    held_out = naive.softmax(loop.scores[cell])
    samples = np.unique(loop.samples)
    expected = [held_out[loop.samples == sample].mean(axis=0) for sample in samples]
    assert_allclose(model.cv_probabilities(), expected, atol=1e-8)


@quick
@given(
    problems,
    split_kinds,
    budgets,
    st.sampled_from(["soft", "hard"]),
    st.sampled_from(["both", "positive", "negative"]),
    st.floats(0, 1),
)
def test_pam(problem, kind, budget, thresholding, sign, quantile):
    X, y = problem
    folds, thresholds = splits(kind, y), [0.9, 0.0, 0.3, 1.7]
    options = {"thresholding": thresholding, "sign": sign, "offset_quantile": quantile}
    model = PAMCV(thresholds, cv=folds, calibrate=False, max_memory=budget, **options).fit(X, y)
    assert_same_search(model, naive.pam_cv(X, y, folds, thresholds, **options), model.best_index_)
    rule = naive.pam(X, y, model.threshold_, **options)
    assert_allclose(model.predict_proba(X), rule.proba(X), atol=1e-10)
    assert_allclose(model.deviations_, rule.deviations, atol=1e-10)


@quick
@given(problems, split_kinds, budgets, st.floats(0.2, 3), st.sampled_from(["both", "negative"]))
def test_pam_at_many_equal_steps(problem, kind, budget, last, sign):
    """These are summed by bins. Some genes outlast the last threshold."""
    X, y = problem
    folds, thresholds = splits(kind, y), np.linspace(0, last, 40)
    model = PAMCV(thresholds, cv=folds, calibrate=False, max_memory=budget, sign=sign).fit(X, y)
    assert_same_search(model, naive.pam_cv(X, y, folds, thresholds, sign=sign), model.best_index_)


@pytest.mark.parametrize("kind", ["repeated", "partial", "bootstrap"])
def test_folds_of_tall_data_share_their_products(backend, kind):
    X, y = study(900, 3)
    folds, alphas, thresholds = splits(kind, y)[:3], [0.0, 0.9], [0.0, 0.1, 0.4]
    model = SCRDACV(alphas, thresholds, cv=folds, calibrate=False).fit(backend(X), y)
    loop = naive.scrda_cv(X, y, folds, alphas, thresholds)
    assert_same_search(model, loop, divmod(model.best_index_, 3))


@quick
@given(
    problems, split_kinds, budgets, st.sampled_from(["standardized", "covariance", "correlation"])
)
def test_scrda(problem, kind, budget, regularization):
    X, y = problem
    folds, options = splits(kind, y), {"regularization": regularization}
    model = SCRDACV(3, 4, cv=folds, calibrate=False, max_memory=budget, **options).fit(X, y)
    loop = naive.scrda_cv(X, y, folds, model.alphas_, model.thresholds_, **options)
    assert_same_search(model, loop, divmod(model.best_index_, 4))
    rule = naive.scrda(X, y, model.alpha_, model.threshold_, **options)
    assert_allclose(model.predict_proba(X), rule.proba(X), atol=1e-8)


@quick
@given(problems, st.booleans(), st.sampled_from([None, 0.3, 1.0]), budgets)
def test_sda_and_lda(problem, diagonal, intensity, budget):
    X, y = problem
    options = {"diagonal": diagonal, "lambda_corr": intensity, "lambda_var": intensity}
    model = SDA(max_memory=budget, calibrate=False, **options).fit(X, y)
    rule = naive.sda(X, y, **options)
    assert_allclose(model.scores_, rule.gene_scores, atol=1e-8)
    assert_allclose(model.predict_proba(X), rule.proba(X), atol=1e-8)
    model = LDA(max_memory=budget).fit(X, y)
    assert_allclose(model.predict_proba(X), naive.lda(X, y).proba(X), atol=1e-6)
