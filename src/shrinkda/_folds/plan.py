"""What to fit: a row for each training set.

A fit is one row. Tuning is a *parent*, which trains on all samples, and its *children*, the inner
folds. A nested study has a parent for each outer fold and each permutation of the labels. Grids,
priors and fill values belong to a parent, so nothing passes between outer folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkda._array import Host, cached_property
from shrinkda._array.rows import ALL, Index, Rows


class Splits(NamedTuple):
    """Folds of some samples."""

    train: Host  # (F, n) how often the fold trains on each sample
    test: Host  # (F, m) positions, padded with −1


@dataclass(frozen=True)
class SampleInfo:
    """What all rows know of the n samples."""

    n_classes: int
    weights: Host | None = None  # (n,) as if a sample had been measured so many times
    nuisance: Host | None = None  # (n, q) covariates as numbers, and then a column for each batch
    n_batches: int = 0


@dataclass(frozen=True)
class Plan(Rows):
    samples: SampleInfo
    train: Host  # (R, n) how often the row trains on each sample
    held_out: Host  # (R, m) positions of the samples that it is tested on, padded with −1
    labels: Host  # (R, n) class numbers
    shares: Host | None = None  # (R, n, K) each sample's part in each class, if it can be divided

    def __len__(self) -> int:
        return len(self.train)

    @classmethod
    def whole(cls, samples: SampleInfo, labels: Host) -> "Plan":
        """A row that trains on all samples, for each of (R, n) sets of labels."""
        return cls(samples, np.ones(labels.shape, np.uint8), np.full((len(labels), 0), -1), labels)

    @classmethod
    def joined(cls, plans: Sequence["Plan"]) -> "Plan":
        if len(plans) == 1:
            return plans[0]
        train = np.concatenate([plan.train for plan in plans])
        held_out = np.full((len(train), max(plan.held_out.shape[1] for plan in plans)), -1)
        for plan, stop in zip(plans, np.cumsum([len(plan) for plan in plans]), strict=True):
            held_out[stop - len(plan) : stop, : plan.held_out.shape[1]] = plan.held_out
        labels = np.concatenate([plan.labels for plan in plans])
        divided = [plan.shares for plan in plans if plan.shares is not None]
        shares = np.concatenate(divided) if divided else None
        return cls(plans[0].samples, train, held_out, labels, shares)

    def children(self, splits: Splits, rows: Host | None = None) -> "Plan":
        """The inner folds of a single parent, from splits of all samples or of its own `rows`."""
        train, test = splits
        F, n = len(train), self.train.shape[1]
        if rows is not None:
            cells = np.arange(F)[:, None] * n + rows
            train = np.bincount(cells.ravel(), train.ravel(), F * n).reshape(F, n).astype(np.uint32)
            test = np.where(test < 0, -1, rows[test])
        shares = None if self.shares is None else np.repeat(self.shares, F, axis=0)
        return Plan(self.samples, train, test, np.broadcast_to(self.labels, (F, n)), shares)

    @property
    def kinds(self) -> Host:
        """(R, n) numbers that are equal for the samples of a row that belong to classes alike."""
        if self.shares is None:
            return self.labels
        return (self.shares * np.random.default_rng(0).random(self.samples.n_classes)).sum(axis=2)

    def members(self, samples: Index = ALL) -> Host:
        """(R, K, n) how far each sample belongs to each class."""
        if self.shares is not None:
            return self.shares[:, samples].mT
        return self.labels[:, None, samples] == np.arange(self.samples.n_classes)[:, None]

    @cached_property
    def weights(self) -> Host:
        """(R, n) the weight of each sample in training."""
        given = self.samples.weights
        return self.train.astype(float) if given is None else self.train * given

    @cached_property
    def sizes(self) -> Host:
        """(R, K) the weight of each class in training."""
        if self.shares is not None:
            return (self.weights[:, None, :] @ self.shares)[:, 0, :]
        R, K = len(self), self.samples.n_classes
        cells = np.arange(R)[:, None] * K + self.labels
        return np.bincount(cells.ravel(), self.weights.ravel(), R * K).reshape(R, K)


@dataclass(frozen=True)
class NestedPlan:
    """P parents, and the same number F of children for each, one parent's after another's."""

    parents: Plan
    children: Plan

    @property
    def n_folds(self) -> int:
        return len(self.children) // len(self.parents)

    @cached_property
    def parent(self) -> Host:
        """(P × F,) the parent of each child."""
        return np.repeat(np.arange(len(self.parents)), self.n_folds)
