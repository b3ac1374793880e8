"""Nested cross-validation of a model of survival."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._survival.concordance import Pairs, compare_pairs
from shrinkda._survival.curves import log_rank, repetition
from shrinkda._survival.outcome import Outcome as FollowUp
from shrinkda._survival.results import SurvivalValidation
from shrinkda.studies import notes
from shrinkda.studies.design import Fold, OuterFolds
from shrinkda.studies.outcomes import INFLATION, FoldResult
from shrinkda.studies.shuffles import Shuffler


@dataclass(frozen=True, repr=False, eq=False)
class SurvivalEvaluation(SurvivalValidation):
    """What `evaluate` found for a model of survival.

    Attributes
    ----------
    concordance : float
        Harrell's index, over the pairs of samples that were held out together. Chance gives 0.5.
    interval : (float, float)
        A 95% interval for it.
    logrank_statistic, logrank_p_value : float
        The log-rank test of the held-out risk groups. The p-value is that of half the statistic,
        since each sample's time helped to place the others in their groups.
    samples : DataFrame
        Each held-out sample's `event` and `time`, its `risk` averaged over repeats, and the
        `group` with the highest average probability.
    groups : DataFrame
        Each group's `samples`, `events` and `median_survival`.
    p_value : float or None
        Of the concordance, from permutations of the follow-up, if they were asked for.
    selection_frequency, n_genes, n_folds, n_repeats, notes
        As in `Evaluation`.
    """

    selection_frequency: pd.Series
    n_genes: float
    p_value: float | None
    n_folds: int
    n_repeats: int
    notes: tuple[str, ...]

    def _lines(self) -> list[str]:
        return [
            *super()._lines(),
            *self.notes,
            f"{len(self.samples):,} samples, {self.n_folds:,} outer folds, "
            f"{self.n_genes:,.0f} of {len(self.selection_frequency):,} genes on average",
            *([] if self.p_value is None else [f"Permutation p-value {self.p_value:.3g}"]),
        ]


class SurvivalDesign(OuterFolds):
    """Its `labels` only stratify the folds. Each fold learns groups of its own from `follow_up`."""

    def __init__(self, follow_up: FollowUp, *design: Any) -> None:
        super().__init__(*design)
        self.follow_ups = [follow_up]  # the true one, and then each shuffle that has been drawn
        tested = (follow_up[fold.test] for fold in self._true_folds)
        if not any(compare_pairs(part, part.time).count.any() for part in tested):
            raise ValueError(
                "Concordance compares samples that are held out together, but no fold of cv holds "
                "an event and a sample that outlasts it. Use fewer, larger folds."
            )

    def folds(self, n_permutations: int = 0) -> Iterator[Fold]:
        true = self.follow_ups[0]
        yield from (fold._replace(follow_up=true) for fold in self._true_folds)
        if not n_permutations:
            return
        # Equal follow-ups count as one class, so that a patient's samples keep sharing theirs.
        _, first, kind = np.unique(true.records(), return_index=True, return_inverse=True)
        shuffler = Shuffler(kind, self.groups, self.replicates, blocks=self.batch)
        for permutation in range(1, n_permutations + 1):
            donor = first[shuffler.draw(self._rng)[0]]
            codes, shuffled = self.labels.codes[donor], true[donor]
            self.follow_ups.append(shuffled)
            folds = self._folds(permutation, codes, self._split(codes, self.replicates))
            yield from (fold._replace(follow_up=shuffled) for fold in folds)


class SurvivalTally:
    """Sums over the outer folds.

    Risks from different folds are never compared. A fold that holds out early deaths trains on
    fewer, which would pull the concordance of a useless model below a half.
    """

    def __init__(self, design: SurvivalDesign, n_genes: int, n_permutations: int) -> None:
        n, K = len(design.labels.codes), len(design.labels.classes)
        self._design, self._uses = design, np.zeros(n_genes)
        self._times, self._risks, self._count, self._balance = np.zeros((4, n))
        self._probabilities = np.zeros((n, K))
        self._by_permutation = np.zeros((n_permutations + 1, 2))  # the balance, and the count

    def add(self, outcome: FoldResult) -> None:
        permutation, test, [[calls]] = outcome.permutation, outcome.test, outcome.calls
        assert calls.risks is not None
        pairs = compare_pairs(self._design.follow_ups[permutation][test], calls.risks)
        self._by_permutation[permutation] += pairs.balance.sum(), pairs.count.sum()
        if permutation:
            return
        assert calls.probabilities is not None
        self._uses[calls.genes] += 1
        np.add.at(self._times, test, 1)
        np.add.at(self._risks, test, calls.risks)
        np.add.at(self._probabilities, test, calls.probabilities)
        np.add.at(self._count, test, pairs.count)
        np.add.at(self._balance, test, pairs.balance)

    def result(self, names: pd.Index | None, genes: pd.Index | None) -> SurvivalEvaluation:
        samples = pd.RangeIndex(len(self._times)) if names is None else names
        design, seen, pairs = self._design, self._times > 0, Pairs(self._count, self._balance)
        follow_up, group = design.follow_ups[0][seen], self._probabilities[seen].argmax(axis=1)
        test = log_rank(follow_up, group)
        repeated = repetition(follow_up, None if design.groups is None else design.groups[seen])
        merit = self._by_permutation[:, 0] / np.maximum(self._by_permutation[:, 1], 1)
        table = pd.DataFrame(follow_up.records(), samples[seen])
        return SurvivalEvaluation(
            concordance=float(pairs.concordance),
            interval=pairs.interval(design.groups, INFLATION),
            logrank_statistic=test.statistic,
            logrank_p_value=test.p_value(INFLATION * repeated),
            samples=table.assign(risk=self._risks[seen] / self._times[seen], group=group),
            selection_frequency=pd.Series(self._uses / design.n_folds, genes, name="frequency"),
            n_genes=float(self._uses.sum() / design.n_folds),
            p_value=float(np.mean(merit >= merit[0] - 1e-12)) if len(merit) > 1 else None,
            n_folds=design.n_folds,
            n_repeats=design.n_repeats,
            notes=tuple(notes.on_replicates(design, samples)),
        )
