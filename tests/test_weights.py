"""A sample counts as if it had been measured `sample_weight` times."""

import numpy as np
import pytest
import scipy.sparse as sp
from cases import assert_same_model, every_estimator, pairs, proba, study
from numpy.testing import assert_allclose, assert_array_equal

from shrinkda import PAM

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def data(kind):
    """X, y and the estimator's options."""
    rng, (X, y) = np.random.default_rng(1), study(*((90, 14) if kind == "tall" else (48, 130)))
    if kind == "missing":
        X[rng.random(X.shape) < 0.1] = np.nan
    if kind == "counts":
        return rng.poisson(np.exp(X / 2 + 2)).astype(float), y, {"normalise": "reference"}
    return X, y, {}


every_kind = pytest.mark.parametrize("kind", ["wide", "tall", "missing", "counts"])


def with_folds(model, folds):
    return model.set_params(cv=folds) if "cv" in model.get_params() else model


@every_estimator
@every_kind
def test_whole_weights_equal_repeated_samples(backend, make, kind):
    X, y, options = data(kind)
    weights = np.random.default_rng(2).integers(4, size=len(y))
    rows, folds = np.repeat(np.arange(len(y)), weights), pairs(len(y))
    repeated = [tuple(np.flatnonzero(np.isin(rows, part)) for part in fold) for fold in folds]
    weighted = with_folds(make(**options), folds).fit(backend(X), y, sample_weight=weights)
    expected = with_folds(make(**options), repeated).fit(X[rows], y[rows])
    assert_array_equal(weighted.get_support(), expected.get_support())
    assert_allclose(proba(weighted, backend(X)), proba(expected, X), atol=1e-6)


@every_estimator
@every_kind
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_a_sample_without_weight_is_as_if_removed(make, kind, storage):
    X, y, options = data(kind)
    kept, spoilt = np.arange(len(y)) % 5 > 0, X.copy()
    spoilt[~kept] = np.random.default_rng(2).integers(1, 500, spoilt[~kept].shape)
    weighted = make(**options).fit(storage(spoilt), y, sample_weight=kept)
    assert_same_model(weighted, X, make(**options).fit(X[kept], y[kept]), X, atol=1e-6)


@every_estimator
def test_shares_count_as_equal_weights_do(make):
    X, y = study()
    shares = np.full(len(y), 1 / len(y))
    assert_same_model(make().fit(X, y, sample_weight=shares), X, make().fit(X, y), X, atol=1e-6)


def test_a_signature_describes_only_the_samples_with_weight():
    X, y = study(48)
    kept, spoilt = np.arange(48) % 5 > 0, X.copy()
    spoilt[~kept] += 50
    a, b = PAM().fit(spoilt, y, sample_weight=kept), PAM().fit(X[kept], y[kept])
    assert_allclose(*(model.signature().report(X)["distance"] for model in (a, b)), rtol=1e-6)


def test_weights_may_be_on_the_device(backend):
    X, y = study()
    weights = np.linspace(0.5, 2, len(y))
    a, b = (PAM().fit(backend(X), y, sample_weight=w) for w in (backend(weights), list(weights)))
    assert_same_model(a, backend(X), b, backend(X))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (lambda y: y[1:], "sample_weight"),
        (lambda y: y - 1, "not negative"),
        (lambda y: y + np.inf, "finite"),
        (lambda y: 0 * y, "non-zero"),
        (lambda y: y, "all of class 0"),
        (lambda y: np.ones((len(y), 2)), "one axis"),
    ],
)
def test_bad_weights_are_named(weights, message):
    X, y = study()
    with pytest.raises(ValueError, match=message):
        PAM().fit(X, y, sample_weight=weights(y))
