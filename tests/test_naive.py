"""The naive formulas give R's numbers, so they can stand in for R on other inputs."""

import naive
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import NAMES, SIMULATED, VARIANTS, assert_same_proba


@pytest.mark.parametrize("variant", VARIANTS["pam"])
@pytest.mark.parametrize("name", NAMES)
def test_pam(name, variant):
    data = reference.load(name)
    r, options = data.case("pam", variant)
    # Rounding decides whether the last threshold, the largest deviation, keeps its gene.
    cv = naive.pam_cv(data.X, data.y, data.pairs, r.thresholds[:-1], **options)
    assert_array_equal(cv.errors, r.errors[:-1])
    assert_array_equal(cv.n_genes, r.n_genes[:-1])
    for cell in r.cells:
        assert_same_proba(naive.softmax(cv.scores[cell.index]), cell.held_out[cv.samples], 1e-10)
        rule = naive.pam(data.X, data.y, r.thresholds[cell.index], **options)
        assert_array_equal(np.flatnonzero(rule.support), cell.support)
        assert_same_proba(rule.proba(data.X_test), cell.proba, 1e-10)
        if cell.centroids is not None:
            assert_allclose(rule.centroids[:, data.genes], cell.centroids, rtol=0, atol=1e-10)


def test_pam_gives_the_published_srbct_result():
    data = reference.load("srbct")
    rule = naive.pam(data.X, data.y, 4.34)
    assert rule.support.sum() == 43
    assert_array_equal(rule.predict(data.X_test), data.y_test)


@pytest.mark.parametrize("variant", VARIANTS["scrda"])
@pytest.mark.parametrize("name", SIMULATED)  # p-by-p matrices are too slow for SRBCT
def test_scrda(name, variant):
    data = reference.load(name)
    r, options = data.case("scrda", variant)
    cv = naive.scrda_cv(data.X, data.y, data.pairs, r.alphas, r.thresholds, **options)
    assert_array_equal(cv.errors, r.errors)
    assert_array_equal(cv.n_genes, r.n_genes)
    assert_array_equal(cv.fold_genes.mean(axis=0).round(), r.mean_fold_genes)
    for cell in r.cells:
        a, t = cell.index
        rule = naive.scrda(data.X, data.y, r.alphas[a], r.thresholds[t], **options)
        assert_array_equal(np.flatnonzero(rule.support), cell.support)
        assert_same_proba(rule.proba(data.X_test), cell.proba, 1e-10)


def test_standardized_scrda_without_a_threshold_is_the_correlation_form():
    data = reference.load("three_wide")
    r = data.scrda.correlation
    (cell,) = (cell for cell in r.cells if cell.index[1] == 0)
    rule = naive.scrda(data.X, data.y, r.alphas[cell.index[0]], 0, regularization="standardized")
    assert_same_proba(rule.proba(data.X_test), cell.proba, 1e-10)


@pytest.mark.parametrize("ranking", ["entropy", "avg", "max"])
@pytest.mark.parametrize("variant", VARIANTS["sda"])
@pytest.mark.parametrize("name", SIMULATED)
def test_sda(name, variant, ranking):
    data = reference.load(name)
    r, options = data.case("sda", variant)
    ranked = r.rankings[ranking]
    rule = naive.sda(data.X, data.y, ranking=ranking, **options)
    assert_allclose(rule.cat_scores[:, data.genes], r.cat_scores, rtol=0, atol=1e-10)
    assert_allclose(rule.gene_scores[data.genes], ranked.scores, rtol=0, atol=1e-10)
    order = np.argsort(-rule.gene_scores)
    assert_array_equal(order[: len(ranked.top)], ranked.top)
    for refit in [r.all_genes, *ranked.refits.values()]:
        genes = order[: refit.n_genes]
        rule = naive.sda(data.X[:, genes], data.y, **options)
        intensities = [rule.lambda_corr, rule.lambda_var, rule.lambda_freq]
        assert_allclose(intensities, refit.intensities, rtol=0, atol=1e-10)
        assert_same_proba(rule.proba(data.X_test[:, genes]), refit.proba, 1e-10)


@pytest.mark.parametrize("variant", VARIANTS["lda"])
@pytest.mark.parametrize("name", SIMULATED)
def test_lda(name, variant):
    data = reference.load(name)
    r, options = data.case("lda", variant)
    rule = naive.lda(data.X, data.y, **options)
    assert_array_equal(rule.predict(data.X_test), r.labels)
    assert_same_proba(rule.proba(data.X_test), r.proba, 1e-10)


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: naive.pam(X, y, 1.0),
        lambda X, y: naive.scrda(X, y, 0.5, 0.3),
        naive.sda,
        naive.lda,
    ],
    ids=["pam", "scrda", "sda", "lda"],
)
def test_constant_genes_change_nothing(fit):
    data = reference.load("three_tall")
    padded = fit(np.pad(data.X, [(0, 0), (0, 200)], constant_values=5.1), data.y)
    X_test = np.pad(data.X_test, [(0, 0), (0, 200)], constant_values=-7)
    assert not padded.support[-200:].any()
    assert_same_proba(padded.proba(X_test), fit(data.X, data.y).proba(data.X_test), 1e-10)


def test_a_class_absent_from_a_fold_has_probability_zero():
    data = reference.load("three_wide")
    pairs = [(np.flatnonzero(data.y != 1), np.flatnonzero(data.y == 1))]
    for cv in (
        naive.pam_cv(data.X, data.y, pairs, [1.0]),
        naive.scrda_cv(data.X, data.y, pairs, [0.5], [0.3]),
    ):
        assert (naive.softmax(cv.scores)[..., 1] == 0).all()
        assert cv.errors.item() == (data.y == 1).sum()
