"""Put each sample on a common scale, using no other sample."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkda._array import Array, Host, namespace, place_of, to_numpy
from shrinkda._array.backend import on_card
from shrinkda._array.host import HOST
from shrinkda._array.ranks import normal_scores
from shrinkda._array.rows import ALL, Index
from shrinkda._array.tiling import Tiling
from shrinkda._data.source import Source

KINDS = ("log2", "log-cpm", "reference")
LARGEST_LOG = 32  # Fractions that all lie below this are logs or shares, and not counts.


@dataclass(frozen=True)
class Normaliser:
    """One of `KINDS`, "ranks", or None for the values as they are.

    "reference" divides a sample by the geometric mean of its reference genes, each taken relative
    to its training level, and then takes log2(x + 1). On values that are `logged` already, such as
    Ct values, it subtracts the mean in the same way.
    """

    kind: str | None = None
    reference: Host = field(default_factory=lambda: np.arange(0))  # (r,) positions
    levels: Host = field(default_factory=lambda: np.zeros(0))  # (r,) their mean logs in training
    logged: bool = False

    def apply(self, source: Source, tiling: Tiling, genes: Index = ALL) -> Source:
        """A normalised copy of all genes or of some, in the library and on the device of X."""
        if self.kind is None:
            return source.subset(genes=genes)
        if self.kind == "ranks":
            return _by_rows(source, tiling, lambda block, _: normal_scores(block, genes), genes)
        if not self.logged:
            refuse_negative(source, self.kind)
        factors, source = self._factors(source), source.subset(genes=genes)
        if source.sparse and not self.logged:
            return source.with_values(_sparse_log(source.read(), factors))
        column = place_of(source.values).array(factors[:, None])
        change = operator.add if self.logged else log_of
        return _by_rows(source, tiling, lambda block, rows: change(block, column[rows, :]))

    def _factors(self, source: Source) -> Host:
        """(n,) what multiplies each sample or, if it is logged, is added to it."""
        if self.kind == "log-cpm":
            return per_million(source)
        if self.kind != "reference":
            return np.ones(source.shape[0])
        factors = self.reference_factors(dense_on_host(source.read(genes=self.reference)))
        if (lacking := np.flatnonzero(np.isnan(factors))).size:
            raise ValueError(
                f"No reference gene was measured in {source.describe(0, int(lacking[0]))}: all are "
                f"missing or zero. Remove the {len(lacking)} such sample(s), or use other genes."
            )
        return factors

    def reference_factors(self, values: Host) -> Host:
        """(n,) from the (n, r) reference genes, of which missing ones and zeros are passed over."""
        excess = reference_logs(values, self.logged) - self.levels
        seen = np.isfinite(excess)
        mean = np.where(seen, excess, 0).sum(axis=1) / np.where(
            seen.any(axis=1), seen.sum(axis=1), np.nan
        )
        return -mean if self.logged else 2.0**-mean


def _by_rows(
    source: Source, tiling: Tiling, change: Callable[[Array, slice], Array], genes: Index = ALL
) -> Source:
    """A dense copy of some genes, which `change` gives for each block of samples."""
    place, (n, p), source = place_of(source.values), source.shape, source.stored("csr")
    g = (kept := source.subset(genes=genes)).shape[1]
    tiling.budget.require(
        n * g * place.itemsize, "The normalised copy of X", "Normalise it in a file beforehand"
    )
    changed = place.empty(n, g)

    def kernel(rows: slice) -> None:
        with on_card(place.device):  # The job may run on another device than the one that X is on.
            changed[rows, :] = change(source.dense(place, rows), rows)

    tiling.map(kernel, tiling.even(n, tiling.block // max(p, 1), p))
    return kept.with_values(changed)


def _sparse_log(values: Any, factors: Host) -> Any:
    """`log_of` the stored values, since zeros stay zeros."""
    if not values.has_canonical_format:  # Repeated entries must be added before taking the log.
        values = values.copy()
        values.sum_duplicates()
    by_rows = values.format == "csr"
    own = np.repeat(factors, np.diff(values.indptr)) if by_rows else factors[values.indices]
    return type(values)((log_of(values.data, own), values.indices, values.indptr), values.shape)


def reference_logs(values: Host, logged: bool) -> Host:
    """With NaN for a count of zero, so that a change of depth moves every log alike."""
    if logged:
        return values.astype(float)
    return np.log2(values, out=np.full(values.shape, np.nan), where=values > 0, dtype=float)


def log_of(values: Array, factors: Array) -> Array:
    """log2(values × factors + 1), in float32 if the values are."""
    xp, place = namespace(values), place_of(values)
    scaled = place.array(values) * place.array(factors)
    scaled += 1
    return np.log2(scaled, out=scaled) if xp is HOST else xp.log(scaled) / math.log(2)


def refuse_negative(source: Source, name: str) -> None:
    values = _stored(source)
    with place_of(values).current():
        if not namespace(values).any(values < 0):
            return
    raise ValueError(
        f"{name} cannot take negative values, and X has one at "
        f"{first_cell(source, on_host(source) < 0)}. Is X already on a log scale, or centred?"
    )


def first_cell(source: Source, mask: Any) -> str:
    """The sample and gene of the first true value in a dense or sparse mask."""
    named = source.with_values(mask)
    row, gene = (
        int(positions[0]) if names is None else str(names[positions[0]])
        for positions, names in zip(
            mask.nonzero(), (named.sample_names, named.gene_names), strict=True
        )
    )
    return f"sample {row!r}, gene {gene!r}"


def per_million(source: Source) -> Host:
    """(n,) 10⁶ over each sample's total, after refusing fractions that cannot be counts."""
    stored = _stored(source)
    with place_of(stored).current():
        xp, totals = namespace(stored), _totals(source)
        if not xp.any(stored > LARGEST_LOG) and xp.any(stored % 1 > 0):
            raise ValueError(
                "log-cpm needs counts, but X has fractions and nothing above "
                f"{np.nanmax(to_numpy(stored)):.3g}. Is X already on a log scale?"
            )
    if (unfit := np.flatnonzero(~np.isfinite(totals) | (totals == 0))).size:
        raise ValueError(
            f"log-cpm needs counts, but those of {source.describe(0, int(unfit[0]))} sum to "
            f"{totals[unfit[0]]:g}. Remove the {len(unfit)} such sample(s)."
        )
    return 1e6 / totals


def _totals(source: Source) -> Host:
    """(n,) the sums of the values that are not missing."""
    X = source.read()
    if source.sparse:
        if np.isnan(X.data).any():
            X = type(X)((np.where(np.isnan(X.data), 0, X.data), X.indices, X.indptr), X.shape)
        return np.asarray(X @ np.ones(X.shape[1]))
    xp, wide = namespace(X), place_of(X).wide
    totals = to_numpy(xp.sum(X, axis=1, dtype=wide))
    if np.isnan(totals).any():
        totals = to_numpy(xp.sum(xp.where(xp.isnan(X), 0.0, X), axis=1, dtype=wide))
    return totals.astype(float)


def _stored(source: Source) -> Array:
    values = source.values if source.whole else source.read()
    return values.data if source.sparse else values


def on_host(source: Source) -> Any:
    """The values in view, as a NumPy array or a sparse matrix."""
    values = source.values if source.whole else source.read()
    return values if source.sparse else to_numpy(values)


def dense_on_host(block: Any) -> Host:
    return np.asarray(block.toarray() if hasattr(block, "toarray") else to_numpy(block))
