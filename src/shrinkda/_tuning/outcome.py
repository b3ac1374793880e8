"""From what a search found to calibrated scores and rules."""

from dataclasses import replace

import numpy as np

from shrinkda._array import Array, Host, to_numpy
from shrinkda._array.rows import Index, pick
from shrinkda._data.distances import Distances
from shrinkda._folds.nuisance import Coding
from shrinkda._model.model import Adjustment
from shrinkda._model.rule import LinearRule
from shrinkda._tuning.imbalance import leaks
from shrinkda._tuning.search import Found


def held_out_scores(found: Found) -> Host:
    """(P, m, K) the calibrated scores of the samples that the parents hold out."""
    evidence, choice = to_numpy(found.rules.evidence()).astype(float), found.choice
    if (extra := _extra_effects(found)) is not None:
        columns = to_numpy(found.parents.design.held_out_columns)[..., 1:]
        evidence -= to_numpy(found.rules.coef) @ extra @ columns.mT
    return choice.weighed(evidence).mT + choice.offset[:, None, :]


def _extra_effects(found: Found) -> Host | None:
    """(P, g, q) what inner folds, if there were any, showed the rules' effects to lack."""
    if found.chance is None:
        return None
    rules, cell = found.rules, found.choice.cell
    contrasts = to_numpy(pick(rules.training.moments.contrasts, rules.columns))
    chance = found.chance[np.arange(len(cell)), cell, None, None]
    return chance * (leaks(found.parents.design) @ contrasts).mT


def errors_of_ties(found: Found) -> Host:
    """(P,) the parents' mean numbers of mistakes, over the cells that tied with the chosen one."""
    plan, best = found.parents.design.plan, found.choice.best
    evidence = to_numpy(found.path.trial(found.grid).evidence)
    scores = evidence.reshape(*best.shape, *evidence.shape[3:])
    calls = (scores + np.log(found.inherited.priors)[:, None, :, None]).argmax(axis=2)
    truth = np.take_along_axis(plan.labels, plan.held_out, axis=1)
    errors = ((calls != truth[:, None, :]) & (plan.held_out >= 0)[:, None, :]).sum(axis=2)
    return (errors * best).sum(axis=1) / best.sum(axis=1)


def _used(found: Found) -> Host:
    """The columns of a single parent's rule that it uses, in the order of their genes."""
    genes = found.rules.genes[0]
    used = np.flatnonzero(genes >= 0)
    return used[np.argsort(genes[used], kind="stable")]


def only_rule(found: Found) -> tuple[LinearRule, Array]:
    """A single parent's calibrated rule in the user's units, and its genes' (K, g) statistics."""
    rules, parent, choice = found.rules, found.parents, found.choice
    place = parent.data.place
    used = _used(found)
    genes = rules.genes[0, used]
    coef, statistics = (place.array(pick(x[0, ...], used)) for x in (rules.coef, rules.statistics))
    centre = pick(parent.moments.baseline[0, 0, :], genes) + pick(parent.data.centre[0, :], genes)
    fill = centre if found.fill is None else place.array(pick(found.fill[0, :], genes))
    intercept = choice.weighed(place.array(rules.intercept[..., None]))[0, :, 0]
    coef, intercept = (
        choice.weighed(coef[None, ...])[0, ...],
        intercept + place.array(choice.offset[0]),
    )
    rule = LinearRule(genes, centre, coef, intercept, fill)
    if isinstance(seen := rules.training.data, Distances):
        normal = pick(seen.origin[0, :], genes) + pick(parent.data.centre[0, :], genes)
        distance = pick(rules.training.moments.baseline[0, 0, :], genes)
        rule = replace(rule, normal=normal, distance=distance)
    return rule, statistics


def only_adjustment(found: Found, rule: LinearRule, coding: Coding) -> Adjustment | None:
    """What a single parent's rule must subtract for a new sample's covariates, if it has any."""
    parent, samples = found.parents, found.parents.design.plan.samples
    if (z := parent.design.nuisance) is None or not coding.levels:
        return None
    covariates = slice(0, z.mean.shape[2] - samples.n_batches)
    effects = to_numpy(pick(parent.moments.baseline[0, 1:, :], rule.genes))
    if (extra := _extra_effects(found)) is not None:
        effects = effects + extra[0, _used(found)].T
    effects = z.rotation[0, covariates] @ effects
    return Adjustment(coding, z.mean[0, 0, covariates], -to_numpy(rule.coef) @ effects.T, effects)


def class_means(found: Found, genes: Index) -> Host:
    """(K, g) of a single parent, after normalising and without the effects of batches."""
    moments, centre = found.parents.moments, found.parents.data.centre
    means = pick(moments.contrasts[0, ...], genes) + pick(moments.baseline[0, :1, :], genes)
    means += pick(centre, genes)
    return to_numpy(means)
