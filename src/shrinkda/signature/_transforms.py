"""The transforms that a signature can remember."""

import math
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._backend import Host, to_numpy
from shrinkda._inputs import as_source
from shrinkda._maths.source import Source

TRANSFORMS = ("log2", "log-cpm")
LARGEST_LOG = 32  # fractional values that all lie below this are logs or shares, not counts


def transform(X: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """Put intensities or counts on a log scale.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_genes)
        Values that are not negative. NaN stays NaN, and sparse columns stay sparse.
    name : {"log2", "log-cpm", None}
        "log2" is log2(x + 1). "log-cpm" is log2(10⁶ x / N + 1), where N is the sum of the
        sample's counts, so `X` must have all genes. None returns `X`.

    Examples
    --------
    >>> transform(pd.DataFrame({"a": [0, 7]}), "log2")["a"].tolist()
    [0.0, 3.0]
    """
    check_name(name)
    if name is None:
        return X
    source = as_source(X)
    factors = per_million(source) if name == "log-cpm" else np.ones(source.shape[0])
    refuse_negative(source, name)
    if source.sparse:
        from shrinkda.files._read import _frame

        values = source.values.tocsc()
        values = type(values)(
            (log_of(values.data, factors[values.indices]), values.indices, values.indptr),
            values.shape,
        )
        return _frame(values, source.sample_names, X.columns)
    logs = log_of(to_numpy(source.values), factors[:, None])
    return pd.DataFrame(logs, source.sample_names, source.gene_names, copy=False)


def check_name(name: str | None) -> None:
    if name is not None and name not in TRANSFORMS:
        raise ValueError(f"transform must be None, 'log2' or 'log-cpm', not {name!r}.")


def log_of(values: Host, factors: Host) -> Host:
    """log2(values × factors + 1), in float32 if the values are."""
    scaled = values * factors.astype(np.float32 if values.dtype == np.float32 else float)
    np.log1p(scaled, out=scaled)
    scaled /= math.log(2)
    return scaled


def refuse_negative(source: Source, name: str) -> None:
    rows, genes = (_on_host(source) < 0).nonzero()
    if len(rows):
        raise ValueError(
            f"{name} cannot take negative values, and X has {len(rows):,}, as in "
            f"{source.describe(0, int(rows[0]))}, {source.describe(1, int(genes[0]))}. "
            "Is X already on a log scale, or centred?"
        )


def per_million(source: Source) -> Host:
    """(n,) 10⁶ over each sample's total, after refusing values that cannot be counts."""
    refuse_negative(source, "log-cpm")
    X = _on_host(source)
    stored = X.data if source.sparse else X
    totals = np.asarray(X.sum(axis=1, dtype=float)).ravel()
    if np.isnan(totals).any():
        X = X.tocoo() if source.sparse else X
        totals = (
            np.bincount(X.row, np.where(np.isnan(X.data), 0, X.data), X.shape[0])
            if source.sparse
            else np.nansum(X, axis=1, dtype=float)
        )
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


def _on_host(source: Source) -> Any:
    return source.values if source.sparse else to_numpy(source.values)
