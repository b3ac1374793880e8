"""How good some calls are: errors, each class's metrics, and their 95% intervals.

Samples of one group, such as a patient, may all be right or wrong together. So an interval counts
the groups behind a rate, not the samples, and counts unequal groups as fewer (Kish's formula).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

from shrinkda._array import Host
from shrinkda._array.shared import cached_property

TAIL = 0.025
Z = float(ndtri(1 - TAIL))
ALIKE = 0.05  # the least correlation that is assumed between the calls of one batch
METRICS = ("sensitivity", "specificity", "ppv", "npv", "auc")


class Estimate(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


class Difference(NamedTuple):
    """One result's error less another's, on the same samples. Below zero, the first is better."""

    difference: float
    interval: tuple[float, float]
    p_value: float

    def __repr__(self) -> str:
        (low, high), value = (100 * end for end in self.interval), 100 * self.difference
        return (
            f"Difference in error {value:+.1f} points (95% interval {low:+.1f} to {high:+.1f}), "
            f"p-value {self.p_value:.2g}"
        )


@dataclass(frozen=True, eq=False)
class Scorecard:
    """What a classifier said of n samples that it was not trained on, once or several times."""

    samples: pd.Index  # (n,)
    classes: pd.Index  # (K,)
    truth: Host  # (n,) positions in `classes`
    times: Host  # (n,) how often each sample was called
    called: Host  # (n, K) how often each sample was given each class
    scores: Host | None = (
        None  # (n, K) higher where a class is likelier; NaN for a class that has none
    )
    groups: Host | None = None  # (n,) numbered from 0
    inflation: float = 1  # of every variance, where the calls share their training samples
    batch: Host | None = None  # (n,) numbered from 0, if new samples will come in new batches

    @cached_property
    def wrong(self) -> Host:
        """(n,) how often each sample was called wrongly."""
        return self.times - self.called[np.arange(len(self.truth)), self.truth]

    def error(self) -> Estimate:
        return self.rate(self.wrong, self.times)

    def tested(self) -> Host:
        """(K,) how many calls were of samples of each class."""
        return np.bincount(self.truth, self.times, len(self.classes))

    def class_errors(self) -> Host:
        """(K,) with NaN for a class that has no calls."""
        wrong, tested = np.bincount(self.truth, self.wrong, len(self.classes)), self.tested()
        return wrong / np.where(tested, tested, np.nan)

    def confusion(self) -> pd.DataFrame:
        """Samples by true class (rows) and call, averaged over the times that they were called."""
        counts = np.zeros((len(self.classes),) * 2, self.times.dtype)
        np.add.at(counts, self.truth, self.called)
        if self.times.max() > 1:
            counts = counts * np.count_nonzero(self.times) / self.times.sum()
        return pd.DataFrame(counts, self.classes.rename("true"), self.classes.rename("predicted"))

    def metrics(self) -> pd.DataFrame:
        """Each class against all the others. What has no samples to be measured on is NaN."""
        rows = []
        for k in range(len(self.classes)):
            member, yes = self.truth == k, self.called[:, k]
            no = self.times - yes
            estimates = (
                self.rate(yes * member, self.times * member),
                self.rate(no * ~member, self.times * ~member),
                self.rate(yes * member, yes),
                self.rate(no * ~member, no),
                self._auc(k),
            )
            rows.append(np.concatenate(estimates))
        columns = [name + end for name in METRICS for end in ("", "_low", "_high")]
        table = pd.DataFrame(rows, self.classes.rename("class"), columns)
        table.insert(0, "n", np.bincount(self.truth, minlength=len(self.classes)))
        return table

    def units(self, weights: Host) -> float:
        """How many independent trials the samples with these weights are worth."""
        sizes = np.bincount(self._numbers(), weights)
        return float(sizes.sum() ** 2 / (sizes @ sizes) / self.inflation)

    def rate(self, hits: Host, trials: Host) -> Estimate:
        """The share of hits, from each sample's hits and trials."""
        if not trials.any():
            return Estimate()
        rate = float(hits.sum() / trials.sum())
        units = self.units(trials)
        if self.batch is not None:
            hits, trials = (np.bincount(self.batch, x) for x in (hits, trials))
            units = _units_among_batches(hits, trials, units)
        return Estimate(rate, *rate_interval(rate, units))

    def batch_errors(self) -> Host:
        """(B,) with NaN for a batch that has no calls."""
        assert self.batch is not None
        wrong, times = (np.bincount(self.batch, x) for x in (self.wrong, self.times))
        return wrong / np.where(times, times, np.nan)

    def rated(self, k: int) -> tuple[Host, Host]:
        """The positions of the samples with a score for class k: its own, and the others."""
        known = (
            np.zeros(len(self.truth), bool) if self.scores is None else ~np.isnan(self.scores[:, k])
        )
        return np.flatnonzero(known & (self.truth == k)), np.flatnonzero(known & (self.truth != k))

    def versus(self, other: "Scorecard") -> Difference:
        """The paired difference in error, with Bonett and Price's (2012) interval over groups."""
        at = self._positions_in(other)
        both = (self.times > 0) & (other.times[at] > 0)
        if not both.any():
            raise ValueError("No sample was held out in both results.")
        gaps = (self.wrong / self.times.clip(1) - (other.wrong / other.times.clip(1))[at]) * both
        # If only one result knew of groups, or it knew of larger ones, they hold for both.
        ours, theirs = self._numbers(), other._numbers()[at]
        groups = ours if ours.max() <= theirs.max() else theirs
        sizes, sums = np.bincount(groups, both), np.bincount(groups, gaps)
        # Two made-up groups, one won by each side, keep the interval open when none disagrees.
        typical = sizes @ sizes / sizes.sum()
        sizes, sums = np.r_[sizes, typical, typical], np.r_[sums, typical, -typical]
        centre = sums.sum() / sizes.sum()
        spread = np.linalg.norm(sums - centre * sizes) / sizes.sum()
        spread *= np.sqrt(max(self.inflation, other.inflation))
        for batch in (self.batch, None if other.batch is None else other.batch[at]):
            spread = max(spread, _between(batch, (gaps - centre) / both.sum(), both) ** 0.5)
        low, high = np.clip([centre - Z * spread, centre + Z * spread], -1, 1).tolist()
        p_value = 2 * ndtr(-abs(centre) / spread)
        return Difference(float(gaps[both].mean()), (low, high), float(p_value))

    def _positions_in(self, other: "Scorecard") -> Host:
        """Where the other result has each of these samples, which must have the same labels."""
        at, n = np.arange(len(self.samples)), len(other.samples)
        if len(at) != n:
            raise ValueError(f"The results must be of the same samples, not {len(at):,} and {n:,}.")
        named = not any(isinstance(each.samples, pd.RangeIndex) for each in (self, other))
        if named and not self.samples.equals(other.samples):
            unique = self.samples.is_unique and other.samples.is_unique
            if not unique or (at := other.samples.get_indexer(self.samples)).min() < 0:
                raise ValueError("The results must be of the same samples, but their IDs differ.")
        ours, theirs = (each.classes.astype(str)[each.truth] for each in (self, other))
        if (ours != theirs[at]).any():
            raise ValueError("The results must be of the same samples, but their labels differ.")
        return at

    def _numbers(self) -> Host:
        return np.arange(len(self.truth)) if self.groups is None else self.groups

    def _auc(self, k: int) -> Estimate:
        """The chance that a sample of class k scores higher for it than another sample does."""
        own, others = self.rated(k)
        if self.scores is None or not len(own) or not len(others):
            return Estimate()
        high, low, n = self.scores[own, k], self.scores[others, k], len(self.truth)
        beaten, beating = _share_below(high, low), 1 - _share_below(low, high)
        auc = float(beaten.mean())
        # DeLong's variance, with each group's contributions added up first (Obuchowski 1997).
        parts = np.zeros(n)
        parts[own], parts[others] = (beaten - auc) / len(own), (beating - auc) / len(others)
        variance = self.inflation * (np.bincount(self._numbers(), parts) ** 2).sum()
        variance = max(variance, _between(self.batch, parts, ~np.isnan(self.scores[:, k])))
        units = np.array([self.units(np.bincount(rows, minlength=n)) for rows in (own, others)])
        # Scores pooled from several folds' models rank worse than those of one model. In
        # simulations, it takes a second inflation of the upper end to allow for that.
        lower = auc_interval(auc, variance, *units)[0]
        upper = auc_interval(auc, variance * self.inflation, *(units / self.inflation))[1]
        return Estimate(auc, lower, upper)


