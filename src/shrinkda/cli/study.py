"""What the commands on labelled samples share: cheap checks, then the data."""

import importlib
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import place_of
from shrinkda._data.inputs import as_source
from shrinkda._model.profile import evenly
from shrinkda.cli import output, samples
from shrinkda.cli.options import READING
from shrinkda.files import read_annotated
from shrinkda.signature import transform

LARGEST_SCORE = 10  # whole numbers up to here are genotypes or scores, not counts
LARGEST_SHARE = 100  # fractions up to here are logs, Ct values or percentages, not intensities


@dataclass(frozen=True)
class Data:
    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series | None
    transform: str | None = None  # what has been done to X

    def rows(self, kept: np.ndarray) -> "Data":
        if kept.all():
            return self
        groups = None if self.groups is None else self.groups[kept]
        return replace(self, X=self.X[kept], y=self.y[kept], groups=groups)


def check(options: Namespace, outputs: Sequence[str]) -> None:
    if options.label is None and options.samples is None:
        raise ValueError("Name the classes' row or column with --label, or give --samples.")
    if options.output is not None:
        output.check(options.output, outputs, options)
        importlib.import_module("shrinkda.plot")  # it says if matplotlib is missing
    place_of(np.empty(0), getattr(options, "device", None))


def load(options: Namespace, **hints: Any) -> Data:
    X, y, about = read_annotated(
        options.matrix,
        options.samples,
        label=options.label,
        annotations=samples.named_columns(options),
        **{name: getattr(options, name) for name in READING},
        **hints,
    )
    assert y is not None  # `check` has seen to a label or a sheet
    return Data(X, y, samples.find_groups(options, about, y.name))


def transformed(options: Namespace, data: Data) -> Data:
    """The data on a log scale. Each sample is transformed alone, so nothing leaks between folds."""
    name = None if options.transform == samples.NONE else options.transform
    if options.transform is None and (name := _suited_transform(data.X)):
        kind = "raw counts" if name == "log-cpm" else "intensities that are not logged"
        options.messages.note(
            f"The values look like {kind}, so --transform {name} is used. To take them as they "
            "are, use --transform none."
        )
    return replace(data, X=transform(data.X, name), transform=name)


def resampling(options: Namespace, data: Data) -> dict[str, Any]:
    """The arguments that `evaluate` and `compare` both take."""
    return {
        "cv": options.folds,
        "n_repeats": options.repeats,
        "groups": data.groups,
        "n_jobs": options.jobs,
        "random_state": options.seed,
        "progress": sys.stderr.isatty(),  # a bar would litter a log file
    }


def _suited_transform(X: pd.DataFrame) -> str | None:
    source = as_source(X)
    values = source.values.data if source.sparse else source.values
    if np.fmin.reduce(values, axis=None, initial=0) < 0:
        return None
    largest = np.fmax.reduce(values, axis=None, initial=0)
    values = values[evenly(len(values), 10**6 if source.sparse else 20)]
    whole = values[values > 0] % 1 == 0
    if whole.all():
        return "log-cpm" if largest > LARGEST_SCORE else None
    if largest <= LARGEST_SHARE or not np.isfinite(largest):
        return None
    # The counts that salmon and RSEM estimate are whole wherever no read was ambiguous.
    return "log-cpm" if whole.mean() > 0.25 else "log2"
