"""Folds as weights on the samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkda._array.shared import cached_property
from shrinkda._backend import Array, Host, Place


@dataclass(frozen=True)
class Splits:
    """Which samples each fold trains on and holds out. Fold 0 trains on all and holds out none."""

    train: Host  # (F, n) how often the fold uses each sample
    test: Host  # (F, m) positions, padded with −1

    @classmethod
    def whole(cls, n: int, copies: int = 1) -> "Splits":
        return cls(np.ones((copies, n), dtype=np.uint8), np.full((copies, 0), -1))

    def __len__(self) -> int:
        return len(self.train)

    def __getitem__(self, folds: slice) -> "Splits":
        return Splits(self.train[folds], self.test[folds])


def held_out_folds(batch: slice) -> slice:
    """Where a batch has folds that hold samples out: everywhere, but for fold 0."""
    return slice(1 if batch.start == 0 else 0, batch.stop - batch.start)


class Folds:
    """The class structure of some folds.

    `y` holds class numbers, (n,) or, for permuted labels, (F, n).
    """

    def __init__(self, place: Place, y: Host, n_classes: int, splits: Splits) -> None:
        self.place, self.xp, self.y, self.splits = place, place.xp, y, splits
        self.count, self.n_classes = len(splits), n_classes
        cells = np.arange(self.count)[:, None] * n_classes + y
        sizes = np.bincount(cells.ravel(), splits.train.ravel(), self.count * n_classes)
        self.sizes = sizes.reshape(self.count, n_classes)  # (F, K), on the host
        self.n = self.sizes.sum(axis=1)  # (F,)
        self.degrees = np.maximum(self.n - (self.sizes > 0).sum(axis=1), 1)  # (F,) n − K
        self.test = np.maximum(splits.test, 0)  # padding reads sample 0, and is ignored later

    def indicator(self, dtype: Any) -> Array:
        """(K, n) or (F, K, n): one where the sample is of the class."""
        return self.place.array(self.y[..., None, :] == np.arange(self.n_classes)[:, None], dtype)

    def averages(self, dtype: Any) -> tuple[Array, Array]:
        """Weights that give each fold's class means (F, K, n) and overall mean (F, 1, n)."""
        place = self.place
        train = place.array(self.splits.train[:, None, :], dtype)
        by_class = train * self.indicator(dtype)
        by_class /= place.array(np.maximum(self.sizes, 1)[..., None], dtype)
        return by_class, train / place.array(self.n[:, None, None], dtype)

    def contrasts(self, dtype: Any) -> Array:
        """(F, K + 1, n) weights for class means less the overall mean, then the overall mean.

        A class that the fold lacks has no contrast.
        """
        by_class, overall = self.averages(dtype)
        by_class -= overall
        if not self.sizes.all():
            by_class *= self.place.array(self.sizes[..., None] > 0, dtype)
        return self.xp.concat([by_class, overall], axis=1)

    def log_priors(self, priors: Host) -> Array:
        """(F, K) log priors, −∞ for a class that the fold lacks."""
        return self.place.array(np.where(self.sizes > 0, np.log(priors), -np.inf))

    @cached_property
    def residual_map(self) -> "ResidualMap":
        wide = self.place.wide
        root = self.place.array(np.sqrt(self.splits.train[:, None, :], dtype=float), wide)
        return ResidualMap(self.averages(wide)[0], self.indicator(wide), root)


@dataclass(frozen=True)
class ResidualMap:
    """The matrix P for which PX is a fold's within-class residuals, with zeros where held out."""

    average: Array  # (F, K, n)
    indicator: Array  # (K, n)
    root: Array  # (F, 1, n) square roots of the training weights

    def apply(self, x: Array, folds: slice) -> Array:
        """x Pᵀ, for x of shape (F, ·, n) or (·, n)."""
        means = x @ self.average[folds, ...].mT
        return (x - means @ self.indicator) * self.root[folds, ...]

    def transposed(self, x: Array, folds: slice) -> Array:
        """x P."""
        x = x * self.root[folds, ...]
        return x - (x @ self.indicator.mT) @ self.average[folds, ...]
