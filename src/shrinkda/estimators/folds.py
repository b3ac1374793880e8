"""The inner folds of one call of `fit`."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shrinkda import _parameters as parameters
from shrinkda._array import Host, to_numpy
from shrinkda._data.inputs import some
from shrinkda._data.source import Source
from shrinkda._folds.labels import Labels, per_sample
from shrinkda._folds.plan import NestedPlan, Plan, SampleInfo
from shrinkda._folds.replicates import common_replicates, merge_groups
from shrinkda._folds.splitters import is_splitter, make_splits, random_generator, warn_if_absent
from shrinkda._tuning.choice import RULES, SCORINGS, Tuning, repeats


def tuning_of(estimator: Any) -> Tuning:
    """The checked settings of an estimator that chooses a cell of a grid."""
    n_repeats, max_genes = estimator.n_repeats, estimator.max_genes
    return Tuning(
        estimator.cv,
        None if n_repeats is None else parameters.count("n_repeats", n_repeats),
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


def checked_weights(given: Any, source: Source, labels: Labels) -> Host | None:
    """A sample counts as if it had been measured so many times.

    Weights that average less than 1, such as shares, are scaled up until they average 1.
    """
    if given is None:
        return None
    if (axes := to_numpy(given).ndim) != 1:
        raise ValueError(f"sample_weight must have one axis, not {axes}.")
    weights = per_sample(given, source, "sample_weight").astype(float)
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    if (lost := labels.classes[np.bincount(labels.codes, weights) == 0]).size:
        raise ValueError(
            f"sample_weight is zero for all of class {some(lost)}. Leave that class out."
        )
    return weights * max(1.0, np.count_nonzero(weights) / weights.sum())


def plan_of_fit(
    source: Source, labels: Labels, samples: SampleInfo, groups: Host | None, tuning: Tuning | None
) -> tuple[NestedPlan, Host | None]:
    """One parent and its children, and the groups that these keep whole."""
    parent = Plan.whole(samples, labels.codes[None, :])
    if labels.shares is not None:
        parent = replace(parent, shares=labels.shares[None])
    if tuning is None:
        return NestedPlan(parent, parent[:0]), groups
    # Folds that the user lists one by one stay as they are.
    drawn = parameters.is_count(tuning.cv) or is_splitter(tuning.cv)
    replicates = common_replicates(source, labels.codes) if drawn else None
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
    kept: Host | None = None
    codes = labels.codes
    if samples.weights is not None and not samples.weights.all() and parameters.is_count(tuning.cv):
        # Samples without weight are dealt to no fold, so the folds are those of a fit without them.
        kept = np.flatnonzero(samples.weights)
        codes = codes[kept]
        groups, replicates = (
            None if each is None else pd.factorize(each[kept])[0] for each in (groups, replicates)
        )
    n_repeats = repeats(tuning.n_repeats, len(codes))
    splits = make_splits(tuning.cv, codes, groups, n_repeats, rng, replicates)
    warn_if_absent(splits, replace(labels, codes=codes, sizes=np.bincount(codes)))
    return NestedPlan(parent, parent.children(splits, kept)), merged
