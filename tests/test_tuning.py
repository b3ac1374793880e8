"""Folds and tuning rules."""

import numpy as np
import pytest
from cases import every_tuned, pairs, study
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, KFold

from shrinkda import LDA, PAM, PAMCV, SCRDA, SCRDACV, SDA, SDACV
from shrinkda._folds.splitters import make_splits


@every_tuned
@pytest.mark.parametrize("seed", range(3))
def test_rules(Tuned, seed):
    X, y = study(60, effect=0.6, seed=seed)
    model = Tuned(rule="min-min", scoring="error", n_repeats=1).fit(X, y)
    errors, genes = model.cv_errors_.ravel(), model.n_genes_path_.ravel()
    least = errors[genes > 0].min()
    fewest = genes[(errors == least) & (genes > 0)].min()
    assert model.get_support().sum() == fewest
    assert len(model.best_pairs_) == np.sum((errors == least) & (genes == fewest))
    assert (model.alpha_, model.threshold_) in model.best_pairs_

    reach = least + np.sqrt(least * (60 - least) / 59)
    model.set_params(rule="one-se").fit(X, y)
    assert model.get_support().sum() == genes[(errors <= reach) & (genes > 0)].min()

    cost = np.where(genes > 0, errors / 60 + 0.01 * np.log2(np.maximum(genes, 1)), np.inf)
    assert model.set_params(rule="priced").fit(X, y).get_support().sum() == genes[cost.argmin()]


@every_tuned
@pytest.mark.parametrize("limit", [1, 3, 20, 10**6])
def test_max_genes(Tuned, limit):
    X, y = study()
    assert 1 <= Tuned(max_genes=limit).fit(X, y).get_support().sum() <= limit


@pytest.mark.parametrize("size", [1, 20, np.int64(33), [20], 150])
def test_a_number_of_genes_means_that_many(size):
    assert SDACV(n_genes=size).fit(*study()).get_support().sum() == np.ravel(size)[0]


def test_a_cell_without_genes_never_wins():
    X, y = np.random.default_rng(0).normal(size=(40, 200)), np.arange(40) < 8
    model = PAMCV([0, 100]).fit(X, y)
    assert model.cv_errors_[1] <= model.cv_errors_[0]
    assert model.threshold_ == 0
    with pytest.raises(ValueError, match="removes every gene"):
        PAMCV([100]).fit(X, y)
    with pytest.raises(ValueError, match="max_genes=5"):
        PAMCV([0], max_genes=5).fit(X, y)


def test_default_scrda_grid_falls_geometrically():
    X, y = study(p=640)
    counts = SCRDACV(thresholds=8).fit(X, y).n_genes_path_
    assert_array_equal(counts, np.tile([640, 320, 160, 80, 40, 20, 10, 5], (10, 1)))


def test_default_folds_are_stratified_and_repeated():
    y = np.repeat([0, 1, 2], [25, 10, 6])
    splits = make_splits(5, y, None, 3, np.random.default_rng(0))
    held = 1 - splits.train.astype(int)
    assert_array_equal(held.reshape(3, 5, -1).sum(axis=1), 1)
    assert np.ptp(held @ np.eye(3)[y], axis=0).max() <= 1
    assert not np.array_equal(held[:5], held[5:10])


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("n_folds", [4, 50])
def test_groups_stay_together(mixed, n_folds):
    groups = np.arange(48) // 4
    y = np.arange(48) % 2 if mixed else groups % 2
    splits = make_splits(n_folds, y, groups, 1, np.random.default_rng(0))
    assert len(splits.train) == min(n_folds, 12)
    assert not np.ptp(splits.train.reshape(-1, 12, 4), axis=2).any()
    assert_array_equal(np.sort(splits.test[splits.test >= 0]), np.arange(48))


@every_tuned
def test_groups_stop_a_leak(Tuned):
    rng, groups = np.random.default_rng(0), np.arange(80) // 4
    X, y = rng.normal(size=(20, 300))[groups] + rng.normal(size=(80, 300)) * 0.1, groups % 2
    assert Tuned(cv=pairs(80)).fit(X, y).cv_results_["error"].min() < 0.05
    with pytest.warns(UserWarning, match="80 samples look like replicates"):
        assert Tuned().fit(X, y).cv_results_["error"].mean() > 0.3
    for cv in (5, GroupKFold(5)):
        assert Tuned(cv=cv).fit(X, y, groups=groups).cv_results_["error"].mean() > 0.3
    with (
        pytest.raises(ValueError, match="group on both sides"),
        pytest.warns(UserWarning, match="ignored"),
    ):
        Tuned(cv=KFold(3)).fit(X, y, groups=groups)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PAM(-1), "threshold"),
        (PAM(np.nan), "threshold"),
        (PAM(offset_quantile=50), "offset_quantile"),
        (PAM(sign="up"), "sign"),
        (PAMCV([]), "thresholds"),
        (PAMCV(10**7), "limit"),
        (PAMCV(cv=1), "cv"),
        (PAMCV(cv="loo"), "cv"),
        (PAMCV(cv=[]), "no splits"),
        (PAMCV(cv=[([0, 1, 2], [2, 3])]), "also trains"),
        (PAMCV(cv=[([0, 1, 2], [36])]), "from 0 to 35"),
        (PAMCV(cv=pairs(36), rule="best"), "rule"),
        (PAMCV(n_repeats=10**8), "limit"),
        (PAMCV(max_genes=0), "max_genes"),
        (SCRDA(1.0), "alpha"),
        (SCRDA(regularization="S"), "regularization"),
        (SCRDACV(3, np.ones((2, 2))), "2 rows for 3 alphas"),
        (SDA(selection=0), "selection"),
        (SDA(lambda_var=2), "lambda_var"),
        (SDACV([2.5]), "n_genes"),
        (SDACV(0), "n_genes"),
        (SDACV(True), "n_genes"),
        (LDA(device="gpu"), "device"),
        (LDA(max_memory="lots"), "max_memory"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*study())
