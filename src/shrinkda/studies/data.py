"""The user's X, handed to each estimator in the form that suits it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from shrinkda import _parameters as parameters
from shrinkda._array import Host, is_foreign, place_of, to_numpy
from shrinkda._array.rows import ALL, Index
from shrinkda._array.shared import cached_property
from shrinkda._data.inputs import as_source
from shrinkda._data.inspection import first_observed
from shrinkda._data.operator import Data
from shrinkda._data.source import Source
from shrinkda._data.storage import open_data, where_to_fit
from shrinkda._tuning.candidates import Candidates
from shrinkda.estimators.base import LinearClassifier
from shrinkda.estimators.inputs import View
from shrinkda.studies.nesting import is_ours, parts


class Opened(NamedTuple):
    data: Data
    candidates: Candidates
    # If each fold learns its own normaliser, this gives both from the fold's training rows.
    of_rows: Callable[[Host], "Opened"] | None = None


class Shared:
    """X as an array or a table, and what one process has derived from it for all its folds."""

    def __init__(self, X: Any) -> None:
        self.X = X
        self._opened: dict[tuple[Any, ...], Data] = {}

    def __reduce__(self) -> tuple[Callable[..., "Shared"], tuple[Any, ...]]:
        """A memory map travels as its file's name, and derived copies do not travel."""
        X, root = self.X, self.X
        while isinstance(root, np.ndarray) and isinstance(root.base, np.ndarray):
            root = root.base
        if isinstance(root, np.memmap) and root.filename and root.mode != "c":
            offset = root.offset + X.ctypes.data - root.ctypes.data
            return _reopen, (root.filename, X.shape, X.dtype, offset, X.strides)
        return Shared, (self._copy if isinstance(root, np.memmap | pd.DataFrame) else X,)

    @cached_property
    def _copy(self) -> Any:
        """X apart from any file. joblib scrambles a transposed memory map, as a table may hold."""
        return self.X.copy() if is_table(self.X) else np.array(self.X)

    @contextlib.contextmanager
    def opened_for(self, model: Any, view: View) -> Iterator["Opened"]:
        """X as one of our estimators reads it: on its device, if there is room for it there."""
        source, place, _ = where_to_fit(Source(as_source(self.X).values), model.device)
        with source.working(place, parameters.memory(model.max_memory)) as tiling:
            (n, p), candidates = source.shape, view.candidates(source, tiling)

            def normalised(rows: Host) -> Opened:
                normaliser = view.normaliser(source, np.bincount(rows, minlength=n))
                data = open_data(normaliser.apply(source, tiling), tiling).inspected().loaded()
                return Opened(data, candidates.without(normaliser.reference, p))

            learnt = view.kind == "reference"
            key = (model.device, model.max_memory, None if learnt else view.kind)
            if key not in self._opened:
                raw = open_data(source, tiling) if learnt else normalised(np.arange(0)).data
                self._opened[key] = raw.inspected()
            yield Opened(
                self._opened[key].with_cores(tiling), candidates, normalised if learnt else None
            )

    def part(self, model: Any, rows: Host, genes: Index = ALL) -> Any:
        """Some samples and genes, in the user's own kind of container."""
        if is_table(self.X):
            return _part_of_table(self.X, rows, genes)
        values = Source(self.X).read(rows, genes)
        return to_numpy(values) if _needs_download(self.X, model) else values

    def on_its_device(self) -> contextlib.AbstractContextManager[Any]:
        """Makes X's card the current one, which the user's own code may take for granted."""
        return place_of(self.X).current() if is_foreign(self.X) else contextlib.nullcontext()


def is_table(X: Any) -> bool:
    return hasattr(X, "columns")


def _part_of_table(X: Any, rows: Host, genes: Index) -> Any:
    if isinstance(X, pd.DataFrame):
        return (X if genes is ALL else X.iloc[:, genes]).take(rows)
    return X[rows.tolist(), genes if isinstance(genes, slice) else genes.tolist()]  # as in Polars


def prepare_data(X: Any, models: list[Any]) -> tuple[Shared, Source]:
    """What the workers need of X, and X with its names. Bad values are refused before any fit."""
    ours = [model for model in models if is_ours(model)]
    if is_table(X) and not ours:  # a pipeline may want columns that are not numbers
        return Shared(X), Source(X, getattr(X, "index", None), X.columns)
    source = as_source(X)
    if ours:
        memory = parameters.memory(ours[0].max_memory)
        with source.working(place_of(source.values), memory) as tiling:
            first_observed(source, tiling)
    if all(_needs_download(source.values, model) for model in models):
        return Shared(to_numpy(source.values)), source
    if len(ours) == len(models):
        return Shared(source.values), source
    if not is_table(X) and source.gene_names is not None and isinstance(source.values, np.ndarray):
        # Only a table carries an AnnData's names through other libraries' estimators.
        X = pd.DataFrame(source.values, source.sample_names, source.gene_names, copy=False)
    return Shared(X if is_table(X) else source.values), source


def numbers_of(source: Source) -> Source | None:
    """X without the columns that are not numbers, or None if that leaves nothing."""
    if not is_table(X := source.values):
        return source
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(np.asarray(X)).infer_objects()
    numeric = X.dtypes.map(pd.api.types.is_numeric_dtype).to_numpy(bool)
    return as_source(X if numeric.all() else X.loc[:, numeric]) if numeric.any() else None


def uses_a_device(data: Shared, models: list[Any]) -> bool:
    asked = (str(getattr(part, "device", None)) for part in parts(models))
    return _is_off_host(data.X) or any(device.startswith("cuda") for device in asked)


def _is_off_host(X: Any) -> bool:
    return is_foreign(X) and str(place_of(X).device) != "cpu"


def _needs_download(X: Any, model: Any) -> bool:
    """Whether X is on a device that some part of the model cannot compute on."""
    return _is_off_host(X) and not all(
        isinstance(part, LinearClassifier | Pipeline | FunctionTransformer)
        or (get_config()["array_api_dispatch"] and get_tags(part).array_api_support)
        for part in parts(model)
    )


def _reopen(filename: str, shape: Any, dtype: Any, offset: int, strides: Any) -> Shared:
    return Shared(np.ndarray(shape, dtype, np.memmap(filename, mode="r"), offset, strides))
