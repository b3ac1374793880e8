"""Our own estimators on many outer folds at once: each fold is a parent in one plan."""

import collections
import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda._array.rows import padded
from shrinkda._folds.labels import Labels
from shrinkda._folds.nuisance import Nuisances
from shrinkda._folds.plan import NestedPlan, Plan, SampleInfo, Splits
from shrinkda._folds.risk_groups import risk_groups
from shrinkda._folds.splitters import make_splits, random_generator, warn_if_absent
from shrinkda._model.rule import risk_weights, softmax
from shrinkda._tuning.choice import Tuning, repeats
from shrinkda._tuning.outcome import errors_of_ties, held_out_scores
from shrinkda._tuning.search import Recipe, search
from shrinkda._tuning.sizing import Sizing
from shrinkda.estimators.base import recipe_of, warn_if_no_genes
from shrinkda.studies.data import Opened
from shrinkda.studies.design import Fold
from shrinkda.studies.nesting import Grouping, with_priors_of
from shrinkda.studies.outcomes import Calls


class Parent(NamedTuple):
    number: int  # among the folds of the task
    fold: Fold
    genes: Host | None  # those that a selector has left it
    row: Plan
    children: Plan


def fit_folds(
    estimator: Any,
    opened: Opened,
    folds: list[Fold],
    genes: list[Host] | None,
    labels: Labels,
    grouping: Grouping,
    nuisances: Nuisances | None,
    *,
    selecting: bool = False,
    average_ties: bool = False,
) -> list[Calls]:
    """What the estimator learns in each fold, on its own `genes` or on all, and its verdicts."""
    found: dict[int, Calls] = {}
    if genes is not None and (included := opened.candidates.included) is not None:
        genes = [np.union1d(own, np.flatnonzero(included)) for own in genes]
    for present, numbers in _by_classes(folds):
        known = Labels(labels.classes[present], labels.codes, labels.sizes[present])
        recipe = recipe_of(with_priors_of(estimator, labels, present.tolist()), known, selecting)
        samples = SampleInfo(len(present))
        samples = samples if nuisances is None else nuisances.added_to(samples)
        rows_of = partial(_rows, present, known.classes, samples, grouping, recipe.tuning)
        parents = [
            Parent(i, folds[i], None if genes is None else genes[i], *rows_of(folds[i]))
            for i in numbers
        ]
        fit = partial(_fit, recipe, opened, present, len(labels.classes), average_ties)
        sets = list(_together(recipe, opened, parents))
        for some, calls in zip(sets, opened.data.tiling.map(fit, sets), strict=True):
            found |= {parent.number: own for parent, own in zip(some, calls, strict=True)}
    return [found[number] for number in range(len(folds))]


def _by_classes(folds: list[Fold]) -> list[tuple[Host, list[int]]]:
    """The folds' numbers, by the classes that they train on. A fit knows of no others."""
    numbers = collections.defaultdict(list)
    for number, fold in enumerate(folds):
        # Each fold of a study of survival makes its own groups, so it has them all.
        codes = fold.codes[fold.train] if fold.follow_up is None else fold.codes
        present = np.flatnonzero(np.bincount(codes))
        numbers[tuple(present.tolist())].append(number)
    return [(np.array(present), own) for present, own in numbers.items()]


def _rows(
    present: Host,
    classes: Host,
    samples: SampleInfo,
    grouping: Grouping,
    tuning: Tuning | None,
    fold: Fold,
) -> tuple[Plan, Plan]:
    """A fold's row of the plan, and its children: the inner folds that `fit` would draw."""
    # A held-out sample of an absent class gets another's number here, which nothing reads.
    codes = np.searchsorted(present, fold.codes).clip(max=len(present) - 1).astype(np.int16)
    train = np.bincount(fold.train, minlength=len(codes)).astype(np.uint32)
    row = Plan(samples, train[None, :], fold.test[None, :], codes[None, :])
    own = Labels(classes, codes[fold.train].astype(int), np.bincount(codes[fold.train]))
    if fold.follow_up is not None:
        own = risk_groups(fold.follow_up[fold.train], len(present))
        shares = np.zeros((1, len(codes), len(present)))
        shares[0, fold.train] = own.shares
        row = replace(row, labels=shares.argmax(axis=2), shares=shares)
    if not fold.permutation:
        own.warn_if_small()
    if tuning is None:
        return row, row[:0]
    splits = _inner_splits(tuning, own.codes, fold.train, grouping)
    if not fold.permutation:
        warn_if_absent(splits, own)
    return row, row.children(splits, fold.train)


