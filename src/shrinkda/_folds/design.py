"""The linear model that each row of a plan fits to every gene.

    x_i = contrast of sample i's class + mean + z_i · effects + residual_i

z holds the batches and covariates, if there are any. They are fitted beside the classes, on the
row's training samples alone. The c = K + 1 + q coefficients are weighted sums of the samples.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkda._array import Array, Host, Place, cached_property
from shrinkda._array.rows import ALL, Index, Rows
from shrinkda._folds.plan import Plan

COLLINEAR = 1e-9  # A direction of z with less variance than this within classes has no effect.


@dataclass(frozen=True)
class Nuisance(Rows):
    """Each row's z, turned so that its columns are uncorrelated within classes, with length 1."""

    rotation: Host  # (R, q, q), less the last column if there are batches
    mean: Host  # (R, 1, q) of the columns as they were given
    rank: Host  # (R,) the number of effects that can be estimated
    centred: Host  # (R, n, q) less that mean
    within: Host  # (R, n, q) less the mean of the sample's class
    imbalance: Host  # (R, K, q) the class means less the overall mean

    @classmethod
    def of(cls, plan: Plan, z: Host) -> "Nuisance":
        member, weights, sizes = plan.members(), plan.weights[:, None, :], plan.sizes[..., None]
        n = sizes.sum(axis=1, keepdims=True)
        mean = weights @ z / n
        # The last batch is known by being none of the others, which saves a sum over every gene.
        q = z.shape[1] - bool(plan.samples.n_batches)
        centred = z[:, :q] - mean[..., :q]
        imbalance = (member * weights) @ centred / np.where(sizes > 0, sizes, np.inf)
        within = centred - member.mT @ imbalance

        variance = weights @ centred**2 / n  # (R, 1, q)
        unit = np.where(variance > (COLLINEAR * mean[..., :q]) ** 2, np.sqrt(variance), np.inf)
        values, vectors = np.linalg.eigh((within.mT * weights) @ centred / unit / unit.mT)
        real = values[:, None, :] > COLLINEAR * n
        # Eigenvectors of equal values are arbitrary. The symmetric root does not depend on them.
        root = vectors / np.sqrt(np.where(real, values[:, None, :], np.inf)) @ vectors.mT
        rotation = np.zeros((len(plan), z.shape[1], q))
        rotation[:, :q] = root = root / unit.mT
        parts = (centred, within, imbalance)
        return cls(rotation, mean, real.sum(axis=(1, 2)), *(part @ root for part in parts))


@dataclass(frozen=True)
class Design(Rows):
    plan: Plan
    place: Place
    nuisance: Nuisance | None

    @classmethod
    def of(cls, plan: Plan, place: Place) -> "Design":
        z = plan.samples.nuisance
        return cls(plan, place, None if z is None else Nuisance.of(plan, z))

    @property
    def n_classes(self) -> int:
        return self.plan.samples.n_classes

    @property
    def sizes(self) -> Host:
        """(R, K)."""
        return self.plan.sizes

    @cached_property
    def n(self) -> Host:
        """(R,) the number of training samples."""
        return self.sizes.sum(axis=1)

    @cached_property
    def degrees(self) -> Host:
        """(R,) of freedom of the residuals: n − K, less one for each effect."""
        effects = 0 if self.nuisance is None else self.nuisance.rank
        return np.maximum(self.n - (self.sizes > 0).sum(axis=1) - effects, 1)

    @cached_property
    def inflation(self) -> Host:
        """(R, K) the factor by which the effects raise the variance of each class's contrast."""
        if self.nuisance is None:
            return np.ones(self.sizes.shape)
        n, others = self.n[:, None], np.maximum(self.n[:, None] - self.sizes, 1)
        return 1 + (self.nuisance.imbalance**2).sum(axis=2) * self.sizes * n / others

    @cached_property
    def held_out(self) -> Host:
        """(R, m) positions. The padding reads sample 0, and is ignored later."""
        return np.maximum(self.plan.held_out, 0)

    @cached_property
    def trained(self) -> Host:
        """(R, t) each row's training samples, padded with some that have no weight."""
        order = np.argsort(self.plan.train == 0, axis=1, kind="stable")
        return order[:, : np.count_nonzero(self.plan.train, axis=1).max()]

    def columns(self, dtype: Any) -> Array:
        """(R, c, n) the design matrix, transposed."""
        others = np.ones((len(self.plan), 1, self.plan.train.shape[1]))
        if self.nuisance is not None:
            others = np.concatenate([others, self.nuisance.centred.mT], axis=1)
        return self.place.xp.concat(
            [self.place.array(x, dtype) for x in (self.plan.members(), others)], axis=1
        )

    @property
    def n_terms(self) -> int:
        """c."""
        return self.n_classes + 1 + (0 if self.nuisance is None else self.nuisance.within.shape[2])

    def estimator(self, dtype: Any, samples: Index = ALL) -> Array:
        """(R, c, n) the weights that give the coefficients. An absent class has no contrast."""
        place, K = self.place, self.n_classes
        sizes, n = self.sizes[..., None], self.n[:, None, None]
        by_class = np.empty((len(sizes), K + 1, K))  # what a sample of each class counts for
        by_class[:, :K] = (np.eye(K) / np.where(sizes > 0, sizes, 1) - 1 / n) * (sizes > 0)
        by_class[:, K:] = 1 / n
        weights = place.array(by_class, dtype) @ place.array(self.plan.members(samples), dtype)
        if (z := self.nuisance) is not None:
            within = z.within[:, samples].mT
            weights[:, :K, :] -= place.array(z.imbalance @ within, dtype)
            weights = place.xp.concat([weights, place.array(within, dtype)], axis=1)
        weights *= place.array(self.plan.weights[:, None, samples], dtype)
        return weights

    @cached_property
    def held_out_columns(self) -> Array | None:
        """(R, m, 1 + q) what multiplies the mean and the effects in held-out samples, if q > 0."""
        if self.nuisance is None:
            return None
        samples = self.plan.samples
        z = np.asarray(samples.nuisance)[self.held_out] - self.nuisance.mean
        if samples.n_batches:  # A batch that the row has not trained on gets the training mean.
            batches = z[..., -samples.n_batches :]
            own = np.asarray(samples.nuisance)[self.held_out, -samples.n_batches :].argmax(axis=2)
            seen = np.take_along_axis(
                self.nuisance.mean[..., -samples.n_batches :], own[:, None], 2
            )
            batches *= seen.mT > 0
        z = z @ self.nuisance.rotation
        return self.place.array(np.concatenate([np.ones((*z.shape[:2], 1)), z], axis=2))

    def log_priors(self, priors: Host) -> Host:
        """(R, K), with −∞ for a class that the row lacks."""
        return np.where(self.sizes > 0, np.log(priors), -np.inf)


@dataclass(frozen=True)
class ResidualMap:
    """The matrices P for which PX is a row's weighted residuals, with zeros where held out."""

    estimator: Array  # (R, c, n)
    columns: Array  # (R, c, n)
    root: Array  # (R, 1, n) square roots of the weights

    @classmethod
    def of(cls, design: Design, dtype: Any) -> "ResidualMap":
        root = design.place.array(np.sqrt(design.plan.weights[:, None, :]), dtype)
        return cls(design.estimator(dtype), design.columns(dtype), root)

    def apply(self, x: Array) -> Array:
        """x Pᵀ, for x of shape (R, ·, n)."""
        return (x - (x @ self.estimator.mT) @ self.columns) * self.root

    def transposed(self, x: Array) -> Array:
        """x P."""
        x = x * self.root
        return x - (x @ self.columns.mT) @ self.estimator
