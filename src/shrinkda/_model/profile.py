"""What the training samples look like, for checking new samples against.

Two sets of genes are described: the rule's heaviest, and some evenly spaced among all. A rule of
a few genes cannot tell another tissue or another scale from one of its classes, but those can.
The classes' means and deviations are those without batch and covariate effects, as the rule's are.
Distances keep the effects, since new samples have them too.
Only observed values count, since filled ones would make the classes look tighter than they are.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkda._array import Array, Host, to_numpy
from shrinkda._array.host import HOST
from shrinkda._array.rows import ALL, Index, as_slice, pick
from shrinkda._array.tiling import Tiling, split
from shrinkda._data.source import Source
from shrinkda._model.portrait import SMALLEST_CLASS, Block, Portrait, Portraits, draw
from shrinkda._model.rule import LinearRule
from shrinkda._stats.training import Training

MOST_GENES = 256  # in each set
MOST_SAMPLES = 256  # of each class
LOG_MILLION = 20  # no log2 of counts per million is larger
COUNTED = 13  # samples for genes' mean counts, which are only used in sums over many genes


@dataclass(frozen=True)
class Profile:
    """All that a signature needs to know of its training samples."""

    sizes: Host  # (K,) samples in each class
    patients: Host  # (K,) groups in each class, or samples if there are no groups
    weights: Host  # (g,) how far a typical value of each of the rule's genes moves the scores
    observed: Host  # (g,) the share of samples that have each of the rule's genes
    per_million: Host | None  # (p,) mean counts per million, if the data are a whole log-CPM matrix
    degrees: int = 0  # of freedom within classes
    portraits: Portraits | None = None

    @property
    def own(self) -> Portrait | None:
        return None if self.portraits is None else self.portraits.drawn()[0]

    @property
    def background(self) -> Portrait | None:
        return None if self.portraits is None else self.portraits.drawn()[1]


def evenly(length: int, most: int) -> Host:
    """At most `most` evenly spaced positions."""
    count = min(length, most)
    return np.arange(count) * length // max(count, 1)


def count_patients(y: Host, groups: Host | None) -> Host:
    """(K,) how many different groups each class has samples of."""
    return np.bincount(y if groups is None else y[np.unique(y + (y.max() + 1) * groups, True)[1]])


def describe(
    source: Source, fit: Training, y: Host, rule: LinearRule, groups: Host | None, *, complete: bool
) -> Profile:
    """`fit` has a single row, whose data is `source` with its missing values filled."""
    data, counted = fit.data, fit.design.plan.weights[0] > 0
    sizes, (weights, observed) = np.bincount(y[counted]), _weights(source, fit, rule, complete)
    patients = count_patients(y[counted], None if groups is None else groups[counted])
    basics = sizes, patients, weights, observed, _per_million(source, data.tiling)
    kept = np.flatnonzero(sizes >= SMALLEST_CLASS)
    if not kept.size:
        return Profile(*basics)
    rows: Index = ALL
    if len(kept) < len(sizes) or sizes.max() > MOST_SAMPLES or not counted.all():
        members = [np.flatnonzero(counted & (y == k))[evenly(sizes[k], MOST_SAMPLES)] for k in kept]
        rows = np.sort(np.concatenate(members))
        y = np.searchsorted(kept, y[rows])
    own = rule.genes
    if len(own) > MOST_GENES:
        own = np.sort(own[np.argpartition(-weights, MOST_GENES)[:MOST_GENES]])
    sets = [own, evenly(data.p, MOST_GENES)]
    portraits = _portraits(
        None if complete else source, fit, rows, y, sizes[kept] / sizes[kept].sum(), sets
    )
    return Profile(*basics, len(y) - len(kept), portraits)


def _some_rows(n: int, most: int) -> tuple[Index, int]:
    return (ALL, n) if n <= most else (evenly(n, most), most)


def _effects(fit: Training, rows: Index) -> Callable[[Index], Array] | None:
    """What batches and covariates, if there are any, add to some genes of these samples."""
    if (z := fit.design.nuisance) is None:
        return None
    columns = fit.data.place.array(z.centred[0, rows])
    return lambda genes: columns @ pick(fit.moments.baseline[0, 1:, :], genes)


def _weights(source: Source, fit: Training, rule: LinearRule, complete: bool) -> Host:
    """(2, g) each gene's weight, and the share of its values that were observed.

    The weight is the range of its coefficients over the classes, times its standard deviation.
    """
    xp, tiling, design = fit.data.xp, fit.data.tiling, fit.design
    spread = pick(fit.moments.total[0, :], rule.genes) * math.sqrt(design.degrees[0] / design.n[0])
    weights = to_numpy((xp.max(rule.coef, axis=0) - xp.min(rule.coef, axis=0)) * spread)
    if complete or not len(rule.genes):
        return np.stack([weights, np.ones_like(weights)])
    rows, n = _some_rows(source.shape[0], 4 * MOST_SAMPLES)

    def missing(piece: slice) -> Array:
        block = source.dense(tiling.place, rows, as_slice(rule.genes[piece]))
        return xp.count_nonzero(xp.isnan(block), axis=0)

    return np.stack(
        [weights, 1 - to_numpy(tiling.join(missing, tiling.cut(len(rule.genes), n), 0)) / n]
    )


def _per_million(source: Source, tiling: Tiling) -> Host | None:
    """Each gene's mean of 2ˣ − 1, if those of the first sample add up to a million."""
    xp = tiling.place.xp

    def mean_counts(rows: Index, genes: slice = ALL) -> Array:
        logs = source.dense(tiling.place, rows, genes)
        return xp.mean(2.0 ** xp.where(logs <= LOG_MILLION, logs, 0.0), axis=0) - 1

    if abs(float(xp.sum(mean_counts(slice(0, 1)))) - 1e6) > 1e3:
        return None
    rows, n = _some_rows(source.shape[0], COUNTED)
    pieces = tiling.cut(source.shape[1], n)
    return to_numpy(tiling.join(lambda genes: mean_counts(rows, genes), pieces, axis=0))


def _portraits(
    gappy: Source | None, fit: Training, rows: Index, y: Host, shares: Host, sets: list[Host]
) -> Portraits:
    """A portrait of each set of genes. `gappy` shows which values are missing, if any are."""
    data, design, effects, genes = fit.data, fit.design, _effects(fit, rows), np.concatenate(sets)
    xp, place = data.xp, data.place

    def read(piece: slice) -> Block:
        values = data.read(rows if isinstance(rows, slice) else rows[None, :], genes[piece])[0, ...]
        seen = None if gappy is None else ~xp.isnan(gappy.dense(place, rows, genes[piece]))
        return Block(piece, values, seen, None if effects is None else effects(genes[piece]))

    # The effects have used up some of the residuals' degrees of freedom.
    left = float(design.degrees[0] / max(design.n[0] - design.n_classes, 1))
    centre = to_numpy(pick(data.centre[0, :], genes))
    blocks = map(read, split(len(genes), data.tiling.block // len(y)))
    if xp is HOST and len(y) * len(genes) <= data.tiling.block:
        return Portraits(partial(draw, place, list(blocks), y, shares, sets, centre, left))
    return Portraits(draw(place, blocks, y, shares, sets, centre, left))
