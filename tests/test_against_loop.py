"""The batched code equals a plain loop over folds and cells, on every backend."""

import naive
import numpy as np
import pytest
from cases import pairs, proba, study
from numpy.testing import assert_allclose, assert_array_equal

from shrinkda import PAM, PAMCV, SCRDACV, SDACV, permutation_fdr
from shrinkda._array import to_numpy


@pytest.mark.parametrize("budget", [None, "100KB"])
@pytest.mark.parametrize("Tuned", [PAMCV, SCRDACV])
def test_cv_frequency(backend, Tuned, budget):
    X, y = study()
    folds = pairs(len(y), 6)
    model = Tuned(cv=folds, max_memory=budget).fit(backend(X), y)
    shared = {"priors": np.bincount(y) / len(y)}
    supports = [
        naive.pam(X[train], y[train], model.threshold_, m=naive.class_factors(y), **shared).support
        if Tuned is PAMCV
        else naive.scrda(X[train], y[train], model.alpha_, model.threshold_, **shared).support
        for train, _ in folds
    ]
    table = model.gene_table()
    assert_allclose(table["cv_frequency"], np.mean(supports, axis=0)[table.index])


def eliminate(X, y, priors, alpha, sizes):
    """SDACV's path on one training set, gene set by gene set."""
    K = len(priors)
    means = np.array([X[y == k].mean(axis=0) for k in range(K)])
    scale = np.sqrt(((X - means[y]) ** 2).sum(axis=0) / (len(y) - K))
    Z, M = (X - means[y]) / scale, (means - X.mean(axis=0)) / scale

    def importance(b, M):
        total = 0
        for k, other in np.argwhere(~np.eye(K, dtype=bool)):
            weight = (1 - priors[k]) * np.sqrt(priors[k] * priors[other])
            total += weight * (b[k] - b[other]) ** 2 / ((b[k] - b[other]) @ (M[k] - M[other]))
        return total

    genes, merit = np.arange(X.shape[1]), importance(M, M)
    for size in sizes:
        order = np.argsort(-merit)
        cut = merit[order[size]] if size < len(genes) else 0
        genes, w = genes[order[:size]], 1 - 0.8 * np.sqrt(cut / merit[order[:size]])
        R = Z[:, genes].T @ Z[:, genes] / (len(y) - K)
        b = M[:, genes] @ np.linalg.inv(alpha * R + (1 - alpha) * np.diag(w.mean() / w))
        coef = np.zeros_like(M)
        coef[:, genes] = b / scale[genes]
        yield naive.Rule(X.mean(axis=0), coef, np.log(priors) - (b * M[:, genes]).sum(axis=1) / 2)
        merit = importance(b, M[:, genes])


@pytest.mark.parametrize(("n", "K"), [(37, 3), (30, 2), (260, 4)])
def test_sdacv(backend, n, K):
    X, y = study(n, 60, K, effect=0.7)
    sizes, folds = [60, 42, 30, 21, 15, 10, 7, 5], pairs(n)
    model = SDACV(sizes, cv=folds, calibrate=False).fit(backend(X), y)
    errors, kept = np.zeros((3, 8)), np.zeros((3, 8, 60))
    for a, alpha in enumerate(model.alphas_):
        for train, test in folds:
            for t, rule in enumerate(eliminate(X[train], y[train], model.priors_, alpha, sizes)):
                errors[a, t] += np.sum(rule.predict(X[test]) != y[test])
                kept[a, t] += rule.support / len(folds)
    assert_array_equal(model.cv_errors_, errors)
    a, t = divmod(model.best_index_, 8)
    rule = list(eliminate(X, y, model.priors_, model.alpha_, sizes))[t]
    assert_array_equal(model.get_support(), rule.support)
    assert_allclose(proba(model, backend(X)), rule.proba(X), atol=1e-9)
    table = model.gene_table()
    assert_allclose(table["cv_frequency"], kept[a, t, table.index])


@pytest.mark.parametrize("budget", [None, "200KB"])
def test_permutation_fdr(backend, budget):
    X, y = study()
    table = permutation_fdr(PAM(max_memory=budget), backend(X), y, n_permutations=25)

    def parts(labels):
        means = np.array([X[labels == k].mean(axis=0) for k in range(3)])
        s = np.sqrt(((X - means[labels]) ** 2).sum(axis=0) / (len(y) - 3))
        return (means - X.mean(axis=0)) / naive.class_factors(y)[:, None], s

    s0 = np.median(parts(y)[1])
    shuffles = np.random.default_rng(0).permuted(np.tile(y, (25, 1)), axis=1)
    d, *null = (top / (s + s0) for top, s in map(parts, [y, *shuffles]))
    low, high = np.quantile(null, [0.25, 0.75])
    pi0 = min(1, 2 * np.mean((d > low) & (d < high)))
    for row in table[:-1].itertuples():
        counts = (np.abs(null).max(axis=1) > row.threshold).sum(axis=1)
        assert row.n_genes == (np.abs(d).max(axis=0) > row.threshold).sum()
        expected = np.minimum(1, pi0 * np.quantile(counts, [0.5, 0.9]) / row.n_genes)
        assert_allclose([row.fdr, row.fdr_90], expected)
    assert_allclose(table["threshold"], to_numpy(PAMCV().fit(X, y).thresholds_))
