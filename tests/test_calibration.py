"""Probabilities: calibrated, true to the priors, and in agreement with the labels."""

import functools

import numpy as np
import pytest
from cases import every_tuned, study
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.metrics import balanced_accuracy_score, log_loss

from shrinkda import LDA, PAMCV, SCRDACV, SDA, SDACV
from shrinkda._tuning.calibration import Truth, fit_factor

CalibratedLDA = functools.partial(LDA, calibrate=True)
every_calibrated = pytest.mark.parametrize("Model", [PAMCV, SCRDACV, SDACV, SDA, CalibratedLDA])
with_priors = pytest.mark.parametrize("Model", [PAMCV, SCRDACV, SDACV, CalibratedLDA])


def shifted(rng, y, by, p=400):
    """Noise, but for 20 genes of each class after the first."""
    X = rng.normal(size=(len(y), p))
    return X + by * ((np.arange(p) // 20 + 1) == y[:, None])


@pytest.mark.parametrize(
    "model", [PAMCV([0]), SCRDACV(2, [0]), SDACV(200), SDA(), CalibratedLDA()], ids=repr
)
def test_calibration_mends_overconfidence(model):
    rng, y = np.random.default_rng(0), np.arange(1080) % 2
    X = shifted(rng, y, 0.6, p=60 if isinstance(model, LDA) else 400)
    if isinstance(model, PAMCV):  # It counts each copy of a gene as fresh evidence.
        X = np.tile(X, 6)
    raw, calibrated = (
        log_loss(y[80:], model.set_params(calibrate=flag).fit(X[:80], y[:80]).predict_proba(X[80:]))
        for flag in (False, True)
    )
    assert calibrated < min(0.9 * raw, np.log(2))


@every_calibrated
def test_calibration_keeps_the_genes_and_scales_their_weights(Model):
    X, y = study(61, effect=0.7)
    raw, model = (Model(calibrate=flag).fit(X, y) for flag in (False, True))
    assert raw.calibration_ == 1 != model.calibration_
    assert_allclose(model.coef_, model.calibration_ * raw.coef_)
    assert_array_equal(getattr(model, "cv_errors_", 0), getattr(raw, "cv_errors_", 0))
    new = study(500, effect=0.2, seed=1)[0]
    assert_array_equal(model.predict(new), model.predict_proba(new).argmax(axis=1))


@every_calibrated
@pytest.mark.parametrize("sizes", [(108, 12), (70, 35, 15)])
def test_noise_gives_the_base_rates(Model, sizes):
    rng, y = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    new = rng.normal(size=(300, 400))
    found = [Model().fit(rng.normal(size=(120, 400)), y).predict_proba(new) for _ in range(4)]
    assert_allclose(np.mean(found, axis=(0, 1)), np.array(sizes) / 120, atol=0.025)
    assert np.std(found, axis=1).mean() < 0.06


@pytest.mark.parametrize("Model", [PAMCV, SCRDACV, SDACV, SDA])
def test_a_rare_class_with_real_markers_keeps_its_rate(Model):
    rng, y = np.random.default_rng(0), (np.arange(2200) % 10 == 0).astype(int)
    X = shifted(rng, y, 0.9)
    models = [Model().fit(X[at : at + 200], y[at : at + 200]) for at in range(0, 800, 200)]
    assert abs(np.mean([model.predict_proba(X[800:])[:, 1] for model in models]) - 0.1) < 0.025


@with_priors
def test_given_priors_reach_the_probabilities(Model):
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    clinic = shifted(rng, (np.arange(1000) % 20 == 0).astype(int), 0.6)
    models = [Model(priors=[0.95, 0.05]).fit(shifted(rng, y, 0.6), y) for _ in range(3)]
    assert 0.025 < np.mean([model.predict_proba(clinic)[:, 1] for model in models]) < 0.1


@pytest.mark.parametrize("effect", [0.0, 1.0])
@pytest.mark.parametrize("model", [PAMCV([0.5]), SCRDACV([0.5], [0.1]), CalibratedLDA()], ids=repr)
def test_priors_shift_the_log_odds_by_bayes_rule(model, effect):
    y = (np.arange(80) % 4 == 0).astype(int)
    X = shifted(np.random.default_rng(0), y, effect)
    own, given = (
        model.set_params(priors=priors).fit(X, y).decision_function(X)
        for priors in (None, [0.1, 0.9])
    )
    assert_allclose(given - own, np.log(9) - np.log(1 / 3), atol=1e-6)


def test_sda_is_not_sure_of_coin_flips():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X, new = rng.normal(size=(40, 1000)), rng.normal(size=(500, 1000))
    assert np.mean(SDA(calibrate=False).fit(X, y).predict_proba(new).max(axis=1) > 0.95) > 0.4
    assert np.mean(SDA().fit(X, y).predict_proba(new).max(axis=1) > 0.95) < 0.02


@pytest.mark.parametrize("Model", [SDA, CalibratedLDA])
def test_groups_stay_whole_in_the_calibration(Model):
    rng, groups = np.random.default_rng(0), np.arange(90) // 3
    X, new = rng.normal(size=(30, 300))[groups], rng.normal(size=(300, 300))
    model = Model().fit(X + 0.5 * rng.normal(size=X.shape), groups % 2, groups=groups)
    assert model.predict_proba(new).max(axis=1).mean() < 0.7


@pytest.mark.filterwarnings("ignore:Class")
@pytest.mark.parametrize("Model", [SDA, CalibratedLDA])
@pytest.mark.parametrize("y", [[0, 1], [0, 0, 1], [0, 1, 2], [0, 0, 1, 1], [0, 0, 0, 0, 0, 1, 2]])
@pytest.mark.parametrize("varying", [1, 7])  # With one, a fold can have no gene that varies.
def test_a_handful_of_samples_can_be_calibrated(Model, y, varying):
    X = np.random.default_rng(0).normal(size=(len(y), 120))
    X[varying:] = 0
    assert np.isfinite(Model().fit(X, y).predict_proba(X)).all()


@pytest.mark.parametrize("size", [1e-6, 1.0, 1e8])
@pytest.mark.parametrize("margin", [0.3, 1.0, 30.0])  # The last separates perfectly.
@pytest.mark.parametrize("priors", [[1, 1, 1], [0.7, 0.2, 0.1]])
def test_the_factor_minimises_the_cross_entropy(size, margin, priors):
    rng, priors = np.random.default_rng(0), np.array(priors, float)[:, None]
    truth = np.arange(200) % 3 == np.arange(3)[:, None]
    scores = rng.uniform(-1, 1, (3, 200)) + margin * truth
    rival = np.where(truth, -np.inf, scores).argmax(axis=0) == np.arange(3)[:, None]
    target = (201 * truth + rival) / 202

    def loss(t):
        return -np.sum(target * log_softmax(np.exp(t) * scores + np.log(priors), axis=0))

    beside_noise = np.stack([size * scores, rng.normal(size=scores.shape)], axis=1)
    factor = fit_factor(
        beside_noise, priors[:, None], Truth(truth[:, None], np.ones((1, 200)), np.array(200))
    )[0]
    assert_allclose(factor * size, np.exp(minimize_scalar(loss).x), rtol=1e-5)
    assert_allclose(
        factor,
        fit_factor(size * scores, priors, Truth(truth, np.ones(200), np.array(200))),
        rtol=1e-12,
    )


@pytest.mark.parametrize("Model", [PAMCV, SCRDACV, SDACV, SDA])
def test_one_wild_sample_does_not_flatten_the_probabilities(Model):
    X, y = study(90, effect=2)
    wild = X.copy()
    wild[7, :3] = 1e4
    assert Model().fit(wild, y).predict_proba(X).max(axis=1).mean() > 0.8


@every_tuned
def test_a_rare_class_is_found_with_balanced_settings(Tuned):
    rng = np.random.default_rng(0)
    y = np.arange(2200) % 20 == 0
    X = rng.normal(size=(2200, 500))
    X[y, :20] += 1.0
    model = Tuned(scoring="balanced_error", priors="uniform").fit(X[:200], y[:200])
    assert balanced_accuracy_score(y[200:], model.predict(X[200:])) > 0.75
    calls = model.predict(X)
    assert_array_equal(calls, model.set_params(calibrate=False).fit(X[:200], y[:200]).predict(X))
