"""Covariates, such as age and sex, whose effects a signature takes out of its genes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda._array.rows import Index
from shrinkda._data.source import Source
from shrinkda._folds.nuisance import Coding, covariate_table
from shrinkda.signature.genes import Genes


@dataclass(frozen=True)
class Covariates:
    """A number has one of the q columns, and a category has one for each of its levels."""

    names: list[str]
    levels: list[list[str] | None]  # for each name; None for a number
    centre: Host  # (q,) the columns' training means
    effects: Host  # (q, g) how far a unit of each column moves the rule's genes

    @classmethod
    def load(cls, fields: dict[str, Any] | None) -> Self | None:
        if fields is None:
            return None
        centre, effects = (np.array(fields[key], float) for key in ("centre", "effects"))
        return cls(fields["names"], fields["levels"], centre, effects)

    def rarest_share(self) -> float:
        """Of the training samples, in any one level of a category."""
        is_level = np.concatenate([[True] * len(own) if own else [False] for own in self.levels])
        return float(self.centre[is_level & (self.centre > 0)].min(initial=1))

    def removed_from(self, genes: Genes, given: Any, X: Any, samples: pd.Index) -> "Adjusted":
        """`genes`, as they would be if every sample had the training mean of each covariate."""
        source = Source(np.empty((len(samples), 0)), samples)
        table = covariate_table(self._picked(given, X), source)
        numbers = Coding(dict(zip(self.names, self.levels, strict=True))).numbers(table)
        return Adjusted(**vars(genes), excess=numbers - self.centre, effects=self.effects)

    def _picked(self, given: Any, X: Any) -> Any:
        """The values of these covariates alone. If none are given, `X` may have them."""
        # Covariates that came as an array are only numbered, and so might pass for genes.
        if given is None and not any(name.isdecimal() for name in self.names):
            given = X if isinstance(X, pd.DataFrame | pd.Series) else getattr(X, "obs", None)
        elif isinstance(given, pd.Series) and not set(self.names) <= set(given.index):
            return given  # It is one covariate's column, and not one patient's row.
        if not isinstance(given, pd.DataFrame | pd.Series | dict):
            return given
        keys = [key for key in given.keys() if str(key) in self.names]  # noqa: SIM118
        return {key: given[key] if np.ndim(given[key]) else [given[key]] for key in keys}


@dataclass(frozen=True, kw_only=True)
class Adjusted(Genes):
    excess: Host  # (n, q) the covariates' columns less their training means
    effects: Host  # (q, g)

    def read(self, rows: Index) -> Host:
        return super().read(rows) - self.shift(rows)

    def shift(self, rows: Index) -> Host:
        """(·, g) what the covariates added to the values."""
        return self.excess[rows] @ self.effects
