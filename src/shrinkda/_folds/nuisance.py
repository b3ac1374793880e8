"""Batches and covariates, as columns of numbers for the design matrix."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from shrinkda._array import Host, to_numpy
from shrinkda._data.inputs import some
from shrinkda._data.source import Source
from shrinkda._folds.labels import Labels, per_sample
from shrinkda._folds.plan import Samples

MAX_COLUMNS = 500


@dataclass(frozen=True)
class Coding:
    """Covariates by name. A number is one column, and a category has a column for each level."""

    levels: dict[str, list[str] | None]

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Coding":
        numeric = {name: table[name].dtype.kind in "iufb" for name in table}
        return cls(
            {k: None if v else sorted(set(table[k].astype(str))) for k, v in numeric.items()}
        )

    def numbers(self, table: pd.DataFrame) -> Host:
        """(n, q)."""
        if absent := [name for name in self.levels if name not in table]:
            raise ValueError(
                f"The model adjusts for {some(absent, 20)}: pass their values as covariates."
            )
        columns = []
        for name, levels in self.levels.items():
            values = table[name]
            if levels is None:
                columns.append(pd.to_numeric(values, errors="coerce").to_numpy(float)[:, None])
                odd, expected = ~np.isfinite(columns[-1][:, 0]), "a finite number"
            else:
                columns.append(values.astype(str).to_numpy()[:, None] == np.array(levels))
                odd, expected = ~columns[-1].any(axis=1), f"one of {some(levels, 20)}"
            if odd.any():
                raise ValueError(f"Covariate {name!r} must be {expected}, not {some(values[odd])}.")
        return np.hstack([np.empty((len(table), 0)), *columns])


def covariate_table(given: Any, source: Source) -> pd.DataFrame:
    """A column for each covariate, from a table, a mapping, a Series or an array."""
    if given is None:
        given = {}
    elif isinstance(given, pd.Series):
        given = {"covariate" if given.name is None else given.name: given}
    elif not isinstance(given, pd.DataFrame | dict):
        values = to_numpy(given)
        given = dict(enumerate(values.reshape(len(values), -1).T))
    columns = {}
    for name, column in given.items():
        values = pd.Series(per_sample(column, source, f"Covariate {name!r}")).infer_objects()
        is_category = isinstance(getattr(column, "dtype", None), pd.CategoricalDtype)
        columns[str(name)] = values.astype(str) if is_category else values
    return pd.DataFrame(columns, pd.RangeIndex(source.shape[0]))


@dataclass(frozen=True)
class Nuisances:
    """The covariates' columns come first, and then a column for each batch."""

    coding: Coding
    covariates: Host  # (n, q)
    batch_names: Host  # (B,)
    batch: Host | None  # (n,) positions in `batch_names`

    @classmethod
    def of(cls, batch: Any, covariates: Any, source: Source, labels: Labels) -> "Nuisances | None":
        if batch is None and covariates is None:
            return None
        table, codes, names = covariate_table(covariates, source), None, np.arange(0)
        if batch is not None:
            codes, names = pd.factorize(per_sample(batch, source, "batch"), sort=True)
        coding = Coding.of(table)
        count = len(names) + sum(len(levels or [0]) for levels in coding.levels.values())
        if count > MAX_COLUMNS:
            raise ValueError(
                f"Batches and covariates have {count:,} levels in all, and the limit is "
                f"{MAX_COLUMNS}. For a patient's samples, use groups."
            )
        found = cls(coding, coding.numbers(table), names, codes)
        found.refuse_confounded(labels)
        return found

    def columns(self) -> Host:
        """(n, q + B)."""
        if self.batch is None:
            return self.covariates
        return np.hstack([self.covariates, np.eye(len(self.batch_names))[self.batch]])

    def added_to(self, samples: Samples) -> Samples:
        if not (columns := self.columns()).size:
            return samples
        return replace(samples, nuisance=columns, n_batches=len(self.batch_names))

    def table(self, labels: Labels) -> pd.DataFrame:
        """Samples by class and batch."""
        assert self.batch is not None
        rows, columns = labels.classes[labels.codes], self.batch_names[self.batch]
        return pd.crosstab(rows, columns, rownames=["class"], colnames=["batch"])

    def refuse_confounded(self, labels: Labels) -> None:
        """A class's genes can be told from a batch's only through batches that it shares."""
        if self.batch is not None:
            table = self.table(labels)
            count, part = connected_components(table.to_numpy() @ table.to_numpy().T)
            if count > 1:
                alone = labels.classes[part != np.bincount(part).argmax()]
                raise ValueError(
                    f"Class {some(alone)} shares no batch with the other classes, so its genes "
                    "cannot be told from those of its batches. Leave it out, or measure some "
                    f"samples together.\n{table.to_string(max_rows=30, max_cols=20)}"
                )
        z, members = self.columns(), np.eye(len(labels.classes))[labels.codes]
        z = (z - z.mean(axis=0)) / np.where(np.ptp(z, axis=0) > 0, z.std(axis=0), np.inf)
        within = z - members @ (members.T @ z / labels.sizes[:, None])
        tolerance = 1e-6 * len(z) ** 0.5
        if z.size and np.linalg.matrix_rank(within, tolerance) < np.linalg.matrix_rank(
            z, tolerance
        ):
            raise ValueError(
                f"The covariates ({some(list(self.coding.levels), 20)}) give away the class, so "
                "their effects cannot be told from its. Leave out the one that does."
            )
