"""Batches and covariates, as columns of numbers for the design matrix."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from shrinkda._array import Host, to_numpy
from shrinkda._data.inputs import some
from shrinkda._data.source import Source
from shrinkda._folds.design import COLLINEAR
from shrinkda._folds.labels import Labels, per_sample
from shrinkda._folds.plan import SampleInfo

MAX_COLUMNS = 500
KEYWORDS = ("batch", "covariates")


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

    table: pd.DataFrame  # the covariates as they were given
    coding: Coding
    covariates: Host  # (n, q)
    batch_names: Host  # (B,)
    batch: Host | None  # (n,) positions in `batch_names`

    @classmethod
    def of(cls, batch: Any, covariates: Any, source: Source, labels: Labels) -> "Nuisances | None":
        """None if there is nothing to adjust for, as with a single batch."""
        if batch is None and covariates is None:
            return None
        table, codes, names = covariate_table(covariates, source), None, np.arange(0)
        if batch is not None:
            found = pd.factorize(per_sample(batch, source, "batch"), sort=True)
            codes, names = found if len(found[1]) > 1 else (codes, names)
        coding = Coding.of(table)
        count = len(names) + sum(len(levels or [0]) for levels in coding.levels.values())
        if not count:
            return None
        if count > MAX_COLUMNS:
            raise ValueError(
                f"Batches and covariates have {count:,} levels in all, and the limit is "
                f"{MAX_COLUMNS}. For a patient's samples, use groups."
            )
        nuisances = cls(table, coding, coding.numbers(table), names, codes)
        nuisances.refuse_confounded(labels)
        return nuisances

    @property
    def names(self) -> list[str]:
        """The keywords of `fit` that were given."""
        return ["batch"] * (self.batch is not None) + ["covariates"] * bool(self.coding.levels)

    def columns(self, names: Collection[str] = KEYWORDS) -> Host:
        """(n, q + B), or the columns of only one of the two."""
        parts = [self.covariates if "covariates" in names else self.covariates[:, :0]]
        if self.batch is not None and "batch" in names:
            parts.append(self.batch[:, None] == np.arange(len(self.batch_names)))
        return np.hstack(parts)

    def added_to(self, samples: SampleInfo) -> SampleInfo:
        return replace(samples, nuisance=self.columns(), n_batches=len(self.batch_names))

    def by_batch(self, labels: Labels) -> pd.DataFrame:
        """Samples by class and batch."""
        classes = pd.Index(labels.classes, name="class")
        return pd.DataFrame(self._counts(labels), classes, pd.Index(self.batch_names, name="batch"))

    def _counts(self, labels: Labels) -> Host:
        K, B = len(labels.classes), len(self.batch_names)
        return np.bincount(labels.codes * B + self.batch, minlength=K * B).reshape(K, B)

    def refuse_confounded(self, labels: Labels) -> None:
        if not _gives_away(self.columns(), labels.codes):
            return
        if self.batch is not None:
            # A class's genes can be told from a batch's only through batches that it shares.
            counts = self._counts(labels)
            count, part = connected_components(counts @ counts.T)
            if count > 1:
                alone = labels.classes[part != np.bincount(part, labels.sizes).argmax()]
                raise ValueError(
                    f"Class {some(alone)} is confounded with batch: it shares no batch with the "
                    "other classes, so its genes cannot be told from those of its batches. Leave "
                    "it out, or measure some samples of each class together.\n"
                    + self.by_batch(labels).to_string(max_rows=30, max_cols=20)
                )
        raise ValueError(
            f"The class is confounded with the covariates ({some(list(self.coding.levels), 20)}): "
            "they give it away, so their effects cannot be told from its. Leave out the one that "
            "does."
        )

    def separable(self, names: list[str], rows: Host, codes: Host) -> list[str]:
        """As many of these keywords as `fit` would accept on some rows, whose classes are `codes`.

        Leaving out a batch can leave a class without any that it shares with the others.
        """
        for kept in (names, *([name] for name in reversed(names))):
            if not _gives_away(self.columns(kept)[rows], codes):
                return kept
        return []

    def for_fit(self, names: list[str], rows: Host) -> dict[str, Any]:
        """The values of these keywords, for some rows."""
        batch = None if self.batch is None else self.batch_names[self.batch[rows]]
        values = {"batch": batch, "covariates": self.table.take(rows).reset_index(drop=True)}
        return {name: values[name] for name in names}

    def for_predict(self, rows: Host, trained: Host) -> pd.DataFrame:
        """Covariates, with the commonest level in place of any that the `trained` rows lack."""
        table = self.table.take(rows).reset_index(drop=True)
        for name in (name for name, levels in self.coding.levels.items() if levels):
            known = self.table[name].take(trained).value_counts().index
            table[name] = table[name].where(table[name].isin(known), known[0])
        return table


def _gives_away(z: Host, codes: Host) -> bool:
    """Whether some combination of the columns differs between classes, but not within any."""
    z = np.ascontiguousarray(z.T)  # NumPy is slow to reduce a tall matrix's columns.
    z = z[np.ptp(z, axis=1) > 0]
    if not z.size:
        return False
    z = z - z.mean(axis=1, keepdims=True)
    z /= np.sqrt(np.vecdot(z, z) / len(codes))[:, None]
    members = (codes == np.unique(codes)[:, None]).astype(float)
    within = z - (z @ members.T / members.sum(axis=1)) @ members
    inside, overall = np.linalg.matrix_rank(
        [within @ within.T, z @ z.T], COLLINEAR * len(codes), True
    )
    return bool(inside < overall)
