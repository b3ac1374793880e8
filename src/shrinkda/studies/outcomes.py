"""What a job reports for each fold, and the sums over all folds."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from shrinkda._backend import Host
from shrinkda.studies.design import Design

INFLATION = 2  # of the binomial variance, because the folds share their training samples


class Calls(NamedTuple):
    """One classifier's verdicts on a fold's m held-out samples."""

    errors: float  # a mean, where tied models were all tried
    codes: Host  # (m,) with −1 for a label that is none of the classes
    probabilities: Host | None = None  # (m, K)
    genes: Host = np.arange(0)  # those that it used


class Outcome(NamedTuple):
    permutation: int
    test: Host  # (m,) positions
    truth: Host  # (m,) their classes, under this permutation
    n_genes: list[int]  # by selector
    calls: list[list[Calls]]  # by selector and classifier


class Verdicts:
    """One classifier's calls under the true labels, summed over folds."""

    def __init__(self, design: Design) -> None:
        self.labels, self._groups = design.labels, design.groups
        n, K = len(self.labels.codes), len(self.labels.classes)
        self.times = np.zeros(n)  # how often each sample was held out
        self._counts = np.zeros((K, K + 1))  # the last column is for labels that are no class
        self._errors = 0.0

    def add(self, test: Host, calls: Calls) -> None:
        np.add.at(self.times, test, 1)
        np.add.at(self._counts, (self.labels.codes[test], calls.codes), 1)
        self._errors += calls.errors

    def error(self) -> float:
        return float(self._errors / self.times.sum())

    def shares(self) -> Host:
        """(K,) each class's share of the held-out samples."""
        return self._counts.sum(axis=1) / self.times.sum()

    def class_errors(self) -> Host:
        """(K,) with NaN for a class that was never held out."""
        tested = self._counts.sum(axis=1)
        return 1 - np.diag(self._counts) / np.where(tested, tested, np.nan)

    def confusion(self) -> Host:
        """(K, K) samples by true and predicted class, averaged over repeats."""
        return self._counts[:, :-1] * np.count_nonzero(self.times) / self.times.sum()

    def trials(self) -> float:
        """The number of independent trials that the error is worth.

        It is Kish's effective number of samples or groups, less an allowance for shared training.
        """
        weights = self.times if self._groups is None else np.bincount(self._groups, self.times)
        return float(weights.sum() ** 2 / (weights @ weights)) / INFLATION

    def interval(self) -> tuple[float, float]:
        return error_interval(self.error(), self.trials())


class Tally:
    """All that `evaluate` keeps of its one classifier's outcomes."""

    def __init__(self, design: Design, n_genes: int, n_permutations: int) -> None:
        n, K = len(design.labels.codes), len(design.labels.classes)
        self.verdicts = Verdicts(design)
        self.uses = np.zeros(n_genes)  # the number of folds that used each gene
        self._sums: Host | None = np.zeros((n, K))
        self._wrong, self._tested = np.zeros((2, n_permutations + 1, K))
        self._balanced, self._weights = design.is_uneven(), np.ones(n)
        if self._balanced and design.groups is not None:
            self._weights /= np.bincount(design.groups)[design.groups]

    def add(self, outcome: Outcome) -> None:
        permutation, test, truth, _, [[calls]] = outcome
        np.add.at(self._tested[permutation], truth, self._weights[test])
        np.add.at(self._wrong[permutation], truth, self._weights[test] * (calls.codes != truth))
        if permutation:
            return
        self.verdicts.add(test, calls)
        self.uses[calls.genes] += 1
        if calls.probabilities is None or self._sums is None:
            self._sums = None
        else:
            np.add.at(self._sums, test, calls.probabilities)

    def probabilities(self) -> Host | None:
        """(n, K) averaged over repeats, with NaN for a sample that was never held out."""
        times = self.verdicts.times[:, None]
        return None if self._sums is None else self._sums / np.where(times, times, np.nan)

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


def error_interval(error: float, n: float) -> tuple[float, float]:
    """The 95% Clopper–Pearson interval for a rate measured on `n` independent trials."""
    wrong, right = error * n, (1 - error) * n
    low = betaincinv(wrong, right + 1, 0.025) if wrong else 0.0
    high = betaincinv(wrong + 1, right, 0.975) if right else 1.0
    return float(low), float(high)
