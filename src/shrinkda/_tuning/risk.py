"""Choose a cell, and calibrate it, where the classes are risk groups.

A sample's *risk* is the slope of its evidence over the groups' numbers, and its *target* is its
expected group, given its follow-up. The best cell is the one whose held-out risks correlate most
with the targets. Counting errors would waste the order of the samples within a group.
"""

import numpy as np

from shrinkda._array import Host, to_numpy
from shrinkda._model.rule import risk_weights
from shrinkda._tuning.choice import TIE, Choice, eligible_cells
from shrinkda._tuning.held_out import HeldOut

WEAKEST = 1e-3  # Risks are never scaled to nothing, so that they still rank the samples.


def held_out_risks(held_out: HeldOut) -> Host:
    """(P, C, N), with 0 from a fold that lacked a group."""
    place, (K, P, C, N) = held_out.tiling.place, held_out.evidence.shape
    evidence = place.xp.reshape(held_out.evidence, (K, -1))
    with np.errstate(invalid="ignore"):
        risks = to_numpy(place.array(risk_weights(K)) @ evidence).astype(float)
    return np.where(np.isfinite(risks), risks, 0).reshape(P, C, N)


def choose_by_risk(held_out: HeldOut, n_genes: Host, max_genes: int | None) -> Choice:
    """Among equally good cells, the one with the fewest genes wins."""
    shares, (P, _) = held_out.plan.parents.shares, n_genes.shape
    assert shares is not None
    K, parents = shares.shape[2], np.arange(P)
    weights = held_out.weights / held_out.weights.sum(axis=1, keepdims=True)
    target = (shares @ np.arange(K))[parents[:, None], held_out.samples]
    target -= np.vecdot(target, weights)[:, None]
    risks = held_out_risks(held_out)
    risks -= risks @ weights[..., None]

    covariance = (risks @ (weights * target)[..., None])[..., 0]
    of_risks = (risks**2 @ weights[..., None])[..., 0]
    of_target = np.vecdot(target**2, weights)[:, None]
    correlation = _ratio(covariance, np.sqrt(of_risks * of_target))
    merit = np.where(eligible_cells(n_genes, max_genes), correlation, -np.inf)
    best = merit >= merit.max(axis=1, keepdims=True) - TIE
    cell = np.where(best, n_genes, np.inf).argmin(axis=1)

    # If risk = slope × group + normal noise, Bayes' rule multiplies it by slope / noise variance.
    # Like a prior of one more sample, 1 / n keeps that finite when the correlation is perfect.
    slope = _ratio(covariance, of_target)
    n = held_out.plan.parents.sizes.sum(axis=1, keepdims=True)
    factor = _ratio(slope, of_risks * (1 - correlation**2 + 1 / n))
    floor = WEAKEST / np.sqrt(np.where(of_risks > 0, of_risks, 1))
    factor = np.maximum(factor, floor)[parents, cell]
    return Choice(cell, best, factor, np.full((P, K), -np.log(K)), merit=correlation)


def _ratio(above: Host, below: Host) -> Host:
    return np.divide(above, below, out=np.zeros(above.shape), where=below > 0)
