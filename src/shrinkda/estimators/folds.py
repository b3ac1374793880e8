"""The inner folds of one call of `fit`."""

import warnings
from typing import Any

import numpy as np

from shrinkda import _parameters as parameters
from shrinkda._array import Host
from shrinkda._data.inputs import some
from shrinkda._data.source import Source
from shrinkda._folds.labels import Labels
from shrinkda._folds.plan import NestedPlan, Plan, Samples
from shrinkda._folds.replicates import find_replicates, merge_groups
from shrinkda._folds.splitters import is_splitter, make_splits, random_generator, warn_if_absent
from shrinkda._tuning.choice import RULES, SCORINGS, Tuning


def tuning_of(estimator: Any) -> Tuning:
    """The checked settings of an estimator that chooses a cell of a grid."""
    max_genes = estimator.max_genes
    return Tuning(
        estimator.cv,
        parameters.count("n_repeats", estimator.n_repeats),
        estimator.random_state,
        parameters.one_of("rule", estimator.rule, RULES),
        parameters.one_of("scoring", estimator.scoring, SCORINGS),
        None if max_genes is None else parameters.count("max_genes", max_genes),
        parameters.flag("calibrate", estimator.calibrate),
    )


def calibration_of(estimator: Any) -> Tuning | None:
    """The settings of an estimator that needs folds only to calibrate."""
    if parameters.flag("calibrate", estimator.calibrate):
        return Tuning(estimator.cv, random_state=estimator.random_state)
    return None


def plan_of_fit(
    source: Source, labels: Labels, groups: Host | None, tuning: Tuning | None
) -> tuple[NestedPlan, Host | None]:
    """One parent and its children, and the groups that these keep whole."""
    parent = Plan.whole(Samples(len(labels.classes)), labels.codes[None, :])
    if tuning is None:
        return NestedPlan(parent, parent[:0]), groups
    # Folds that the user lists one by one stay as they are.
    drawn = parameters.is_count(tuning.cv) or is_splitter(tuning.cv)
    replicates = find_replicates(source, labels.codes) if drawn else None
    merged = merge_groups(groups, replicates)
    if replicates is not None and np.any(merged != groups):
        rows = np.flatnonzero(np.bincount(replicates)[replicates] > 1)
        names = rows if source.sample_names is None else source.sample_names[rows]
        warnings.warn(
            f"{len(rows):,} samples look like replicates of one another ({some(names)}), and each "
            "set of them is kept in one fold.",
            stacklevel=3,
        )
    rng = random_generator(tuning.random_state)
    splits = make_splits(tuning.cv, labels.codes, groups, tuning.n_repeats, rng, replicates)
    warn_if_absent(splits, labels)
    return NestedPlan(parent, parent.children(splits)), merged
