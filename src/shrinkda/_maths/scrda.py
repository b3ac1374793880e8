"""Shrunken centroids regularised discriminant analysis (Guo, Hastie and Tibshirani 2007).

b_k        = soft(Σ⁻¹ x̄_k, Δ),   Σ = αS + (1 − α)I
score_k(x) = xᵀ b_k − ½ b_kᵀ Σ b_k + log π_k

"standardized" applies this to genes divided by their deviation. So does "correlation", but it
compares Δ with the coefficient in the gene's own units.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shrinkda._backend import Array, Host, namespace, to_numpy
from shrinkda._maths.blocks import span
from shrinkda._maths.folds import Folds
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.moments import class_moments, moment_bytes
from shrinkda._maths.path import Strengths
from shrinkda._maths.rule import LinearRule
from shrinkda._maths.scatter import combine, is_tall, scatter_bytes, smaller_side
from shrinkda._maths.source import ALL, Index, pick
from shrinkda._maths.threshold import products_and_length, shrink, shrunken_sums

MEDIAN_FLOOR = 1e-4  # "standardized" does not blow rounding noise up into a gene
UNSCALED_LIMIT = 100  # a deviation so far above I's makes αS + (1 − α)I too much for float32
HANDFUL = 5  # genes left by the largest default threshold
FIRST = slice(0, 1)


@dataclass(frozen=True)
class Scrda:
    """The method's settings. `priors` come from all samples, for every fold."""

    priors: Host
    alphas: Host
    regularization: str = "standardized"

    def fold_bytes(self, data: Matrix) -> int:
        moments = moment_bytes(data.place, data.p, data.n, len(self.priors), contrasts=False)
        return moments + scatter_bytes(data)

    def fit(self, data: Matrix, folds: Folds) -> "ScrdaPath":
        return ScrdaPath(self, data, folds)

    def grid(self, strength: Array, count: int, max_genes: int | None) -> Host:
        """(A, T) thresholds at which the gene count falls geometrically to a handful."""
        xp = namespace(strength)
        p, varying = strength.shape[1], max(1, int(xp.count_nonzero(strength[0, :])))
        most = min(varying, max_genes or varying)
        sizes = np.rint(np.geomspace(most, min(HANDFUL, math.ceil(most / 10)), count)).astype(int)
        ordered = xp.sort(strength, axis=1, stable=False)
        weakest_in = to_numpy(pick(ordered, p - sizes)).astype(float)
        strongest_out = to_numpy(pick(ordered, np.maximum(p - sizes - 1, 0)))
        return np.where(sizes == varying, 0, (weakest_in + strongest_out) / 2)


