"""SurvivalPAMCV, alone and in studies, signatures and plots."""

import os
import pickle
from pathlib import Path

import naive_pamr
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline

from shrinkda import LDA, PAMCV, SDA, Signature, SurvivalPAMCV, evaluate
from shrinkda._array import to_numpy


def records(event, time):
    return np.rec.fromarrays([np.asarray(event, bool), time], names="event,time")


def cohort(seed=0, n=120, p=150, effect=1.0):
    """The first ten genes follow the log hazard."""
    rng = np.random.default_rng(seed)
    hazard, X = rng.normal(size=n), rng.normal(8, 1, (n, p))
    X[:, :10] += hazard[:, None]
    death, end = rng.exponential(np.exp(-effect * hazard)), rng.exponential(2, n)
    return pd.DataFrame(X).add_prefix("g"), records(death < end, np.minimum(death, end))


@pytest.mark.parametrize("name", ["two_wide", "three_wide"])
@pytest.mark.parametrize("K", [2, 3])
def test_groups_are_pamrs_and_so_is_the_fit_without_censoring(name, K):
    data, survival = reference.load(name), reference.pamr_options(name).survival
    expected = survival.groups[str(K)]
    model = SurvivalPAMCV(K).fit(data.X, records(survival.event, survival.time))
    assert_allclose(model.group_probabilities_[:, ::-1], expected.membership, atol=1e-8)

    y, path = records(np.ones(len(data.X)), survival.death), expected.uncensored
    assert_allclose(model.fit(data.X, y).thresholds_, path.thresholds, rtol=1e-10)
    model = SurvivalPAMCV(K, thresholds=[path.thresholds[10]]).fit(data.X, y)
    raw = model.predict_proba(data.X_test) ** (1 / model.calibration_)
    assert_allclose((raw / raw.sum(axis=1)[:, None])[:, ::-1], path.cells[1].proba, atol=1e-8)


@pytest.mark.parametrize("K", [2, 3])
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-9), (np.float32, 1e-3)])
def test_the_search_equals_a_loop(backend, K, dtype, atol):
    X, y = cohort()
    X, folds = X.to_numpy(), list(KFold(4).split(X))
    model = SurvivalPAMCV(K, thresholds=8, cv=folds).fit(backend(X, dtype), y)
    shares = naive_pamr.memberships(y.time, y.event, K)
    m, steps = naive_pamr.soft_factors(shares), np.arange(K) - (K - 1) / 2

    def risks(train, test, threshold):
        rule = naive_pamr.soft_pam(X[train], shares[train], threshold, m)
        return rule.scores(X[test]) @ steps / (steps @ steps)

    held_out = [np.concatenate([risks(*f, t) for f in folds]) for t in model.thresholds_[:-1]]
    correlations = np.corrcoef(shares @ steps, held_out)[0, 1:]
    assert_allclose(model.cv_correlations_[:-1], correlations, atol=atol)
    assert model.threshold_ == model.thresholds_[correlations.argmax()]
    risk = to_numpy(model.predict_risk(backend(X, dtype)))
    assert_allclose(risk / model.calibration_, risks(..., ..., model.threshold_), atol=atol)
    expected = naive_pamr.concordance(y.time, y.event, risk)
    assert model.score(backend(X, dtype), y) == pytest.approx(expected)


def test_it_finds_the_genes_and_calibrates_their_risk():
    (X, y), (X_new, y_new) = cohort(n=300), cohort(1, n=2000)
    model = SurvivalPAMCV().fit(X, y)
    assert set(model.gene_table().index[:10]) == set(X.columns[:10])
    assert model.score(X_new, y_new) > 0.7
    assert_allclose(model.predict_risk(X_new), model.decision_function(X_new), atol=1e-12)
    # The probabilities are for equally common groups, so each group gets half the weight.
    early = SurvivalPAMCV().fit(X_new, y_new).group_probabilities_
    weights, called = early / early.sum(axis=0), model.predict(X_new) == 1
    said = np.average(model.predict_proba(X_new)[called, 1], weights=weights[called].sum(axis=1))
    assert said == pytest.approx(weights[called, 1].sum() / weights[called].sum(), abs=0.05)


def test_the_origin_of_genes_the_unit_of_time_and_the_storage_change_nothing():
    X, y = cohort()
    X = X.to_numpy()
    expected = SurvivalPAMCV().fit(X, y).predict_risk(X)
    days = pd.DataFrame({"days": 365 * y.time, "dead": y.event.astype(int)})
    for other, outcome in [(X + 100, y), (X, days), (sparse.csr_array(X), y)]:
        model = pickle.loads(pickle.dumps(SurvivalPAMCV().fit(other, outcome)))
        assert_allclose(model.predict_risk(other), expected, atol=1e-8)


