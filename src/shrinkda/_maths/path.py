"""Run a thresholded method over folds and a grid. A single fit is one fold and one cell."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeAlias

import numpy as np

from shrinkda._backend import Array, Host, to_numpy
from shrinkda._maths.folds import Folds, Splits, held_out_folds
from shrinkda._maths.held_out import HeldOut
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.moments import Moments, varying_genes
from shrinkda._maths.rule import LinearRule

# A gene's strength is the threshold at which it drops out. (alpha's number, genes) -> (F, g)
Strengths: TypeAlias = Callable[[int, Host], Array]


class Path(Protocol):
    """A method fitted on a batch of folds, up to the choice of a threshold."""

    moments: Moments

    def strength(self) -> Array:
        """(A, p) the strengths in the batch's first fold."""

    def fold_strengths(self, folds: slice, *, light: bool) -> Strengths:
        """A way to look strengths up later. If `light`, nothing else will be asked of the path."""

    def scores(self, folds: slice, thresholds: Host) -> Iterator[tuple[slice, Array]]:
        """Held-out scores (F, C, K, m), for one group of folds after another."""

    def rule(self, alpha: int, threshold: float, genes: Host) -> tuple[LinearRule, Array]:
        """The first fold's rule at one cell, and its (K, g) thresholded statistics."""


class Method(Protocol):
    @property
    def priors(self) -> Host: ...

    def fold_bytes(self, data: Matrix) -> int: ...

    def fit(self, data: Matrix, folds: Folds) -> Any: ...

    def grid(self, strength: Array, count: int, max_genes: int | None) -> Host: ...


class PathSearch:
    """Fits the first batch of folds, which holds the fit on all samples, and others on demand."""

    def __init__(self, method: Method, data: Matrix, y: Host, splits: Splits) -> None:
        self.method, self.data, self.y, self.splits = method, data, y, splits
        self.n_classes = int(y.max()) + 1
        fold_bytes = method.fold_bytes(data)
        data.work.require(fold_bytes, "One fold's class means", "Use fewer genes or float32")
        self._batches = data.work.batches(len(splits), fold_bytes)
        self.path = self._fit(self._batches[0])
        varying_genes(self.path.moments)
        self.strength = self.path.strength()  # (A, p)
        self._fold_strengths: list[Strengths] = []

    def _fit(self, batch: slice) -> Any:
        folds = Folds(self.data.place, self.y, self.n_classes, self.splits[batch])
        return self.method.fit(self.data, folds)

    def gene_counts(self, thresholds: Host) -> Host:
        """(A, T) the genes that the fit on all samples keeps."""
        return count_above(self.data, self.strength, thresholds)

    def held_out(self, thresholds: Host) -> HeldOut:
        held_out = HeldOut(self.data.work, self.y, self.splits, thresholds.size, self.method.priors)
        for batch in self._batches:
            first = batch.start == 0
            folds = held_out_folds(batch)
            if folds.stop > folds.start:
                path: Path = self.path if first else self._fit(batch)
                for group, scores in path.scores(folds, thresholds):
                    held_out.put(batch.start + group.start, scores)
                self._fold_strengths.append(path.fold_strengths(folds, light=not first))
                del path  # before the next batch is fitted
        return held_out

    def rule(self, alpha: int, threshold: float) -> tuple[LinearRule, Array]:
        genes = np.flatnonzero(to_numpy(self.strength[alpha, :] > threshold))
        return self.path.rule(alpha, threshold, genes)

    def frequency(self, alpha: int, threshold: float, genes: Host) -> Host:
        """(g,) the share of the folds that keep each of `genes` at one cell."""
        kept = [to_numpy(look_up(alpha, genes) > threshold) for look_up in self._fold_strengths]
        return np.concatenate(kept).mean(axis=0)


def count_above(data: Matrix, strength: Array, thresholds: Host) -> Host:
    """(A, T) how many of the (A, p) strengths exceed each of the (A, T) or (1, T) thresholds."""
    xp, work, cuts = data.xp, data.work, data.place.array(thresholds[..., None])
    blocks = work.slices(strength.shape[1], strength.shape[0] * thresholds.shape[1])
    return to_numpy(
        work.sum(lambda at: xp.count_nonzero(strength[:, at][:, None, :] > cuts, axis=2), blocks)
    )
