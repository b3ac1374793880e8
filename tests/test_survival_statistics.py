"""Survival statistics, and the loops of naive_pamr.py, against R and SciPy."""

import naive
import naive_pamr
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from shrinkda._survival import curves
from shrinkda._survival.concordance import compare_pairs
from shrinkda._survival.outcome import Outcome, read_outcome

hypothesis = pytest.importorskip("hypothesis")
st = pytest.importorskip("hypothesis.strategies")

FOLLOWED = ["two_wide", "three_wide"]
quick = hypothesis.settings(max_examples=40, derandomize=True, deadline=None, database=None)


def recorded(name):
    survival = reference.pamr_options(name).survival
    return survival, Outcome(survival.event > 0, survival.time.astype(float))


def tied_outcome(rng, n, n_times):
    event = rng.random(n) < rng.random()
    event[0] = True
    return Outcome(event, rng.integers(n_times, size=n).astype(float))


@pytest.mark.parametrize("name", reference.NAMES)
def test_the_loop_searches_scales_as_pamr_does(name):
    data, expected = reference.load(name), reference.pamr_options(name).adaptive
    scales, areas = naive_pamr.adaptive_scales(data.X, data.y)
    assert_allclose(scales, expected.scales, rtol=1e-10)
    assert_allclose(areas, expected.areas, rtol=1e-10)


@pytest.mark.parametrize("name", FOLLOWED)
@pytest.mark.parametrize("K", [2, 3])
def test_group_probabilities_are_pamrs(name, K):
    survival, outcome = recorded(name)
    expected, cutoffs = survival.groups[str(K)], curves.group_cutoffs(outcome, K)
    assert_allclose(cutoffs, expected.cutoffs)
    actual = curves.group_probabilities(outcome, cutoffs)
    assert_allclose(actual[:, ::-1], expected.membership, atol=1e-12)


@pytest.mark.parametrize("name", FOLLOWED)
def test_pamrs_censored_centroids_depend_on_the_origin_and_ours_do_not(name):
    data, expected = reference.load(name), recorded(name)[0].groups["2"]
    threshold, cell = expected.censored.thresholds[10], expected.censored.cells[1]

    def proba(fit, shift):
        return fit(data.X + shift, expected.membership, threshold).proba(data.X_test + shift)

    theirs, ours = naive_pamr.pamr_soft_pam, naive_pamr.soft_pam
    assert_allclose(proba(theirs, 0), cell.proba, atol=1e-10)
    assert np.abs(proba(theirs, 10) - cell.proba).max() > 0.1
    assert_allclose(proba(ours, 10), proba(ours, 0), atol=1e-10)


def test_certain_memberships_give_plain_pam():
    data = reference.load("three_wide")
    soft = naive_pamr.soft_pam(data.X, np.eye(3)[data.y], 1.0)
    plain = naive.pam(data.X, data.y, 1.0, priors=np.full(3, 1 / 3))
    assert_allclose(soft.scores(data.X_test), plain.scores(data.X_test), atol=1e-10)


@pytest.mark.parametrize("name", FOLLOWED)
def test_concordance_and_log_rank_are_rs(name):
    survival, outcome = recorded(name)
    pairs = compare_pairs(outcome, survival.risk)
    assert pairs.concordance == pytest.approx(survival.concordance, abs=1e-12)
    assert pairs.standard_error() == pytest.approx(survival.standard_error, abs=1e-12)
    test = curves.log_rank(outcome, reference.load(name).y)
    assert test.statistic == pytest.approx(survival.log_rank, abs=1e-10)


@quick
@hypothesis.given(st.integers(0, 2**31), st.integers(2, 40), st.integers(1, 30), st.integers(2, 4))
def test_statistics_equal_their_loops(seed, n, n_times, K):
    rng = np.random.default_rng(seed)
    outcome, risk = tied_outcome(rng, n, n_times), rng.integers(5, size=n).astype(float)
    expected = naive_pamr.concordance(outcome.time, outcome.event, risk)
    assert compare_pairs(outcome, risk).concordance == pytest.approx(expected)
    actual = curves.group_probabilities(outcome, curves.group_cutoffs(outcome, K))
    assert_allclose(actual, naive_pamr.memberships(outcome.time, outcome.event, K), atol=1e-12)


@pytest.mark.parametrize("n_times", [1, 3, 50, 10**6])
def test_large_cohorts_count_every_pair(n_times):
    rng = np.random.default_rng(n_times)
    outcome, risks = tied_outcome(rng, 1100, n_times), rng.integers(40, size=(2, 1100)) / 7
    time, event = outcome.time[:, None], outcome.event[:, None]
    comparable = event & ((time < time.T) | ((time == time.T) & ~event.T))
    signs = np.sign(risks[:, :, None] - risks[:, None, :]) * comparable
    pairs = compare_pairs(outcome, risks)
    assert_array_equal(pairs.count, comparable.sum(axis=0) + comparable.sum(axis=1))
    assert_array_equal(pairs.balance, signs.sum(axis=1) + signs.sum(axis=2))


def test_log_rank_of_two_groups_is_scipys():
    rng = np.random.default_rng(0)
    outcome, groups = tied_outcome(rng, 60, 12), rng.integers(2, size=60)
    parts = [outcome[groups == group] for group in (0, 1)]
    expected = stats.logrank(*(stats.CensoredData.right_censored(o.time, ~o.event) for o in parts))
    assert curves.log_rank(outcome, groups).p_value() == pytest.approx(expected.pvalue)
    assert curves.log_rank(outcome, np.zeros(60, int)).p_value() == 1


EVENT, TIME = np.array([True, False, True]), np.array([1.0, 7.0, 3.0])


@pytest.mark.parametrize(
    "y",
    [
        np.rec.fromarrays([EVENT, TIME], names="Status,Survival_in_days"),
        np.array(list(zip(TIME, EVENT, strict=True)), dtype=[("months", "f4"), ("dead", "?")]),
        pd.DataFrame({"os": TIME.astype(int), "died": EVENT.astype(int)}),
        pd.DataFrame({"event": EVENT, "time": TIME}).convert_dtypes(),
        np.column_stack([TIME, EVENT]),
        list(zip(EVENT, TIME, strict=True)),
    ],
)
def test_outcomes_come_in_many_forms(y):
    outcome = read_outcome(y)
    assert_array_equal(outcome.event, EVENT)
    assert_array_equal(outcome.time, TIME)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (TIME, "event indicator and a time"),
        ({"time": TIME, "status": [2, 1, 2]}, r"'status' holds \[2, 1\]"),
        ({"t": TIME, "status": ["dead", "alive", "dead"]}, "'status' holds"),
        ({"time": [1, np.nan, 2], "event": EVENT}, "missing .* row 1"),
        ({"time": [1, 2, -2], "event": EVENT}, "not negative"),
        ({"time": [1, 2, np.inf], "event": EVENT}, "finite"),
        ({"time": ["1y", "2y", "3y"], "event": EVENT}, "must be numbers"),
    ],
)
def test_bad_outcomes_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        read_outcome(y)
