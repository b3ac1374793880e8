"""Grids of thresholds, from the (R, A, p) strengths at which genes drop out."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkda._array import Array, Host, namespace, to_numpy
from shrinkda._array.rows import pick_each
from shrinkda._methods.interface import Grid
from shrinkda._stats.thresholding import count_above
from shrinkda._stats.training import Training

HANDFUL = 5  # genes left by the largest threshold of `falling_counts`


def equal_steps(strength: Array, count: int, max_genes: int | None) -> Host:
    """(R, A, T) thresholds up to the largest strength, from 0 or from where `max_genes` stay."""
    xp = namespace(strength)
    stop = to_numpy(xp.max(strength, axis=2)).astype(float)
    if max_genes is None:
        return np.linspace(0, stop, count, axis=2)
    start = to_numpy(xp.sort(strength, axis=2, stable=False)[..., -max_genes - 1])
    return np.linspace(start.astype(float), stop, count, axis=2)


def falling_counts(strength: Array, count: int, max_genes: int | None) -> Host:
    """(R, A, T) thresholds at which the number of genes falls geometrically to a handful."""
    xp, p = namespace(strength), strength.shape[2]
    varying = np.maximum(to_numpy(xp.count_nonzero(strength[:, 0, :], axis=1)), 1)
    if max_genes == 0:
        return equal_steps(strength, count, 0)
    most = np.minimum(varying, max_genes or math.inf)
    sizes = np.rint(np.geomspace(most, np.minimum(HANDFUL, np.ceil(most / 10)), count, axis=1))
    ordered, first_in = xp.sort(strength, axis=2, stable=False), p - sizes.astype(int)
    around = to_numpy(pick_each(ordered, np.hstack([first_in, np.maximum(first_in - 1, 0)])))
    between = (around[..., :count].astype(float) + around[..., count:]) / 2
    return np.where((sizes == varying[:, None])[:, None, :], 0, between)


@dataclass(frozen=True)
class Thresholds:
    """Values (T,) or (A, T), or a number of them to take from the data."""

    given: int | Host
    max_genes: int | None = None

    @property
    def count(self) -> int:
        return self.given if isinstance(self.given, int) else self.given.shape[-1]

    def grid(
        self, training: Training, strength: Array, spacing: Callable[[Array, int, int | None], Host]
    ) -> Grid:
        def counted(thresholds: Host) -> Grid:
            return Grid(thresholds, count_above(training.data.tiling, strength, thresholds))

        if not isinstance(self.given, int):
            return counted(np.broadcast_to(self.given, (*strength.shape[:2], self.count)).copy())
        free, included = strength, 0
        if training.included is not None:  # No threshold removes these, so they set none.
            free = namespace(strength).where(strength < math.inf, strength, 0.0)
            included = training.included.sum(axis=1).max()
        grid = counted(spacing(free, self.count, None))
        if self.max_genes is None or self.max_genes >= strength.shape[2]:
            return grid
        usable = ((grid.n_genes > 0) & (grid.n_genes <= self.max_genes)).any(
            axis=(1, 2), keepdims=True
        )
        if usable.all():
            return grid
        capped = spacing(free, self.count, int(self.max_genes - included))
        return counted(np.where(usable, grid.thresholds, capped))
