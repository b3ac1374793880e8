"""Harrell's concordance index: how often the sample with the higher risk has the earlier event.

A pair is comparable if one sample has its event while the other is still followed. A time that is
censored outlasts an event at the same time, and a tie in risk counts a half.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri

from shrinkda._survival.outcome import Outcome

Floats = NDArray[np.float64]

DIRECT = 256  # Up to this many samples, it is quickest to compare every pair.


@dataclass(frozen=True)
class Pairs:
    """The comparable pairs that each sample is in."""

    count: Floats  # (n,)
    balance: Floats  # (..., n) concordant minus discordant, for each risk score

    @property
    def concordance(self) -> Floats:
        """(...) the index of each risk score. Without comparable pairs it is a half."""
        return 0.5 + self.balance.sum(axis=-1) / (2 * max(self.count.sum(), 1))

    def standard_error(self, groups: NDArray[np.integer] | None = None) -> float:
        """The infinitesimal jackknife over samples, or over their `groups`, for one risk score."""
        influence = (self.balance - (2 * self.concordance - 1) * self.count) / self.count.sum()
        if groups is not None:
            influence = np.bincount(groups, influence)
        return float(np.linalg.norm(influence))

    def interval(
        self, groups: NDArray[np.integer] | None = None, inflation: float = 1.0
    ) -> tuple[float, float]:
        """A 95% interval, symmetric in the log odds. `inflation` multiplies the variance."""
        index = float(self.concordance)
        if index in (0, 1):
            # The jackknife sees no variance here. Half the samples make independent pairs.
            bound = 0.025 ** (2 * inflation / np.count_nonzero(self.count))
            return (bound, 1.0) if index else (0.0, 1 - bound)
        margin = ndtri(0.975) * np.sqrt(inflation) * self.standard_error(groups)
        low, high = expit(logit(index) + np.array([-margin, margin]) / (index * (1 - index)))
        return float(low), float(high)


def compare_pairs(outcome: Outcome, risk: NDArray[np.floating]) -> Pairs:
    """Count the pairs for risk scores of shape (..., n), in n log² n steps for each."""
    # Samples share a stage if they have the same time and status. Events come first.
    stage = 2 * np.unique(outcome.time, return_inverse=True)[1] + ~outcome.event
    order = np.argsort(stage)
    # A score that falls with the stage is right in every pair, so its balance is their count.
    scores = np.vstack([-stage, risk.reshape(-1, len(stage))])
    balance = np.empty(scores.shape)
    balance[:, order] = _balance(scores[:, order], stage[order], outcome.event[order])
    return Pairs(balance[0], balance[1:].reshape(risk.shape))


def comparable_pairs(outcome: Outcome, risk: NDArray[np.floating]) -> Pairs:
    """As `compare_pairs`, for a result that would mean nothing without any."""
    pairs = compare_pairs(outcome, risk)
    if not pairs.count.any():
        raise ValueError("No sample outlasts another's event, so there is nothing to compare.")
    return pairs


def _balance(risk: Floats, stage: NDArray[np.integer], event: NDArray[np.bool_]) -> Floats:
    """(T, n) for samples in order of stage: the pairs in each half, and then those between."""
    n = len(stage)
    if n <= DIRECT:
        comparable = event[:, None] & (stage[:, None] < stage)
        return np.stack([_direct_balance(score, comparable) for score in risk])
    steps = np.flatnonzero(np.diff(stage)) + 1
    if not steps.size:
        return np.zeros(risk.shape)
    middle = steps[np.abs(steps - n / 2).argmin()]
    halves = slice(middle), slice(middle, n)
    balance = np.hstack([_balance(risk[:, half], stage[half], event[half]) for half in halves])
    early, late = np.flatnonzero(event[:middle]), halves[1]
    for row, score in zip(balance, risk, strict=True):
        row[early] += _lower_minus_higher(score[late], score[early])
        row[late] -= _lower_minus_higher(score[early], score[late])
    return balance


def _direct_balance(risk: Floats, comparable: NDArray[np.bool_]) -> Floats:
    higher = risk[:, None] > risk
    signs = (higher & comparable).view(np.int8) - (higher.T & comparable).view(np.int8)
    return (signs + signs.T).sum(axis=0, dtype=np.int16).astype(float)


def _lower_minus_higher(others: Floats, values: Floats) -> NDArray[np.integer]:
    """For each value, the number of `others` below it, minus the number above it."""
    others = np.sort(others)
    return others.searchsorted(values, "left") + others.searchsorted(values, "right") - len(others)
