"""The linear rule in which every method ends, and its probabilities."""

from dataclasses import dataclass

import numpy as np

from shrinkda._array import Array, Host, Place, namespace, place_of
from shrinkda._array.tiling import Tiling
from shrinkda._data.source import Source


@dataclass(frozen=True)
class LinearRule:
    """score_k(x) = coef_k · (x[genes] − centre) + intercept_k.

    A rule with a `normal` class has |x[genes] − normal| − distance in place of x[genes] − centre.
    """

    genes: Host  # (g,) ascending positions
    centre: Array  # (g,) training means, which also stand in for a gene that was not measured
    coef: Array  # (K, g)
    intercept: Array  # (K,)
    fill: Array  # (g,) what a missing value counts as
    normal: Array | None = None  # (g,) the means of the normal class
    distance: Array | None = None  # (g,) the training samples' mean distances from them

    @property
    def mean_term(self) -> Array:
        """(g,) the training mean of what the coefficients multiply."""
        return self.centre if self.distance is None else self.distance

    def moved(self, place: Place) -> "LinearRule":
        genes, *parts = vars(self).values()
        return LinearRule(genes, *(x if x is None else place.array(x) for x in parts))

    def scores(
        self, source: Source, tiling: Tiling, *, complete: bool, lined: Host | None = None
    ) -> Array:
        """(n, K) scores, computed where `tiling` is. `complete` says that no value is missing.

        The (g,) genes that are `lined` have their gaps filled by `on_own_line`.
        """
        xp, place, rule = tiling.place.xp, tiling.place, self.moved(tiling.place)
        if len(self.genes) < source.shape[1]:
            source = source.subset(genes=self.genes)
        source = source.stored("csr")
        on_line = None if lined is None else place.array(lined, xp.bool)

        def kernel(rows: slice) -> Array:
            block = source.dense(place, rows)
            if not complete:
                gaps = xp.isnan(block)
                block = xp.where(gaps, rule.fill, block)
                if on_line is not None:
                    block = on_own_line(block, gaps & on_line, rule.centre)
            if rule.normal is not None:
                block = xp.abs(block - rule.normal)
            return (block - rule.mean_term) @ rule.coef.mT

        blocks = tiling.even(
            source.shape[0], tiling.block // (len(self.genes) + 1), len(self.genes)
        )
        return tiling.join(kernel, blocks, axis=0) + rule.intercept


def on_own_line(values: Array, gaps: Array, centre: Array) -> Array:
    """(n, g) normal scores, with their gaps filled from each sample's own genes.

    On another platform the training mean is the wrong level for a gap, so the sample's other genes
    are regressed on the centre, with a little ridge, to say where it would lie.
    """
    xp = namespace(values)
    seen, apart = xp.astype(~gaps, values.dtype), xp.where(gaps, 0.0, values - centre)
    count, total, squares = xp.sum(seen, axis=1) + 1, seen @ centre, seen @ centre**2 + 1
    moved = xp.sum(apart, axis=1)
    slope = (count * (apart @ centre) - total * moved) / (count * squares - total**2)
    shift = (moved - slope * total) / count
    return xp.where(gaps, shift[:, None] + (1 + slope[:, None]) * centre, values)


def softmax(scores: Array, axis: int = -1) -> Array:
    xp = namespace(scores)
    odds = xp.exp(scores - xp.max(scores, axis=axis, keepdims=True))
    return odds / xp.sum(odds, axis=axis, keepdims=True)


def risk_weights(n_groups: int) -> Host:
    """(K,) the weights that turn the groups' scores into a risk: their slope over the groups.

    With two groups the risk is the log odds of the second. With any number it is linear in the
    genes, so it keeps ranking samples whose probabilities have rounded to 0 or 1.
    """
    steps = np.arange(n_groups) - (n_groups - 1) / 2
    return steps / (steps @ steps)


def scatter_genes(values: Array, genes: Host, p: int) -> Array:
    """(·, p) from the (·, g) values of some genes, with zeros for the others."""
    if len(genes) == p:
        return values
    place = place_of(values)
    position = np.full(p, len(genes))
    position[genes] = np.arange(len(genes))
    padded = place.xp.concat([values, place.zeros(*values.shape[:-1], 1)], axis=-1)
    return place.xp.take(padded, place.index(position), axis=-1)