def test_weights_count_as_repeated_samples():
    X, y = cohort()
    X, weights = X.to_numpy(), np.random.default_rng(0).integers(4, size=120)
    rows, folds = np.repeat(np.arange(120), weights), np.arange(120).reshape(4, -1)
    weighted = SurvivalPAMCV(cv=folds).fit(X, y, sample_weight=weights)
    repeated = SurvivalPAMCV(cv=[np.isin(rows, test) for test in folds]).fit(X[rows], y[rows])
    assert_allclose(weighted.predict_risk(X), repeated.predict_risk(X), atol=1e-8)
    nearly = SurvivalPAMCV(cv=folds).fit(X, y, sample_weight=weights * 1.001)
    assert np.corrcoef(nearly.predict_risk(X), weighted.predict_risk(X))[0, 1] > 0.99


def test_a_covariates_effect_is_removed():
    X, y = cohort()
    age = np.random.default_rng(0).normal(size=(120, 1)) + y.event[:, None]
    risks = [
        SurvivalPAMCV().fit(shifted, y, covariates=age).predict_risk(shifted, covariates=age)
        for shifted in (X, X + age * np.linspace(-2, 2, 150))
    ]
    assert_allclose(*risks, atol=1e-7)


@pytest.mark.parametrize("K", [2, 3])
def test_a_portable_model_ranks_risks_on_another_scale(K):
    (X, y), (X_new, y_new) = cohort(), cohort(1, n=400)
    signature = SurvivalPAMCV(K, portable=True).fit(X, y).signature()
    assert signature.validate(2**X_new, y_new).concordance > 0.67


def test_scikit_learn_can_tune_and_score_it():
    X, y = cohort()
    assert cross_val_score(SurvivalPAMCV(), X, y, cv=3).mean() > 0.62
    search = GridSearchCV(SurvivalPAMCV(), {"n_groups": [2, 3]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.62


@pytest.mark.parametrize("K", [2, 3])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_batched_study_equals_the_loop(K, grouped):
    X, y = cohort(effect=0.3)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.03)
    groups = np.arange(120) // 2 if grouped else None
    batched, looped = (
        evaluate(model, X, y, cv=4, n_repeats=2, groups=groups, n_permutations=4)
        for model in (SurvivalPAMCV(K), make_pipeline(SurvivalPAMCV(K)))
    )
    pd.testing.assert_frame_equal(batched.samples, looped.samples, atol=1e-8)
    assert batched.selection_frequency.equals(looped.selection_frequency)
    assert (batched.concordance, batched.p_value) == (looped.concordance, looped.p_value)


def test_a_study_reports_what_its_folds_found():
    X, y = cohort()
    folds = list(KFold(3).split(X))
    result = evaluate(SurvivalPAMCV().fit(X, y), X, y, cv=folds, n_permutations=19)
    scores = cross_val_score(SurvivalPAMCV(), X, y, cv=folds)
    pairs = [np.sum(y.event[t, None] & (y.time[t, None] < y.time[t])) for _, t in folds]
    assert result.concordance == pytest.approx(np.average(scores, weights=pairs))
    assert 0.5 < result.interval[0] < result.concordance < result.interval[1]
    assert result.p_value == 1 / 20 and result.logrank_p_value < 0.01
    assert result.groups.median_survival[1] < result.groups.median_survival[0]
    assert "Concordance" in repr(result) and "<table" in result._repr_html_()
    with pytest.raises(ValueError, match="fitted on other data"):
        evaluate(SurvivalPAMCV().fit(*cohort(1)), X, y)


def test_held_out_times_reach_no_fold():
    X, y = cohort()
    changed = y.copy()
    changed.time[:30], changed.event[:30] = y.time[:30] / 50, True
    first, second = (evaluate(SurvivalPAMCV(), X, o, cv=[np.arange(30)]) for o in (y, changed))
    assert_array_equal(first.samples.risk, second.samples.risk)


def test_shuffled_times_give_chance():
    X, y = cohort(n=80, p=60)
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(80), (100, 1)), axis=1)
    results = [evaluate(SurvivalPAMCV(cv=5), X, y[order], n_repeats=1) for order in orders]
    assert np.mean([result.concordance for result in results]) == pytest.approx(0.5, abs=0.02)
    assert sum(result.logrank_p_value < 0.05 for result in results) <= 9
    assert sum(low < 0.5 < high for low, high in (result.interval for result in results)) >= 91


