"""Class means and deviations of every row, from two products with the data."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkda._array import Array, Host, cached_property, namespace, neighbours, place_of, to_numpy
from shrinkda._array.rows import Rows, pick_each
from shrinkda._data.cells import Cells, Weights
from shrinkda._data.operator import STRIP, Data
from shrinkda._folds.design import Design
from shrinkda._folds.plan import Plan

FLAT_FLOOR = 0.01  # the deviation given to a gene that is flat within classes, over its total


@dataclass(frozen=True)
class Moments(Rows):
    """A gene is *flat* if it does not vary within classes, and *constant* if not at all."""

    n_classes: int
    fitted: Array  # (R, c, p) the design's coefficients
    deviation: Array  # (R, p) pooled within classes, with divisor n − K; exactly 0 where flat
    total: Array  # (R, p) about the overall mean, with the same divisor; exactly 0 where constant

    @property
    def contrasts(self) -> Array:
        """(R, K, p) the class means less the overall mean."""
        return self.fitted[:, : self.n_classes, :]

    @property
    def baseline(self) -> Array:
        """(R, 1 + q, p) the overall mean, and the effects of batches and covariates."""
        return self.fitted[:, self.n_classes :, :]

    @cached_property
    def none_flat(self) -> bool:
        """Whether every gene varies within classes in every row, as is usual."""
        return float(namespace(self.deviation).min(self.deviation)) > 0

    @cached_property
    def n_varying(self) -> Host:
        """(R,) the number of genes that are not constant."""
        R, p = self.total.shape
        if self.none_flat:
            return np.full(R, p)
        return to_numpy(namespace(self.total).count_nonzero(self.total, axis=1))

    def varying(self) -> Host:
        """(R, p) the genes' positions, with −1 for those that are constant."""
        positions = np.broadcast_to(np.arange(self.total.shape[1]), self.total.shape)
        return positions if self.none_flat else np.where(to_numpy(self.total > 0), positions, -1)

    def copy(self) -> "Moments":
        parts = (self.fitted, self.deviation, self.total)
        return Moments(self.n_classes, *(namespace(x).asarray(x, copy=True) for x in parts))

    def select(self, genes: Host) -> "Moments":
        """Each row's own (R, g) genes. Position −1 gives a constant gene."""
        place = place_of(self.total)
        index, real = place.index(np.maximum(genes, 0)), place.array(genes >= 0)
        fitted = pick_each(self.fitted, index) * real[:, None, :]
        deviation, total = (pick_each(x, index) * real for x in (self.deviation, self.total))
        return Moments(self.n_classes, fitted, deviation, total)

    def _middle(self, q: float) -> tuple[Array, Array]:
        """The two deviations (R, 2) around a quantile of those of the genes that vary, and the
        quantile's position (R, 1) between them.
        """
        last = self.deviation.shape[1] - 1
        first = np.minimum(last + 1 - self.n_varying, last)  # Constant genes come first in order.
        position = first + q * (last - first)
        share = place_of(self.deviation).array(position[:, None] % 1)
        return neighbours(self.deviation, position), share

    def quantile(self, q: float) -> Array:
        """(R, 1) an interpolating quantile of the deviations of the genes that vary."""
        ends, share = self._middle(q)
        return ends[:, :1] + share * (ends[:, 1:] - ends[:, :1])

    @cached_property
    def median_variance(self) -> Array:
        """(R, 1)."""
        ends = self._middle(0.5)[0] ** 2
        return (ends[:, :1] + ends[:, 1:]) / 2

    def shrunken_scale(self, intensity: Array) -> Array:
        """(R, p) 1 / deviation, after drawing the variances towards their median by (R, 1)."""
        variance = intensity * self.median_variance + (1 - intensity) * self.deviation**2
        return self.reciprocal(namespace(variance).sqrt(variance))

    def reciprocal(self, deviation: Array) -> Array:
        """(R, p) 1 / deviation, with a floor where that is zero, and 0 for constant genes."""
        xp = namespace(deviation)
        if self.none_flat:
            return 1 / deviation
        floored = xp.where(deviation > 0, deviation, FLAT_FLOOR * self.total)
        return 1 / xp.where(self.total > 0, floored, math.inf)


def class_moments(data: Data, design: Design, parent: Host | None = None) -> Moments:
    """The moments of each row's training samples. `parent` (R,) says which rows belong together."""
    xp, place, K = data.xp, data.place, design.n_classes
    degrees, (R, n), c = design.degrees[:, None, None], design.plan.train.shape, design.n_terms
    weights = place.array(design.plan.weights[:, None, :] / degrees)
    # What the square of each coefficient adds to the overall variance and to that between classes.
    gains = np.zeros((R, 2, c))
    gains[:, 0, K], gains[:, 1, :K] = design.n, design.sizes
    gains[:, 0, K + 1 :] = 1
    gains = place.array(gains / degrees)
    if (z := design.nuisance) is not None:
        imbalance = place.array(z.imbalance)
    noise = 8 * place.eps * math.sqrt(n)  # A smaller remainder of a sum of squares is rounding.
    out = Moments(K, place.empty(R, c, data.p), place.empty(R, data.p), place.empty(R, data.p))

    estimator = partial(design.estimator, place.dtype)
    sums = data.summer(Weights(c, estimator, weights, lambda: cells_of(design.plan, parent)))

    @np.errstate(over="ignore", invalid="ignore")
    def kernel(genes: slice) -> None:
        fitted, squares = sums(genes)
        out.fitted[..., genes] = fitted
        if z is not None:  # Classes that differ in z differ by its effects too.
            shift = imbalance @ fitted[:, K + 1 :, :]
            overlap = gains[:, 1:, :K] @ (shift * (2 * fitted[:, :K, :] + shift))
        fitted *= fitted
        explained = gains @ fitted
        total = squares[:, 0, :] - explained[:, 0, :]
        if z is not None:
            total -= overlap[:, 0, :]
        within = total - explained[:, 1, :]
        squares *= noise
        for target, variance in ((out.total, total), (out.deviation, within)):
            variance *= xp.astype(variance > squares[:, 0, :], place.dtype)  # NaN stays NaN.
            target[:, genes] = xp.sqrt(variance)

    each = len(data.versions) * min(n, STRIP) + 2 * R * c
    data.tiling.map(kernel, data.blocks(data.p, each))
    return out


def cells_of(plan: Plan, parent: Host | None) -> list[Cells]:
    """For each parent's rows, the samples that have the same weights, labels and covariates."""
    parent, z = np.zeros(len(plan), int) if parent is None else parent, plan.samples.nuisance
    random = np.random.default_rng(0).random  # Equal random sums mean equal terms.
    keys = plan.weights * random((len(plan), 1)) + plan.kinds * random((len(plan), 1))
    shared = 0 if z is None else (z * random(z.shape[1])).sum(axis=1)
    families = (np.flatnonzero(parent == number) for number in range(parent.max() + 1))
    return [Cells.of(rows, keys[rows].sum(axis=0) + shared) for rows in families]
