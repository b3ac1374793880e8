"""Kaplan–Meier curves, the risk groups that they define, and the test that compares them."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from shrinkda._survival.outcome import Outcome


class LogRank(NamedTuple):
    """A χ² statistic and its degrees of freedom."""

    statistic: float
    freedom: int

    def p_value(self, inflation: float = 1.0) -> float:
        """`inflation` is the factor by which dependence between samples raises the variance."""
        return float(stats.chi2.sf(self.statistic / inflation, max(self.freedom, 1)))


def kaplan_meier(outcome: Outcome) -> Any:
    """SciPy's survival function: `quantiles`, `probabilities` and `evaluate(times)`."""
    times = stats.CensoredData(outcome.time[outcome.event], right=outcome.time[~outcome.event])
    return stats.ecdf(times).sf


def confidence_band(curve: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Pointwise 95% limits at the curve's times. They are NaN where it is 0 or 1."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        band = curve.confidence_interval(method="log-log")
    return band.low.probabilities, band.high.probabilities


def median_survival(outcome: Outcome) -> float:
    """The first time at which the curve is at or below a half; NaN if it never is."""
    curve = kaplan_meier(outcome)
    reached = curve.quantiles[curve.probabilities <= 0.5 + 1e-12]
    return float(reached[0]) if reached.size else np.nan


def group_cutoffs(outcome: Outcome, n_groups: int) -> NDArray[np.float64]:
    """(K − 1,) the rising times that split the events into equal parts."""
    return np.quantile(outcome.time[outcome.event], np.arange(1, n_groups) / n_groups)


def group_probabilities(
    outcome: Outcome, cutoffs: NDArray[np.float64], cohort: Outcome | None = None
) -> NDArray[np.float64]:
    """(n, K) the chance that each sample's event falls between each pair of cutoffs.

    A sample that is censored at t outlives a later cutoff c with probability S(c) / S(t). The
    columns rise in risk: group 0 outlives every cutoff, and the last group outlives none. S is the
    curve of the `cohort`, which by default is these samples.
    """
    curve = kaplan_meier(outcome if cohort is None else cohort)
    time, event = outcome.time[:, None], outcome.event[:, None]
    outlives = (time > cutoffs).astype(float)
    alive = curve.evaluate(time)
    unknown = ~event & (time <= cutoffs) & (alive > 0)
    np.divide(curve.evaluate(cutoffs), alive, out=outlives, where=unknown)
    return np.diff(outlives[:, ::-1], axis=1, prepend=0, append=1)


def repetition(outcome: Outcome, groups: NDArray[np.integer] | None) -> float:
    """The factor on a test's variance if several samples of a patient repeat one follow-up."""
    if groups is None:
        return 1.0
    cells = np.column_stack([groups, outcome.time, outcome.event])
    sizes = np.unique(cells, axis=0, return_counts=True)[1]
    return float(sizes @ sizes / len(outcome))


def log_rank(outcome: Outcome, groups: NDArray[np.integer]) -> LogRank:
    """Mantel's test that all groups have one survival curve. SciPy's takes only two groups."""
    times = np.unique(outcome.time[outcome.event])
    members = [outcome[groups == group] for group in np.unique(groups)]
    at_risk = np.array([len(m) - np.searchsorted(np.sort(m.time), times) for m in members])
    events = np.bincount(np.searchsorted(times, outcome.time[outcome.event]), minlength=len(times))
    total = at_risk.sum(axis=0)
    shares = at_risk / total  # (K, times)

    excess = np.array([m.event.sum() for m in members]) - shares @ events
    spread = events * (total - events) / np.maximum(total - 1, 1)
    covariance = np.diag(shares @ spread) - (shares * spread) @ shares.T
    variances, directions = np.linalg.eigh(covariance)
    free = variances > 1e-10 * max(spread.sum(), 1)
    statistic = np.sum((excess @ directions[:, free]) ** 2 / variances[free])
    return LogRank(float(statistic), int(free.sum()))
