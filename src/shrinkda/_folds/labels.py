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

MAX_CLASSES = 2000


class SmallClassWarning(UserWarning):
    """A class has too few samples to be estimated, or to be in every fold."""


@dataclass(frozen=True)
class Labels:
    classes: Host  # (K,) sorted
    codes: Host  # (n,) positions in `classes`
    sizes: Host  # (K,)

    @property
    def shares(self) -> Host:
        return self.sizes / len(self.codes)

    def warn_if_small(self) -> None:
        if (small := self.classes[self.sizes <= 2]).size:
            warnings.warn(
                f"Class {some(small)} has only one or two samples, so its centroid is unreliable.",
                SmallClassWarning,
                stacklevel=4,
            )

    def priors(self, priors: Any) -> Host | None:
        """(K,) from "uniform", a mapping from labels, or values in the classes' order."""
        K = len(self.classes)
        if priors is None:
            return None
        if isinstance(priors, str):
            if priors != "uniform":
                raise ValueError(f"priors must be None, 'uniform' or numbers, not {priors!r}.")
            return np.full(K, 1 / K)
        if isinstance(priors, Mapping | pd.Series):
            given, classes = dict(priors), self.classes.tolist()
            if set(given) != set(classes):
                raise ValueError(
                    f"priors names {some(list(given), 20)}, but y has {some(classes, 20)}."
                )
            priors = [given[label] for label in classes]
        values = to_numpy(priors).astype(float)
        if values.shape != (K,):
            raise ValueError(f"priors needs a value for each of {K} classes, not {values.size}.")
        if not (values > 0).all() or not abs(values.sum() - 1) < 0.02:
            raise ValueError(f"priors must be positive and sum to 1, not {some(values, 20)}.")
        return values / values.sum()


def encode_labels(y: Any, source: Source) -> Labels:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    values = per_sample(y, source, "y")
    if values.dtype.kind in "fc" and not (np.isfinite(values) & (values == values.round())).all():
        raise ValueError(
            f"Unknown label type: y is continuous ({some(values)}), but must hold class labels."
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
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")
    return Labels(classes, codes, np.bincount(codes))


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
        raise ValueError(
            f"{name} has X's sample IDs in another order. Pass {name}.loc[X.index] to match by ID, "
            f"or {name}.to_numpy() to match by position."
        )
    return values
