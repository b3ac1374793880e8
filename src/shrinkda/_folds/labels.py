"""Class labels, groups and priors. They always live on the host."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Host, to_numpy
from shrinkda._data.inputs import some
from shrinkda._data.source import Source
from shrinkda._survival.outcome import is_outcome

MAX_CLASSES = 2000
FEW_CLASSES = 10  # So few different numbers may be labels, however rare each is.
FOR_TIMES = "For survival times use SurvivalPAMCV, with an event and a time for each sample."


class SmallClassWarning(UserWarning):
    """A class has too few samples to be estimated, or to be in every fold."""


@dataclass(frozen=True)
class Labels:
    classes: Host  # (K,) sorted
    codes: Host  # (n,) positions in `classes`
    sizes: Host  # (K,)
    shares: Host | None = None  # (n, K) each sample's part in each class, if it can be divided

    def warn_if_small(self) -> None:
        if (small := self.classes[self.sizes <= 2]).size:
            warnings.warn(
                f"Class {some(small)} has only one or two samples, so its centroid is unreliable.",
                SmallClassWarning,
                stacklevel=4,
            )

    def by_class(self, name: str, given: Any) -> Host:
        """(K,) from a mapping from labels, or from values in the classes' order."""
        if isinstance(given, Mapping | pd.Series):
            given, classes = dict(given), self.classes.tolist()
            if set(given) != set(classes):
                raise ValueError(
                    f"{name} names {some(list(given), 20)}, but y has {some(classes, 20)}."
                )
            given = [given[label] for label in classes]
        values, K = to_numpy(given).astype(float), len(self.classes)
        if values.shape != (K,):
            raise ValueError(f"{name} needs a value for each of {K} classes, not {values.size}.")
        return values

    def priors(self, priors: Any) -> Host | None:
        """(K,) from "uniform", a mapping from labels, or values in the classes' order."""
        K = len(self.classes)
        if priors is None:
            return None
        if isinstance(priors, str):
            if priors != "uniform":
                raise ValueError(f"priors must be None, 'uniform' or numbers, not {priors!r}.")
            return np.full(K, 1 / K)
        values = self.by_class("priors", priors)
        if not (values > 0).all() or not abs(values.sum() - 1) < 0.02:
            raise ValueError(f"priors must be positive and sum to 1, not {some(values, 20)}.")
        return values / values.sum()


def encode_labels(y: Any, source: Source) -> Labels:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    if is_outcome(y):
        raise ValueError(
            f"y must hold one class label for each sample, not two values. {FOR_TIMES}"
        )
    values = per_sample(y, source, "y")
    if values.dtype.kind in "fc" and not (np.isfinite(values) & (values == values.round())).all():
        raise ValueError(
            f"Unknown label type: y is continuous ({some(values)}), but must hold class labels. "
            f"{FOR_TIMES}"
        )
    try:
        classes, codes = np.unique(values, return_inverse=True)
    except TypeError:
        kinds = sorted({type(value).__name__ for value in values})
        raise ValueError(f"y mixes values of types {some(kinds)}; use one type.") from None
    if len(classes) == 1:
        raise ValueError(
            f"y has only one class, {some(classes)} ({len(codes)} sample(s)); two are needed."
        )
    sizes = np.bincount(codes)
    if _are_measurements(classes, sizes):
        raise ValueError(
            f"y looks continuous: its {len(codes):,} samples have {len(classes):,} different "
            f"numbers ({some(classes)}). {FOR_TIMES} If these are classes, give them names."
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")
    return Labels(classes, codes, sizes)


def _are_measurements(classes: Host, sizes: Host) -> bool:
    """Whether many numbers, even if written as text, are too rare to stand for classes."""
    K, alone = len(classes), np.count_nonzero(sizes == 1)
    if K <= FEW_CLASSES or alone < 3:
        return False
    numbers = pd.to_numeric(classes, errors="coerce")
    if np.isnan(numbers).any():
        return False
    # Clusters are numbered without gaps, and a few of them may well be tiny.
    numbered = np.ptp(numbers) == K - 1
    return bool(alone > K / 2 if numbered else np.count_nonzero(sizes <= 2) >= K / 5)


def encode_groups(groups: Any, source: Source) -> Host | None:
    """Group numbers in order of appearance, so that folds do not depend on the IDs' spelling."""
    return None if groups is None else pd.factorize(per_sample(groups, source, "groups"))[0]


def per_sample(given: Any, source: Source, name: str) -> Host:
    """One value for each sample, none of them missing."""
    values = to_numpy(given)
    if values.dtype.kind == "U" and isinstance(given, list | tuple):
        missing = pd.isna(np.array(given, dtype=object))  # NumPy has written NaN as text
    else:
        missing = pd.isna(values)
    if values.ndim != 1:
        from sklearn.utils import column_or_1d  # Applying a signature does not wait for it.

        values = column_or_1d(values, warn=True)
    n, p = source.shape
    if len(values) != n:
        hint = " Samples must be rows: transpose X." if len(values) == p else ""
        raise ValueError(
            f"X has {n:,} samples but {name} has {len(values):,}: inconsistent numbers of "
            f"samples.{hint}"
        )
    if missing.any():
        raise ValueError(
            f"{name} is missing (NaN) for {source.describe(0, int(np.argmax(missing)))}. "
            f"Remove the {missing.sum()} sample(s) without a value."
        )
    rows = source.sample_names if source.rows is None else None
    indexed = isinstance(given, pd.Series | pd.DataFrame) and rows is not None
    if indexed and not given.index.equals(rows) and given.index.isin(rows).all():
        code = name if name.isidentifier() else "its "
        raise ValueError(
            f"{name} has X's sample IDs in another order. Pass {code}.loc[X.index] to match by ID, "
            f"or {code}.to_numpy() to match by position."
        )
    return values
