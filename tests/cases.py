"""Small data and helpers that the estimators' tests share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkda import LDA, PAM, PAMCV, SCRDA, SCRDACV, SDA, SDACV
from shrinkda._array import to_numpy

MAKERS = {
    "PAM": lambda **more: PAM(threshold=1.0, **more),
    "PAMCV": lambda **more: PAMCV(cv=4, **more),
    "SCRDA": lambda **more: SCRDA(threshold=0.3, **more),
    "SCRDACV": lambda **more: SCRDACV(alphas=3, cv=4, **more),
    "SDA": SDA,
    "SDDA": lambda **more: SDA(diagonal=True, **more),
    "SDACV": lambda **more: SDACV(cv=4, **more),
    "LDA": LDA,
}
every_estimator = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
every_tuned = pytest.mark.parametrize("Tuned", [PAMCV, SCRDACV, SDACV])


def study(n=36, p=150, K=3, seed=0, effect=1.5):
    """Correlated genes of unequal spread, the first 12 of which differ between classes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % K)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)) * 0.4
    X[:, :12] += effect * rng.normal(size=(K, 12))[y, :p]
    return X * rng.uniform(0.5, 2, p) + rng.normal(size=p), y


def pairs(n, n_folds=4):
    fold = np.arange(n) % n_folds
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]


def proba(model, X):
    return to_numpy(model.predict_proba(X))


def assert_same_model(a, Xa, b, Xb, genes=slice(None), atol=1e-7):
    """`a` on the genes `genes` of Xa is `b` on Xb."""
    assert_array_equal(a.get_support()[genes], b.get_support())
    assert a.get_support().sum() == b.get_support().sum()
    assert_allclose(proba(a, Xa), proba(b, Xb), rtol=0, atol=atol)
    if hasattr(a, "cv_errors_"):
        assert_array_equal(a.cv_errors_, b.cv_errors_)