def _inner_splits(tuning: Tuning, codes: Host, rows: Host, grouping: Grouping) -> Splits:
    groups = pd.factorize(grouping.within(rows))[0] if grouping.given else None
    # A sample that an outer fold draws twice is its own replicate.
    alike = rows if grouping.replicates is None else grouping.replicates[rows]
    replicates = pd.factorize(alike)[0] if 1 < len(set(alike.tolist())) < len(rows) else None
    rng = random_generator(copy.deepcopy(tuning.random_state))
    n_repeats = repeats(tuning.n_repeats, len(codes))
    return make_splits(tuning.cv, codes, groups, n_repeats, rng, replicates)


def _together(recipe: Recipe, opened: Opened, parents: list[Parent]) -> Iterator[list[Parent]]:
    """Parents with equally many children, and about as many genes, as many as fit at once."""
    data, alike = opened.data, collections.defaultdict(list)
    together = data.shares_passes and opened.of_rows is None
    for parent in parents:
        alike[len(parent.children)].append(parent)
    for n_folds, waiting in alike.items():
        waiting.sort(key=lambda parent: 0 if parent.genes is None else -len(parent.genes))
        while waiting:
            widest = waiting[0]
            p = data.p if widest.genes is None else len(widest.genes)
            samples, m = widest.row.samples, widest.children.held_out.shape[1]
            sizing = Sizing.of(recipe.method, data.tiling, data.n, p, samples, m)
            most = sizing.parents_at_once(n_folds, 0 if widest.genes is None else data.n * p)
            sets = data.tiling.even(len(waiting), most if together else 1, n_folds * sizing.work)
            # Parents with fewer genes take less room, so their sets are sized afresh.
            sets = sets if widest.genes is None else sets[:1]
            yield from (waiting[at] for at in sets)
            waiting = waiting[sets[-1].stop :]


def _fit(
    recipe: Recipe, opened: Opened, present: Host, K: int, average_ties: bool, parents: list[Parent]
) -> list[Calls]:
    plan = NestedPlan(
        Plan.joined([parent.row for parent in parents]),
        Plan.joined([parent.children for parent in parents]),
    )
    data, candidates, _ = (
        opened if opened.of_rows is None else opened.of_rows(parents[0].fold.train)
    )
    given = [parent.genes for parent in parents if parent.genes is not None]
    if given:
        columns = padded(np.concatenate(given), np.array(list(map(len, given))))
        data, candidates = data.select(columns), candidates.select(columns)
    found = search(recipe, data, plan, candidates)
    warn_if_no_genes(found, np.flatnonzero([not parent.fold.permutation for parent in parents]))
    probabilities = np.zeros((*plan.parents.held_out.shape, K))
    scores = held_out_scores(found)
    probabilities[..., present], codes = softmax(scores), present[scores.argmax(axis=2)]
    risks = None if plan.parents.shares is None else scores @ risk_weights(K)
    tied = average_ties and found.choice.best.sum(axis=1).max() > 1
    mean_errors = errors_of_ties(found) if tied else None

    calls = []
    for i, (_, fold, genes, _, _) in enumerate(parents):
        m, used = len(fold.test), np.sort(found.rules.genes[i][found.rules.genes[i] >= 0])
        errors = np.count_nonzero(codes[i, :m] != fold.codes[fold.test])
        if mean_errors is not None and found.choice.best[i].sum() > 1:
            errors = mean_errors[i]
        used = used if genes is None else genes[used]
        risk = None if risks is None else risks[i, :m]
        calls.append(Calls(float(errors), codes[i, :m], probabilities[i, :m], used, risk))
    return calls
