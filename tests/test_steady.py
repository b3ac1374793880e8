"""The rule "steady", and SDACV's number of repeats."""

import numpy as np
import pytest
from cases import every_tuned, pairs, study
from numpy.testing import assert_allclose

from shrinkda import SDACV, evaluate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def size(model, X, y):
    return model.fit(X, y).get_support().sum()


@pytest.mark.parametrize("seed", range(4))
def test_it_takes_the_size_nearest_to_the_weighted_mean(seed):
    n = 40 * (seed + 1)
    model = SDACV().fit(*study(n, 400, effect=0.7, seed=seed))
    scores = model.cv_results_["score"].reshape(model.cv_errors_.shape)
    logs, mean = np.log2(model.n_genes_path_[0]), scores.mean(axis=0)
    tau = 1.1 * np.ptp(logs) / n
    weights = np.exp(-(mean + 0.01 * logs) / tau - 0.015 * logs / (mean.min() + 4 / n))
    step = np.abs(logs - np.average(logs, weights=weights)).argmin()
    assert model.threshold_ == model.n_genes_path_[0, step]
    assert model.alpha_ == model.alphas_[scores[:, step].argmin()]


def test_the_panel_moves_less_with_the_seed_than_the_minimum_does():
    moves = {"steady": [], "priced": []}
    for data in (study(60, 600, effect=0.8, seed=seed) for seed in range(3)):
        for rule, logs in moves.items():
            sizes = [size(SDACV(rule=rule, random_state=seed), *data) for seed in range(6)]
            logs.append(np.ptp(np.log(sizes)))
    assert np.exp(np.mean(moves["steady"])) <= 1.5 < np.exp(np.mean(moves["priced"]))


def test_clear_evidence_moves_the_panel_to_either_end():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    noise = rng.normal(size=(400, 300))
    assert size(SDACV(), noise + 4.0 * y[:, None] * (np.arange(300) < 4), y) <= 6
    assert size(SDACV(), noise + 0.2 * y[:, None], y) >= 200
    assert size(SDACV(max_genes=30), noise + 0.2 * y[:, None], y) > 20
    assert size(SDACV(), noise[:, :10] + y[:, None], y) >= 9


@every_tuned
@pytest.mark.parametrize("scoring", ["error", "log_loss"])
def test_separate_classes_need_few_genes(Tuned, scoring):
    X, y = study(100, 1000, K=2, effect=10)
    model = Tuned(rule="steady", scoring=scoring, cv=3)
    assert size(model, X, y) <= 20
    assert model.cv_errors_.flat[model.best_index_] == 0


@pytest.mark.parametrize(("n", "given", "used"), [(999, None, 2), (1000, None, 1), (1000, 3, 3)])
def test_many_samples_need_one_repeat(n, given, used):
    X, y = study(n, 12, effect=0.3)
    model = SDACV(n_repeats=given).fit(X, y)
    assert model.n_repeats_ == used
    assert_allclose(model.cv_errors_, SDACV(n_repeats=used).fit(X, y).cv_errors_)


def test_a_study_counts_each_folds_own_samples():
    X, y = study(1200, 12, effect=0.3)
    result, (train, test) = evaluate(SDACV(), X, y, cv=pairs(1200)), pairs(1200)[0]
    expected = SDACV(n_repeats=2).fit(X[train], y[train]).predict_proba(X[test])
    assert_allclose(result.probabilities.iloc[test], expected, atol=1e-9)
