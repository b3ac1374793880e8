"""Turn what users pass as X into a `Source`, without copying it where that can be avoided."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array.backend import detached, is_foreign, namespace, refuse_unsupported
from shrinkda._data.source import Source


def as_source(X: Any) -> Source:
    """Check the shape and type, but not yet the values, of an array, table or sparse matrix."""
    if isinstance(X, Source):
        return X
    samples = genes = None
    if isinstance(X, pd.DataFrame):
        samples, genes, X = X.index, X.columns, _frame_values(X)
    elif hasattr(X, "var_names"):  # an AnnData
        if X.X is None:
            raise ValueError("This AnnData has no X. Give it one of its layers as X.")
        samples, genes, X = X.obs_names, X.var_names, X.X[:] if X.isbacked else X.X
    elif hasattr(X, "columns"):  # another library's table
        genes = pd.Index(X.columns)
    refuse_unsupported(X)
    if is_foreign(X):
        X = detached(X)
    elif hasattr(X, "tocsr"):
        X = X if X.format in ("csr", "csc") else X.tocsr()
    else:
        X = X.astype(float).filled(np.nan) if np.ma.is_masked(X) else np.asarray(X)
        if X.dtype.kind in "OUS":
            X = np.where(pd.isna(X), np.nan, X.astype(object)).astype(float)
    _check_matrix(X)
    positional = isinstance(genes, pd.RangeIndex) and genes.equals(pd.RangeIndex(len(genes)))
    return Source(X, samples, None if positional else genes)


def _frame_values(frame: pd.DataFrame) -> Any:
    dtypes = frame.dtypes.unique()
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiubc" for dtype in dtypes):
        return frame.to_numpy(np.result_type(*dtypes) if len(dtypes) else float)
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return frame.sparse.to_coo().tocsc()
    for position in np.flatnonzero([not pd.api.types.is_numeric_dtype(d) for d in frame.dtypes]):
        column = frame.iloc[:, position].dropna().astype(object)
        if (text := column[pd.to_numeric(column, errors="coerce").isna()]).size:
            raise ValueError(
                f"X must be numeric, but column {column.name!r} holds {text.iloc[0]!r} for sample "
                f"{text.index[0]!r}. Remove label and annotation columns from X."
            )
    single = all(str(dtype).lower() == "float32" for dtype in dtypes)
    return frame.astype("Float64").to_numpy(np.float32 if single else float, na_value=np.nan)


def as_frame(values: Any, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    """A table that shares dense values, and keeps sparse ones sparse."""
    if not hasattr(values, "tocsr"):
        return pd.DataFrame(values, index, columns, copy=False)
    frame = pd.DataFrame.sparse.from_spmatrix(values)
    if frame.dtypes.iloc[0].fill_value != 0:  # pandas 3 takes the entries not stored for NaN
        arrays = (column.array for _, column in frame.items())
        zero = pd.SparseDtype(values.dtype, 0)
        rebuilt = (pd.arrays.SparseArray(a.sp_values, a.sp_index, dtype=zero) for a in arrays)
        frame = pd.DataFrame(dict(enumerate(rebuilt)), copy=False)
    frame.index, frame.columns = index, columns
    return frame


def _check_matrix(X: Any) -> None:
    # scikit-learn's checks look for some of these phrases.
    shape = tuple(X.shape)
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array of samples × genes, got shape {shape}. Reshape your data: "
            "X[None, :] for one sample, X[:, None] for one gene."
        )
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )
    xp = namespace(X)
    if xp.isdtype(X.dtype, "complex floating"):
        raise ValueError("Complex data not supported.")
    if not xp.isdtype(X.dtype, ("numeric", "bool")):
        raise ValueError(f"X must be numeric, not {X.dtype}.")


def some(values: Any, limit: int = 5) -> str:
    """A few values, for a message."""
    shown = ", ".join(repr(v) for v in np.asarray(values[:limit], dtype=object).tolist())
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"
