"""Class thresholds, heterogeneity, pamr's gene list and its folds, against R and against loops."""

import naive
import naive_pamr
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_same_proba
from scipy import sparse

from shrinkda import PAM, PAMCV, Signature, evaluate, permutation_fdr
from shrinkda._array import to_numpy

OPTIONS = [{"threshold_scale": "adaptive"}, {"hetero": 1}, {"threshold_scale": [2, 1, 0.5]}]


class LoopedPAMCV(PAMCV):
    """A study fits a subclass one fold at a time."""


def case(name, variant):
    data, recorded = reference.load(name), reference.pamr_options(name)
    options = {"threshold_scale": recorded.scale} if variant == "scaled" else {"hetero": 1}
    return data, recorded[variant], options


@pytest.mark.parametrize("name", reference.NAMES)
@pytest.mark.parametrize("variant", ["scaled", "hetero"])
def test_probabilities_and_errors_are_pamrs(backend, name, variant):
    data, expected, options = case(name, variant)
    X = backend(data.X)
    tuned = PAMCV(cv=data.pairs, **options).fit(X, data.y)
    assert_allclose(tuned.thresholds_, expected.thresholds, rtol=1e-10)
    assert_array_equal(tuned.n_genes_path_[:-1], expected.n_genes[:-1])
    assert_array_equal(tuned.cv_errors_, expected.errors)
    for cell in expected.cells:
        threshold = expected.thresholds[cell["index"]]
        model = PAM(threshold, **options).fit(X, data.y)
        assert_same_proba(to_numpy(model.predict_proba(backend(data.X_test))), cell.proba, 1e-8)
        assert_array_equal(model.get_support(indices=True), cell.support)
        folds = PAMCV([threshold], cv=data.pairs, calibrate=False, **options).fit(X, data.y)
        assert_allclose(folds.cv_probabilities(), cell.held_out, atol=1e-8)


