"""`portable=True`: signatures that call one sample from another platform."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from scipy.stats import norm, rankdata
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from shrinkda import PAMCV, SCRDACV, SDACV, Signature, evaluate
from shrinkda._array import to_numpy
from shrinkda.signature import SignatureWarning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error:.*(shifted|scale)")

P, FIXED = 900, np.random.default_rng(0)
LEVELS, OFFSETS = FIXED.normal(5, 2, P), FIXED.normal(0, 0.7, P)
EFFECTS = FIXED.normal(0, 0.7, (3, P)) * (np.arange(P) % 6 == 0)


def logs(n, seed):
    y = np.arange(n) % 3
    values = LEVELS + EFFECTS[y] + np.random.default_rng(seed).normal(0, 0.8, (n, P))
    return pd.DataFrame(values).add_prefix("g"), y


(X, Y), (NEW, TRUTH) = logs(60, 1), logs(90, 2)
DEPTHS = FIXED.uniform(0.02, 0.5, (90, 1))
COUNTS = pd.DataFrame(FIXED.poisson(DEPTHS * 2 ** (NEW + OFFSETS)), columns=X.columns)
PLATFORMS = {"counts": COUNTS, "ratios": NEW - LEVELS + OFFSETS / 2, "linear": 2 ** (NEW + OFFSETS)}


@pytest.fixture(scope="module", params=[SDACV, PAMCV, SCRDACV])
def model(request):
    return request.param(portable=True).fit(X, Y)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_another_platform_is_called_even_with_a_third_of_the_genes_unmeasured(model, platform):
    signature, cohort = model.signature(), PLATFORMS[platform]
    assert 60 <= len(signature.genes) <= 160
    assert (signature.predict(cohort) == TRUTH).mean() > 0.9
    high = cohort.loc[:, np.quantile(LEVELS, 1 / 3) < LEVELS]
    with pytest.warns(SignatureWarning, match="are absent"):
        assert (signature.predict(high) == TRUTH).mean() > 0.8
    report = signature.adapt(cohort[::2]).report(cohort[1::2])
    assert (report["label"] == TRUTH[1::2]).mean() > 0.93 and report["unknown"].mean() <= 0.1


@pytest.mark.parametrize("seed", range(4))
def test_a_call_depends_only_on_the_order_of_the_samples_own_values(model, seed):
    rng, signature = np.random.default_rng(seed), model.signature()
    expected = signature.predict_proba(COUNTS)
    rows = rng.permutation(90)[: rng.integers(1, 20)]
    with np.errstate(divide="ignore"):
        changed = np.log2(COUNTS.iloc[rows] * rng.uniform(0.1, 10, (len(rows), 1)) + seed % 2)
    extra = pd.DataFrame(rng.normal(0, 9, (len(rows), 300)), rows).add_prefix("other")
    changed = changed.join(extra).sample(frac=1, axis=1, random_state=seed)
    assert_allclose(signature.predict_proba(changed), expected[rows], atol=1e-12)
    assert_allclose(signature.predict_proba(changed.iloc[0]), expected[rows[:1]], atol=1e-12)


def test_it_is_a_linear_rule_on_normal_scores(model, tmp_path):
    scores = norm.ppf((rankdata(COUNTS, axis=1) - 0.5) / P)
    expected = softmax(scores @ model.coef_.T + model.intercept_, axis=1)
    assert_allclose(model.predict_proba(COUNTS), expected, atol=1e-10)
    model.signature(transform="log2").save(tmp_path / "signature.json")
    loaded = Signature.load(tmp_path / "signature.json")
    assert_allclose(loaded.predict_proba(COUNTS - 5), expected, atol=1e-10)


@pytest.mark.filterwarnings("ignore::shrinkda.signature.SignatureWarning")
def test_a_missing_value_counts_as_an_unmeasured_gene(model):
    signature, gaps = model.signature(), np.random.default_rng(0).random((5, P)) < 0.3
    found = signature.predict_proba(COUNTS[:5].mask(gaps))
    for row, lacking in enumerate(gaps):
        assert_allclose(signature.predict_proba(COUNTS.iloc[row, ~lacking])[0], found[row])


@pytest.mark.filterwarnings("ignore::shrinkda.signature.SignatureWarning")
@pytest.mark.parametrize("censored", [False, True])
@pytest.mark.parametrize("aged", [False, True])
def test_an_estimator_fills_gaps_as_its_signature_does(model, censored, aged):
    rng = np.random.default_rng(0)
    ages = {"covariates": pd.DataFrame({"age": rng.normal(size=60)})} if aged else {}
    fitted = clone(model).fit(X.mask(censored & (X < 3.5)), Y, **ages)
    signature = fitted.signature()
    assert (signature.rule.fill != signature.rule.centre).any() == censored
    cohort = PLATFORMS["ratios"][:60].mask(rng.random(X.shape) < 0.2)
    expected = signature.predict_proba(cohort, **ages)
    assert_allclose(fitted.predict_proba(cohort, **ages), expected, atol=1e-10)


def test_a_platform_that_lacks_the_best_genes_is_flagged_and_not_refused(model):
    signature = model.signature()
    cohort = COUNTS.drop(columns=signature.genes[np.argsort(-signature.weights)[:50]])
    with pytest.warns(SignatureWarning, match="Do not trust"):
        assert signature.report(cohort)["ambiguous"].all()
    with pytest.raises(ValueError, match="half is needed"):
        signature.predict(COUNTS.drop(columns=signature.genes))


def test_an_assay_of_the_panel_is_enough_unless_it_is_tiny(model):
    signature = model.signature()
    assert (signature.predict(COUNTS[signature.genes]) == TRUTH).mean() > 0.9
    signature = SDACV(20, portable=True).fit(X, Y).signature()
    with pytest.raises(ValueError, match="at least 30 of them, and X has 20 of the 900"):
        signature.predict(X[signature.genes])


@pytest.mark.parametrize("estimator", [SDACV, PAMCV, SCRDACV])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-7), (np.float32, 5e-3)])
def test_every_backend_gives_the_same_rule(backend, estimator, dtype, tolerance):
    values = COUNTS.to_numpy(float)[:45, :300].copy()
    values[np.random.default_rng(0).random(values.shape) < 0.01] = np.nan
    expected = estimator(portable=True, cv=3).fit(values, TRUTH[:45])
    found = clone(expected).fit(backend(values.astype(dtype)), TRUTH[:45])
    assert_array_equal(found.get_support(), expected.get_support())
    probabilities = to_numpy(found.predict_proba(backend(values.astype(dtype))))
    assert_allclose(probabilities, expected.predict_proba(values), atol=tolerance)


def test_sparse_counts_give_the_dense_rule():
    counts = COUNTS.to_numpy()
    dense, stored = (SDACV(portable=True).fit(x, TRUTH) for x in (counts, sparse.csr_array(counts)))
    assert_allclose(stored.coef_, dense.coef_, atol=1e-9)
    found = stored.signature().predict_proba(sparse.csc_array(counts))
    assert_allclose(found, dense.predict_proba(counts), atol=1e-9)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_study_scores_the_rule_that_fit_gives(model, missing):
    rng = np.random.default_rng(0)
    weak = (X + rng.normal(0, 3, X.shape)).mask(rng.random(X.shape) < missing)
    folds = list(StratifiedKFold(4).split(weak, Y))
    expected = cross_val_predict(model, weak, Y, cv=folds, method="predict_proba")
    result = evaluate(clone(model), weak, Y, cv=folds, progress=False)
    assert_allclose(result.probabilities, expected, atol=1e-7)


def test_genes_without_levels_are_not_blinded():
    """If all means are zero but for one class's markers, those markers are the only levels."""
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    values = rng.normal(size=(600, 1000)) + np.outer(y, np.arange(1000) < 20)
    assert SDACV(portable=True).fit(values[:100], y[:100]).score(values[100:], y[100:]) > 0.92


def test_noise_gives_no_sure_call_and_given_priors_count():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    noise = LEVELS + rng.normal(size=(560, P))
    even, rare = (
        SDACV(portable=True, priors=priors).fit(noise[:60], y).predict_proba(noise[60:])
        for priors in (None, [0.9, 0.1])
    )
    assert even.max() < 0.8 and abs(rare[:, 1].mean() - 0.1) < 0.03


def test_the_size_of_the_panel_can_be_set():
    for settings, size in ({}, 100), ({"n_genes": 30}, 30), ({"max_genes": 40}, 40):
        assert SDACV(portable=True, **settings).fit(X, Y).get_support().sum() == size
