"""The transforms that a signature can remember."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import place_of, to_numpy
from shrinkda._data.inputs import as_frame, as_source
from shrinkda._model.normaliser import Normaliser
from shrinkda._model.profile import evenly

TRANSFORMS = ("log2", "log-cpm")
LARGEST_SCORE = 10  # Whole numbers up to here are genotypes or scores, not counts.
LARGEST_SHARE = 100  # Fractions up to here are logs, Ct values or percentages, not intensities.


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
    with source.working(place_of(source.values), None) as tiling:
        values = Normaliser(name).apply(source, tiling).values
    values = values.tocsc() if source.sparse else to_numpy(values)
    return as_frame(values, source.sample_names, getattr(X, "columns", source.gene_names))


def suited_transform(X: Any) -> str | None:
    """What puts these values on a log scale, if they are plainly counts or intensities."""
    source = as_source(X)
    values = source.values.data if source.sparse else source.values
    if np.fmin.reduce(values, axis=None, initial=0) < 0:
        return None
    largest = np.fmax.reduce(values, axis=None, initial=0)
    values = values[evenly(len(values), 10**6 if source.sparse else 20)]
    whole = values[values > 0] % 1 == 0
    if whole.all():
        return "log-cpm" if largest > LARGEST_SCORE else None
    if largest <= LARGEST_SHARE:
        return None
    # The counts that salmon and RSEM estimate are whole wherever no read was ambiguous.
    return "log-cpm" if whole.mean() > 0.25 else "log2"


def check_name(name: str | None) -> None:
    if name is not None and name not in TRANSFORMS:
        raise ValueError(f"transform must be None, 'log2' or 'log-cpm', not {name!r}.")
