"""Choose a cell of the grid from its held-out losses and gene counts."""

from dataclasses import dataclass

import numpy as np

from shrinkda._backend import Host
from shrinkda._maths.held_out import Calibration, HeldOut

RULES = ("min-min", "one-se", "priced")
PRICE = 0.01  # what doubling the genes must gain in score, under the rule "priced"


@dataclass(frozen=True)
class Choice:
    """Tables are flat, with a value for each cell."""

    errors: Host  # misclassified held-out samples
    balanced_error: Host
    score: Host  # the loss that was tuned, per sample
    standard_error: Host  # of `score`
    best: Host  # the cells that the rule could not tell apart
    cell: int  # the one among them with the least calibrated log loss
    calibration: Calibration  # of that cell


def choose(
    held_out: HeldOut,
    n_genes: Host,
    estimated_priors: Host,
    *,
    rule: str,
    scoring: str,
    max_genes: int | None,
) -> Choice:
    """Take the fewest genes among the cells that score within the rule's reach of the best."""
    eligible = eligible_cells(n_genes, max_genes)
    truth, samples = held_out.truth, held_out.samples
    mistakes = held_out.mistakes()
    balanced = 1 / np.bincount(truth)[truth]
    weights, losses = balanced if scoring == "balanced_error" else np.ones(len(truth)), mistakes
    if scoring == "log_loss":
        losses = held_out.log_losses(np.arange(len(n_genes)), estimated_priors)

    def summarise(cells: slice) -> Host:
        rate = mistakes[cells] @ balanced / balanced.sum()
        return np.stack([rate, *_mean_and_error(losses[cells], weights, samples)])

    blocks = held_out.work.slices(len(n_genes), len(samples))
    balanced_error, score, standard_error = np.hstack([summarise(cells) for cells in blocks])

    tolerance = 1e-12
    cost = score + (rule == "priced") * PRICE * np.log2(np.maximum(n_genes, 1))
    cost = np.where(eligible, cost, np.inf) - cost[eligible].min()
    reach = standard_error[cost <= tolerance].min() if rule == "one-se" else 0
    near = cost <= reach + tolerance
    near &= n_genes == n_genes[near].min()
    best = np.flatnonzero(near & (score <= score[near].min() + tolerance))

    # Equal priors with the balanced error tune the boundaries of the evidence alone: leave them so.
    priors = held_out.priors
    tuned_evidence = scoring == "balanced_error" and np.ptp(priors) == 0
    cell, calibration = held_out.best_calibrated(
        best, estimated_priors, priors, full_priors=bool(tuned_evidence)
    )
    return Choice(
        errors=mistakes.sum(axis=1),
        balanced_error=balanced_error,
        score=score,
        standard_error=standard_error,
        best=best,
        cell=cell,
        calibration=calibration,
    )


def eligible_cells(n_genes: Host, max_genes: int | None) -> Host:
    eligible = (n_genes > 0) & (n_genes <= (max_genes or np.inf))
    if eligible.any():
        return eligible
    if not n_genes.any():
        raise ValueError("Every threshold removes every gene. Include smaller thresholds.")
    raise ValueError(
        f"No cell of the grid keeps between 1 and max_genes={max_genes} genes: the smallest "
        f"selection has {n_genes[n_genes > 0].min()}. Extend the grid or raise max_genes."
    )


def _mean_and_error(losses: Host, weights: Host, samples: Host) -> tuple[Host, Host]:
    """Weighted means of (C, N) losses, and their standard errors over distinct samples.

    A sample's repeats are summed first: repeating the folds adds no new samples.
    """
    weights = weights / weights.sum()
    mean = losses @ weights
    terms = (losses - mean[:, None]) * weights
    counts = np.bincount(samples)
    if counts.max() > 1:
        starts = (np.cumsum(counts) - counts)[counts > 0]
        terms = np.add.reduceat(terms[:, np.argsort(samples, kind="stable")], starts, axis=1)
    n = terms.shape[1]
    return mean, np.sqrt(np.vecdot(terms, terms) * n / max(n - 1, 1))
