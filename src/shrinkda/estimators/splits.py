"""From `cv`, `n_repeats` and `groups` to the samples of each fold."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from shrinkda._backend import Host, to_numpy
from shrinkda._inputs import some
from shrinkda._maths.folds import Splits
from shrinkda.estimators import parameters
from shrinkda.estimators.labels import Labels, SmallClassWarning

MAX_WEIGHTS = 10**8  # folds × samples


def random_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def make_splits(
    cv: Any, y: Host, groups: Host | None, n_repeats: int, rng: np.random.Generator
) -> Splits:
    """The folds that `cv` describes, after fold 0, the fit on all samples.

    A count gives stratified, shuffled folds, drawn afresh `n_repeats` times, and no more folds than
    there are samples or groups. A splitter or a list of pairs is used as it is.
    """
    n = len(y)
    if parameters.is_count(cv):
        units = n if groups is None else int(groups.max()) + 1
        if units < 2:
            raise ValueError("groups has a single group, and cross-validation needs two.")
        n_folds = min(parameters.count("cv", cv, 2), units)
        n_repeats = 1 if n_folds == units else n_repeats  # repeats would all be the same
        check_size(n_folds * n_repeats, n)
        held = np.vstack([_deal(y, groups, n_folds, rng) for _ in range(n_repeats)])
        held = np.vstack([np.zeros(n, bool), held[held.any(axis=1)]])
        sizes = held.sum(axis=1, keepdims=True)
        test = np.argsort(~held, axis=1, kind="stable")[:, : sizes.max()]
        return Splits((~held).view(np.uint8), np.where(np.arange(sizes.max()) < sizes, test, -1))
    if hasattr(cv, "split") and not isinstance(cv, str):
        return _from_pairs(cv.split(np.empty((n, 1)), y, groups), n, groups)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        return _from_pairs(cv, n, groups)
    raise ValueError(f"cv must be a count, a splitter or (train, test) pairs, not {cv!r}.")


def _deal(y: Host, groups: Host | None, n_folds: int, rng: np.random.Generator) -> Host:
    """(F, n) the held-out samples of one partition."""
    fold = np.empty(len(y), dtype=int)
    if groups is not None and len(np.unique(groups * (y.max() + 1) + y)) > groups.max() + 1:
        # Groups mix classes. Shuffling by renumbering keeps the splitter's balancing intact.
        shuffled = rng.permutation(groups.max() + 1)[groups]
        if n_folds <= np.bincount(y).max() and n_folds <= groups.max():
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                pairs = list(StratifiedGroupKFold(n_folds).split(y, y, shuffled))
            for number, (_, test) in enumerate(pairs):
                fold[test] = number
        else:
            fold = shuffled % n_folds
    else:
        # Deal the samples, or the groups, out like cards, class after class. Classes go in order
        # of appearance, so that the folds do not depend on how the labels are spelled.
        unit = np.arange(len(y)) if groups is None else groups
        label = np.empty(unit.max() + 1, dtype=int)
        label[unit] = np.unique(y, return_index=True)[1][y]
        dealt = np.empty_like(label)
        dealt[np.lexsort((rng.random(len(label)), label))] = np.arange(len(label)) % n_folds
        fold = dealt[unit]
    return fold == np.arange(n_folds)[:, None]


def _from_pairs(pairs: Iterable[Any], n: int, groups: Host | None) -> Splits:
    trains, tests = [np.arange(n)], [np.arange(0)]
    for number, (train, test) in enumerate(pairs):
        check_size(number, n)
        trains.append(_positions(train, n, number))
        tests.append(_positions(test, n, number))
    if len(trains) == 1:
        raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
    used = np.concatenate(trains + tests)
    if used.min() < 0 or used.max() >= n:
        raise ValueError(f"cv must hold sample positions from 0 to {n - 1}.")
    if groups is not None:
        for number, (train, test) in enumerate(zip(trains[1:], tests[1:], strict=True)):
            if np.isin(groups[test], groups[train]).any():
                raise ValueError(
                    f"Split {number} of cv has one group on both sides. With groups, pass a count "
                    "or a group-aware splitter such as StratifiedGroupKFold."
                )
    weights = np.array([np.bincount(train, minlength=n) for train in trains], dtype=np.uint32)
    sizes = np.array([len(test) for test in tests])
    valid = np.arange(sizes.max()) < sizes[:, None]
    padded = np.full(valid.shape, -1)
    padded[valid] = used[-sizes.sum() :]
    if (leaks := valid & (weights[np.arange(len(sizes))[:, None], padded] > 0)).any():
        number = leaks.any(axis=1).argmax() - 1
        raise ValueError(f"Split {number} of cv tests on samples that it also trains on.")
    return Splits(weights, padded)


def _positions(part: Any, n: int, number: int) -> Host:
    index = to_numpy(part)
    if index.dtype.kind == "b" and index.shape == (n,):
        index = np.flatnonzero(index)
    if not index.size:
        raise ValueError(f"Split {number} of cv has no training samples or no test samples.")
    if index.ndim != 1 or index.dtype.kind not in "iu":
        raise ValueError(f"Split {number} of cv must hold sample positions.")
    return index.astype(int, copy=False)


def check_size(n_folds: int, n: int) -> None:
    if n_folds * n > MAX_WEIGHTS:
        raise ValueError(
            f"{n_folds:,} folds of {n:,} samples pass the limit of {MAX_WEIGHTS:,} folds × "
            "samples. Use fewer folds or repeats."
        )


def warn_if_absent(splits: Splits, labels: Labels) -> None:
    """Name the classes that some fold cannot train on."""
    order = np.argsort(labels.codes, kind="stable")
    starts = np.cumsum(labels.sizes) - labels.sizes
    absent = ~np.maximum.reduceat(splits.train[:, order], starts, axis=1).all(axis=0)
    if absent.any():
        warnings.warn(
            f"Class {some(labels.classes[absent])} is absent from the training samples of some "
            "folds, which give it probability 0.",
            SmallClassWarning,
            stacklevel=5,
        )
