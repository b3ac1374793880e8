"""Settle the fill values and the precision, before any method sees the data."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shrinkda._array import Array
from shrinkda._data.operator import Data
from shrinkda._folds.design import Design
from shrinkda._folds.plan import NestedPlan, Plan
from shrinkda._stats.censoring import fill_values
from shrinkda._stats.observed import summarise_observed
from shrinkda._stats.training import Training

SEPARATED = 100  # Float32 loses a deviation within classes that is this much below the total.
MOST_PARTS = 50  # Each takes a call of its own.


@dataclass(frozen=True)
class Prepared:
    parents: Training
    fill: Array | None  # (P, p) what missing values count as, if there are any
    others: Training | None  # all children, if they shared the parents' pass over the data

    def children(self, plan: NestedPlan, rows: slice) -> Training:
        """Some of the children, each on its parent's data."""
        if self.others is not None:
            return self.others
        data = self.parents.data[plan.parent[rows]]
        return precise(Training.of(data, Design.of(plan.children[rows], data.place)))


def prepare(data: Data, parents: Plan, others: Plan | None = None) -> Prepared:
    """Each parent's data, with missing values filled from its own training samples."""
    fill = None
    if data.gaps:
        fill = fill_values(summarise_observed(data, parents.weights))
        data = data.filled(data.place.array(fill - data.place.array(data.centre, fill.dtype)))
    # One pass can serve parents and children together only if all read the same values.
    together = others is not None and data.version is None
    plan = Plan.joined([parents, others]) if others is not None and together else parents
    P = len(parents)
    parent = np.r_[np.arange(P), np.repeat(np.arange(P), len(plan) // P - 1)]
    training = Training.of(data, Design.of(plan, data.place), parent)
    # Looking for NaN would take a pass of its own, so complete data is known by its finite sums.
    if not math.isfinite(float(data.xp.max(training.moments.total))):
        if not (data := data.inspected()).gaps:
            raise ValueError("X has values that are too large to square. Rescale the data.")
        return prepare(data, parents, others)

    training = precise(training)
    if others is None or not together:
        return Prepared(training, fill, None)
    # Joining the plans has padded their held-out samples to one length.
    own, children = (
        training[:P].holding_out(parents.held_out),
        training[P:].holding_out(others.held_out),
    )
    return Prepared(own, fill, children)


def in_parts(data: Data, plan: NestedPlan) -> Data:
    """Tall data whose XᵀX is formed once for each inner fold's samples, and then added up."""
    children, budget = plan.children, data.tiling.budget
    if len(plan.parents) > 1 or not 0 < len(children) < MOST_PARTS or data.n < 2 * data.p:
        return data
    terms = np.random.default_rng(0).random(len(children))  # Equal random sums mean equal terms.
    key = plan.parents.weights[0] + (terms[:, None] * children.train).sum(axis=0)
    distinct, parts = np.unique(key, return_inverse=True)
    most = min(MOST_PARTS, budget.at_most(budget.data_bytes, 1 / 4) // (8 * data.p**2))
    return replace(data, parts=parts) if len(distinct) <= most else data


def precise(training: Training) -> Training:
    """The same rows, in float64 if float32 is too coarse for them."""
    moments, xp = training.moments, training.data.xp
    if training.can_widen and xp.any(moments.total > SEPARATED * moments.deviation):
        return training.widened()
    return training