def _between(batch: Host | None, parts: Host, counted: Host) -> float:
    """The variance of a sum of the samples' parts, as it shows between their batches.

    It is enlarged so that a normal interval becomes Student's, since batches are few.
    """
    if batch is None or (B := len(np.unique(batch[counted]))) < 2:
        return 0.0
    sums = np.bincount(batch[counted], parts[counted])
    return float(sums @ sums * B / (B - 1) * (stdtrit(B - 1, 1 - TAIL) / Z) ** 2)


def _units_among_batches(hits: Host, trials: Host, most: float) -> float:
    """How many independent trials would give a rate the variance that it has between batches.

    This follows Korn and Graubard (1998), with a jackknife over the batches. At the worst each
    batch is right or wrong as a whole, and so counts as one trial.
    """
    hits, trials = hits[trials > 0], trials[trials > 0]
    least = min(most, trials.sum() ** 2 / (trials @ trials))
    if (B := len(trials)) < 2:
        return least
    rate, without = hits.sum() / trials.sum(), (hits.sum() - hits) / (trials.sum() - trials)
    variance = (B - 1) * np.mean((without - rate) ** 2)
    variance *= (stdtrit(B - 1, 1 - TAIL) / Z) ** 2
    # Batches that happen to agree do not show that the next one will.
    most = 1 / (1 / most + ALIKE / least)
    return float(max(least, min(most, rate * (1 - rate) / variance) if variance > 0 else most))


