"""Missing values: low where a detection limit took them, and the mean where chance did."""

import os
from pathlib import Path

import numpy as np
import pytest
from cases import assert_same_model, every_estimator, proba
from numpy.testing import assert_allclose
from scipy.special import expit

from shrinkda import PAM, PAMCV, SDA, read

N, P, MARKERS = 60, 400, 10
LIMITS = {
    "common": lambda X, level, rng: X < 19.5,
    "soft": lambda X, level, rng: rng.random(X.shape) < expit(2 * (19.5 - X)),
    "by sample": lambda X, level, rng: rng.normal(19.5, 1, (len(X), 1)) > X,
    "by gene": lambda X, level, rng: level - rng.uniform(0, 3, P) > X,
    "by quantile": lambda X, level, rng: np.quantile(X, 0.3, axis=0) > X,
    "with chance": lambda X, level, rng: (X < 19.5) | (rng.random(X.shape) < 0.1),
}
CHANCES = {
    "few": lambda rng: rng.random((N, P)) < 0.02,
    "many": lambda rng: rng.random((N, P)) < 0.3,
    "most": lambda rng: rng.random((N, P)) < 0.7,
    "by gene": lambda rng: rng.random((N, P)) < rng.uniform(0, 0.7, P),
    "by sample": lambda rng: rng.random((N, P)) < rng.uniform(0, 0.6, (N, 1)),
    "block": lambda rng: (np.arange(N)[:, None] < 25) & (np.arange(P) < 150),
}
VALUES = {
    "rising levels": lambda rng: rng.normal(np.linspace(15, 25, P), 1, (N, P)),
    "centred": lambda rng: rng.normal(size=(N, P)),
    "intensities": lambda rng: rng.lognormal(rng.normal(5, 1, P), 0.7, (N, P)),
    "counts": lambda rng: rng.poisson(4, (N, P)).astype(float),
    "heavy tails": lambda rng: rng.standard_t(3, (N, P)),
}


def proteins(limit, n=N, seed=0):
    """Markers that are switched off in the second class, and whatever falls below the limit."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    level = np.r_[np.full(MARKERS, 23.0), rng.normal(21, 2, P - MARKERS)]
    X = level + rng.normal(size=(n, P))
    X[:, :MARKERS] -= 6 * y[:, None]
    return np.where(LIMITS[limit](X, level, rng), np.nan, X), y


def assert_filled_with_means(X):
    y, filled = np.arange(len(X)) % 2, np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    assert_same_model(PAM().fit(X, y), X, PAM().fit(filled, y), filled)


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("seed", range(3))
def test_markers_below_a_limit_count(limit, seed):
    X, y = proteins(limit, N + 300, seed)
    assert PAMCV().fit(X[:N], y[:N]).score(X[N:], y[N:]) > 0.95


@every_estimator
def test_predict_fills_as_fit_did(backend, make):
    X, y = proteins("common")
    model = make().fit(backend(X), y)
    assert_same_model(model, backend(X), make().fit(X, y), X, atol=1e-6)
    assert_allclose(proba(model, backend(X[:1])), proba(model, backend(X))[:1], atol=1e-9)
    assert model.score(backend(X), y) > 0.75


def test_a_censored_marker_counts_as_lower_than_any_typical_value():
    X, y = proteins("common")
    model = SDA(diagonal=True, selection=MARKERS).fit(X, y)
    assert model.get_support()[:MARKERS].all()
    gone, low = (np.where(np.arange(P) < MARKERS, value, X[:1]) for value in (np.nan, 22.0))
    assert model.decision_function(gone) > model.decision_function(low)


@pytest.mark.parametrize("chance", CHANCES)
@pytest.mark.parametrize("values", VALUES)
def test_gaps_of_chance_are_the_mean(chance, values):
    rng = np.random.default_rng(0)
    assert_filled_with_means(np.where(CHANCES[chance](rng), np.nan, VALUES[values](rng)))


@pytest.mark.parametrize("limit", LIMITS)
def test_the_fill_ignores_units_precision_and_constant_genes(limit):
    X, y = proteins(limit)
    model = PAM(1).fit(X, y)
    for other, atol in ((X * 1e-9, 1e-7), (X + 1e6, 1e-6), (X.astype("f4"), 1e-4)):
        assert_same_model(PAM(1).fit(other, y), other, model, X, atol=atol)
    wider = np.c_[X, np.full((N, P), 5.1), np.full((N, 9), np.nan)]
    assert_same_model(PAM(1).fit(wider, y), wider, model, X, genes=slice(P))


@pytest.mark.skipif(not os.environ.get("SHRINKDA_DATA"), reason="needs SHRINKDA_DATA")
@pytest.mark.parametrize(
    ("name", "label"), [("pam50_train.txt", "subtype"), ("allium_methylation.csv", None)]
)
@pytest.mark.filterwarnings("ignore")
def test_real_files_with_scattered_gaps_keep_the_mean(name, label):
    X, _ = read(Path(os.environ["SHRINKDA_DATA"], "files", name), label=label, verbose=False)
    assert X.isna().any(axis=None)
    assert_filled_with_means(X.to_numpy(float))
