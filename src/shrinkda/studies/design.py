"""The outer folds of a study, for the true labels and for shuffles of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from shrinkda import _parameters as parameters
from shrinkda._array import Host
from shrinkda._folds.labels import Labels
from shrinkda._folds.plan import Splits
from shrinkda._folds.replicates import merge_groups
from shrinkda._folds.splitters import following, is_splitter, make_splits
from shrinkda._survival.outcome import Outcome as FollowUp
from shrinkda.studies.shuffles import Shuffler

MANY_FOLDS = 10


class Fold(NamedTuple):
    permutation: int  # 0 for the true labels
    codes: Host  # (n,) the class of every sample
    train: Host
    test: Host
    follow_up: FollowUp | None = None  # of every sample, in a study of survival


class OuterFolds:
    """Which samples each outer fold trains and is tested on, and with which labels.

    Attributes
    ----------
    groups : (n,) or None
        The user's groups, joined by the replicates. Inner folds must keep them whole.
    batch : (n,) or None
        Outer folds hold out whole batches, and train on no sample of a group that they test.
    n_folds, n_repeats : int
        The outer folds of the true labels, and the most that any sample is held out.
    """

    def __init__(
        self,
        cv: Any,
        n_repeats: int,
        labels: Labels,
        groups: Host | None,
        replicates: Host | None,
        rng: np.random.Generator,
        batch: Host | None = None,
    ) -> None:
        self.labels, self.replicates, self.batch = labels, replicates, batch
        self.groups = merge_groups(groups, replicates)
        self._cv, self._given_groups, self._rng = cv, groups, rng
        self._asked_repeats = parameters.count("n_repeats", n_repeats)
        self.splits = self._split(labels.codes, replicates)
        self._true_folds = list(self._folds(0, labels.codes, self.splits))
        if not self._true_folds and batch is not None:
            raise ValueError(
                "No batch can be left out: every sample of the other batches is of a group, or is "
                "a replicate, that it has too. To adjust for the batches without leaving them "
                "out, pass them as text in covariates."
            )
        if not self._true_folds:
            raise ValueError(
                "Every training sample of cv is a replicate of a test sample. Pass a count as cv."
            )
        self.n_folds = len(self._true_folds)
        self.n_repeats = int(np.bincount(np.concatenate([f.test for f in self._true_folds])).max())

    def folds(self, n_permutations: int = 0) -> Iterator[Fold]:
        """The folds of the true labels, and then those of each shuffle."""
        yield from self._true_folds
        shuffles = self._shuffles()
        for permutation in range(1, n_permutations + 1):
            yield from self._folds(permutation, *next(shuffles))

    def is_uneven(self) -> bool:
        """Whether a shuffle can change the classes' sizes, and with them the error of guessing."""
        if self.groups is None:
            return False
        cells = self.groups * len(self.labels.classes) + self.labels.codes
        return bool(np.ptp(np.unique(cells, return_counts=True)[1]))

    def _split(self, codes: Host, replicates: Host | None) -> Splits:
        groups, n_repeats = self._given_groups, self._asked_repeats
        if self.batch is None:
            return make_splits(self._cv, codes, groups, n_repeats, self._rng, replicates)
        try:
            return make_splits(self._cv, codes, self.batch, n_repeats, self._rng)
        except ValueError as error:
            raise ValueError(f"With batch, the groups of cv are the batches. {error}") from None

    def _folds(self, permutation: int, codes: Host, splits: Splits) -> Iterator[Fold]:
        for weights, padded in zip(splits.train, splits.test, strict=True):
            train, test = np.repeat(np.arange(len(codes)), weights), padded[padded >= 0]
            # Given pairs may still have replicates on both sides, and batches may share patients.
            for sets in (self.replicates, None if self.batch is None else self._given_groups):
                if sets is not None:
                    train = train[~np.isin(sets[train], sets[test])]
            if train.size and test.size:
                yield Fold(permutation, codes, train, test)

    def _shuffles(self) -> Iterator[tuple[Host, Splits]]:
        """Shuffled labels without end, each with folds that suit it as the true ones suit theirs.

        Folds that are stratified for the true labels alone would favour those.
        """
        shuffler = Shuffler(self.labels.codes, self.groups, self.replicates, blocks=self.batch)
        while self.batch is not None:  # Each batch keeps its mix of classes, and so its fold.
            yield shuffler.draw(self._rng)[0], self.splits
        if fixed := self._ignores_labels(shuffler):
            shuffler = self._by_fold() or self._by_size() or shuffler
        while True:
            codes, origin = shuffler.draw(self._rng)
            if fixed:  # each sample takes its place in the folds from where it took its label
                yield codes, following(self.splits, origin)
            else:
                yield codes, self._split(codes, self.replicates)

    def _ignores_labels(self, shuffler: Shuffler) -> bool:
        if not is_splitter(self._cv):
            return not parameters.is_count(self._cv)
        true = self._split(self.labels.codes, None)
        others = (self._split(shuffler.draw(self._rng)[0], None) for _ in range(3))
        return all(np.array_equal(true.test, other.test) for other in others)

    def _by_fold(self) -> Shuffler | None:
        """The folds of one partition may stand for sites or patients that were not named as groups.

        Samples of one fold may then be alike, which a shuffle must not undo.
        """
        if self._given_groups is not None or self.n_repeats > 1:
            return None
        codes, block = self.labels.codes, np.zeros_like(self.labels.codes)
        for number, fold in enumerate(self._true_folds, 1):
            block[fold.test] = number
        block -= block.min()
        mixed = _has_two_classes(block, codes)
        if mixed.mean() >= 0.5:
            return Shuffler(codes, self.groups, self.replicates, blocks=block)
        # A few folds of one class each are only sorted labels, cut without shuffling.
        if not mixed.any() and self.n_folds >= MANY_FOLDS:
            return Shuffler(codes, merge_groups(block, self.replicates), self.replicates)
        return None

    def _by_size(self) -> Shuffler | None:
        """Groups of like size trade places, so that folds stay about as balanced as they were."""
        if self.groups is None:
            return None
        sizes = np.bincount(self.groups)
        edges = np.quantile(sizes, np.linspace(0, 1, 1 + min(len(sizes) // 5, 10))[1:-1])
        block = np.searchsorted(edges, sizes)[self.groups]
        if _has_two_classes(block, self.labels.codes).mean() < 0.75:
            return None  # the size gives the class away, so few labels would change
        return Shuffler(self.labels.codes, self.groups, self.replicates, blocks=block)


def _has_two_classes(block: Host, codes: Host) -> Host:
    """(n,) whether each sample's block holds more than one class."""
    of_block = np.empty(block.max() + 1, dtype=int)
    of_block[block] = codes
    return np.bincount(block, codes != of_block[block])[block] > 0
