"""Risk groups in place of class labels. A censored sample belongs to several, in part."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda._data.source import Source
from shrinkda._folds.labels import Labels, per_sample
from shrinkda._survival.curves import group_cutoffs, group_probabilities
from shrinkda._survival.outcome import Outcome, read_outcome

COPIES = 10**5  # in all, which stand for weights that are not small whole numbers


def encode_outcome(y: Any, source: Source) -> Outcome:
    """An event and a time for each of the samples, checked to be in their order."""
    outcome = read_outcome(y)
    times = pd.Series(outcome.time, y.index) if isinstance(y, pd.DataFrame) else outcome.time
    per_sample(times, source, "y")
    return outcome


def risk_groups(outcome: Outcome, n_groups: int, weights: Host | None = None) -> Labels:
    """Groups that share the events equally. A sample's code is its most likely group."""
    counted = outcome if weights is None else outcome[_repeated(weights)]
    n_events = np.count_nonzero(counted.event)
    if n_events < n_groups:
        raise ValueError(
            f"{n_groups} risk groups need at least as many events, but the {len(outcome):,} "
            f"training sample(s) have {n_events}. The event is True or 1 where it happened."
        )
    shares = group_probabilities(outcome, group_cutoffs(counted, n_groups), counted)
    codes = shares.argmax(axis=1)
    sizes = np.bincount(codes, minlength=n_groups)
    if not sizes.all():
        raise ValueError(
            f"So many events share a time that they cannot be split into {n_groups} risk groups. "
            "Use finer times, or a smaller n_groups."
        )
    return Labels(np.arange(n_groups), codes, sizes, shares)


def _repeated(weights: Host) -> Host:
    """Positions that recur in proportion to the weights, which SciPy's curves do not take."""
    if (weights % 1).any() or weights.sum() > COPIES + len(weights):
        weights = np.rint(weights * max(COPIES, 100 * len(weights)) / weights.sum())
    return np.repeat(np.arange(len(weights)), weights.astype(int))
