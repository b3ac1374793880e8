"""What a signature remembers of its training data, apart from the checks."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from shrinkda._array import Host


@dataclass(frozen=True)
class TrainedOn:
    """The columns of the training matrix, and its samples in a few numbers."""

    n_genes: int
    named: bool
    repeated: list[str] = field(default_factory=list)  # the rule's genes whose name came twice
    columns: list[int] = field(default_factory=list)  # their positions
    order: str | None = None  # a digest of all the names, if there are such genes
    method: str | None = None  # the estimator's name
    samples: list[int] | None = None  # in each class
    patients: list[int] | None = None  # in each class
    private: bool = False  # whether a class is so small that the rule gives its patients away
    coverage: float = 1.0  # the mean over the training samples
    survival: bool = False  # whether the classes are risk groups

    @classmethod
    def load(cls, fields: dict[str, Any]) -> Self:
        """From a file, in which another program may have spelled 2 as 2.0."""
        counts = ("n_genes", "columns", "samples", "patients")
        whole = {k: np.array(fields[k], int).tolist() for k in counts if fields.get(k) is not None}
        return cls(**fields | whole)


def as_text(names: pd.Index) -> pd.Index:
    """Names as they are matched, so that 7157, 7157.0 and "7157" are one gene."""
    names = names.to_flat_index()
    if names.inferred_type == "string":
        return names
    if names.dtype.kind == "f" and (names % 1 == 0).all():
        names = names.astype(np.int64)
    return pd.Index([str(name) for name in names.tolist()], dtype=object)


def load_genes(names: list[Any]) -> pd.Index:
    """Gene names from a file. Numbers are whole, however they are spelled."""
    genes = pd.Index(names)
    return genes.astype(np.int64) if genes.dtype.kind == "f" else genes


def digest(names: pd.Index) -> str:
    return hashlib.sha256("\n".join(map(str, names.tolist())).encode()).hexdigest()


def rounded(values: Host) -> Host:
    """Three significant digits, which keep the file small."""
    return np.array([float(f"{value:.3g}") for value in values.tolist()])


def plain_classes(classes: Host) -> Host:
    """Dates, intervals and the like become text, as in the file."""
    plain = classes.dtype.kind != "M" and all(
        isinstance(c, str | int | float) for c in classes.tolist()
    )
    return classes.copy() if plain else classes.astype(str)
