"""Nearest shrunken centroids (Tibshirani, Hastie, Narasimhan and Chu 2002).

d_kj          = (x̄_kj − x̄_j) / (m_k (s_j + s0)),   m_k = sqrt(1/n_k − 1/n)
b_kj          = m_k soft(d_kj, Δ)
evidence_k(x) = Σ_j b_kj (x_j − x̄_j) / (s_j + s0) − ½ Σ_j b_kj²

A class's threshold scale θ_k multiplies its m_k. With a normal class, every x_j is first replaced
by its distance from that class's mean.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from shrinkda._array import Array, Host, cached_property, clip, sum_squares
from shrinkda._array.rows import ALL, Index, pick
from shrinkda._methods.adaptive import adaptive_scales
from shrinkda._methods.grids import Thresholds, equal_steps
from shrinkda._methods.interface import Cell, Grid, Inherited, Needs, Rules, Trial, class_shares
from shrinkda._stats.per_gene import PerGene, Probes
from shrinkda._stats.thresholding import Thresholded, survivors
from shrinkda._stats.training import Training

SIGNS = {"both": None, "positive": (0.0, None), "negative": (None, 0.0)}


@dataclass(frozen=True)
class ClassFactors(Inherited):
    m: Host  # (R, K)


@dataclass(frozen=True)
class Pam:
    thresholds: Thresholds
    priors: Host | None = None
    offset_quantile: float = 0.5
    hard: bool = False
    sign: str = "both"
    threshold_scale: Host | Literal["adaptive"] | None = None
    normal: int | None = None  # the number of the class
    alphas = np.zeros(1)

    def needs(self, p: int) -> Needs:
        return Needs(self.thresholds.count)

    def inherited(self, parents: Training) -> ClassFactors:
        m = np.sqrt(1 / parents.design.sizes - 1 / parents.design.n[:, None])
        return ClassFactors.of(class_shares(parents), self.priors, m)

    def fit(self, training: Training, inherited: ClassFactors, s0: Array = None) -> "PamPath":
        if self.normal is not None:
            training = training.distances_from(self.normal)
        moments = training.moments
        s0 = moments.quantile(self.offset_quantile) if s0 is None else s0
        scale = moments.reciprocal(moments.deviation + s0)

        def path_at(training: Training, theta: Host) -> PamPath:
            m = training.data.place.array((inherited.m * theta)[..., None])
            return PamPath(self, training, theta, m, s0, scale)

        theta = self.threshold_scale
        if isinstance(theta, str):
            theta = adaptive_scales(training, inherited.priors, path_at)
        return path_at(training, np.ones(inherited.m.shape) * (1 if theta is None else theta))


@dataclass(frozen=True)
class PamPath:
    method: Pam
    training: Training
    theta: Host  # (R, K)
    m: Array  # (R, K, 1), times θ
    s0: Array  # (R, 1)
    scale: Array  # (R, p) 1 / (s + s0)

    def d(self, genes: Index = ALL) -> Array:
        """(R, K, g)."""
        d = pick(self.training.moments.contrasts, genes) * pick(self.scale, genes)[:, None, :]
        d *= 1 / self.m
        return d

    @property
    def _thresholded(self) -> Thresholded:
        def of_wanted_sign(genes: Index) -> Array:
            d, bounds = self.d(genes)[:, None, ...], SIGNS[self.method.sign]
            return d if bounds is None else clip(d, *bounds)

        d = PerGene.by_class(self.training, of_wanted_sign)
        return Thresholded(d, hard=self.method.hard).sparing(self.training.included)

    @cached_property
    def strength(self) -> Array:
        return self._thresholded.strength()

    def grid(self) -> Grid:
        return self.method.thresholds.grid(self.training, self.strength, equal_steps)

    def trial(self, grid: Grid) -> Trial:
        held_out = Probes.held_out(self.training, self.scale)
        sums = self._thresholded.sums(grid.thresholds, grid.n_genes, held_out)
        m = self.m[:, None, None, ...]
        evidence = m * sums.products
        evidence += _intercept(m, sums.lengths)
        return Trial(evidence, sums.keeps)

    def rules(self, cell: Cell) -> Rules:
        columns, genes = survivors(self.strength, *cell)
        shrunk = self._thresholded.at(cell.threshold, columns)
        coef = self.m * shrunk * pick(self.scale, columns)[:, None, :]
        intercept = _intercept(self.m[..., 0], sum_squares(shrunk))
        return Rules(self.training, columns, genes, coef, intercept, shrunk)


def _intercept(m: Array, squared_length: Array) -> Array:
    """−½ Σ_j b_kj², from the squared length of soft(d_k, Δ)."""
    return m**2 * squared_length / -2
