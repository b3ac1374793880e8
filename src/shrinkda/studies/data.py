"""The user's X, handed to each estimator in the form that suits it."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from shrinkda._array.shared import cached_property
from shrinkda._backend import Host, is_foreign, place_of, to_numpy
from shrinkda._inputs import as_source
from shrinkda._maths.blocks import SURELY_FREE
from shrinkda._maths.matrix import is_complete
from shrinkda._maths.source import ALL, Index, Source
from shrinkda.estimators import parameters
from shrinkda.estimators.base import LinearClassifier
from shrinkda.studies.nesting import is_ours, parts


class Data:
    """X as an array or a table, and what one process has derived from it for all its folds."""

    def __init__(self, X: Any) -> None:
        self.X = X
        self._sources: dict[tuple[str | None, bool], Source] = {}

    def __reduce__(self) -> tuple[Callable[..., "Data"], tuple[Any, ...]]:
        """A memory map travels as its file's name, and derived copies do not travel."""
        X, root = self.X, self.X
        while isinstance(root, np.ndarray) and isinstance(root.base, np.ndarray):
            root = root.base
        if isinstance(root, np.memmap) and root.filename and root.mode != "c":
            offset = root.offset + X.ctypes.data - root.ctypes.data
            return _reopen, (root.filename, X.shape, X.dtype, offset, X.strides)
        return Data, (self._copy if isinstance(root, np.memmap | pd.DataFrame) else X,)

    @cached_property
    def _copy(self) -> Any:
        """X apart from any file. joblib scrambles a transposed memory map, as a table may hold."""
        return self.X.copy() if is_table(self.X) else np.array(self.X)

    def source(self, model: Any, *, training: bool) -> Source:
        """All of X, on the device of one of our estimators if there is room for it there."""
        if (key := (model.device, training)) not in self._sources:
            if training:  # a fit reads sparse data by genes
                self._sources[key] = self.source(model, training=False).stored("csc")
            else:
                self._sources[key] = _moved(Source(as_source(self.X).values), model)
        return self._sources[key]

    def on_its_device(self) -> contextlib.AbstractContextManager[Any]:
        """Makes X's card the current one, which the user's own code may take for granted."""
        return place_of(self.X).current() if is_foreign(self.X) else contextlib.nullcontext()


class Part:
    """Some samples and genes of X."""

    def __init__(self, data: Data, rows: Host, genes: Index = ALL, *, training: bool) -> None:
        self.data, self.rows, self.genes, self.training = data, rows, genes, training
        self._copies: dict[str | None, Source] = {}

    def select(self, genes: Index) -> "Part":
        return Part(self.data, self.rows, genes, training=self.training)

    def given_to(self, model: Any) -> Any:
        """A `Source` for our estimators, and the user's own kind of container for others."""
        if not is_ours(model):
            if is_table(X := self.data.X):
                return _part_of_table(X, self.rows, self.genes)
            values = Source(X).read(self.rows, self.genes)
            return to_numpy(values) if _needs_download(X, model) else values
        view = self.data.source(model, training=self.training).subset(self.rows, self.genes)
        if view.sparse or model.max_memory is not None or 8 * np.prod(view.shape) > SURELY_FREE:
            return view
        if model.device not in self._copies:  # small: one copy serves every model and pass
            self._copies[model.device] = Source(view.read())
        return self._copies[model.device]


def is_table(X: Any) -> bool:
    return hasattr(X, "columns")


def _part_of_table(X: Any, rows: Host, genes: Index) -> Any:
    if isinstance(X, pd.DataFrame):
        return (X if genes is ALL else X.iloc[:, genes]).take(rows)
    return X[rows.tolist(), genes if isinstance(genes, slice) else genes.tolist()]  # as in Polars


def prepare_data(X: Any, models: list[Any]) -> tuple[Data, Source]:
    """What the workers need of X, and X with its names. Bad values are refused before any fit."""
    ours = [model for model in models if is_ours(model)]
    if is_table(X) and not ours:  # a pipeline may want columns that are not numbers
        return Data(X), Source(X, getattr(X, "index", None), X.columns)
    source = as_source(X)
    if ours:
        memory = parameters.memory(ours[0].max_memory)
        with source.workspace(place_of(source.values), memory) as work:
            is_complete(source, work)
    if all(_needs_download(source.values, model) for model in models):
        return Data(to_numpy(source.values)), source
    return Data(X if is_table(X) and len(ours) < len(models) else source.values), source


def numbers_of(source: Source) -> Source | None:
    """X without the columns that are not numbers, or None if that leaves nothing."""
    if not is_table(X := source.values):
        return source
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(np.asarray(X)).infer_objects()
    numeric = X.dtypes.map(pd.api.types.is_numeric_dtype).to_numpy(bool)
    return as_source(X if numeric.all() else X.loc[:, numeric]) if numeric.any() else None


def uses_a_device(data: Data, models: list[Any]) -> bool:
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


def _moved(source: Source, model: Any) -> Source:
    if model.device is None or source.sparse:
        return source
    place = place_of(source.values, model.device)
    with source.workspace(place, parameters.memory(model.max_memory)) as work:
        fits = np.prod(source.shape) * place.itemsize <= work.budget // 4
        return Source(source.dense(place)) if fits else source


def _reopen(filename: str, shape: Any, dtype: Any, offset: int, strides: Any) -> Data:
    return Data(np.ndarray(shape, dtype, np.memmap(filename, mode="r"), offset, strides))
