"""Class means and sums of squares of every fold, from two products with each block."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkda._backend import Array, Host, Place, namespace, neighbours, place_of, to_numpy
from shrinkda._maths.blocks import span, split
from shrinkda._maths.folds import Folds
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.source import pick

SEPARATED = 100  # total over within-class deviation; beyond it, float32 loses the latter
FLAT_FLOOR = 0.01  # the deviation given to a gene that is flat within classes, over its total


class NoGeneVariesError(ValueError):
    """There is nothing to learn from these samples."""


@dataclass(frozen=True)
class Moments:
    mean: Array  # (F, p) overall means, less the matrix's centre
    contrasts: Array  # (F, K, p) class means less the overall mean; (1, K, p) if only fold 0's
    deviation: Array  # (F, p) pooled within classes, divisor n − K; exactly 0 where flat
    total: Array  # (F, p) deviation about the overall mean, same divisor; exactly 0 where constant

    @property
    def all_spread(self) -> bool:
        """Whether every gene varies within classes in every fold, as is usual."""
        return float(namespace(self.deviation).min(self.deviation)) > 0

    def first(self) -> "Moments":
        """Fold 0's alone, copied so that the others' memory can go."""
        xp = namespace(self.mean)
        return Moments(*(xp.asarray(part[:1, ...], copy=True) for part in vars(self).values()))

    def select(self, genes: Host) -> "Moments":
        return Moments(*(pick(part, genes) for part in vars(self).values()))

    def middle(self, q: float) -> tuple[Array, Array]:
        """The two deviations (F, 2) around a quantile of those of the genes that vary, and the
        quantile's position (F, 1) between them.
        """
        place, last = place_of(self.deviation), self.deviation.shape[1] - 1
        constant = np.zeros(self.total.shape[0])  # constant genes come first in the order
        if not self.all_spread:
            constant = np.minimum(to_numpy(place.xp.count_nonzero(self.total == 0, axis=1)), last)
        position = constant + q * (last - constant)
        return neighbours(self.deviation, position), place.array(position[:, None] % 1)

    def quantile(self, q: float) -> Array:
        """(F, 1) an interpolating quantile of the deviations of the genes that vary."""
        ends, share = self.middle(q)
        return ends[:, :1] + share * (ends[:, 1:] - ends[:, :1])

    def median_variance(self) -> Array:
        """(F, 1)."""
        ends = self.middle(0.5)[0] ** 2
        return (ends[:, :1] + ends[:, 1:]) / 2

    def shrunken_scale(self, intensity: float, median: Array) -> Array:
        """(F, p) 1 / deviation, after drawing the variances towards their median."""
        variance = intensity * median + (1 - intensity) * self.deviation**2
        return self.reciprocal(namespace(variance).sqrt(variance))

    def reciprocal(self, deviation: Array) -> Array:
        """(F, p) 1 / deviation, with a floor where that is zero, and 0 for constant genes."""
        xp = namespace(deviation)
        if self.all_spread:
            return 1 / deviation
        floored = xp.where(deviation > 0, deviation, FLAT_FLOOR * self.total)
        return 1 / xp.where(self.total > 0, floored, math.inf)


def class_moments(data: Matrix, folds: Folds, *, all_contrasts: bool = True) -> Moments:
    """The moments of each fold's training samples."""
    xp, place, work = data.xp, data.place, data.work
    F, K, n, p = folds.count, folds.n_classes, data.n, data.p
    weights = xp.reshape(folds.contrasts(place.dtype), (F * (K + 1), n))
    train = place.array(folds.splits.train / folds.degrees[:, None])
    sizes = place.array((folds.sizes / folds.degrees[:, None])[:, None, :])
    size = place.array((folds.n / folds.degrees)[:, None])
    noise = 8 * place.eps * math.sqrt(n)  # of a sum of squares: a smaller remainder is zero
    kept = F if all_contrasts else 1
    out = Moments(place.empty(F, p), place.empty(kept, K, p), place.empty(F, p), place.empty(F, p))

    def products(block: Array, rows: slice) -> tuple[Array, Array]:
        means = weights[:, rows] @ block
        block *= block
        return means, train[:, rows] @ block

    @np.errstate(over="ignore", invalid="ignore")
    def kernel(genes: slice) -> None:
        strips = split(n, work.block // span(genes))
        if len(strips) == 1:
            means, squares = products(data.centred(genes=genes), strips[0])
        else:
            part, means, squares = data.by_rows(genes), 0, 0
            for rows in strips:
                more = products(part.centred(rows), rows)
                means, squares = means + more[0], squares + more[1]
        means = xp.reshape(means, (F, K + 1, span(genes)))
        out.mean[:, genes], out.contrasts[..., genes] = means[:, K, :], means[:kept, :K, :]
        means *= means
        total = squares - size * means[:, K, :]
        within = total - (sizes @ means[:, :K, :])[:, 0, :]
        squares *= noise
        for target, variance in ((out.total, total), (out.deviation, within)):
            variance *= xp.astype(variance > squares, place.dtype)  # and NaN stays NaN
            target[:, genes] = xp.sqrt(variance)

    blocks = work.slices(p, min(n, 1024) + F * (K + 1), least=512, fine=2)
    work.run(kernel, blocks)
    while not math.isfinite(float(xp.max(out.total))):
        data.fill_missing(int(np.argmin(np.isfinite(to_numpy(out.total)).all(axis=0))))
        work.run(kernel, blocks)
    data.insist_on_float64(lambda: out.total > SEPARATED * out.deviation)
    return out


def varying_genes(moments: Moments) -> Host:
    """The positions of the genes that vary in fold 0, of which there must be one."""
    genes = np.flatnonzero(to_numpy(moments.total[0, :] > 0))
    if not genes.size:
        raise NoGeneVariesError("No gene varies: every column of X is constant across the samples.")
    return genes


def moment_bytes(place: Place, p: int, n: int, n_classes: int, *, contrasts: bool) -> int:
    """What one fold's moments, weights and scales take."""
    return place.itemsize * (p * (7 + n_classes * contrasts) + 3 * n * n_classes)
