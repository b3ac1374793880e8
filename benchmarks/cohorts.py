"""Pairs of cohorts: train on one, and call the patients of another of its family.

They are $SHRINKDA_DATA/cohorts/FAMILY/NAME.npz, with arrays `X`, `y`, `genes` and `scale`.
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

LIBRARY_SIZES = {"counts": 1e6, "umi": 1e4}


@dataclass(frozen=True)
class Pair:
    """Two cohorts on their shared genes, with class numbers."""

    family: str
    train: pd.DataFrame
    y: np.ndarray
    test: pd.DataFrame
    truth: np.ndarray

    def cohorts(self) -> list[np.ndarray]:
        """The test rows: all, and for each class of nine or more a draw of which it is 90%."""
        rng, found = np.random.default_rng(0), [np.arange(len(self.truth))]
        for label in np.flatnonzero(np.bincount(self.truth) >= 9):
            own, others = np.flatnonzero(self.truth == label), np.flatnonzero(self.truth != label)
            found.append(np.r_[own, rng.choice(others, min(len(others), len(own) // 9), False)])
        return found


@dataclass(frozen=True)
class Calls:
    """A method's probabilities: of each sample alone if it can do that, and of each cohort."""

    alone: np.ndarray | None
    cohorts: list[np.ndarray]
    genes: int


def load(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """A cohort on a log scale, with its few missing values filled, and its labels."""
    with np.load(path) as stored:
        X, scale, genes, y = (stored[key] for key in ("X", "scale", "genes", "y"))
    X = X.astype(float)
    if str(scale) in LIBRARY_SIZES:
        X = LIBRARY_SIZES[str(scale)] * X / X.sum(axis=1, keepdims=True)
    table = pd.DataFrame(X if scale == "log" else np.log2(X.clip(0) + 1), columns=genes)
    table = table.loc[:, table.isna().mean() < 0.3]
    # `fillna` would split the table into a block for each gene, which is slow to read.
    filled = np.where(table.isna(), table.mean(), table)
    return pd.DataFrame(filled, columns=table.columns), y


def pairs() -> Iterator[Pair]:
    """Each pair with 30 training samples, 100 genes, and two classes of five or more."""
    if not os.environ.get("SHRINKDA_DATA"):
        sys.exit("Set SHRINKDA_DATA to the folder that holds cohorts/.")
    for family in sorted(Path(os.environ["SHRINKDA_DATA"], "cohorts").glob("*/")):
        for (A, a), (B, b) in permutations(map(load, sorted(family.glob("*.npz"))), 2):
            classes, sizes = np.unique(a, return_counts=True)
            classes = classes[sizes >= 5]
            train, test = np.isin(a, classes), np.isin(b, classes)
            genes = A.columns[A[train].std() > 0].intersection(B.columns)
            if train.sum() >= 30 and len(set(b[test])) > 1 and len(genes) >= 100:
                y, truth = np.searchsorted(classes, a[train]), np.searchsorted(classes, b[test])
                yield Pair(family.name, A.loc[train, genes], y, B.loc[test, genes], truth)


def scored(pair: Pair, calls: Calls) -> Iterator[dict[str, str | float]]:
    """A row of figures for each setting."""
    cohorts = pair.cohorts()
    settings = ["alone", "cohort", *["lopsided"] * (len(cohorts) - 1)]
    cases = zip(settings, [cohorts[0], *cohorts], [calls.alone, *calls.cohorts], strict=False)
    for setting, rows, proba in cases:
        if proba is not None:
            truth = pair.truth[rows]
            wrong = proba.argmax(axis=1) != truth
            yield {
                "setting": setting,
                "family": pair.family,
                "error %": 100 * wrong.mean(),
                "sure and wrong %": 100 * (wrong & (proba.max(axis=1) > 0.9)).mean(),
                "log loss": -np.log(proba[np.arange(len(truth)), truth].clip(1e-6)).mean(),
                "genes": np.log(max(calls.genes, 1)),
            }
