"""Put each sample on a common scale, using no other sample."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkda._array import Array, Host, namespace, place_of, to_numpy
from shrinkda._array.ranks import normal_scores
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

    def apply(self, source: Source, tiling: Tiling) -> Source:
        """A normalised copy, in the library and on the device of the values."""
        if self.kind is None:
            return source
        if self.kind != "ranks" and not self.logged:
            refuse_negative(source, self.kind)
        factors = self._factors(source)
        if source.sparse and self.kind != "ranks" and not self.logged:  # Zeros stay zeros.
            values = source.read().tocsr()
            stored = log_of(values.data, np.repeat(factors, np.diff(values.indptr)))
            return source.with_values(
                type(values)((stored, values.indices, values.indptr), values.shape)
            )

        place, (n, p), source = place_of(source.values), source.shape, source.stored("csr")
        tiling.budget.require(
            n * p * place.itemsize, "The normalised copy of X", "Normalise it in a file beforehand"
        )
        normalised, factors = place.empty(n, p), place.array(factors[:, None])

        def kernel(rows: slice) -> None:
            block = source.dense(place, rows)
            if self.kind == "ranks":
                normalised[rows, :] = normal_scores(block)
            elif self.logged:
                normalised[rows, :] = block + factors[rows, :]
            else:
                normalised[rows, :] = log_of(block, factors[rows, :])

        tiling.map(kernel, tiling.even(n, tiling.block // p, p))
        return source.with_values(normalised)

    def _factors(self, source: Source) -> Host:
        """(n,) what multiplies each sample or, if it is logged, is added to it."""
        if self.kind == "log-cpm":
            return per_million(source)
        if self.kind != "reference":
            return np.ones(source.shape[0])
        block = source.read(genes=self.reference)
        factors = self.reference_factors(block.toarray() if source.sparse else to_numpy(block))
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


def reference_logs(values: Host, logged: bool) -> Host:
    """With NaN for a count of zero, so that a change of depth moves every log alike."""
    values = values.astype(float)
    return values if logged else np.log2(np.where(values > 0, values, np.nan))


def log_of(values: Array, factors: Array) -> Array:
    """log2(values × factors + 1), in float32 if the values are."""
    xp, place = namespace(values), place_of(values)
    scaled = place.array(values) * place.array(factors)
    scaled += 1
    return np.log2(scaled, out=scaled) if xp is np else xp.log(scaled) / math.log(2)


def stored_values(source: Source) -> Array:
    values = source.values if source.whole else source.read()
    return values.data if source.sparse else values


def refuse_negative(source: Source, name: str) -> None:
    values = stored_values(source)
    with place_of(values).current():
        if not namespace(values).any(place_of(values).array(values) < 0):
            return
    raise ValueError(
        f"{name} cannot take negative values, and X has one at "
        f"{first_cell(source, on_host(source) < 0)}. Is X already on a log scale, or centred?"
    )


def first_cell(source: Source, mask: Any) -> str:
    """The sample and gene of the first true value in a dense or sparse mask."""
    row, gene = (
        int(positions[0]) if names is None else str(names[positions[0]])
        for positions, names in zip(
            mask.nonzero(), (source.sample_names, source.gene_names), strict=True
        )
    )
    return f"sample {row!r}, gene {gene!r}"


def per_million(source: Source) -> Host:
    """(n,) 10⁶ over each sample's total, after refusing fractions that cannot be counts."""
    X = on_host(source)
    stored = X.data if source.sparse else X
    totals = np.asarray(X.sum(axis=1, dtype=float)).ravel()
    for row in np.flatnonzero(np.isnan(totals)):
        totals[row] = np.nansum(X[[row]].data if source.sparse else X[row], dtype=float)
    if not (stored > LARGEST_LOG).any() and (stored % 1 > 0).any():
        raise ValueError(
            f"log-cpm needs counts, but X has fractions and nothing above {np.nanmax(stored):.3g}. "
            "Is X already on a log scale?"
        )
    if (unfit := np.flatnonzero(~np.isfinite(totals) | (totals == 0))).size:
        raise ValueError(
            f"log-cpm needs counts, but those of {source.describe(0, int(unfit[0]))} sum to "
            f"{totals[unfit[0]]:g}. Remove the {len(unfit)} such sample(s)."
        )
    return 1e6 / totals


def on_host(source: Source) -> Any:
    return source.values if source.sparse else to_numpy(source.values)
