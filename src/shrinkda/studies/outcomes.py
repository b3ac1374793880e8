"""What a job reports for each fold, and the sums over all folds."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda._stats.metrics import Scorecard
from shrinkda.studies.design import OuterFolds

INFLATION = 2  # of the binomial variance, because the folds share their training samples


class Calls(NamedTuple):
    """One classifier's verdicts on a fold's m held-out samples."""

    errors: float  # a mean, where tied models were all tried
    codes: Host  # (m,) with −1 for a label that is none of the classes
    probabilities: Host | None = None  # (m, K)
    genes: Host = np.arange(0)  # those that it used
    risks: Host | None = None  # (m,) in a study of survival
    unadapted: Host | None = None  # (m,) the codes before adapting to a left-out batch

    def brief(self) -> "Calls":
        """All that a permutation needs."""
        return Calls(self.errors, self.codes, risks=self.risks)


class FoldResult(NamedTuple):
    permutation: int
    test: Host  # (m,) positions
    truth: Host  # (m,) their classes, under this permutation
    n_genes: list[int]  # by selector
    calls: list[list[Calls]]  # by selector and classifier


class Verdicts:
    """One classifier's calls under the true labels, summed over folds."""

    def __init__(self, design: OuterFolds) -> None:
        self.labels, self._groups, self._batch = design.labels, design.groups, design.batch
        n, K = len(self.labels.codes), len(self.labels.classes)
        self.times = np.zeros(n)  # how often each sample was held out
        self._called = np.zeros((n, K), np.uint32)  # A label that is no class is only in `times`.
        self._errors = 0.0

    def add(self, test: Host, calls: Calls) -> None:
        np.add.at(self.times, test, 1)
        known = calls.codes >= 0
        np.add.at(self._called, (test[known], calls.codes[known]), 1)
        self._errors += calls.errors

    def error(self) -> float:
        return float(self._errors / self.times.sum())

    def scorecard(self, names: pd.Index | None, probabilities: Host | None = None) -> Scorecard:
        samples = pd.RangeIndex(len(self.times)) if names is None else names
        classes, truth = pd.Index(self.labels.classes), self.labels.codes
        counts = self.times, self._called
        return Scorecard(
            samples, classes, truth, *counts, probabilities, self._groups, INFLATION, self._batch
        )


class Tally:
    """All that `evaluate` keeps of its one classifier's outcomes."""

    def __init__(self, design: OuterFolds, n_genes: int, n_permutations: int) -> None:
        n, K = len(design.labels.codes), len(design.labels.classes)
        self.verdicts = Verdicts(design)
        self._adapting_saved: int | None = None  # errors, if any fold was adapted to its batches
        self.uses = np.zeros(n_genes)  # the number of folds that used each gene
        self._sums: Host | None = np.zeros((n, K))
        self._wrong, self._tested = np.zeros((2, n_permutations + 1, K))
        self._balanced, self._weights = design.is_uneven(), np.ones(n)
        if self._balanced and design.groups is not None:
            self._weights /= np.bincount(design.groups)[design.groups]

    def add(self, outcome: FoldResult) -> None:
        permutation, test, truth, _, [[calls]] = outcome
        np.add.at(self._tested[permutation], truth, self._weights[test])
        np.add.at(self._wrong[permutation], truth, self._weights[test] * (calls.codes != truth))
        if permutation:
            return
        self.verdicts.add(test, calls)
        self.uses[calls.genes] += 1
        if calls.unadapted is not None:
            saved = int(np.count_nonzero(calls.unadapted != truth) - calls.errors)
            self._adapting_saved = (self._adapting_saved or 0) + saved
        if calls.probabilities is None or self._sums is None:
            self._sums = None
        else:
            np.add.at(self._sums, test, calls.probabilities)

    def probabilities(self) -> Host | None:
        """(n, K) averaged over repeats, with NaN for a sample that was never held out."""
        times = self.verdicts.times[:, None]
        return None if self._sums is None else self._sums / np.where(times, times, np.nan)

    def unadapted_error(self) -> float | None:
        if self._adapting_saved is None:
            return None
        return self.verdicts.error() + float(self._adapting_saved / self.verdicts.times.sum())

    def p_value(self) -> float:
        """The share of labellings, the true one among them, that did no worse than the true one.

        Where shuffles change the classes' sizes, plain errors would reward the most lopsided
        labelling. Each class then counts equally, and so does each group within it.
        """
        if self._balanced:
            rates = np.nanmean(self._wrong / np.where(self._tested, self._tested, np.nan), axis=1)
        else:
            rates = self._wrong.sum(axis=1) / self._tested.sum(axis=1)
        return float(np.mean(rates <= rates[0] + 1e-12))
