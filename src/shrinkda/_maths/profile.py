"""What the training samples look like, for checking new samples against.

Two sets of genes are described: the rule's heaviest, and some evenly spaced among all. A rule of
a few genes cannot tell another tissue or another scale from one of its classes, but those can.
"""

import math
from dataclasses import dataclass

import numpy as np

from shrinkda._backend import Array, Host, sum_squares, to_numpy
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.rule import LinearRule
from shrinkda._maths.source import ALL, Index

MOST_GENES = 256  # in each set
MOST_SAMPLES = 256  # of each class
SMALLEST_CLASS = 3  # the mean of fewer samples is too nearly a patient's own data
FLOOR = 0.05  # the share of its total variance that is added to a gene's variance within classes


@dataclass(frozen=True)
class Portrait:
    """The classes on m genes, and how the training samples lie around them."""

    genes: Host  # (m,) positions
    mean: Host  # (m,)
    deviation: Host  # (m,) within classes, floored
    centroids: Host  # (·, m) of the classes that are large enough
    distance: float  # the mean distance of a sample from its class, had it been left out
    distance_sd: float
    level_sd: float  # of a sample's mean residual, in deviations


@dataclass(frozen=True)
class Profile:
    weights: Host  # (g,) how far a typical value of each of the rule's genes moves the scores
    degrees: int  # of freedom within classes
    own: Portrait | None
    background: Portrait | None


def evenly(length: int, most: int) -> Host:
    """At most `most` evenly spaced positions."""
    count = min(length, most)
    return np.arange(count) * length // max(count, 1)


def describe(data: Matrix, y: Host, rule: LinearRule) -> Profile:
    weights = _weights(data, rule)
    sizes = np.bincount(y)
    kept = np.flatnonzero(sizes >= SMALLEST_CLASS)
    if not kept.size:
        return Profile(weights, 0, None, None)
    rows: Index = ALL
    if len(kept) < len(sizes) or sizes.max() > MOST_SAMPLES:
        members = [np.flatnonzero(y == k)[evenly(sizes[k], MOST_SAMPLES)] for k in kept]
        rows = np.sort(np.concatenate(members))
        y = np.searchsorted(kept, y[rows])
    own = rule.genes
    if len(own) > MOST_GENES:
        own = np.sort(own[np.argpartition(-weights, MOST_GENES)[:MOST_GENES]])
    sets = [own, evenly(data.p, MOST_GENES)]
    portraits = _portraits(data, rows, y, sizes[kept] / sizes[kept].sum(), sets)
    return Profile(weights, len(y) - len(kept), *portraits)


def _weights(data: Matrix, rule: LinearRule) -> Host:
    """The range of each gene's coefficients over the classes, times its standard deviation."""
    if not len(rule.genes):
        return np.empty(0)
    xp, work = data.xp, data.work
    rows = ALL if data.n <= 4 * MOST_SAMPLES else evenly(data.n, 4 * MOST_SAMPLES)
    n = data.n if rows is ALL else 4 * MOST_SAMPLES

    def kernel(piece: slice) -> Array:
        genes = piece if len(rule.genes) == data.p else rule.genes[piece]
        block, coef = data.read(rows, genes) - rule.centre[piece], rule.coef[:, piece]
        return (xp.max(coef, axis=0) - xp.min(coef, axis=0)) * xp.sqrt(sum_squares(block.mT) / n)

    return to_numpy(work.join(kernel, work.slices(len(rule.genes), n, least=256, fine=8), axis=0))


def _portraits(
    data: Matrix, rows: Index, y: Host, shares: Host, sets: list[Host]
) -> list[Portrait | None]:
    """A portrait of each set of genes, from one pass over them all."""
    xp, place, work = data.xp, data.place, data.work
    n, K, genes = len(y), len(shares), np.concatenate(sets)
    sizes, member = np.bincount(y), y == np.arange(K)[:, None]
    in_set = np.repeat(np.eye(len(sets)), [len(part) for part in sets], axis=0)
    average, indicator, share, by_set = (
        place.array(values) for values in (member / sizes[:, None], member.T, shares, in_set)
    )
    stretch = place.array((sizes / (sizes - 1))[y, None])  # of a residual, when it is left out
    table = place.empty(K + 1, len(genes))  # centroids less the matrix's centre, then deviations

    def kernel(piece: slice) -> Array:
        block = data.centred(rows, genes[piece])
        table[:K, piece] = means = average @ block
        block -= indicator @ means
        squares = block * block
        within = xp.sum(squares, axis=0)
        floor = FLOOR * (within / (n - K) + share @ (means - share @ means) ** 2)
        table[K, piece] = deviation = xp.sqrt(within / (n - K) + floor)
        floor = xp.where(floor > 0, floor, math.inf)
        levels = block @ (by_set[piece, :] / xp.where(deviation > 0, deviation, math.inf)[:, None])
        squares *= stretch
        squares /= (within + (n - K - 1) * floor) - squares
        return xp.stack([squares @ by_set[piece, :] * stretch * (n - K - 1), levels])

    totals, levels = to_numpy(work.sum(kernel, work.slices(len(genes), n, least=16))).astype(float)
    described = to_numpy(table).astype(float)
    centre = to_numpy(xp.take(data.centre, place.index(genes), axis=0))
    centroids, deviation = described[:K] + centre, described[K]
    mean, varying = shares @ centroids, in_set.T * deviation > 0
    counts = np.maximum(varying.sum(axis=1), 1)
    distances = np.sqrt(totals / counts)
    summaries = np.array(
        [distances.mean(axis=0), distances.std(axis=0), levels.std(axis=0) / counts]
    )
    return [
        Portrait(genes[j], mean[j], deviation[j], centroids[:, j], *summary) if j.any() else None
        for j, summary in zip(varying, summaries.T.tolist(), strict=True)
    ]