class ScrdaPath:
    """SCRDA on a batch of folds and all alphas, ready for any threshold."""

    def __init__(self, method: Scrda, data: Matrix, folds: Folds) -> None:
        xp, place = data.xp, data.place
        self.method, self.data, self.folds = method, data, folds
        data.insist_on_ridge_precision(method.alphas)
        moments = class_moments(data, folds, all_contrasts=is_tall(data))
        self.moments = moments.first()
        unscaled = method.regularization == "covariance"
        if unscaled:
            data.insist_on_float64(lambda: moments.total > UNSCALED_LIMIT)
            self.scale = xp.astype(moments.total > 0, place.dtype)
        else:
            deviation = moments.deviation
            if method.regularization == "standardized":
                floor = MEDIAN_FLOOR * moments.quantile(0.5)
                deviation = xp.where(deviation > 0, xp.maximum(deviation, floor), 0.0)
            self.scale = moments.reciprocal(deviation)
            self.scale *= place.array(np.sqrt(folds.n / folds.degrees)[:, None])  # divisor n
        self._has_constant_genes = bool(xp.any(self.scale == 0))
        self.side = smaller_side(data, folds, moments, self.scale, unscaled=unscaled)

        spectrum = self.side.spectrum()
        alphas = place.array(method.alphas[:, None], place.wide)
        n = place.array(folds.n[:, None, None], place.wide)
        rest, weights = spectrum.apply(lambda v: 1 / (alphas * v / n + 1 - alphas), spectrum.cross)
        # (F, A, K, r): Σ⁻¹ x̄_k is these weights on the side's basis.
        weights = weights + rest * spectrum.contrasts[:, None, ...]
        self.weights = place.array(weights)
        self._unthresholded = None
        if spectrum.gram is not None:  # then threshold 0 needs no pass over the genes
            flat = xp.reshape(weights, (folds.count, -1, data.n))
            products = flat @ spectrum.gram
            sums = xp.concat([products, xp.sum(products * flat, axis=2, keepdims=True)], axis=2)
            self._unthresholded = xp.reshape(place.array(sums), (*weights.shape[:3], -1))

    def _coef(self, folds: slice, alphas: slice, genes: Index, rows: Array, scale: Array) -> Array:
        """(F, A, K, b) Σ⁻¹ x̄_k for scaled genes, from the side's basis or rows."""
        xp, weights = self.data.xp, self.weights[folds, alphas, ...]
        F, A, K, r = weights.shape
        if scale is None and self._has_constant_genes:  # they would get rounding noise, not zero
            scale = xp.astype(pick(self.scale[folds, ...], genes) > 0, weights.dtype)
        coef = combine(xp.reshape(weights, (F, A * K, r)), rows[..., :r, :], scale)
        return xp.reshape(coef, (F, A, K, rows.shape[-1]))

    def _units(self, folds: slice, genes: Index) -> Array | None:
        """(F, b) what a threshold of 1 is for scaled genes, if not 1."""
        if self.method.regularization != "correlation":
            return None
        scale = pick(self.scale[folds, ...], genes)
        return 1 / self.data.xp.where(scale > 0, scale, 1.0)

    def _strength(self, folds: slice, alphas: slice, genes: Index) -> Array:
        """(F, A, b)."""
        xp = self.data.xp
        coef = self._coef(folds, alphas, genes, *self.side.basis(folds, genes))
        size, units = xp.max(xp.abs(coef), axis=2), self._units(folds, genes)
        return size if units is None else size / units[:, None, :]

    def strength(self) -> Array:
        work, (_, A, K, r) = self.data.work, self.weights.shape
        blocks = work.slices(self.data.p, r + A * K, least=512, fine=4)
        return work.join(lambda at: self._strength(FIRST, slice(0, A), at)[0, ...], blocks, axis=1)

    def fold_strengths(self, folds: slice, *, light: bool) -> Strengths:
        if light and is_tall(self.data):
            kept = self._strength(folds, slice(None), ALL)
            return lambda alpha, genes: pick(kept[:, alpha, :], genes)
        if light:  # the weights and scales are enough
            del self.moments, self._unthresholded, self.folds.residual_map

        def strengths(alpha: int, genes: Host) -> Array:
            work, only = self.data.work, slice(alpha, alpha + 1)
            height = self.side.size * (1 if self.side.shared else span(folds))
            blocks = work.slices(len(genes), height + span(folds) * self.folds.n_classes)
            return work.join(
                lambda at: self._strength(folds, only, genes[at])[:, 0, :], blocks, axis=1
            )

        return strengths

    def scores(self, folds: slice, thresholds: Host) -> Iterator[tuple[slice, Array]]:
        data, side, xp = self.data, self.side, self.data.xp
        (A, T), K = thresholds.shape, self.folds.n_classes
        known = (thresholds == 0) & (self._unthresholded is not None)
        cuts = data.place.array(np.where(known, np.inf, thresholds))
        where_known = data.place.array(known[..., None, None], xp.bool)
        alphas = data.place.array(np.repeat(self.method.alphas, T * K))

        def kernel(group: slice, genes: slice) -> Array:
            (rows, scale), units = side.rows(group, genes), self._units(group, genes)
            coef = self._coef(group, slice(0, A), genes, rows, scale)
            return shrunken_sums(data.work, coef, cuts, rows, units=units, scale=scale)

        own, shared = (0, side.height) if side.shared else (side.height, 0)
        tiles = data.work.sum_tiles(
            kernel, folds, data.p, each=own + A * K, shared=shared, result=A * T * K * side.height
        )
        log_priors = self.folds.log_priors(self.method.priors)
        for group, sums in tiles:
            if self._unthresholded is not None:
                sums = xp.reshape(sums, (span(group), A, T, K, -1))
                sums = xp.where(where_known, self._unthresholded[group, ...][:, :, None, ...], sums)
            linear, half = self._terms(
                group, alphas, xp.reshape(sums, (span(group), A * T * K, -1))
            )
            scores = xp.reshape(linear - half[..., None], (span(group), A * T, K, -1))
            yield group, scores + log_priors[group, ...][:, None, :, None]

    def _terms(self, folds: slice, alphas: Array, sums: Array) -> tuple[Array, Array]:
        """xᵀb for held-out samples and ½ bᵀΣb, from b's products with the rows and with itself."""
        linear, scatter = self.side.read_off(folds, sums[..., :-1])
        n = self.data.place.array(self.folds.n[folds, None])
        return linear, (alphas * scatter / n + (1 - alphas) * sums[..., -1]) / 2

    def rule(self, alpha: int, threshold: float, genes: Host) -> tuple[LinearRule, Array]:
        data, side, place = self.data, self.side, self.data.place
        shrunk, cut = place.empty(self.folds.n_classes, len(genes)), place.array([threshold])

        def kernel(at: slice) -> Array:
            (rows, scale), units = side.rows(FIRST, genes[at]), self._units(FIRST, genes[at])
            coef = self._coef(FIRST, slice(alpha, alpha + 1), genes[at], rows, scale)
            b = shrink(coef[:, 0, ...], cut if units is None else cut * units)
            shrunk[:, at] = b[0, ...]
            return products_and_length(b, rows, scale)

        sums = data.work.sum(kernel, data.work.slices(len(genes), side.height))
        half = self._terms(FIRST, float(self.method.alphas[alpha]), sums)[1][0, :]
        centre = pick(self.moments.mean[0, :], genes) + pick(data.centre, genes)
        coef = shrunk * pick(self.scale[0, :], genes)
        rule = LinearRule(genes, centre, coef, place.array(np.log(self.method.priors)) - half)
        return rule, coef if self.method.regularization == "correlation" else shrunk
