"""Shrunken centroids regularised discriminant analysis (Guo, Hastie and Tibshirani 2007).

b_k           = soft(Σ⁻¹ x̄_k, Δ),   Σ = αS + (1 − α)I,   S = ZᵀZ / n for residuals Z
evidence_k(x) = xᵀ b_k − ½ b_kᵀ Σ b_k

"covariance" applies this to the genes as they are, and "standardized" to genes divided by their
deviation. So does "correlation", but it compares Δ with the coefficient in the gene's own units.
"""

from dataclasses import dataclass

import numpy as np

from shrinkda._array import Array, Host, cached_property, sum_squares
from shrinkda._array.rows import pick
from shrinkda._methods.grids import Thresholds, falling_counts
from shrinkda._methods.interface import Cell, Grid, Inherited, Needs, Rules, Trial, class_shares
from shrinkda._stats.scatter import Scatter, decompose
from shrinkda._stats.thresholding import Thresholded, survivors
from shrinkda._stats.training import Training

MEDIAN_FLOOR = 1e-4  # With this floor, "standardized" does not blow rounding noise up into a gene.
UNSCALED_LIMIT = 100  # A deviation so far above 1 makes αS + (1 − α)I too much for float32.


@dataclass(frozen=True)
class Scrda:
    alphas: Host
    thresholds: Thresholds
    priors: Host | None = None
    regularization: str = "standardized"

    def needs(self, p: int) -> Needs:
        return Needs(len(self.alphas) * self.thresholds.count, decomposes=True)

    def inherited(self, parents: Training) -> Inherited:
        return Inherited.of(class_shares(parents), self.priors)

    def fit(self, training: Training, inherited: Inherited) -> "ScrdaPath":
        xp, unscaled = training.data.xp, self.regularization == "covariance"
        if unscaled and training.can_widen and xp.any(training.moments.total > UNSCALED_LIMIT):
            training = training.widened()
        training = training.precise_for_ridge(self.alphas)
        scale = self._scale(training)
        scatter = decompose(training, scale, unscaled=unscaled and training.excluded is None)
        return ScrdaPath(self, training, scale, scatter)

    def _scale(self, training: Training) -> Array:
        """(R, p) what each gene is multiplied by; 0 for a constant one."""
        xp, place, moments = training.data.xp, training.data.place, training.moments
        if self.regularization == "covariance":
            return xp.astype(moments.total > 0, place.dtype)
        deviation = moments.deviation
        if self.regularization == "standardized":
            floor = MEDIAN_FLOOR * moments.quantile(0.5)
            deviation = xp.where(deviation > 0, xp.maximum(deviation, floor), 0.0)
        to_divisor_n = np.sqrt(training.design.n / training.design.degrees)[:, None]
        return moments.reciprocal(deviation) * place.array(to_divisor_n)


@dataclass(frozen=True)
class ScrdaPath:
    method: Scrda
    training: Training
    scale: Array  # (R, p)
    scatter: Scatter

    def _thresholded(self, alphas: Host) -> Thresholded:
        """Σ⁻¹ x̄_k of the scaled genes, for (A,) or (R, A) alphas."""
        xp, place = self.training.data.xp, self.training.data.place
        alpha = place.array(alphas[..., None], place.wide)
        n = place.array(self.training.design.n[:, None, None], place.wide)
        solved = self.scatter.times_contrasts(lambda values: 1 / (alpha * values / n + 1 - alpha))
        in_own_units = self.method.regularization == "correlation"
        units = 1 / xp.where(self.scale > 0, self.scale, 1.0) if in_own_units else None
        return Thresholded(solved, units=units).sparing(self.training.included)

    def _terms(self, alphas: Host, products: Array, lengths: Array) -> tuple[Array, Array]:
        """xᵀb for the held-out samples and −½ bᵀΣb, from b's products with the scatter's probes.

        `alphas` broadcasts against the (R, ..., 1) squared `lengths` of b.
        """
        place, n = self.training.data.place, self.training.design.n
        linear, scattered = self.scatter.read_off(products)
        weight = place.array(alphas / n.reshape(-1, *[1] * (lengths.ndim - 1)))
        return linear, (weight * scattered + place.array(1 - alphas) * lengths) / -2

    @cached_property
    def strength(self) -> Array:
        return self._thresholded(self.method.alphas).strength()

    def grid(self) -> Grid:
        return self.method.thresholds.grid(self.training, self.strength, falling_counts)

    def trial(self, grid: Grid) -> Trial:
        alphas = self.method.alphas
        sums = self._thresholded(alphas).sums(grid.thresholds, grid.n_genes, self.scatter.probes())
        linear, intercept = self._terms(alphas[:, None, None, None], sums.products, sums.lengths)
        return Trial(linear + intercept, sums.keeps)

    def rules(self, cell: Cell) -> Rules:
        columns, genes = survivors(self.strength, *cell)
        alphas = self.method.alphas[cell.alpha, None]
        b = self._thresholded(alphas).at(cell.threshold, columns)
        products = self.scatter.probes().times(b, columns)
        _, intercept = self._terms(alphas[..., None], products, sum_squares(b)[..., None])
        coef = b * pick(self.scale, columns)[:, None, :]
        shown = coef if self.method.regularization == "correlation" else b
        return Rules(self.training, columns, genes, coef, intercept[..., 0], shown)
