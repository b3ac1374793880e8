"""Other people's signatures, from tables with a row for each gene."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda._data.inputs import some
from shrinkda.signature.rules import Centroids, Coefficients, Rule
from shrinkda.signature.training import as_text

INTERCEPT = r"\(?(intercept|const|constant)\)?"
FEWEST_TO_CORRELATE = 3

Parts = tuple[pd.Index, Host, Rule, Host]  # genes, classes, the rule, and the genes' weights


def centroids(table: pd.DataFrame, metric: str) -> Parts:
    genes, values = _genes_and_values(table)
    rule = Centroids(values.T, metric.lower())
    if np.isnan(values).any():
        lacking = genes[np.isnan(values).any(axis=1)]
        raise ValueError(f"The centroids have no value for {some(lacking)}. Remove those rows.")
    if rule.measure == "correlation" and len(genes) < FEWEST_TO_CORRELATE:
        raise ValueError(f"A correlation needs {FEWEST_TO_CORRELATE} genes, not {len(genes)}.")
    return genes, _classes(table.columns, len(values.T)), rule, np.ones(len(genes))


def coefficients(table: pd.DataFrame | pd.Series, intercept: Any, classes: Any) -> Parts:
    table = table.to_frame(table.name or "positive") if isinstance(table, pd.Series) else table
    genes, values = _genes_and_values(table)
    values, own = np.nan_to_num(values), is_intercept(genes)
    if own.sum() + (intercept is not None) > 1:
        raise ValueError(f"The intercept is given twice: the table has {some(genes[own])}.")
    if isinstance(intercept, dict | pd.Series):
        intercept = [intercept[name] for name in table.columns]
    intercept = np.ravel(values[own].sum(axis=0) if intercept is None else intercept).astype(float)
    if len(intercept) not in (1, table.shape[1]) or not np.isfinite(intercept).all():
        raise ValueError(f"intercept must be a number for each column, not {some(intercept)}.")
    names, intercept = list(table.columns), np.broadcast_to(intercept, table.shape[1])
    if len(names) == 1:  # Log odds are the scores of one class, against zeros for the other.
        names = [f"not {names[0]}", str(names[0])]
        values, intercept = np.c_[np.zeros(len(genes)), values], np.r_[0, intercept]
    weights = np.ptp(values, axis=1)
    if not (used := ~own & (weights > 0)).any():
        raise ValueError("No gene of the table has a coefficient that tells the classes apart.")
    zeros = np.zeros(used.sum())
    rule = Coefficients(zeros, zeros, values[used].T, intercept)
    labels = _classes(names if classes is None else classes, len(names))
    return genes[used], labels, rule, weights[used]


def is_intercept(names: pd.Index) -> Host:
    return np.asarray(as_text(names).str.fullmatch(INTERCEPT, case=False), bool)


def _genes_and_values(table: pd.DataFrame) -> tuple[pd.Index, Host]:
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"table must be a DataFrame with genes as rows, not {type(table).__name__}."
        )
    if table.empty or table.index.identical(pd.RangeIndex(len(table))):
        raise ValueError("The table's index must name the genes: use table.set_index(column).")
    genes = (
        pd.Index(table.index.tolist()) if table.index.dtype.kind == "i" else as_text(table.index)
    )
    if not genes.is_unique:
        raise ValueError(f"The table has {some(genes[genes.duplicated()].unique())} twice.")
    try:
        values = table.to_numpy(float, na_value=np.nan, copy=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The table must hold only numbers ({error}).") from None
    if np.isinf(values).any():
        raise ValueError(f"The table has infinity for {some(genes[np.isinf(values).any(axis=1)])}.")
    return genes.rename(None), values


def _classes(names: Any, count: int) -> Host:
    classes = np.array(list(names))
    if count < 2:
        raise ValueError("The table must have a column for each of at least two classes.")
    if classes.shape != (count,) or len(set(classes.tolist())) < count:
        raise ValueError(f"The {count} classes need a name each, not {some(classes, 20)}.")
    return classes