def rate_interval(rate: float, n: float) -> tuple[float, float]:
    """The Clopper–Pearson interval for a rate measured on `n` independent trials."""
    hits, misses = rate * n, (1 - rate) * n
    low = betaincinv(hits, misses + 1, TAIL) if hits else 0.0
    high = betaincinv(hits + 1, misses, 1 - TAIL) if misses else 1.0
    return float(low), float(high)


def auc_interval(auc: float, observed: float, m: float, n: float) -> tuple[float, float]:
    """The areas that lie within 1.96 of their own standard errors of `auc` (Newcombe 2006).

    An area's variance, for m and n independent samples, is Hanley and McNeil's. Unlike the
    `observed` variance, it does not vanish when the classes happen to be separated. But it assumes
    a shape for the scores, so it is scaled up to the observed one where that is larger.
    """

    def variance(area: Host | float) -> Host | float:
        shape = (1 - area) / (2 - area) + area / (1 + area)
        return area * (1 - area) * (1 + max((m + n) / 2 - 1, 0) * shape) / (m * n)

    scale = max(observed / variance(auc), 1) if 0 < auc < 1 else 1
    areas = np.r_[auc, np.linspace(0, 1, 10_001)]
    plausible = areas[(areas - auc) ** 2 <= Z**2 * scale * variance(areas)]
    return float(plausible.min()), float(plausible.max())


def _share_below(values: Host, others: Host) -> Host:
    """For each value, the share of the others that are lower, counting a tie as half."""
    others = np.sort(others)
    below, not_above = others.searchsorted(values, "left"), others.searchsorted(values, "right")
    return (below + not_above) / (2 * len(others))