@pytest.mark.parametrize("K", [2, 3])
def test_a_signature_gives_risks_and_is_validated(K, tmp_path):
    (X, y), (X_new, y_new) = cohort(), cohort(1)
    model = SurvivalPAMCV(K).fit(X, y)
    model.signature().save(tmp_path / "risk.json")
    signature = Signature.load(tmp_path / "risk.json")
    assert_allclose(signature.report(X_new).risk, model.predict_risk(X_new), atol=1e-10)
    result = signature.validate(X_new.iloc[:, ::-1], y_new)
    assert result.concordance == pytest.approx(model.score(X_new, y_new))
    assert_array_equal(result.samples.group, model.predict(X_new))
    with pytest.raises(ValueError, match="event indicator and a time"):
        signature.validate(X_new, y_new.event)


def test_validation_gives_scipys_test_and_counts_a_patient_once():
    signature, (X, y) = SurvivalPAMCV().fit(*cohort()).signature(), cohort(1, effect=0.4)
    result = signature.validate(X, y)
    parts = [y[result.samples.group == group] for group in (0, 1)]
    expected = stats.logrank(*(stats.CensoredData.right_censored(o.time, ~o.event) for o in parts))
    assert result.logrank_p_value == pytest.approx(expected.pvalue)
    twice = np.repeat(np.arange(120), 2)
    doubled = signature.validate(X.iloc[twice].reset_index(drop=True), y[twice], groups=twice)
    assert_allclose(doubled.interval, result.interval)
    assert np.log(doubled.logrank_p_value) == pytest.approx(np.log(expected.pvalue), rel=0.05)


def test_the_plot_draws_each_groups_curve():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    from shrinkda import plot

    result = evaluate(SurvivalPAMCV(), *cohort(), n_repeats=1)
    ax = plot.kaplan_meier(result)
    curves = [line for line in ax.lines if line.get_drawstyle() == "steps-post"]
    for line, (_, rows) in zip(curves, result.samples.groupby("group"), strict=True):
        time, event = rows.time.to_numpy(), rows.event.to_numpy()
        expected = [naive_pamr.survivors(time, event, at) for at in line.get_xdata()]
        assert_allclose(line.get_ydata(), expected)
    pyplot.close(ax.figure)


def test_outcomes_that_cannot_be_used_are_refused():
    X, y = cohort()
    table = pd.DataFrame(y)
    for bad, message in [
        (y.time, "event indicator and a time"),
        (y[:50], "120 samples but y has 50"),
        (table.assign(event=False), "at least as many events"),
        (table.assign(time=5, event=True), "share a time"),
        (table[::-1], "another order"),
    ]:
        with pytest.raises(ValueError, match=message):
            SurvivalPAMCV().fit(X, bad)
    with pytest.raises(ValueError, match="larger folds"):
        evaluate(SurvivalPAMCV(), X, y, cv=LeaveOneOut())


@pytest.mark.parametrize("estimator", [PAMCV(), SDA(), LDA()])
def test_classifiers_refuse_times(estimator):
    X, y = cohort()
    days, months = (np.ceil(unit * y.time).astype(int) for unit in (365, 24))
    for times in (y, pd.DataFrame(y), y.time, days, months, days.astype(str), np.arange(120)):
        with pytest.raises(ValueError, match="SurvivalPAMCV"):
            estimator.fit(X, times)
    with pytest.raises(ValueError, match="SurvivalPAMCV"):
        evaluate(estimator, X, days)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_many_numbered_classes_are_still_classes():
    X, _ = cohort()
    for y in (np.arange(120) // 2 * 7, np.r_[np.arange(114) % 12, 12 + np.arange(6)]):
        assert len(PAMCV().fit(X, y).classes_) == len(set(y))


@pytest.mark.skipif(not os.environ.get("SHRINKDA_DATA"), reason="needs the real cohorts")
@pytest.mark.parametrize("name", ["bladder_blaveri", "breast_vdx", "ovary_karlan"])
def test_real_cohorts(name):
    data = np.load(Path(os.environ["SHRINKDA_DATA"], "survival", f"{name}.npz"))
    y = records(data["event"], data["time"])
    assert evaluate(SurvivalPAMCV(), data["X"], y).concordance > 0.55
    with pytest.raises(ValueError, match="SurvivalPAMCV"):
        PAMCV().fit(data["X"], data["time"])
