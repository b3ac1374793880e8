"""The public estimators give the numbers of R's pamr, rda, sda and MASS, on every backend."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import NAMES, VARIANTS, assert_same_proba

import shrinkda
from shrinkda._array import to_numpy

pamr_variants = pytest.mark.parametrize("variant", VARIANTS["pam"])
rda_variants = pytest.mark.parametrize("variant", VARIANTS["scrda"])
sda_variants = pytest.mark.parametrize("variant", VARIANTS["sda"])
rankings = pytest.mark.parametrize("ranking", ["entropy", "avg", "max"])


@pytest.fixture(params=NAMES)
def data(request):
    return reference.load(request.param)


def assert_same_predictions(model, X, proba, atol):
    assert_same_proba(to_numpy(model.predict_proba(X)), proba, atol)
    assert_array_equal(to_numpy(model.predict(X)), proba.argmax(axis=1))


@pamr_variants
def test_pam_cv_tables(backend, data, variant):
    r, options = data.case("pam", variant)
    # Rounding decides whether the last threshold, the largest deviation, keeps its gene.
    model = shrinkda.PAMCV(thresholds=r.thresholds[:-1], cv=data.pairs, calibrate=False, **options)
    model.fit(backend(data.X), data.y)
    assert_array_equal(model.cv_errors_, r.errors[:-1])
    assert_array_equal(model.n_genes_path_, r.n_genes[:-1])


@pamr_variants
def test_pam_default_grid(backend, data, variant):
    r, options = data.case("pam", variant)
    model = shrinkda.PAMCV(cv=data.pairs, calibrate=False, **options).fit(backend(data.X), data.y)
    assert_allclose(model.thresholds_, r.thresholds, rtol=1e-10)


@pamr_variants
def test_pam(backend, data, variant):
    r, options = data.case("pam", variant)
    for cell in r.cells:
        model = shrinkda.PAM(threshold=r.thresholds[cell.index], **options)
        model.fit(backend(data.X), data.y)
        assert_array_equal(model.get_support(indices=True), cell.support)
        assert_same_predictions(model, backend(data.X_test), cell.proba, 1e-8)
        if cell.centroids is not None:
            centroids = to_numpy(model.centroids_)[:, data.genes]
            assert_allclose(centroids, cell.centroids, rtol=0, atol=1e-10)


def test_pam_gives_the_published_srbct_result(backend):
    data = reference.load("srbct")
    model = shrinkda.PAM(threshold=4.34).fit(backend(data.X), data.y)
    assert model.get_support().sum() == 43
    assert_array_equal(to_numpy(model.predict(backend(data.X_test))), data.y_test)


@rda_variants
def test_scrda_cv_tables(backend, data, variant):
    r, options = data.case("scrda", variant)
    model = shrinkda.SCRDACV(
        alphas=r.alphas, thresholds=r.thresholds, cv=data.pairs, calibrate=False, **options
    )
    model.fit(backend(data.X), data.y)
    assert_array_equal(model.cv_errors_, r.errors)
    assert_array_equal(model.n_genes_path_, r.n_genes)


@rda_variants
def test_scrda(backend, data, variant):
    r, options = data.case("scrda", variant)
    for cell in r.cells:
        a, t = cell.index
        model = shrinkda.SCRDA(alpha=r.alphas[a], threshold=r.thresholds[t], **options)
        model.fit(backend(data.X), data.y)
        assert_array_equal(model.get_support(indices=True), cell.support)
        assert_same_predictions(model, backend(data.X_test), cell.proba, 1e-8)


@rankings
@sda_variants
def test_sda_ranking(backend, data, variant, ranking):
    r, options = data.case("sda", variant)
    ranked = r.rankings[ranking]
    model = shrinkda.SDA(ranking=ranking, **options).fit(backend(data.X), data.y)
    assert_allclose(to_numpy(model.cat_scores_)[:, data.genes], r.cat_scores, rtol=0, atol=1e-9)
    assert_allclose(to_numpy(model.scores_)[data.genes], ranked.scores, rtol=0, atol=1e-9)
    assert_allclose(to_numpy(model.lfdr_)[data.genes], ranked.lfdr, rtol=0, atol=1e-7)
    assert_allclose(to_numpy(model.hc_)[data.genes], ranked.hc, rtol=0, atol=1e-7)


@rankings
@sda_variants
def test_sda_selection_and_refit(backend, data, variant, ranking):
    r, options = data.case("sda", variant)
    ranked = r.rankings[ranking]
    for rule, refit in ranked.refits.items():
        selection = refit.n_genes if rule == "count" else rule
        model = shrinkda.SDA(selection=selection, calibrate=False, ranking=ranking, **options)
        model.fit(backend(data.X), data.y)
        genes = np.sort(ranked.top[: refit.n_genes])
        assert_array_equal(model.get_support(indices=True), genes, err_msg=rule)
        assert_same_predictions(model, backend(data.X_test), refit.proba, 1e-7)


@sda_variants
def test_sda_on_all_genes(backend, data, variant):
    r, options = data.case("sda", variant)
    model = shrinkda.SDA(selection=None, calibrate=False, **options).fit(backend(data.X), data.y)
    intensities = [model.lambda_corr_, model.lambda_var_, model.lambda_freq_]
    assert_allclose(intensities, r.all_genes.intensities, rtol=0, atol=1e-10)
    assert model.get_support().all()
    assert_same_predictions(model, backend(data.X_test), r.all_genes.proba, 1e-7)


@pytest.mark.parametrize("variant", VARIANTS["lda"])
def test_lda(backend, data, variant):
    r, options = data.case("lda", variant)
    model = shrinkda.LDA(**options).fit(backend(data.X), data.y)
    assert_array_equal(to_numpy(model.predict(backend(data.X_test))), r.labels)
    assert_same_proba(to_numpy(model.predict_proba(backend(data.X_test))), r.proba, 1e-8)
