"""float32 gives float64's answer, also where a nearly singular matrix is inverted."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkda import LDA, SCRDA, SDA, SDACV, datasets


def collinear(rng):
    y = np.arange(300) % 3
    X = rng.normal(size=(300, 30)) + 0.3 * y[:, None]
    near_copies = X[:, :10] + 1e-3 * (rng.normal(size=(300, 10)) + y[:, None])
    return np.c_[X, near_copies, X[:, 0] + X[:, 1]], y


def twins(rng):
    X, y = rng.normal(size=(30, 500)), np.arange(60) % 2
    return np.r_[X, X + 1e-3 * rng.normal(size=X.shape)] + 0.2 * y[:, None], y


def srbct(rng):
    return map(np.asarray, datasets.load_srbct(return_X_y=True))


@pytest.mark.parametrize("draw", [collinear, twins, srbct])
@pytest.mark.parametrize(
    "model",
    [
        LDA(),
        SDA(lambda_corr=0, selection=None, calibrate=False),
        SDA(lambda_corr=1e-6, selection=None),
        SCRDA(alpha=0.999999),
        SDACV(40, lambda_corr=1e-6, n_repeats=1),
    ],
    ids=["LDA", "SDA without a ridge", "SDA", "SCRDA", "SDACV"],
)
def test_float32_agrees_with_float64(model, draw):
    X, y = draw(np.random.default_rng(0))
    single = X.astype(np.float32)
    found = model.fit(single, y).predict_proba(single)
    expected = model.fit(single.astype(float), y).predict_proba(single.astype(float))
    assert found.dtype == np.float32
    assert_array_equal(found.argmax(axis=1), expected.argmax(axis=1))
    assert_allclose(found, expected, atol=1e-3)
