"""Nearest shrunken centroids (Tibshirani, Hastie, Narasimhan and Chu 2002).

d_kj       = (x̄_kj − x̄_j) / (m_k (s_j + s0)),   m_k = sqrt(1/n_k − 1/n)
b_kj       = m_k soft(d_kj, Δ)
score_k(x) = Σ_j b_kj (x_j − x̄_j) / (s_j + s0) − ½ Σ_j b_kj² + log π_k
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shrinkda._backend import Array, Host, clip, sum_squares, to_numpy
from shrinkda._maths.folds import Folds
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.moments import class_moments, moment_bytes
from shrinkda._maths.path import Strengths
from shrinkda._maths.rule import LinearRule
from shrinkda._maths.source import ALL, Index, pick
from shrinkda._maths.threshold import shrink, shrunken_sums

SIGNS = {"both": None, "positive": (0.0, None), "negative": (None, 0.0)}


@dataclass(frozen=True)
class Pam:
    """The method's settings. `sizes` and `priors` come from all samples, for every fold."""

    sizes: Host
    priors: Host
    offset_quantile: float = 0.5
    hard: bool = False
    sign: str = "both"

    def fold_bytes(self, data: Matrix) -> int:
        return moment_bytes(data.place, data.p, data.n, len(self.sizes), contrasts=True)

    def fit(self, data: Matrix, folds: Folds, offset: Array | None = None) -> "PamPath":
        return PamPath(self, data, folds, offset)

    def grid(self, strength: Array, count: int, max_genes: int | None) -> Host:
        """(1, T) equal steps up to the largest |d|, from 0 or from where `max_genes` are left."""
        values = to_numpy(strength[0, :])
        start = 0.0 if max_genes is None else np.sort(values)[-max_genes - 1]
        return np.linspace(float(start), float(values.max()), count)[None, :]


class PamPath:
    """PAM on a batch of folds, ready for any threshold. `offset` is s0, if already known."""

    def __init__(self, method: Pam, data: Matrix, folds: Folds, offset: Array | None) -> None:
        self.method, self.data, self.folds = method, data, folds
        self.moments = moments = class_moments(data, folds)
        self.offset = moments.quantile(method.offset_quantile) if offset is None else offset
        self.scale = moments.reciprocal(moments.deviation + self.offset)  # (F, p)
        self.m = data.place.array(np.sqrt(1 / method.sizes - 1 / method.sizes.sum())[:, None])

    def deviations(self, folds: slice = ALL, genes: Index = ALL, *, signed: bool = True) -> Array:
        """(F, K, b) d; if `signed`, with zeros for those of the unwanted sign."""
        d = pick(self.moments.contrasts[folds, ...], genes) / self.m
        d *= pick(self.scale[folds, ...], genes)[:, None, :]
        bounds = SIGNS[self.method.sign]
        return clip(d, *bounds) if bounds and signed else d

    def _strength(self, folds: slice, genes: Index) -> Array:
        return self.data.xp.max(self.data.xp.abs(self.deviations(folds, genes)), axis=1)

    def strength(self, folds: slice = slice(0, 1)) -> Array:
        work, height = self.data.work, len(range(self.folds.count)[folds]) * self.folds.n_classes
        kernel = functools.partial(self._strength, folds)
        return work.join(kernel, work.slices(self.data.p, height), axis=1)

    def fold_strengths(self, folds: slice, *, light: bool) -> Strengths:
        if not light:
            return lambda alpha, genes: self._strength(folds, genes)
        kept = self.strength(folds)
        return lambda alpha, genes: pick(kept, genes)

    def scores(self, folds: slice, thresholds: Host) -> Iterator[tuple[slice, Array]]:
        data, xp = self.data, self.data.xp
        K, m = self.folds.n_classes, self.folds.test.shape[1]
        cuts = data.place.array(thresholds)
        log_priors = self.folds.log_priors(self.method.priors)

        def kernel(group: slice, genes: slice) -> Array:
            rows = data.read(self.folds.test[group].ravel(), genes)
            mean = self.moments.mean[group, genes] + data.centre[genes]
            rows = xp.reshape(rows, (mean.shape[0], m, -1))  # a copy, since rows were picked
            rows -= mean[:, None, :]
            rows *= self.scale[group, genes][:, None, :]
            d = self.deviations(group, genes)[:, None, ...]
            return shrunken_sums(data.work, d, cuts, rows, hard=self.method.hard)

        tiles = data.work.sum_tiles(
            kernel, folds, data.p, each=m + 3 * K, result=thresholds.size * K * m
        )
        for group, sums in tiles:
            intercept = self._intercept(sums[..., m:], log_priors[group, ...][:, None, :, None])
            yield group, self.m * sums[..., :m] + intercept

    def _intercept(self, squared_length: Array, log_priors: Array) -> Array:
        return log_priors - self.m**2 * squared_length / 2

    def rule(self, alpha: int, threshold: float, genes: Host) -> tuple[LinearRule, Array]:
        place = self.data.place
        d = self.deviations(slice(0, 1), genes)[0, ...]
        d = shrink(d, place.array([threshold]), hard=self.method.hard)
        log_priors = place.array(np.log(self.method.priors)[:, None])
        intercept = self._intercept(sum_squares(d)[:, None], log_priors)[:, 0]
        centre = pick(self.moments.mean[0, :], genes) + pick(self.data.centre, genes)
        return LinearRule(genes, centre, self.m * d * pick(self.scale[0, :], genes), intercept), d
