"""What a worker does with some outer folds: select genes, fit and predict."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkda._array import Host
from shrinkda._array.rows import ALL, Index
from shrinkda._folds.labels import Labels
from shrinkda._folds.nuisance import Nuisances
from shrinkda.studies import loop
from shrinkda.studies.batched import fit_folds
from shrinkda.studies.data import Shared
from shrinkda.studies.design import Fold
from shrinkda.studies.nesting import Grouping, Nested
from shrinkda.studies.outcomes import Calls, FoldResult


@dataclass(frozen=True)
class Job:
    """All that a worker needs to run any folds. A selector of None keeps every gene."""

    data: Shared
    labels: Labels
    grouping: Grouping
    nuisances: Nuisances | None
    selectors: list[Nested | None]
    classifiers: list[Nested]
    detailed: bool  # whether to report probabilities and genes, for the true labels
    average_ties: bool

    def __call__(self, folds: list[Fold]) -> list[FoldResult]:
        outcomes = [FoldResult(f.permutation, f.test, f.codes[f.test], [], []) for f in folds]
        with self.data.on_its_device():
            for selector in self.selectors:
                n_genes, calls = self._with_selector(selector, folds)
                for i, (fold, outcome) in enumerate(zip(folds, outcomes, strict=True)):
                    outcome.n_genes.append(n_genes.get(i, 0))
                    outcome.calls.append([own.get(i) or self._guess(fold) for own in calls])
        return outcomes

    def _with_selector(
        self, selector: Nested | None, folds: list[Fold]
    ) -> tuple[dict[int, int], list[dict[int, Calls]]]:
        """The gene count and each classifier's calls, by fold, where there is anything to learn."""
        usable = {i: fold for i, fold in enumerate(folds) if np.ptp(fold.codes[fold.train])}
        genes, n_genes = None, dict.fromkeys(usable, self.data.X.shape[1])
        if selector is not None:
            chosen = dict(zip(usable, self._select(selector, list(usable.values())), strict=True))
            n_genes = {i: len(own) for i, own in chosen.items() if len(own)}
            genes = [chosen[i] for i in n_genes]
        found = (
            self._classify(each, [folds[i] for i in n_genes], genes) for each in self.classifiers
        )
        return n_genes, [dict(zip(n_genes, calls, strict=True)) for calls in found]

    def _select(self, selector: Nested, folds: list[Fold]) -> list[Host]:
        known = self.labels, self.grouping
        if selector.view is None or self._has_batches():
            return [loop.select(selector, self.data, fold, *known) for fold in folds]
        with self.data.opened_for(selector.estimator, selector.view) as data:
            found = fit_folds(
                selector.estimator, data, folds, None, *known, self.nuisances, selecting=True
            )
        return [calls.genes for calls in found]

    def _classify(self, model: Nested, folds: list[Fold], genes: list[Host] | None) -> list[Calls]:
        known = self.labels, self.grouping
        if model.view is not None and not self._has_batches():
            with self.data.opened_for(model.estimator, model.view) as data:
                # A portable rule fills a new sample's gaps from its own genes, and a fit does not.
                if not (data.data.gaps and model.view.kind == "ranks"):
                    given = model.estimator, data, folds, genes, *known, self.nuisances
                    found = fit_folds(*given, average_ties=self.average_ties)
                    pairs = zip(found, folds, strict=True)
                    return [own if self._is_detailed(fold) else own.brief() for own, fold in pairs]
        columns: Sequence[Index] = [ALL] * len(folds) if genes is None else genes
        return [
            loop.classify(model, self.data, fold, own, *known, detailed=self._is_detailed(fold))
            for fold, own in zip(folds, columns, strict=True)
        ]

    def _has_batches(self) -> bool:
        """A left-out batch is called through a signature, which takes a whole fit of its own."""
        return self.nuisances is not None and self.nuisances.batch is not None

    def _is_detailed(self, fold: Fold) -> bool:
        return self.detailed and not fold.permutation

    def _guess(self, fold: Fold) -> Calls:
        """With no gene or a single class to learn from, only the classes' shares are left."""
        sizes = np.bincount(fold.codes[fold.train], minlength=len(self.labels.classes))
        probabilities = np.tile(sizes / len(fold.train), (len(fold.test), 1))
        codes = probabilities.argmax(axis=1)
        errors = float(np.count_nonzero(codes != fold.codes[fold.test]))
        return Calls(errors, codes, probabilities, risks=np.zeros(len(codes)))