@pytest.mark.parametrize("name", reference.NAMES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_adaptive_scales_are_pamrs(backend, name, dtype):
    data = reference.load(name)
    model = PAMCV(threshold_scale="adaptive", cv=data.pairs).fit(backend(data.X, dtype), data.y)
    assert_allclose(model.threshold_scale_, reference.pamr_options(name).adaptive.best)


@pytest.mark.parametrize("seed", range(12))
def test_adaptive_scales_equal_the_loop(seed):
    rng = np.random.default_rng(seed)
    K = rng.integers(2, 5)
    y = np.repeat(np.arange(K), rng.integers(5, 20, K))
    X = rng.normal(size=(len(y), 30))
    X[:, :10] += rng.normal(0, rng.uniform(0.3, 2), (K, 10))[y]
    scales, areas = naive_pamr.adaptive_scales(X, y)
    found = PAM(threshold_scale="adaptive").fit(X, y).threshold_scale_
    assert areas[np.isclose(scales, found).all(axis=1)][0] == pytest.approx(areas.min())


def test_each_inner_fold_searches_its_own_scales():
    data = reference.load("three_tall")
    m, priors = naive.class_factors(data.y), np.bincount(data.y) / len(data.y)
    expected, seen = np.empty((len(data.y), 3)), set()
    for train, test in data.pairs:
        X, y = data.X[train], data.y[train]
        scales, areas = naive_pamr.adaptive_scales(X, y, m=m, priors=priors)
        rule = naive_pamr.scaled_pam(X, y, 1.0, scales[areas.argmin()], m=m, priors=priors)
        expected[test] = rule.proba(data.X[test])
        seen.add(tuple(scales[areas.argmin()].round(6)))
    model = PAMCV([1.0], threshold_scale="adaptive", cv=data.pairs, calibrate=False)
    assert len(seen) > 1
    assert_allclose(model.fit(data.X, data.y).cv_probabilities(), expected, atol=1e-8)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("missing", [False, True])
def test_a_batched_study_equals_the_loop(options, missing):
    data = reference.load("three_wide")
    X = np.where(missing & (np.random.default_rng(0).random(data.X.shape) < 0.05), np.nan, data.X)
    batched, looped = (
        evaluate(kind(cv=3, **options), X, data.y, cv=4, n_repeats=1)
        for kind in (PAMCV, LoopedPAMCV)
    )
    assert_allclose(batched.probabilities, looped.probabilities, atol=1e-8)
    assert batched.selection_frequency.equals(looped.selection_frequency)


@pytest.mark.parametrize("options", OPTIONS)
def test_storage_and_memory_change_nothing(options):
    data = reference.load("three_tall")
    X = np.maximum(data.X - 6, 0)
    expected = PAMCV(**options).fit(X, data.y).predict_proba(X)
    for stored, budget in [(sparse.csr_array(X), None), (X, "2MB")]:
        model = PAMCV(max_memory=budget, **options).fit(stored, data.y)
        assert_allclose(model.predict_proba(stored), expected, atol=1e-8)


@pytest.fixture(scope="module")
def two_sided():
    """Ten genes that are too high in some tumours and too low in others."""
    rng = np.random.default_rng(0)
    y = np.repeat(["normal", "tumour"], 40)
    X = rng.normal(8, 1, (80, 100))
    X[40:, :10] += 3 * rng.choice([-1, 1], (40, 10))
    return pd.DataFrame(X).add_prefix("g"), y


def test_hetero_finds_genes_that_move_both_ways(two_sided):
    plain, hetero = (evaluate(PAMCV(hetero=h), *two_sided, n_repeats=1) for h in (None, "normal"))
    assert hetero.error < 0.1 and plain.error > 0.25
    table = permutation_fdr(PAM(hetero="normal"), *two_sided, n_permutations=20)
    assert (table.query("n_genes == 10").fdr == 0).any()


def test_a_hetero_signature_keeps_its_distances(two_sided, tmp_path):
    X, y = two_sided
    model = PAM(1.0, hetero="normal").fit(X, y)
    model.signature().save(tmp_path / "hetero.json")
    signature = Signature.load(tmp_path / "hetero.json")
    assert_allclose(signature.predict_proba(X.iloc[:, ::-1]), model.predict_proba(X), atol=1e-10)
    distances = (X - X[y == "normal"].mean()).abs()
    linear = distances.to_numpy() @ model.coef_[0] + model.intercept_
    assert_allclose(linear, model.decision_function(X))

    gappy = X.assign(g0=X.g0.mask(np.arange(80) % 2 == 0))
    with pytest.warns(UserWarning, match="missing"):
        assert_allclose(signature.predict_proba(gappy), model.predict_proba(gappy), atol=1e-10)
    # An absent gene must not count as a normal one.
    with pytest.warns(UserWarning, match="absent"):
        proba = signature.predict_proba(X.drop(columns=["g0", "g1", "g2"]))
    assert np.log(proba[:, 1] / proba[:, 0]).mean() == pytest.approx(linear.mean())


@pytest.mark.parametrize("name", reference.NAMES)
@pytest.mark.parametrize("scaled", [False, True])
def test_the_gene_table_on_pamrs_scale_is_its_list(name, scaled):
    data, recorded = reference.load(name), reference.pamr_options(name)
    expected = recorded.listed_scaled if scaled else recorded.listed
    model = PAM(expected.threshold, threshold_scale=recorded.scale if scaled else None)
    table = model.fit(data.X, data.y).gene_table(scale="pamr")
    assert_array_equal(table.index, expected.genes)
    assert_allclose(table.filter(like="score_"), expected.scores, atol=5e-5)  # pamr's rounding


@pytest.mark.parametrize("options", OPTIONS)
def test_included_and_excluded_genes_stay_so(options):
    data = reference.load("three_wide")
    best = PAM(**options).fit(data.X, data.y).gene_table().index
    model = PAMCV(include=[best[-1]], exclude=[best[0]], **options).fit(data.X, data.y)
    assert model.get_support()[[best[-1], best[0]]].tolist() == [True, False]


def test_scales_can_be_named():
    data = reference.load("two_wide")
    model = PAM(threshold_scale={"a": 2, "b": 1}).fit(data.X, np.array(["b", "a"])[data.y])
    assert model.threshold_scale_.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold_scale": [1, 2, 3]}, "each of 2 classes"),
        ({"threshold_scale": [1, 0]}, "positive"),
        ({"threshold_scale": "auto"}, "adaptive"),
        ({"hetero": "normal"}, "one of 0, 1"),
        ({"hetero": 0, "portable": True}, "cannot be combined"),
    ],
)
def test_bad_options_are_refused(options, message):
    data = reference.load("two_wide")
    with pytest.raises(ValueError, match=message):
        PAMCV(**options).fit(data.X, data.y)


@pytest.mark.parametrize("size", [1, 2, 8])
def test_cv_takes_pamrs_held_out_indices(size):
    data = reference.load("two_wide")
    folds = np.arange(40).reshape(-1, size)
    pairs = [(np.setdiff1d(np.arange(40), test), test) for test in folds]
    expected = PAMCV(cv=pairs).fit(data.X, data.y).cv_errors_
    assert_array_equal(PAMCV(cv=folds.tolist()).fit(data.X, data.y).cv_errors_, expected)
    errors = [evaluate(PAM(1.0), data.X, data.y, cv=cv).error for cv in (list(folds), pairs)]
    assert errors[0] == errors[1]
    with pytest.raises(ValueError, match="subtract 1"):
        PAMCV(cv=list(folds + 1)).fit(data.X, data.y)
