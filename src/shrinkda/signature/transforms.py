"""The transforms that a signature can remember."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Host, to_numpy
from shrinkda._data.inputs import as_frame, as_source
from shrinkda._data.source import Source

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
    refuse_negative(source, name)
    factors = per_million(source) if name == "log-cpm" else np.ones(source.shape[0])
    if source.sparse:
        values = source.values.tocsc()
        values = type(values)(
            (log_of(values.data, factors[values.indices]), values.indices, values.indptr),
            values.shape,
        )
        return as_frame(values, source.sample_names, X.columns)
    logs = log_of(to_numpy(source.values), factors[:, None])
    return pd.DataFrame(logs, source.sample_names, source.gene_names, copy=False)


def check_name(name: str | None) -> None:
    if name is not None and name not in TRANSFORMS:
        raise ValueError(f"transform must be None, 'log2' or 'log-cpm', not {name!r}.")


def log_of(values: Host, factors: Host) -> Host:
    """log2(values × factors + 1), in float32 if the values are."""
    scaled = values * factors.astype(np.float32 if values.dtype == np.float32 else float)
    scaled += 1
    return np.log2(scaled, out=scaled)


def refuse_negative(source: Source, name: str) -> None:
    if (negative := on_host(source) < 0).sum():
        raise ValueError(
            f"{name} cannot take negative values, and X has one at {first_cell(source, negative)}. "
            "Is X already on a log scale, or centred?"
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
