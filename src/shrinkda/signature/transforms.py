"""The transforms that a signature can remember."""

import pandas as pd

from shrinkda._array import place_of, to_numpy
from shrinkda._data.inputs import as_frame, as_source
from shrinkda._model.normaliser import Normaliser

TRANSFORMS = ("log2", "log-cpm")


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


def check_name(name: str | None) -> None:
    if name is not None and name not in TRANSFORMS:
        raise ValueError(f"transform must be None, 'log2' or 'log-cpm', not {name!r}.")
