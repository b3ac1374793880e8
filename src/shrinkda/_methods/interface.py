"""What the search asks of a method.

A method gives *evidence* for each class: its discriminant score, without the log prior. The search
adds the priors, because calibration treats them apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from shrinkda._array import Array, Host
from shrinkda._array.rows import Rows
from shrinkda._stats.per_gene import Probes
from shrinkda._stats.training import Training


@dataclass(frozen=True)
class Inherited(Rows):
    """What a parent settles for itself and its children, so that a cell means the same in all."""

    estimated_priors: Host  # (R, K) from the samples
    priors: Host  # (R, K) the user's, or else the same

    @classmethod
    def of(cls, estimated: Host, given: Host | None, *others: Any) -> Any:
        priors = estimated if given is None else np.broadcast_to(given, estimated.shape)
        return cls(estimated, priors, *others)


def class_shares(training: Training) -> Host:
    return training.design.sizes / training.design.n[:, None]


@dataclass(frozen=True)
class Grid(Rows):
    """The cells to choose from: every pair of an alpha and a threshold."""

    thresholds: Host  # (R, A, T)
    n_genes: Host  # (R, A, T) that the parent keeps


class Cell(NamedTuple):
    """One cell for each row."""

    alpha: Host  # (R,) positions in the method's alphas
    threshold: Host  # (R,)


@dataclass(frozen=True)
class Rules:
    """A linear rule for each row: evidence_k(x) = coef_k · (x − training mean) + intercept_k."""

    training: Training
    columns: Host  # (g,) the positions in `training` of the genes that `coef` covers
    genes: Host  # (R, g) their positions in the data that the method was given, or −1 if unused
    coef: Array  # (R, K, g)
    intercept: Array  # (R, K)
    statistics: Array  # (R, K, g) the scores that a gene table shows

    def evidence(self) -> Array:
        """(R, K, m) of each row's held-out samples."""
        products = Probes.held_out(self.training).times(self.coef, self.columns)
        return products + self.intercept[..., None]


# Says which of some genes each row keeps, (R, g), at an alpha's position and a threshold. It is
# asked once a cell has been chosen, for the gene table's `cv_frequency`.
Keeps: TypeAlias = Callable[[int, float, Host], Host]


@dataclass(frozen=True)
class Trial:
    """Some rows' results at every cell."""

    evidence: Array  # (R, A, T, K, m) of their held-out samples
    keeps: Keeps


class Path(Protocol):
    """A method fitted on some rows, up to the choice of a cell."""

    def grid(self) -> Grid:
        """The cells that these rows, as parents, choose from."""

    def trial(self, grid: Grid) -> Trial: ...

    def rules(self, cell: Cell) -> Rules: ...


class Needs(NamedTuple):
    """The size of a method's work, from which the search decides how many rows to fit at once."""

    cells: int = 1
    decomposes: bool = False  # the scatter of all genes
    shortlist: int = 0  # genes of which a row takes a dense copy


class Method(Protocol):
    @property
    def alphas(self) -> Host: ...

    def needs(self, p: int) -> Needs: ...

    def inherited(self, parents: Training) -> Any: ...

    def fit(self, training: Training, inherited: Any) -> Path: ...


@dataclass(frozen=True)
class SingleCell:
    """The path of a method that has nothing to tune."""

    fitted: Rules

    def grid(self) -> Grid:
        n_genes = np.count_nonzero(self.fitted.genes >= 0, axis=1)[:, None, None]
        return Grid(np.zeros(n_genes.shape), n_genes)

    def trial(self, grid: Grid) -> Trial:
        kept = self.fitted.genes
        evidence = self.fitted.evidence()[:, None, None, ...]
        return Trial(evidence, lambda _, __, genes: np.array([np.isin(genes, own) for own in kept]))

    def rules(self, cell: Cell) -> Rules:
        return self.fitted
