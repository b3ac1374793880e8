"""From `cv`, `n_repeats` and `groups` to the samples of each fold."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from shrinkda import _parameters as parameters
from shrinkda._array import Host, to_numpy
from shrinkda._array.rows import padded
from shrinkda._data.inputs import some
from shrinkda._folds.labels import Labels, SmallClassWarning
from shrinkda._folds.plan import Splits
from shrinkda._folds.replicates import merge_groups

MAX_WEIGHTS = 10**8  # folds × samples


def random_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def make_splits(
    cv: Any,
    y: Host,
    groups: Host | None,
    n_repeats: int,
    rng: np.random.Generator,
    replicates: Host | None = None,
) -> Splits:
    """The folds that `cv` describes.

    A count gives stratified, shuffled folds, drawn afresh `n_repeats` times, and no more folds than
    there are samples or groups. A list of pairs is used as it is, and so is a splitter, except that
    each set of `replicates` goes wherever the splitter puts one of its samples.
    """
    n = len(y)
    if parameters.is_count(cv):
        groups = merge_groups(groups, replicates)
        units = n if groups is None else int(groups.max()) + 1
        if units < 2:
            raise ValueError("groups has a single group, and cross-validation needs two.")
        n_folds = min(parameters.count("cv", cv, 2), units)
        n_repeats = 1 if n_folds == units else n_repeats  # repeats would all be the same
        check_size(n_folds * n_repeats, n)
        return _partitions(_deal(y, groups, n_folds, n_repeats, rng), n_folds)
    if is_splitter(cv):
        splits = _from_pairs(cv.split(np.empty((n, 1)), y, groups), n, groups)
        if replicates is None or (merged := merge_groups(groups, replicates)) is None:
            return splits
        leader, order = np.empty(merged.max() + 1, dtype=int), rng.permutation(n)
        leader[merged[order]] = order
        return following(splits, leader[merged])
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        return _from_pairs(cv, n, groups)
    raise ValueError(f"cv must be a count, a splitter or a list of folds, not {cv!r}.")


def is_splitter(cv: Any) -> bool:
    return hasattr(cv, "split") and not isinstance(cv, str)


def following(splits: Splits, leader: Host) -> Splits:
    """The splits in which each sample goes where its `leader` went, without those left empty."""
    held = np.zeros(splits.train.shape, dtype=bool)
    held[np.nonzero(splits.test >= 0)[0], splits.test[splits.test >= 0]] = True
    train, held = splits.train[:, leader], held[:, leader]
    kept: Any = train.any(axis=1) & held.any(axis=1)
    if not kept.any():
        raise ValueError("No split of cv can keep the replicates together. Pass a count as cv.")
    return Splits(train[kept], padded(np.nonzero(held[kept])[1], held[kept].sum(axis=1)))


def _deal(
    y: Host, groups: Host | None, n_folds: int, n_repeats: int, rng: np.random.Generator
) -> Host:
    """(R, n) each sample's fold. Samples, or groups, are dealt like cards, kind after kind."""
    # A class is known by its first sample, so that folds do not depend on the labels' spelling.
    first = np.full(y.max() + 1, len(y))
    np.minimum.at(first, y, np.arange(len(y)))
    kind = first[y] if groups is None else _kinds_of_groups(first[y], groups)
    keys = np.empty((2, n_repeats, len(kind)))
    keys[0], keys[1] = rng.random(keys.shape[1:]), kind
    fold = np.empty(keys.shape[1:], dtype=np.min_scalar_type(n_folds))
    fold[np.arange(n_repeats)[:, None], np.lexsort(keys)] = np.arange(len(kind)) % n_folds
    return fold if groups is None else fold[:, groups]


def _kinds_of_groups(label: Host, groups: Host) -> Host:
    """(G,) each group's class. Groups that mix classes go by their rarest, then their commonest.

    The groups that hold a rare class are then dealt in a row, and so to different folds.
    """
    n, kind = len(label), np.empty(groups.max() + 1, dtype=int)
    kind[groups] = label
    if (kind[groups] == label).all():
        return kind
    _, cell, in_cell = np.unique(groups * n + label, return_inverse=True, return_counts=True)
    rarest, commonest = np.full((2, len(kind)), n * n + n)
    np.minimum.at(rarest, groups, np.bincount(label)[label] * n + label)
    np.minimum.at(commonest, groups, (n - in_cell[cell]) * n + label)
    return np.unique(rarest * n + commonest % n, return_inverse=True)[1]


def _partitions(fold: Host, n_folds: int) -> Splits:
    """The splits that hold out each fold of each of (R, n) partitions in turn."""
    n = fold.shape[1]
    train = np.ones((len(fold) * n_folds, n), dtype=bool)
    np.not_equal(
        fold[:, None, :],
        np.arange(n_folds, dtype=fold.dtype)[:, None],
        out=train.reshape(len(fold), n_folds, n),
    )
    test = padded(fold.argsort(axis=1, kind="stable").ravel(), n - train.sum(axis=1))
    return Splits(train.view(np.uint8), test)


def _from_pairs(pairs: Iterable[Any], n: int, groups: Host | None) -> Splits:
    trains, tests = [], []
    for number, split in enumerate(pairs):
        check_size(number, n)
        train, test = _pair(split, n, number)
        trains.append(_positions(train, n, number))
        tests.append(_positions(test, n, number))
    if not trains:
        raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
    used = np.concatenate(trains + tests)
    if used.min() < 0 or used.max() >= n:
        raise ValueError(
            f"cv must hold sample positions from 0 to {n - 1}. R's start at 1: subtract 1."
        )
    if groups is not None:
        for number, (train, test) in enumerate(zip(trains, tests, strict=True)):
            if np.isin(groups[test], groups[train]).any():
                raise ValueError(
                    f"Split {number} of cv has one group on both sides. With groups, pass a count "
                    "or a group-aware splitter such as StratifiedGroupKFold."
                )
    weights = np.array([np.bincount(train, minlength=n) for train in trains], dtype=np.uint32)
    test = padded(np.concatenate(tests), np.array([len(test) for test in tests]))
    if (leaks := (test >= 0) & (np.take_along_axis(weights, test, axis=1) > 0)).any():
        number = int(leaks.any(axis=1).argmax())
        raise ValueError(f"Split {number} of cv tests on samples that it also trains on.")
    return Splits(weights, test)


def _pair(split: Any, n: int, number: int) -> tuple[Any, Any]:
    """Training and test samples, from both or, as in pamr's folds, from the test samples alone."""
    parts = list(split) if np.iterable(split) else []
    if len(parts) == 2 and np.ndim(parts[0]):
        return parts[0], parts[1]
    test = _positions(split, n, number)
    return np.setdiff1d(np.arange(n), test), test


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
