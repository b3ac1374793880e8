"""The linear rule in which every method ends, and its probabilities."""

from dataclasses import dataclass

import numpy as np

from shrinkda._backend import Array, Host, namespace, place_of
from shrinkda._maths.blocks import Workspace
from shrinkda._maths.matrix import Matrix, is_complete
from shrinkda._maths.source import Source


@dataclass(frozen=True)
class LinearRule:
    """score_k(x) = coef_k · (x[genes] − centre) + intercept_k."""

    genes: Host  # (g,) ascending positions
    centre: Array  # (g,) training means, which also stand in for a gene that was not measured
    coef: Array  # (K, g)
    intercept: Array  # (K,)
    fill: Array = None  # (g,) what a missing value counts as; by default the centre

    def __post_init__(self) -> None:
        if self.fill is None:
            object.__setattr__(self, "fill", self.centre)

    def scores(self, source: Source, work: Workspace) -> Array:
        """(n, K) scores, computed where `work` is."""
        xp, place = work.xp, work.place
        complete = is_complete(source, work)
        if len(self.genes) < source.shape[1]:
            source = source.subset(genes=self.genes)
        source = source.stored("csr")
        centre, coef = place.array(self.centre), place.array(self.coef)
        gap = None if complete else place.array(self.fill) - centre

        def kernel(rows: slice) -> Array:
            block = source.dense(place, rows) - centre
            return (block if complete else xp.where(xp.isnan(block), gap, block)) @ coef.mT

        blocks = work.slices(source.shape[0], len(self.genes) + 1, least=8, fine=8)
        return work.join(kernel, blocks, axis=0) + place.array(self.intercept)

    def training_scores(self, data: Matrix) -> Array:
        """(n, K) scores of samples that have been checked and filled in already."""

        def kernel(at: slice) -> Array:
            return (data.read(genes=self.genes[at]) - self.centre[at]) @ self.coef[:, at].mT

        return data.work.sum(kernel, data.work.slices(len(self.genes), data.n)) + self.intercept


def softmax(scores: Array, axis: int = -1) -> Array:
    xp = namespace(scores)
    odds = xp.exp(scores - xp.max(scores, axis=axis, keepdims=True))
    return odds / xp.sum(odds, axis=axis, keepdims=True)


def scatter_genes(values: Array, genes: Host, p: int) -> Array:
    """(·, p) from the (·, g) values of some genes, with zeros for the others."""
    if len(genes) == p:
        return values
    place = place_of(values)
    position = np.full(p, len(genes))
    position[genes] = np.arange(len(genes))
    padded = place.xp.concat([values, place.zeros(*values.shape[:-1], 1)], axis=-1)
    return place.xp.take(padded, place.index(position), axis=-1)
