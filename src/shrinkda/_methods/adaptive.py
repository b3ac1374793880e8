"""A threshold scale θ_k for each class (Tibshirani, Hastie, Narasimhan and Chu 2003).

Start from θ = 1. Ten times over, multiply by 0.9 the θ_k of the class with the most training errors
along the path of thresholds, and rescale so that the least θ_k is 1. Keep the θ whose curve of
training errors against genes has the least area. The details are those of pamr.adaptthresh.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from shrinkda._array import Array, Host, to_numpy
from shrinkda._array.tiling import split
from shrinkda._data.operator import STRIP
from shrinkda._methods.grids import Thresholds, equal_steps
from shrinkda._methods.interface import Grid, Trial
from shrinkda._stats.thresholding import count_above
from shrinkda._stats.training import Training

STEPS, REDUCTION, N_THRESHOLDS = 10, 0.9, 30


class ScaledPath(Protocol):
    """PAM on some rows, at one θ for each."""

    @property
    def training(self) -> Training: ...

    @property
    def strength(self) -> Array: ...

    def trial(self, grid: Grid) -> Trial: ...


def adaptive_scales(
    training: Training, priors: Host, path_at: Callable[[Training, Host], ScaledPath]
) -> Host:
    """(R, K) each row's θ, from its own training samples and their path at any (R, K) scales."""
    R, K = priors.shape
    reductions, scale = np.zeros((R, K)), np.ones((R, K))
    best, least = scale, np.full(R, np.inf)
    strength = path_at(training, scale).strength
    thresholds = Thresholds(N_THRESHOLDS).grid(training, strength, equal_steps).thresholds
    counted = np.ones((R, N_THRESHOLDS), dtype=bool)
    parts = _tested_on_themselves(training)
    for step in range(STEPS + 1):
        strength = path_at(training, scale).strength
        grid = Grid(thresholds, count_above(training.data.tiling, strength, thresholds))
        errors = np.sum([_errors(path_at(part, scale), grid, priors) for part in parts], axis=0)
        area = _area(errors.sum(axis=2), grid.n_genes[:, 0], counted)
        best, least = np.where((area < least)[:, None], scale, best), np.minimum(area, least)

        if step == 0:  # Later steps look only from this one's first training error onwards.
            counted = np.arange(N_THRESHOLDS) >= errors.any(axis=2).argmax(axis=1)[:, None]
        by_class = (errors * counted[..., None]).sum(axis=1)
        worst = K - 1 - by_class[:, ::-1].argmax(axis=1)  # A tie goes to the last class.
        reductions[np.arange(R), worst] += 1
        scale = REDUCTION ** (reductions - reductions.max(axis=1, keepdims=True))
    return best


def _tested_on_themselves(training: Training) -> list[Training]:
    """The same rows, holding out all training samples, a strip of them at a time.

    Rows that hold out the same samples share their products. Those of other rows have no weight.
    """
    samples = np.tile(np.flatnonzero(training.design.plan.train.any(axis=0)), (training.n_rows, 1))
    return [training.holding_out(samples[:, at]) for at in split(samples.shape[1], STRIP)]


def _errors(path: ScaledPath, grid: Grid, priors: Host) -> Host:
    """(R, T, K) the weight of each class's misclassified samples, at each threshold."""
    design, plan, place = path.training.design, path.training.design.plan, path.training.data.place
    log_priors = place.array(design.log_priors(priors)[:, None, :, None])
    calls = to_numpy(place.xp.argmax(path.trial(grid).evidence[:, 0, ...] + log_priors, axis=2))
    truth, weights = (np.take_along_axis(x, plan.held_out, 1) for x in (plan.labels, plan.weights))
    wrong = (calls != truth[:, None, :]) * weights[:, None, :]
    return wrong @ (truth[..., None] == np.arange(design.n_classes)).astype(float)


def _area(errors: Host, n_genes: Host, counted: Host) -> Host:
    """(R,) the area under (R, T) errors against √genes, over the range of the genes' fourth root.

    It is infinite where the thresholds that are counted all keep the same genes.
    """
    root = np.sqrt(n_genes)
    strips = (errors[:, :-1] + errors[:, 1:]) / 2 * -np.diff(root) * counted[:, :-1]
    width = np.sqrt((root * counted).max(axis=1)) - np.sqrt(root[:, -1])
    return np.divide(strips.sum(axis=1), width, out=np.full(len(root), np.inf), where=width > 0)
