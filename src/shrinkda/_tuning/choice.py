"""Choose each parent's cell from its held-out losses and gene counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkda._array import Array, Host, place_of
from shrinkda._methods.interface import Inherited
from shrinkda._tuning.held_out import HeldOut
from shrinkda._tuning.steady import steady_cells

RULES = ("min-min", "one-se", "priced", "steady")
SCORINGS = ("error", "balanced_error", "log_loss")
PRICE = 0.01  # what doubling the genes must gain in score, under "priced" and "steady"
AIM_PRICE = 0.2  # what halving or doubling the genes must gain, if there is a number to aim at
MANY_SAMPLES = 1000  # With so many, a second draw of the folds adds next to nothing.
TIE = 1e-12  # Scores that differ by less are equal.


@dataclass(frozen=True)
class Tuning:
    """An estimator's settings for its inner folds."""

    cv: Any
    n_repeats: int | None = 1  # None leaves it to `repeats`
    random_state: Any = 0
    rule: str = "min-min"
    scoring: str = "error"
    max_genes: int | None = None
    calibrate: bool = True


def repeats(given: int | None, n: int) -> int:
    """How often to draw the folds of n samples."""
    return given or (2 if n < MANY_SAMPLES else 1)


@dataclass(frozen=True)
class Losses:
    """(P, C, N) losses of the held-out predictions, and their (P, N) shares in a mean."""

    values: Host
    shares: Host
    samples: Host  # (P, N)

    @classmethod
    def of(cls, values: Host, held_out: HeldOut, *, balanced: bool = False) -> "Losses":
        weights, labels = held_out.weights, held_out.labels
        if balanced:
            classes = labels + np.arange(len(labels))[:, None] * (labels.max() + 1)
            totals = np.bincount(classes.ravel(), weights.ravel())[classes]
            weights = weights / np.where(totals > 0, totals, 1)
        return cls(values, weights / weights.sum(axis=1, keepdims=True), held_out.samples)

    def mean(self) -> Host:
        """(P, C)."""
        return np.einsum("pcn,pn->pc", self.values, self.shares)

    def standard_error(self) -> Host:
        """(P, C) over distinct samples. A sample's repeats are summed, since they add no news."""
        errors = np.empty(self.values.shape[:2])
        for parent, mean in enumerate(self.mean()):
            samples, shares = self.samples[parent], self.shares[parent]
            terms = (self.values[parent] - mean[:, None]) * shares
            counts = np.bincount(samples[samples >= 0])
            if (n := np.count_nonzero(counts)) < counts.sum():
                order = np.argsort(samples, kind="stable")[-counts.sum() :]
                starts = (np.cumsum(counts) - counts)[counts > 0]
                terms = np.add.reduceat(terms.take(order, axis=1), starts, axis=1)
            errors[parent] = np.sqrt(np.vecdot(terms, terms) * n / max(n - 1, 1))
        return errors


@dataclass(frozen=True)
class Choice:
    """A calibrated score is `factor` × evidence + `offset`."""

    cell: Host  # (P,) flat positions in the grid
    best: Host  # (P, C) true for the cells that the rule could not tell apart
    factor: Host  # (P,)
    offset: Host  # (P, K)
    losses: Losses | None = None  # those that were tuned
    mixing: Host | None = None  # (P, K, K) for a portable rule, in place of the factor
    merit: Host | None = None  # (P, C) what was maximised instead, for risk groups

    def weighed(self, by_class: Array) -> Array:
        """(P, K, ·) evidence or coefficients, calibrated but for the offset."""
        place = place_of(by_class)
        if self.mixing is not None:
            return place.array(self.mixing, by_class.dtype) @ by_class
        if len(self.factor) == 1:  # A number needs no upload.
            return float(self.factor[0]) * by_class
        return place.array(self.factor[:, None, None], by_class.dtype) * by_class

    @classmethod
    def only_cell(cls, priors: Host) -> "Choice":
        P = len(priors)
        return cls(np.zeros(P, int), np.ones((P, 1), bool), np.ones(P), np.log(priors))


def eligible_cells(n_genes: Host, max_genes: int | None) -> Host:
    """(P, C) the cells that may win, of which every parent must have one."""
    eligible = (n_genes > 0) & (n_genes <= (max_genes or np.inf))
    if eligible.any(axis=1).all():
        return eligible
    counts = n_genes[np.argmin(eligible.any(axis=1))]
    if not counts.any():
        raise ValueError("Every threshold removes every gene. Include smaller thresholds.")
    raise ValueError(
        f"No cell of the grid keeps between 1 and max_genes={max_genes} genes: the smallest "
        f"selection has {counts[counts > 0].min()}. Extend the grid or raise max_genes."
    )


def choose(
    held_out: HeldOut, n_genes: Host, inherited: Inherited, tuning: Tuning, aim: int | None
) -> Choice:
    """Of the cells that the rule leaves, take the one with the least calibrated log loss.

    `n_genes` is (P, A, T).
    """
    estimated, priors = inherited.estimated_priors, inherited.priors
    balanced = tuning.scoring == "balanced_error"
    if tuning.scoring == "log_loss":
        losses = Losses.of(held_out.log_losses(estimated), held_out)
    else:
        losses = Losses.of(held_out.mistakes(priors), held_out, balanced=balanced)
    n, P = held_out.plan.parents.weights.sum(axis=1), len(n_genes)
    best = _best_cells(losses, n_genes, n, tuning, aim)
    cell, most = best.argmax(axis=1), best.sum(axis=1).max()
    if most == 1 and not tuning.calibrate:
        return Choice(cell, best, np.ones(P), np.log(priors), losses)

    # A parent with fewer such cells than another repeats its first.
    cells = np.argsort(~best, axis=1, kind="stable")[:, :most]
    cells = np.where(np.take_along_axis(best, cells, axis=1), cells, cell[:, None])
    # Equal priors with the balanced error tune the boundaries of the evidence alone.
    full_priors = balanced & (np.ptp(priors, axis=1) == 0)
    factor, weight, loss = held_out.calibrated(cells, estimated, full_priors)
    winner = np.arange(P), loss.round(6).argmin(axis=1)
    if not tuning.calibrate:
        return Choice(cells[winner], best, np.ones(P), np.log(priors), losses)
    offset = weight[winner][:, None] * np.log(estimated) + np.log(priors / estimated)
    return Choice(cells[winner], best, factor[winner], offset, losses)


def _best_cells(losses: Losses, sizes: Host, n: Host, tuning: Tuning, aim: int | None) -> Host:
    """(P, C) the cells with the fewest genes among those within the rule's reach of the best."""

    def least(values: Host, among: Host) -> Host:
        return np.where(among, values, np.inf).min(axis=1, keepdims=True)

    n_genes = sizes.reshape(len(sizes), -1)
    score, eligible = losses.mean(), eligible_cells(n_genes, tuning.max_genes)
    if tuning.rule == "steady" and aim is None:
        grids = (part.reshape(sizes.shape) for part in (score, n_genes, eligible))
        eligible = steady_cells(*grids, n=n, price=PRICE).reshape(n_genes.shape)
    cost = score + (tuning.rule == "priced") * PRICE * np.log2(np.maximum(n_genes, 1))
    if aim is not None:
        cost += AIM_PRICE * np.abs(np.log2(np.maximum(n_genes, 1) / aim))
    near = eligible & (cost <= least(cost, eligible) + TIE)
    if tuning.rule == "one-se":
        near = eligible & (cost <= least(cost, near) + least(losses.standard_error(), near) + TIE)
    near &= n_genes == least(n_genes, near)
    return near & (score <= least(score, near) + TIE)
